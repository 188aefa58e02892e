//! From a file's rows to its data: below the header, and without the rows that are there for people.

use std::collections::{BTreeSet, HashSet};

use host_sdk::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::column::Column;
use super::evidence::{Evidence, Hints};
use super::header::{self, Row};
use super::number::{self, Decimal, is_number};
use super::totals::{Field, Totals};
use super::{Cell, Table, date, free_name};
use crate::on_one_line;

/// The header is looked for among this many rows.
const SAMPLE_ROWS: usize = 100;

/// What a file may leave open.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Reading {
    /// The files' decimal mark, where it is ambiguous.
    pub decimal: Option<Decimal>,
    /// Whether 01/02/2024 is in February, where that is ambiguous.
    pub day_first: Option<bool>,
    /// Whether 24-03-15 is in 2024, where that is ambiguous.
    pub year_first: Option<bool>,
    /// The header's row, from 1, where it is not found. 0 means that there is none.
    pub header_row: Option<usize>,
    /// For text that is not UTF-8, such as windows-1252.
    pub encoding: Option<String>,
    /// Keeps the rows that are totals of others.
    pub keep_totals: Option<bool>,
    /// Columns to keep as they are written, such as versions and codes.
    pub text_columns: Option<Vec<String>>,
}

#[derive(Default)]
pub struct Frame {
    /// Those that were wanted.
    pub columns: Vec<Column>,
    /// Of them all.
    pub names: Vec<String>,
    pub rows: usize,
    /// The one that was read, of a workbook.
    pub sheet: Option<String>,
    pub notes: Vec<String>,
    /// Why some columns were left as text. No number should be computed from them.
    pub ambiguities: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    /// A row with more cells than the header is a slip of quoting.
    Delimited {
        has_semicolons: bool,
    },
    Sheet,
    /// The first row is the header, and no row is a title, a gap or a remark.
    Records,
}

pub(super) struct Framer<'a> {
    reading: &'a Reading,
    is_wanted: &'a dyn Fn(&str) -> bool,
    pub source: Source,
    /// The first rows, until the header is known.
    sample: Vec<Row>,
    header: Option<Vec<String>>,
    /// How many columns at the left are empty.
    margin: usize,
    /// The file's column for each of the frame's.
    sources: Vec<usize>,
    pub frame: Frame,
    last_line: usize,
    totals: Option<Totals>,
    /// The most words in the first cell of a record.
    longest_name: usize,
    /// The rows so far and the next one's text, if that and all after it could be remarks.
    footer: Option<(usize, String)>,
}

impl<'a> Framer<'a> {
    pub fn new(source: Source, reading: &'a Reading, is_wanted: &'a dyn Fn(&str) -> bool) -> Self {
        Self {
            reading,
            is_wanted,
            source,
            sample: Vec::new(),
            header: None,
            margin: 0,
            sources: Vec::new(),
            frame: Frame::default(),
            last_line: 0,
            totals: None,
            longest_name: 0,
            footer: None,
        }
    }

    pub fn add_table(&mut self, table: Table) -> Result<()> {
        let mut units = vec![BTreeSet::new(); table.width()];
        for (line, row) in (1..).zip(table.rows) {
            for (units, cell) in units.iter_mut().zip(&row) {
                if let Cell::Formatted(_, shown) = cell {
                    units.extend(
                        number::Spelling::of(shown).and_then(|number| Some(number.unit?.text().to_owned())),
                    );
                }
            }
            self.add_cells(line, &row)?;
        }
        self.settle_header()?;
        for (column, &source) in self.frame.columns.iter_mut().zip(&self.sources) {
            let name = &column.name;
            let units: Vec<_> = units.get(source).into_iter().flatten().map(String::as_str).collect();
            column.unit = if let [unit] = units[..] { Some(unit.into()) } else { None };
            self.frame.notes.extend(match units[..] {
                [] => None,
                ["%"] => Some(format!("`{name}` is shown in percent, and holds 0.12 for 12%")),
                [unit] => Some(format!("`{name}` is in {unit}")),
                _ => Some(format!(
                    "`{name}` mixes units in its cells' formats ({}), so don't add or compare across them",
                    units.join(", ")
                )),
            });
        }
        Ok(())
    }

    pub fn add_cells(&mut self, line: usize, row: &[Cell]) -> Result<()> {
        let exact = |cell| match cell {
            &Cell::Number(number) | &Cell::Formatted(number, _) => number.to_string().into(),
            other => other.text(),
        };
        let texts: Vec<_> = row.iter().map(exact).collect();
        let is_exact = |cell: &Cell| cell.number().is_some_and(f64::is_finite);
        let fields: Vec<_> =
            texts.iter().zip(row).map(|(text, cell)| (text.trim(), is_exact(cell))).collect();
        self.add(line, &fields)
    }

    pub fn add(&mut self, line: usize, fields: &[Field]) -> Result<()> {
        let is_for_people = self.source != Source::Records;
        if is_for_people && fields.iter().all(|(text, _)| text.is_empty()) {
            return Ok(());
        }
        let Some(header) = &self.header else {
            let cells = fields.iter().map(|&(text, is_exact)| (text.into(), is_exact)).collect();
            self.sample.push(Row { line, cells });
            let is_enough = self.sample.len() >= SAMPLE_ROWS && line >= self.reading.header_row.unwrap_or(0);
            return if is_enough { self.settle_header() } else { Ok(()) };
        };
        let has_layout = is_for_people && header.len() - self.margin > 1;
        let is_header = has_layout
            && header
                .iter()
                .enumerate()
                .all(|(column, name)| name == fields.get(column).map_or("", |(text, _)| text));
        self.check_width(line, fields, header.len())?;
        let follows_gap = std::mem::replace(&mut self.last_line, line) + 1 < line;
        if let Some(totals) = self.totals.as_mut().filter(|_| follows_gap || is_header) {
            totals.start_group();
        }
        if is_header {
            return Ok(());
        }
        if self.totals.as_mut().is_some_and(|totals| totals.is_total(line, fields)) {
            // What follows a total is set apart, as by a gap.
            self.last_line = 0;
            return Ok(());
        }
        if has_layout {
            self.watch_for_footer(fields, follows_gap);
        }
        for (column, &source) in self.frame.columns.iter_mut().zip(&self.sources) {
            let (text, is_exact) = fields.get(source).copied().unwrap_or_default();
            column.push(text, is_exact);
        }
        self.frame.rows += 1;
        Ok(())
    }

    fn check_width(&mut self, line: usize, fields: &[Field], width: usize) -> Result<()> {
        let is_filled = |(text, _): &&Field| !text.is_empty();
        if let Some((aside, _)) = fields.iter().take(self.margin).find(is_filled) {
            self.frame
                .notes
                .push(format!("`{aside:.60}` in line {line} is left of the table, and was left out"));
        }
        let Some((extra, _)) = fields.iter().skip(width).find(is_filled) else { return Ok(()) };
        let fix = match self.source {
            Source::Delimited { .. } => "Put quotes around a value that has the delimiter in it",
            _ => "Give its column a name",
        };
        Err(Error::failed(format!(
            "line {line} has more cells than the header's {width}, such as `{extra:.60}`. {fix}"
        )))
    }

    /// A record may have only its name so far. A remark is set apart, or reads as a sentence.
    fn watch_for_footer(&mut self, fields: &[Field], follows_gap: bool) {
        let mut filled = fields.iter().map(|(text, _)| *text).filter(|text| !text.is_empty());
        let lone = filled
            .next()
            .filter(|text| filled.next().is_none() && !is_number(text) && date::Spelling::of(text).is_none());
        let Some(text) = lone else {
            self.footer = None;
            return;
        };
        let is_sentence = text.split_whitespace().count() > self.longest_name + 2 || text.contains(": ");
        if self.footer.is_none() && (follows_gap || is_sentence || !text.starts_with(char::is_alphanumeric)) {
            self.footer = Some((self.frame.rows, text.into()));
        }
    }

    fn settle_header(&mut self) -> Result<()> {
        if self.header.is_some() {
            return Ok(());
        }
        let mut rows = std::mem::take(&mut self.sample);
        let header = match self.source {
            Source::Records => (!rows.is_empty()).then(|| rows.remove(0)),
            _ => header::take(&mut rows, self.reading.header_row, &mut self.frame.notes),
        };
        let widest = rows.iter().map(Row::reach).max().unwrap_or(0);
        let width = match (&header, self.source) {
            (Some(header), Source::Delimited { .. }) => header.reach().max(widest.min(header.cells.len())),
            (header, _) => widest.max(header.as_ref().map_or(0, Row::reach)),
        };
        let starts =
            rows.iter().chain(&header).filter_map(|row| row.texts().position(|text| !text.is_empty()));
        self.margin = starts.min().unwrap_or(0);
        let mut names: Vec<_> = header.iter().flat_map(Row::texts).map(String::from).collect();
        names.resize(width, String::new());
        self.name_columns(&names);
        self.header = Some(names);

        let records = rows.iter().filter(|row| row.reach() > self.margin + 1);
        self.longest_name =
            records.map(|row| row.text(self.margin).split_whitespace().count()).max().unwrap_or(0);
        if width - self.margin > 1 && self.reading.keep_totals != Some(true) {
            let usual = if self.has_semicolons() { Decimal::Comma } else { Decimal::Point };
            self.totals = Some(Totals::of(&rows, width, self.reading.decimal.unwrap_or(usual)));
        }
        self.last_line = rows.first().map_or(0, |row| row.line.saturating_sub(1));
        rows.iter().try_for_each(|row| {
            let fields: Vec<_> =
                row.cells.iter().map(|(text, is_exact)| (text.as_str(), *is_exact)).collect();
            self.add(row.line, &fields)
        })
    }

    fn has_semicolons(&self) -> bool {
        self.source == Source::Delimited { has_semicolons: true }
    }

    fn name_columns(&mut self, header: &[String]) {
        let mut taken = HashSet::new();
        for (index, written) in header.iter().enumerate().skip(self.margin) {
            let plain = on_one_line(written);
            let base = if plain.is_empty() { format!("column{}", index + 1) } else { plain };
            let name = free_name(&base, &mut taken);
            if name != base {
                self.frame.notes.push(format!("a repeated column `{base}` is named `{name}`"));
            }
            if (self.is_wanted)(&name) {
                self.sources.push(index);
                self.frame.columns.push(Column::named(name.clone()));
            }
            self.frame.names.push(name);
        }
    }

    pub fn finish(mut self, path: &str) -> Result<Frame> {
        self.settle_header()
            .map_err(|error| Error { message: format!("{path}: {}", error.message), ..error })?;
        if self.frame.names.is_empty() {
            return Err(Error::failed(format!("{path} has no rows; name another file or sheet")));
        }
        let has_semicolons = self.has_semicolons();
        let mut frame = self.frame;
        if let Some((rows, first)) = self.footer.filter(|(rows, _)| *rows > 0) {
            frame.notes.push(format!(
                "{} lines of text below the table were left out, from `{first:.60}`",
                frame.rows - rows
            ));
            frame.columns.iter_mut().for_each(|column| column.truncate(rows));
            frame.rows = rows;
        }
        frame.notes.extend(self.totals.into_iter().flat_map(Totals::notes));
        frame.settle_types(self.reading, has_semicolons);
        for note in frame.notes.iter_mut().chain(&mut frame.ambiguities) {
            *note = format!("{path}: {note}");
        }
        Ok(frame)
    }
}

impl Frame {
    fn settle_types(&mut self, reading: &Reading, has_semicolons: bool) {
        let is_text = |column: &Column| {
            reading.text_columns.iter().flatten().any(|name| name.eq_ignore_ascii_case(&column.name))
        };
        let evidence: Vec<_> =
            self.columns.iter().filter(|column| !is_text(column)).map(Evidence::of).collect();
        // Beside semicolons, another column's points are more often those of item numbers such as 1.2.
        let seen = agreed(evidence.iter().filter_map(Evidence::decimal));
        let seen = seen.filter(|&mark| mark == Decimal::Comma || !has_semicolons);
        let hints = Hints {
            decimal: reading.decimal.or(seen),
            day_first: reading.day_first.or(agreed(evidence.iter().filter_map(Evidence::day_first))),
            year_first: reading.year_first.or(reading.day_first.map(|_| false)),
            has_semicolons,
        };
        let verdicts: Vec<_> = evidence.iter().map(|evidence| evidence.verdict(&hints)).collect();
        for (column, verdict) in self.columns.iter_mut().filter(|column| !is_text(column)).zip(verdicts) {
            match verdict {
                Ok(verdict) => self.notes.extend(verdict.apply(column)),
                Err(ambiguity) => self.ambiguities.push(ambiguity),
            }
        }
    }
}

fn agreed<T: PartialEq>(mut votes: impl Iterator<Item = T>) -> Option<T> {
    votes.next().filter(|first| votes.all(|vote| vote == *first))
}
