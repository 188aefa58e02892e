//! One column's texts, and their values under its type.

use super::Cell;
use super::date::{self, Order};
use super::number::{self, Decimal};

const GAPS: [&str; 14] =
    ["", "na", "n/a", "n.a.", "#n/a", "null", "none", "nan", "nil", "-", "--", "–", "—", "?"];

/// All of its texts are in one string, so that a large file takes little more than its size.
#[derive(Default)]
pub struct Column {
    pub name: String,
    pub kind: Type,
    pub has_ids: bool,
    pub has_fractions: bool,
    /// Such as `€`, where its numbers have one.
    pub unit: Option<String>,
    /// Values that are not of its type, and stay text.
    pub has_strays: bool,
    text: String,
    ends: Vec<u32>,
    /// For each cell, whether its file says that it is a number, whatever the decimal mark of the rest.
    pub(super) is_exact: Vec<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Type {
    #[default]
    Text,
    Boolean,
    Number(Decimal),
    Date {
        order: Order,
        has_times: bool,
    },
    /// Of day.
    Time {
        has_seconds: bool,
    },
}

impl Type {
    /// The value that `text` has in a column of this type, if it is of the type.
    pub fn read(self, text: &str) -> Option<Cell> {
        match self {
            Self::Text => None,
            Self::Boolean => boolean(text).map(|flag| Cell::Integer(flag.into())),
            Self::Number(decimal) => number::Spelling::of(text)?.value(decimal).map(Cell::of_number),
            Self::Date { order, has_times } => {
                date::Spelling::of(text)?.text(order, has_times).map(Cell::Text)
            }
            Self::Time { has_seconds } => {
                let time = date::time(text)?;
                let has_seconds = has_seconds || time.second() != 0;
                Some(Cell::Text(if has_seconds {
                    time.to_string()
                } else {
                    format!("{time:.0}")[..5].into()
                }))
            }
        }
    }
}

pub(super) fn is_gap(text: &str) -> bool {
    text.len() <= 4 && GAPS.iter().any(|gap| gap.eq_ignore_ascii_case(text))
}

pub(super) fn boolean(text: &str) -> Option<bool> {
    ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(text)).map(|index| index == 1)
}

impl Column {
    pub fn named(name: String) -> Self {
        Self { name, ..Self::default() }
    }

    pub(super) fn push(&mut self, text: &str, is_exact: bool) {
        // East Asian keyboards type these wide forms of digits and their marks.
        let is_wide = |c: char| ('，'..='：').contains(&c);
        if text.starts_with(is_wide) && text.chars().all(|c| is_wide(c) || c.is_ascii()) {
            let narrow = |c: char| if is_wide(c) { char::from((u32::from(c) - 0xfee0) as u8) } else { c };
            self.text.extend(text.chars().map(narrow));
        } else {
            self.text.push_str(text);
        }
        self.ends.push(self.text.len() as u32);
        self.is_exact.push(is_exact);
    }

    pub(super) fn rows(&self) -> usize {
        self.ends.len()
    }

    pub(super) fn truncate(&mut self, rows: usize) {
        self.ends.truncate(rows);
    }

    pub fn written(&self, row: usize) -> &str {
        &self.text[row.checked_sub(1).map_or(0, |above| self.ends[above] as usize)..self.ends[row] as usize]
    }

    pub fn cell(&self, row: usize) -> Cell {
        let text = self.written(row);
        let typed = match self.kind {
            Type::Text => None,
            _ if is_gap(text) => Some(Cell::Empty),
            Type::Number(_) if self.is_exact[row] => text.parse().ok().map(Cell::of_number),
            kind => kind.read(text),
        };
        typed.unwrap_or_else(|| text.into())
    }
}
