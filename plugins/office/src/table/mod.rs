//! Tables. A [`Table`] has its cells as a file shows them; a [`Frame`] has named columns, whose types are worked out.

mod column;
mod date;
mod delimited;
mod dialect;
mod evidence;
mod frame;
mod header;
mod html;
mod json;
mod number;
mod parquet;
mod read;
mod totals;
mod workbook;
mod write;

use std::borrow::Cow;
use std::collections::HashSet;

pub use column::{Column, Type};
pub use date::Order;
pub use delimited::read as read_delimited;
pub use frame::{Frame, Reading};
pub use html::in_markdown;
pub use number::{Decimal, is_number};
pub use workbook::{read as read_workbook, with_sheets};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Cell {
    #[default]
    Empty,
    Integer(i64),
    Number(f64),
    /// A number, and the text that its format shows.
    Formatted(f64, Box<str>),
    Text(String),
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    /// Such as a sheet's.
    pub name: Option<String>,
    pub page: Option<u32>,
    /// What the cells don't show, such as that the sheet is hidden.
    pub notes: Vec<String>,
    pub is_hidden: bool,
    pub rows: Vec<Vec<Cell>>,
}

impl Cell {
    /// A whole number is an integer, as far as a float can tell.
    pub fn of_number(number: f64) -> Self {
        if number.fract() == 0.0 && number.abs() < 9e15 {
            Self::Integer(number as i64)
        } else {
            Self::Number(number)
        }
    }

    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Integer(number) => Some(number as f64),
            Self::Number(number) | Self::Formatted(number, _) => Some(number),
            _ => None,
        }
    }

    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Empty => "".into(),
            Self::Integer(number) => number.to_string().into(),
            // As in a spreadsheet, 15 digits hide the noise of binary fractions.
            Self::Number(number) => format!("{number:.14e}").parse().unwrap_or(*number).to_string().into(),
            Self::Formatted(_, shown) => Cow::Borrowed(shown),
            Self::Text(text) => text.into(),
        }
    }
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Some(text.into()).filter(|text| !text.is_empty()).map_or(Self::Empty, Self::Text)
    }
}

impl Table {
    pub fn of<Row: IntoIterator<Item: Into<Cell>>>(rows: impl IntoIterator<Item = Row>) -> Self {
        Self {
            rows: rows.into_iter().map(|row| row.into_iter().map(Into::into).collect()).collect(),
            ..Self::default()
        }
    }

    pub fn width(&self) -> usize {
        self.rows.iter().map(Vec::len).max().unwrap_or(0)
    }
}

/// `base`, with a number if that is `taken` in any case.
fn free_name(base: &str, taken: &mut HashSet<String>) -> String {
    let mut names = [base.to_owned()].into_iter().chain((2..).map(|number| format!("{base}_{number}")));
    names.find(|name| taken.insert(name.to_lowercase())).unwrap_or_default()
}

/// Such as `AB` for 27.
fn column_letters(index: usize) -> String {
    let before = index.checked_sub(26).map(|_| column_letters(index / 26 - 1)).unwrap_or_default();
    format!("{before}{}", char::from(b'A' + (index % 26) as u8))
}
