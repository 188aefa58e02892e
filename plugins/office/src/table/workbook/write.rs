//! Putting sheets into a workbook. They are spliced into its package, since to read and write it anew would
//! cost the other sheets their formulas, formats and charts.

use std::fmt::Write;

use host_sdk::{Error, Result};
use jiff::civil::{DateTime, date};
use markup::escape;

use super::stale;
use crate::table::{Cell, Table, column_letters};
use crate::xml::{self, Edits, Element};
use crate::{Kind, Package};

const MAIN: &str = r#"xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main""#;
const TYPES: &str = "application/vnd.openxmlformats-officedocument.spreadsheetml";
const STYLES: &str = r#"<fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts><fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills><borders count="1"><border/></borders><cellStyleXfs count="1"><xf/></cellStyleXfs><cellXfs count="1"><xf xfId="0"/></cellXfs><cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>"#;
/// Excel's own.
const MAX_ROWS: usize = 1 << 20;
const MAX_COLUMNS: usize = 1 << 14;
const MAX_CELL_CHARS: usize = 32_767;

/// The indexes of the cell formats for a header, a date, and a date with its time.
struct Formats([usize; 3]);

/// A sheet that has a table's name is replaced. Also gives notes on what that does to the others.
pub fn with_sheets(path: &str, old: Option<&[u8]>, tables: &[Table]) -> Result<(Vec<u8>, Vec<String>)> {
    let mut package = match old {
        Some(bytes) if Kind::of(path, bytes)? == Kind::Workbook && bytes.starts_with(b"PK") => {
            Package::open(path, bytes)?
        }
        Some(_) => {
            return Err(Error::failed(format!(
                "{path} exists, and is not an XLSX workbook; choose another `output`"
            )));
        }
        None => {
            let mut package = Package::empty(path);
            let workbook = format!("<workbook {MAIN}><sheets/></workbook>");
            package.add(
                "",
                "officeDocument",
                "xl/workbook.xml",
                &format!("{TYPES}.sheet.main+xml"),
                workbook,
            )?;
            package
        }
    };
    let main = package
        .main_part()?
        .ok_or_else(|| Error::failed(format!("{path} is not XLSX; choose another `output`")))?;
    let formats = add_formats(&mut package, &main)?;
    let mut notes = Vec::new();
    for (number, table) in (1..).zip(tables) {
        let unnamed = if tables.len() > 1 { format!("Table {number}") } else { Table::UNNAMED_SHEET.into() };
        notes.extend(put_sheet(
            &mut package,
            &main,
            table.name.as_ref().unwrap_or(&unnamed),
            table,
            &formats,
        )?);
    }
    Ok((package.finish()?, notes))
}

fn put_sheet(
    package: &mut Package,
    main: &str,
    name: &str,
    table: &Table,
    formats: &Formats,
) -> Result<Vec<String>> {
    if !(1..=31).contains(&name.chars().count())
        || name.contains(['[', ']', ':', '*', '?', '/', '\\'])
        || name.trim_matches('\'') != name
    {
        return Err(Error::invalid_arguments(
            "a sheet's name has 1 to 31 characters, and none of [ ] : * ? / \\",
        ));
    }
    let text = package.require(main)?;
    let workbook = xml::parse(&text)?;
    let workbook = workbook.root_element();
    let is_1904 =
        workbook.find("workbookPr").and_then(|options| options.attr("date1904")).is_some_and(xml::is_true);
    let sheet =
        worksheet(table, formats, if is_1904 { date(1904, 1, 1) } else { date(1899, 12, 30) }.into())?;
    let sheets =
        workbook.find("sheets").ok_or_else(|| Error::failed("the workbook has no list of sheets"))?;
    let same = sheets
        .all("sheet")
        .find(|sheet| sheet.attr("name").is_some_and(|other| other.to_lowercase() == name.to_lowercase()));
    let links = package.relationships(main)?;
    if let Some(old) = same.and_then(|same| links.iter().find(|link| Some(&*link.id) == same.reference("id")))
    {
        let notes = stale::clear(package, main, &old.target)?;
        package.put(&old.target, sheet);
        // It lists the formulas that are now gone, and Excel makes it anew.
        for chain in links.iter().filter(|link| link.kind == "calcChain") {
            package.remove(main, &chain.target)?;
        }
        return Ok(notes);
    }
    let part = package.free_name(|number| format!("xl/worksheets/sheet{number}.xml"));
    let link = package.add(main, "worksheet", &part, &format!("{TYPES}.worksheet+xml"), sheet)?;
    let id =
        sheets.all("sheet").filter_map(|sheet| sheet.attr("sheetId")?.parse::<u32>().ok()).max().unwrap_or(0)
            + 1;
    let mut edits = Edits::default();
    let name = escape(name);
    let namespace = Package::RELATIONSHIPS;
    edits.append(
        sheets,
        &format!(r#"<sheet {MAIN} xmlns:r="{namespace}" name="{name}" sheetId="{id}" r:id="{link}"/>"#),
    );
    package.put(main, edits.apply(&text));
    Ok(Vec::new())
}

fn add_formats(package: &mut Package, main: &str) -> Result<Formats> {
    if package.related(main, "styles")?.is_none() {
        package.add(
            main,
            "styles",
            "xl/styles.xml",
            &format!("{TYPES}.styles+xml"),
            format!("<styleSheet {MAIN}>{STYLES}</styleSheet>"),
        )?;
    }
    let part = package.related(main, "styles")?.unwrap_or_default();
    let mut ensure = |list: &str, entry: String| -> Result<usize> {
        let text = package.require(&part)?;
        let mut edits = Edits::default();
        let styles = xml::parse(&text)?;
        let list = styles
            .root_element()
            .find(list)
            .ok_or_else(|| Error::failed(format!("the workbook's styles lack {list}")))?;
        let entries: Vec<_> = list.children().filter(roxmltree::Node::is_element).collect();
        if let Some(index) = entries.iter().position(|known| known.source() == entry) {
            return Ok(index);
        }
        edits.append(list, &entry);
        let count = list.attributes().find(|attribute| attribute.name() == "count");
        if let Some(count) = count {
            edits.replace(count.range_value(), (entries.len() + 1).to_string());
        }
        package.put(&part, edits.apply(&text));
        Ok(entries.len())
    };
    let bold = ensure("fonts", format!(r#"<font {MAIN}><b/><sz val="11"/><name val="Calibri"/></font>"#))?;
    let mut format = |number: u32, font: usize| {
        ensure(
            "cellXfs",
            format!(
                r#"<xf {MAIN} numFmtId="{number}" fontId="{font}" xfId="0" applyNumberFormat="1" applyFont="1"/>"#
            ),
        )
    };
    Ok(Formats([format(0, bold)?, format(14, 0)?, format(22, 0)?]))
}

fn worksheet(table: &Table, Formats([header, day, moment]): &Formats, epoch: DateTime) -> Result<String> {
    let is_long = |cell: &Cell| matches!(cell, Cell::Text(text) if text.len() > MAX_CELL_CHARS && text.chars().count() > MAX_CELL_CHARS);
    if table.rows.len() > MAX_ROWS || table.width() > MAX_COLUMNS || table.rows.iter().flatten().any(is_long)
    {
        return Err(Error::too_large(format!(
            "a sheet holds {MAX_ROWS} rows, {MAX_COLUMNS} columns and {MAX_CELL_CHARS} characters in a cell; write CSV"
        )));
    }
    let frozen = r#"<sheetViews><sheetView workbookViewId="0"><pane ySplit="1" topLeftCell="A2" state="frozen"/></sheetView></sheetViews>"#;
    let mut xml = format!("<worksheet {MAIN}>{frozen}<cols>");
    for column in 0..table.width().max(1) {
        let lengths =
            table.rows.iter().take(1000).filter_map(|row| Some(row.get(column)?.text().chars().count()));
        let width = lengths.max().unwrap_or(0).clamp(8, 60) + 2;
        let number = column + 1;
        let _ = write!(xml, r#"<col min="{number}" max="{number}" width="{width}" customWidth="1"/>"#);
    }
    xml.push_str("</cols><sheetData>");
    for (line, row) in (1..).zip(&table.rows) {
        let _ = write!(xml, r#"<row r="{line}">"#);
        for (column, cell) in row.iter().enumerate().filter(|(_, cell)| **cell != Cell::Empty) {
            let place = format!("{}{line}", column_letters(column));
            let text = cell.text();
            let is_iso = matches!(text.len(), 10 | 19) && text.as_bytes()[4] == b'-' && line > 1;
            let time = text.parse::<DateTime>().ok().filter(|time| is_iso && time.year() > 1904);
            let _ = match (cell, time) {
                (_, Some(time)) => {
                    let style = if text.len() == 10 { day } else { moment };
                    let days = time.duration_since(epoch).as_secs_f64() / 86_400.0;
                    write!(xml, r#"<c r="{place}" s="{style}"><v>{days}</v></c>"#)
                }
                _ if cell.number().is_some_and(|number| number.abs() < 1e15) => {
                    write!(
                        xml,
                        r#"<c r="{place}"><v>{}</v></c>"#,
                        Cell::Number(cell.number().unwrap_or_default()).text()
                    )
                }
                _ => {
                    let style = if line == 1 { *header } else { 0 };
                    let text = escape_cell(&text);
                    write!(
                        xml,
                        r#"<c r="{place}" s="{style}" t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>"#
                    )
                }
            };
        }
        xml.push_str("</row>");
    }
    Ok(xml + "</sheetData></worksheet>")
}

/// A workbook reads `_x0041_` as `A`, so the underscore that starts such a text is itself written so.
fn escape_cell(text: &str) -> String {
    let is_code = |rest: &str| matches!(rest.as_bytes(), [b'x', a, b, c, d, b'_', ..] if [a, b, c, d].iter().all(|digit| digit.is_ascii_hexdigit()));
    let text = escape(text);
    let underscore = |at: usize| if is_code(&text[at + 1..]) { "_x005F_" } else { "_" };
    text.char_indices()
        .map(|(at, c)| if c == '_' { underscore(at) } else { &text[at..at + c.len_utf8()] })
        .collect()
}
