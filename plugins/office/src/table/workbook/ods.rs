//! An ODS sheet's display. The file has each cell's text beside its value.

use std::collections::HashMap;
use std::io::BufRead;
use std::rc::Rc;

use quick_xml::events::{BytesStart, Event};

use super::MAX_CELLS;
use super::display::{Display, Look, address};
use crate::xml::{self, Stream, attribute};
use crate::{File, Package};

/// One element stands for several rows or columns that are alike.
#[derive(Clone, Copy, Default)]
struct Run {
    start: u32,
    end: u32,
}

impl Run {
    fn advance(&mut self, tag: &BytesStart, count: &str) {
        let count = attribute(tag, count).and_then(|count| count.parse().ok()).unwrap_or(1).max(1);
        *self = Self { start: self.end, end: self.end.saturating_add(count) };
    }
}

/// By their sheets' names.
pub fn displays(file: &File) -> Option<HashMap<String, Display>> {
    let mut package = Package::open(&file.name, &file.bytes).ok()?;
    let mut stream = Stream::new(package.stream("content.xml")?);
    let mut displays = HashMap::new();
    let mut room = MAX_CELLS;
    loop {
        let name = match stream.next().ok()? {
            Event::Start(tag) if tag.local_name().as_ref() == "table" => {
                attribute(&tag, "name").map(String::from)
            }
            Event::Eof => return Some(displays),
            _ => continue,
        };
        let display = display(&mut stream, room)?;
        room -= display.looks.len();
        displays.extend(name.map(|name| (name, display)));
    }
}

/// Of the sheet that has just started, for at most `room` cells.
fn display(stream: &mut Stream<impl BufRead>, room: usize) -> Option<Display> {
    let mut display = Display::default();
    let (mut rows, mut columns) = (Run::default(), Run::default());
    let mut is_in_paragraph = false;
    // The text of the cell, if it is a number's, and of its comment.
    let (mut shown, mut comment) = (None::<String>, None::<String>);
    loop {
        match stream.next().ok()? {
            Event::Start(tag) => {
                let is_hidden = || attribute(&tag, "visibility").is_some_and(|state| state != "visible");
                match tag.local_name().as_ref() {
                    "table-column" => {
                        columns.advance(&tag, "number-columns-repeated");
                        display.hidden_columns.extend(is_hidden().then(|| columns.start..=columns.end - 1));
                    }
                    "table-row" => {
                        rows.advance(&tag, "number-rows-repeated");
                        columns = Run::default();
                        display.hidden_rows.extend(is_hidden().then(|| rows.start..=rows.end - 1));
                    }
                    "table-cell" | "covered-table-cell" => {
                        columns.advance(&tag, "number-columns-repeated");
                        shown = attribute(&tag, "value").map(|_| String::new());
                    }
                    "annotation" => comment = Some(String::new()),
                    "p" | "s" => {
                        is_in_paragraph = true;
                        comment.as_mut().or(shown.as_mut()).into_iter().for_each(|text| text.push(' '));
                    }
                    _ => {}
                }
            }
            Event::End(tag) => match tag.local_name().as_ref() {
                "p" => is_in_paragraph = false,
                "annotation" => display
                    .comments
                    .extend(comment.take().map(|text| (address((rows.start, columns.start)), text))),
                "table-cell" | "covered-table-cell" => {
                    let Some(text) = shown.take().map(Rc::<str>::from) else { continue };
                    // Past the last column, billions of rows would be walked for no position.
                    let positions = (rows.start..rows.end)
                        .take_while(|_| columns.start < columns.end)
                        .flat_map(|row| (columns.start..columns.end).map(move |column| (row, column)));
                    let room = room - display.looks.len();
                    display
                        .looks
                        .extend(positions.take(room).map(|position| (position, Look::Text(text.clone()))));
                }
                "table" => return Some(display),
                _ => {}
            },
            Event::Eof => return None,
            other => {
                if let Some(text) = comment.as_mut().or(shown.as_mut()).filter(|_| is_in_paragraph) {
                    text.extend(xml::text(&other));
                }
            }
        }
    }
}
