//! XLSX, XLS and ODS. A number is as its format shows it, a date is in ISO 8601, and a formula gives the result that
//! was saved with it.

mod display;
mod ods;
mod stale;
mod write;
mod xls;
mod xlsx;
mod xml2003;

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Cursor;

use calamine::{Data, Dimensions, Reader, Sheet, SheetType, SheetVisible, Sheets};
use display::{Display, Format, Position, address};
use host_sdk::{Error, Result};
use jiff::SignedDuration;
pub use write::with_sheets;

use super::{Cell, Table};
use crate::File;

const MAX_CELLS: usize = 10_000_000;
const MAX_RANGES_NAMED: usize = 50;

type Workbook<'a> = Sheets<Cursor<Cow<'a, [u8]>>>;

/// Every sheet, from A1.
pub fn read(file: &File) -> Result<Vec<Table>> {
    let mut tables = if xml2003::is_one(file) {
        xml2003::read(file)?
    } else {
        let (mut workbook, sheets) = open(file)?;
        let mut displays = Displays::of(file, &workbook);
        sheets.iter().map(|sheet| table(file, &mut workbook, sheet, &mut displays)).collect::<Result<_>>()?
    };
    for table in &mut tables {
        table.notes.extend(display::rounding(&table.rows));
    }
    Ok(tables)
}

/// The sheet of that name, or else the first visible one that has cells.
pub(super) fn read_sheet(file: &File, name: Option<&str>) -> Result<Table> {
    if xml2003::is_one(file) {
        let mut tables = xml2003::read(file)?;
        let sheets: Vec<_> =
            tables.iter().map(|table| (table.name.clone().unwrap_or_default(), table.is_hidden)).collect();
        return choose(file, name, &sheets, |index| Ok(std::mem::take(&mut tables[index])));
    }
    let (mut workbook, sheets) = open(file)?;
    let listed: Vec<_> =
        sheets.iter().map(|sheet| (sheet.name.clone(), sheet.visible != SheetVisible::Visible)).collect();
    let mut displays = Displays::of(file, &workbook);
    choose(file, name, &listed, |index| table(file, &mut workbook, &sheets[index], &mut displays))
}

/// `sheets` has each one's name, and whether it is hidden.
fn choose(
    file: &File,
    wanted: Option<&str>,
    sheets: &[(String, bool)],
    mut read: impl FnMut(usize) -> Result<Table>,
) -> Result<Table> {
    let names = sheets.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
    for (index, (name, is_hidden)) in sheets.iter().enumerate() {
        if wanted.map_or(*is_hidden, |wanted| wanted.to_lowercase() != name.to_lowercase()) {
            continue;
        }
        let mut table = read(index)?;
        if wanted.is_none() && sheets.len() > 1 {
            table
                .notes
                .push(format!("this is the sheet {name}, of {names}; add `#SHEET` to the path for another"));
        }
        if !table.rows.is_empty() {
            return Ok(table);
        }
    }
    Err(Error::not_found(format!(
        "{} has no such sheet with cells in it; its sheets are: {names}",
        file.name
    )))
}

fn open(file: &File) -> Result<(Workbook<'_>, Vec<Sheet>)> {
    let parse = |bytes| calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).ok();
    let workbook =
        parse(Cow::Borrowed(&file.bytes[..])).or_else(|| parse(xlsx::simplified(file).ok()?.into()));
    let workbook = workbook
        .ok_or_else(|| file.damaged("it can't be opened as a workbook, and may be locked with a password"))?;
    let sheets = workbook
        .sheets_metadata()
        .iter()
        .filter(|sheet| sheet.typ == SheetType::WorkSheet)
        .cloned()
        .collect();
    Ok((workbook, sheets))
}

/// A sheet's cells, which come in any order.
#[derive(Default)]
struct Grid {
    rows: Vec<Vec<Cell>>,
    area: u64,
}

impl Grid {
    fn put(&mut self, (row, column): Position, cell: Cell) -> Result<()> {
        if cell == Cell::Empty {
            return Ok(());
        }
        // A file can spell `NaN` or `1e999`, which no sheet holds as a number.
        let cell =
            cell.number().filter(|number| !number.is_finite()).map_or(cell, |odd| odd.to_string().into());
        let width = self.rows.get(row as usize).map_or(0, Vec::len);
        self.area += (u64::from(row) + 1).saturating_sub(self.rows.len() as u64);
        self.area += (u64::from(column) + 1).saturating_sub(width as u64);
        if self.area > MAX_CELLS as u64 {
            return Err(Error::too_large(format!(
                "a sheet spans more than {MAX_CELLS} cells; save it as CSV"
            )));
        }
        let (row, column) = (row as usize, column as usize);
        self.rows.resize(self.rows.len().max(row + 1), Vec::new());
        self.rows[row].resize(width.max(column + 1), Cell::Empty);
        self.rows[row][column] = cell;
        Ok(())
    }
}

/// What is read once for the displays of all sheets.
enum Displays<'a> {
    Xlsx(xlsx::Parts<'a>),
    Xls(xls::Records),
    Ods(HashMap<String, Display>),
}

impl<'a> Displays<'a> {
    fn of(file: &'a File, workbook: &Workbook) -> Option<Self> {
        match workbook {
            Sheets::Xlsx(_) => xlsx::Parts::of(file).map(Self::Xlsx),
            Sheets::Xls(_) => xls::Records::of(file, workbook.sheet_names()).map(Self::Xls),
            Sheets::Ods(_) => ods::displays(file).map(Self::Ods),
            Sheets::Xlsb(_) => None,
        }
    }

    fn take(&mut self, sheet: &str) -> Option<Display> {
        match self {
            Self::Xlsx(parts) => xlsx::display(parts, sheet),
            Self::Xls(records) => xls::display(records, sheet),
            Self::Ods(displays) => displays.remove(sheet),
        }
    }
}

fn table(
    file: &File,
    workbook: &mut Workbook,
    sheet: &Sheet,
    displays: &mut Option<Displays>,
) -> Result<Table> {
    let name = &sheet.name;
    let display = displays.as_mut().and_then(|displays| displays.take(name));
    let mut notes = Vec::from_iter(match sheet.visible {
        SheetVisible::Visible => None,
        SheetVisible::Hidden => Some("this sheet is hidden".into()),
        SheetVisible::VeryHidden => Some("this sheet is very hidden".into()),
    });
    notes.extend(display.is_none().then(|| {
        "number formats, hidden rows and comments can't be read from this file; save it as XLSX".into()
    }));
    let display = display.unwrap_or_default();
    let rows = grid(file, workbook, name, &display)?.rows;
    notes.extend(merged(workbook, name));
    notes.extend(display.notes(&rows));
    Ok(Table {
        name: Some(name.clone()),
        page: None,
        notes,
        is_hidden: sheet.visible != SheetVisible::Visible,
        rows,
    })
}

fn grid(file: &File, workbook: &mut Workbook, name: &str, display: &Display) -> Result<Grid> {
    let mut grid = Grid::default();
    // A range is dense, so one stray cell far from the rest would fill the memory.
    if let Sheets::Xlsx(workbook) = workbook {
        let mut cells = workbook.worksheet_cells_reader(name).map_err(|error| file.damaged(error))?;
        let format = |style: &calamine::Style| Format::parse(&style.number_format.as_ref()?.format_code);
        let formats: Vec<_> = cells.styles().iter().map(format).collect();
        let shows_fractions = |style: &calamine::Style| {
            style.number_format.as_ref().is_some_and(|format| format.format_code.contains("s.0"))
        };
        let has_fractions: Vec<_> = cells.styles().iter().map(shows_fractions).collect();
        while let Some((found, style)) =
            cells.next_cell_with_style_id().map_err(|error| file.damaged(error))?
        {
            let value = cell(&found.get_value().clone().into(), has_fractions.get(style) == Some(&true));
            let shown = formats.get(style).and_then(|format| format.as_ref()?.show(&value));
            grid.put(found.get_position(), shown.unwrap_or(value))?;
        }
        return Ok(grid);
    }
    let range = workbook.worksheet_range(name).map_err(|error| file.damaged(error))?;
    let (top, left) = range.start().unwrap_or_default();
    for (row, column, data) in range.used_cells() {
        let position = (top + row as u32, left + column as u32);
        let value = cell(data, false);
        grid.put(position, display.show(position, &value).unwrap_or(value))?;
    }
    Ok(grid)
}

fn merged(workbook: &mut Workbook, name: &str) -> Option<String> {
    let ranges = match workbook {
        Sheets::Xlsx(workbook) => workbook.merge_cells_by_sheet_name(name).ok(),
        Sheets::Xls(workbook) => workbook.merge_cells_by_sheet_name(name).ok(),
        Sheets::Xlsb(workbook) => workbook.merge_cells_by_sheet_name(name).ok(),
        Sheets::Ods(_) => None,
    };
    let ranges = ranges.filter(|ranges| !ranges.is_empty())?;
    let show = |range: &Dimensions| format!("{}:{}", address(range.start), address(range.end));
    let shown: Vec<_> = ranges.iter().take(MAX_RANGES_NAMED).map(show).collect();
    Some(format!("{} merged ranges have their value in the first cell: {}", ranges.len(), shown.join(", ")))
}

/// Where a format shows no fractions of a second, they are the noise of a day's decimals.
fn cell(data: &Data, has_fractions: bool) -> Cell {
    match data {
        Data::Empty => Cell::Empty,
        Data::Int(number) => Cell::Integer(*number),
        Data::Float(number) => Cell::of_number(*number),
        Data::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => {
            let seconds = time.as_f64() * 86_400.0;
            clock(if has_fractions { seconds } else { seconds.round() })
        }
        Data::DurationIso(text) if let Ok(duration) = text.parse::<SignedDuration>() => {
            clock(duration.as_secs_f64())
        }
        Data::DateTime(time) => {
            let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
            let date = format!("{year}-{month:02}-{day:02}");
            match (hour, minute, second, if has_fractions { milli } else { 0 }) {
                (0, 0, 0, 0) => date.into(),
                (.., milli) => {
                    format!("{date}T{hour:02}:{minute:02}:{second:02}{}", fraction(milli.into())).into()
                }
            }
        }
        other => other.to_string().into(),
    }
}

fn clock(seconds: f64) -> Cell {
    let sign = if seconds < 0.0 { "-" } else { "" };
    let millis = (seconds.abs() * 1000.0).round() as u64;
    let (hours, minutes, seconds) = (millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60);
    format!("{sign}{hours:02}:{minutes:02}:{seconds:02}{}", fraction(millis % 1000)).into()
}

fn fraction(millis: u64) -> String {
    if millis == 0 { String::new() } else { format!(".{millis:03}") }
}
