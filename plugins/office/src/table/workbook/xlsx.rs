//! What the library that reads values lacks for XLSX: a sheet's hidden rows, comments and formulas, and leniency.

use std::collections::HashMap;

use host_sdk::Result;
use quick_xml::events::Event;

use super::display::Display;
use crate::xml::{self, Edits, Element, Stream, attribute, is_true};
use crate::{File, Package};

/// Each sheet's name and part.
pub fn sheets(package: &mut Package, main: &str) -> Result<Vec<(String, String)>> {
    let links: HashMap<_, _> =
        package.relationships(main)?.into_iter().map(|link| (link.id, link.target)).collect();
    let text = package.require(main)?;
    let workbook = xml::parse(&text)?;
    let entry = |sheet: roxmltree::Node| {
        Some((sheet.attr("name")?.into(), links.get(sheet.reference("id")?)?.clone()))
    };
    Ok(workbook.root_element().below("sheet").filter_map(entry).collect())
}

/// Packed anew, and without fonts, fills and borders. Exports often have flaws in the archive's headers or in those
/// styles, which Excel passes over.
pub fn simplified(file: &File) -> Result<Vec<u8>> {
    let mut package = Package::open(&file.name, &file.bytes)?;
    let main = package.main_part()?.unwrap_or_default();
    if let Some(part) = package.related(&main, "styles")?.filter(|part| package.has(part)) {
        let text = package.require(&part)?;
        let mut edits = Edits::default();
        for list in xml::parse(&text)?.root_element().children() {
            match list.name() {
                "numFmts" => {}
                "cellXfs" => list
                    .all("xf")
                    .flat_map(|style| style.children())
                    .for_each(|detail| edits.replace(detail.range(), "")),
                _ => edits.replace(list.range(), ""),
            }
        }
        package.put(&part, edits.apply(&text));
    }
    package.finish()
}

pub struct Parts<'a> {
    package: Package<'a>,
    of_sheets: HashMap<String, String>,
}

impl<'a> Parts<'a> {
    pub fn of(file: &'a File) -> Option<Self> {
        let mut package = Package::open(&file.name, &file.bytes).ok()?;
        let main = package.main_part().ok()?.unwrap_or("xl/workbook.xml".into());
        Some(Self { of_sheets: sheets(&mut package, &main).ok()?.into_iter().collect(), package })
    }
}

pub fn display(Parts { package, of_sheets }: &mut Parts, sheet: &str) -> Option<Display> {
    let part = of_sheets.get(sheet)?;
    let mut display = Display::default();
    if let Some(text) = package.related_text(part, "comments").ok()? {
        let read = |comment: roxmltree::Node| {
            Some((comment.attr("ref")?.into(), comment.below("t").filter_map(|text| text.text()).collect()))
        };
        display.comments = xml::parse(&text).ok()?.root_element().below("comment").filter_map(read).collect();
    }
    let mut stream = Stream::new(package.stream(part)?);
    let mut row = 0u32;
    // The address of a cell whose value has yet to come, and its formula once that has.
    let mut pending = None::<(String, Option<String>)>;
    let mut is_in_value = false;
    loop {
        match &stream.next().ok()? {
            Event::Start(tag) => {
                let number = |name| attribute(tag, name)?.parse::<u32>().ok();
                let is_hidden = || attribute(tag, "hidden").is_some_and(|flag| is_true(&flag));
                match tag.local_name().as_ref() {
                    "row" => {
                        row = number("r").unwrap_or(row.saturating_add(1)).max(1);
                        display.hidden_rows.extend(is_hidden().then(|| row - 1..=row - 1));
                    }
                    "col" if is_hidden() => {
                        display
                            .hidden_columns
                            .push(number("min")?.saturating_sub(1)..=number("max")?.saturating_sub(1));
                    }
                    // A formula may rightly give an empty text.
                    "c" if display.uncalculated.is_none()
                        && attribute(tag, "t").as_deref() != Some("str") =>
                    {
                        pending = Some((attribute(tag, "r").unwrap_or_default().into(), None));
                    }
                    "f" => pending.iter_mut().for_each(|(_, formula)| *formula = Some(String::new())),
                    "v" | "is" => is_in_value = true,
                    _ => {}
                }
            }
            Event::Text(_) if is_in_value => pending = None,
            Event::End(tag) if tag.local_name().as_ref() == "c" => {
                is_in_value = false;
                if let Some((place, Some(formula))) = pending.take() {
                    display.uncalculated = Some((place, formula));
                }
            }
            Event::Eof => return Some(display),
            other => {
                if let Some((_, Some(formula))) = &mut pending {
                    formula.extend(xml::text(other));
                }
            }
        }
    }
}
