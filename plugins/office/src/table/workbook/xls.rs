//! An XLS sheet's display, from the records that Microsoft's MS-XLS describes.

use std::collections::HashMap;
use std::io::{Cursor, Read};
use std::rc::Rc;

use super::display::{Display, Format, Look, address};
use crate::File;

const BOF: u16 = 0x809;
const EOF: u16 = 0xa;
const BOUND_SHEET: u16 = 0x85;
const FORMAT: u16 = 0x41e;
const XF: u16 = 0xe0;
const NUMBER: u16 = 0x203;
const RK: u16 = 0x27e;
const MUL_RK: u16 = 0xbd;
const FORMULA: u16 = 0x6;
const ROW: u16 = 0x208;
const COL_INFO: u16 = 0x7d;
const NOTE: u16 = 0x1c;

pub struct Records {
    stream: Vec<u8>,
    formats: Vec<Option<Rc<Format>>>,
    /// Where each sheet starts in the stream.
    starts: HashMap<String, u32>,
}

impl Records {
    /// `names` are those of all sheets, in order.
    pub fn of(file: &File, names: Vec<String>) -> Option<Self> {
        let mut stream = Vec::new();
        // Versions before Excel 97 name it `Book`, and have other records.
        cfb::CompoundFile::open(Cursor::new(&file.bytes))
            .ok()?
            .open_stream("Workbook")
            .ok()?
            .read_to_end(&mut stream)
            .ok()?;
        let mut codes = HashMap::new();
        let mut formats = Vec::new();
        let mut sheets = Vec::new();
        for (kind, data) in records(&stream) {
            match kind {
                FORMAT => _ = codes.insert(word(data, 0)?, string(data.get(2..)?)?),
                XF => {
                    let id = word(data, 2)?;
                    let code = codes.get(&id).map(String::as_str).or(ssfmt::format_code_from_id(id));
                    formats.push(code.and_then(Format::parse).map(Rc::new));
                }
                BOUND_SHEET => sheets.push(word(data, 0)? | word(data, 2)? << 16),
                _ => {}
            }
        }
        Some(Self { stream, formats, starts: names.into_iter().zip(sheets).collect() })
    }
}

pub fn display(Records { stream, formats, starts }: &Records, sheet: &str) -> Option<Display> {
    let mut display = Display::default();
    for (kind, data) in records(stream.get(*starts.get(sheet)? as usize..)?) {
        let (Some(first), Some(second)) = (word(data, 0), word(data, 2)) else { continue };
        let mut style = |column: u32, at: usize| {
            let format = word(data, at).and_then(|style| formats.get(style as usize)?.clone());
            display.looks.extend(format.map(|format| ((first, column), Look::Format(format))));
        };
        match kind {
            NUMBER | RK | FORMULA => style(second, 4),
            MUL_RK => {
                (second..).zip((4..data.len() - 2).step_by(6)).for_each(|(column, at)| style(column, at))
            }
            ROW if word(data, 12)? & 0x20 != 0 => display.hidden_rows.push(first..=first),
            COL_INFO if word(data, 8)? & 1 != 0 => display.hidden_columns.push(first..=second),
            NOTE => display.comments.push((address((first, second)), String::new())),
            _ => {}
        }
    }
    Some(display)
}

/// The kind and data of each record of the substream that `bytes` start with, less those of its charts.
fn records(mut bytes: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    let mut depth = 0;
    let all = std::iter::from_fn(move || {
        let kind = word(bytes, 0)? as u16;
        let data;
        (data, bytes) = bytes.get(4..)?.split_at_checked(word(bytes, 2)? as usize)?;
        depth += i32::from(kind == BOF) - i32::from(kind == EOF);
        (depth > 0).then_some((depth, kind, data))
    });
    all.filter(|(depth, ..)| *depth == 1).map(|(_, kind, data)| (kind, data))
}

fn word(data: &[u8], at: usize) -> Option<u32> {
    Some(u16::from_le_bytes(*data.get(at..)?.first_chunk()?).into())
}

/// A length, a flag for whether each character has two bytes, and the characters.
fn string(data: &[u8]) -> Option<String> {
    let width = 1 + usize::from(data.get(2)? & 1);
    let unit = |bytes: &[u8]| u16::from_le_bytes([bytes[0], bytes.get(1).copied().unwrap_or(0)]);
    String::from_utf16(&data[3..].chunks(width).take(word(data, 0)? as usize).map(unit).collect::<Vec<_>>())
        .ok()
}
