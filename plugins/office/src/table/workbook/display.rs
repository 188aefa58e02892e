//! What a sheet shows or hides beside its values. The library that reads the values passes over this.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::rc::Rc;

use ssfmt::{FormatOptions, NumberFormat};

use crate::on_one_line;
use crate::table::number::Spelling;
use crate::table::{Cell, column_letters};

const MAX_NAMED: usize = 10;

/// The row and the column, from 0.
pub type Position = (u32, u32);

#[derive(Default)]
pub struct Display {
    pub looks: HashMap<Position, Look>,
    pub hidden_rows: Vec<RangeInclusive<u32>>,
    pub hidden_columns: Vec<RangeInclusive<u32>>,
    /// Each one's address and text, which is empty where it is not known.
    pub comments: Vec<(String, String)>,
    /// The address and text of the first formula that was saved without its result.
    pub uncalculated: Option<(String, String)>,
}

pub enum Look {
    Format(Rc<Format>),
    Text(Rc<str>),
}

pub struct Format(NumberFormat);

impl Format {
    /// `None` for a format that shows a number as it is.
    pub fn parse(code: &str) -> Option<Self> {
        let format = NumberFormat::parse(code)
            .ok()
            .filter(|format| !format.is_date_format() && !format.is_text_format());
        format.filter(|_| !code.eq_ignore_ascii_case("general")).map(Self)
    }

    pub fn show(&self, value: &Cell) -> Option<Cell> {
        shown_as(value, &self.0.try_format(value.number()?, &FormatOptions::default()).ok()?)
    }
}

/// `None` where `text` adds nothing to `value`, or would hide it.
fn shown_as(value: &Cell, text: &str) -> Option<Cell> {
    let number = value.number()?;
    let mut text = on_one_line(text);
    // Some formats show a loss only by its colour.
    if number < 0.0
        && !text.contains(['-', '−', '(', '△', '▲'])
        && text.contains(|c| ('1'..='9').contains(&c))
    {
        text.insert(0, '-');
    }
    let is_padded = text.len() > 1 && text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit());
    match text {
        _ if text.is_empty() || text == value.text() => None,
        // Such as a postcode.
        _ if is_padded => Some(Cell::Text(text)),
        _ => Some(Cell::Formatted(number, text.into())),
    }
}

pub fn address((row, column): Position) -> String {
    format!("{}{}", column_letters(column as usize), u64::from(row) + 1)
}

impl Display {
    pub fn show(&self, position: Position, value: &Cell) -> Option<Cell> {
        match self.looks.get(&position)? {
            Look::Format(format) => format.show(value),
            Look::Text(text) => shown_as(value, text),
        }
    }

    pub fn notes(&self, rows: &[Vec<Cell>]) -> Vec<String> {
        let mut filled_columns = Vec::new();
        for row in rows {
            filled_columns.resize(filled_columns.len().max(row.len()), false);
            filled_columns
                .iter_mut()
                .zip(row)
                .for_each(|(is_filled, cell)| *is_filled |= *cell != Cell::Empty);
        }
        let filled_rows: Vec<_> = rows.iter().map(|row| !row.is_empty()).collect();
        let hidden_rows = hidden("rows", &self.hidden_rows, &filled_rows, |row| (row + 1).to_string());
        let hidden_columns = hidden("columns", &self.hidden_columns, &filled_columns, column_letters);
        let comments = self.comments.iter().take(MAX_NAMED).map(|(place, text)| match on_one_line(text) {
            text if text.is_empty() => format!("{place} has a comment"),
            text => format!("{place} has a comment: {text:.300}"),
        });
        let more = (self.comments.len() > MAX_NAMED)
            .then(|| format!("{} more cells have comments", self.comments.len() - MAX_NAMED));
        let uncalculated = self.uncalculated.iter().map(|(place, formula)| {
            format!("some formulas have no saved result, such as {place} (={formula:.80}); open and save the file in a spreadsheet program")
        });
        hidden_rows
            .into_iter()
            .chain(hidden_columns)
            .chain(uncalculated)
            .chain(comments)
            .chain(more)
            .collect()
    }
}

fn hidden(
    what: &str,
    ranges: &[RangeInclusive<u32>],
    is_filled: &[bool],
    name: impl Fn(usize) -> String,
) -> Option<String> {
    let within = |range: &RangeInclusive<u32>| {
        *range.start() as usize..is_filled.len().min((*range.end() as usize).saturating_add(1))
    };
    let mut indexes = ranges.iter().flat_map(within).filter(|&index| is_filled[index]);
    let named: Vec<_> = indexes.by_ref().take(MAX_NAMED).map(name).collect();
    let more = indexes.count();
    let rest = if more > 0 { format!(" and {more} more") } else { String::new() };
    (!named.is_empty()).then(|| {
        format!("{what} that the sheet has hidden or filtered out are included: {}{rest}", named.join(", "))
    })
}

/// Names the cell whose format strays furthest from its value.
pub fn rounding(rows: &[Vec<Cell>]) -> Option<String> {
    let error = |cell: &Cell| {
        let Cell::Formatted(number, text) = cell else { return None };
        let shown = Spelling::of(text)?;
        let scale = if text.contains('%') { 100.0 } else { 1.0 };
        let readings = [shown.with_point, shown.with_comma].into_iter().flatten();
        let error = readings.map(|shown| (shown / scale - number).abs() / number.abs()).reduce(f64::min);
        error.filter(|&error| error > 1e-9 && error.is_finite())
    };
    let cells = (0..)
        .zip(rows)
        .flat_map(|(row, cells)| (0..).zip(cells).map(move |(column, cell)| ((row, column), cell)));
    let (_, position, cell) = cells
        .filter_map(|(position, cell)| Some((error(cell)?, position, cell)))
        .max_by(|a, b| a.0.total_cmp(&b.0))?;
    let exact = Cell::Number(cell.number()?);
    Some(format!(
        "formats round or scale some numbers: {} shows {} and holds {}. `sql` reads what they hold",
        address(position),
        cell.text(),
        exact.text()
    ))
}
