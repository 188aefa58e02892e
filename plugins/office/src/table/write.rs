//! A table as Markdown, CSV or JSON, and as a file.

use std::collections::HashSet;

use host_sdk::{Error, Result, workspace};
use serde_json::{Value, json};

use super::{Cell, Table, free_name, is_number, workbook};
use crate::extension;

impl Table {
    /// What a workbook calls a table that has no name.
    pub const UNNAMED_SHEET: &str = "Result";

    /// The first row is the header.
    pub fn markdown(&self) -> String {
        let width = self.width();
        let mut text = String::new();
        for (index, row) in self.padded().enumerate().filter(|_| width > 0) {
            for cell in row {
                let shown =
                    cell.text().replace('|', "\\|").replace("\r\n", "<br>").replace(['\n', '\r'], "<br>");
                text.extend(["| ", &shown, " "]);
            }
            text.push_str("|\n");
            text.extend((index == 0).then(|| "|---".repeat(width) + "|\n"));
        }
        text
    }

    pub fn csv(&self) -> Result<String> {
        self.delimited(b',', |cell| cell.text().into())
    }

    pub fn json(&self) -> Value {
        let rows: Vec<Value> = self.padded().map(|row| row.map(Cell::json).collect()).collect();
        let mut table =
            json!({"name": self.name, "page": self.page, "hidden": self.is_hidden.then_some(true)});
        table["notes"] =
            Some(&self.notes).filter(|notes| !notes.is_empty()).map_or(Value::Null, |notes| json!(notes));
        table["rows"] = rows.into();
        if let Some(fields) = table.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        table
    }

    /// In the format that `path` names. In a workbook each table is a sheet, and the other sheets stay.
    /// Gives notes on what else that changes.
    pub fn save(tables: &[Self], path: &str) -> Result<Vec<String>> {
        let root = workspace::root();
        let each = |write: &dyn Fn(&Self) -> Result<String>| {
            Ok(tables.iter().map(write).collect::<Result<Vec<_>>>()?.join("\n"))
        };
        let cells = || tables.iter().flat_map(|table| table.rows.iter().flatten());
        let format = extension(path);
        let text: Result<String> = match &*format {
            "xlsx" => {
                let old = root
                    .read_all(path)
                    .map(Some)
                    .or_else(|error| if error.is_not_found() { Ok(None) } else { Err(error) })?;
                let (bytes, mut notes) = workbook::with_sheets(path, old.as_deref(), tables)?;
                notes.extend(cells().find(|cell| matches!(cell, Cell::Formatted(..))).map(|cell| {
                    format!(
                        "numbers are written without their formats, so {} is {}",
                        cell.text(),
                        cell.number().unwrap_or_default()
                    )
                }));
                return root.write(path, &bytes).map(|()| notes);
            }
            "csv" => each(&|table| table.delimited(b',', inert)),
            "tsv" => each(&|table| table.delimited(b'\t', inert)),
            "json" => each(&|table| Ok(table.records().to_string() + "\n")),
            "md" => each(&|table| Ok(table.markdown())),
            _ => Err(Error::invalid_arguments("`output` must end in .csv, .tsv, .xlsx, .json or .md")),
        };
        root.write_text(path, &text?)?;
        let guarded = cells().find(|cell| matches!(&*format, "csv" | "tsv") && is_formula(&cell.text()));
        Ok(Vec::from_iter(guarded.map(|cell| {
            format!("text such as `{:.60}` got an apostrophe in front, so that no spreadsheet runs it; .xlsx and .json keep it as it is", cell.text())
        })))
    }

    fn records(&self) -> Value {
        let mut taken = HashSet::new();
        let header = self.rows.first().into_iter().flatten();
        let names: Vec<_> = header.map(|name| free_name(&name.text(), &mut taken)).collect();
        self.rows
            .iter()
            .skip(1)
            .map(|row| names.iter().cloned().zip(row.iter().map(Cell::json)).collect::<Value>())
            .collect()
    }

    fn padded(&self) -> impl Iterator<Item = impl Iterator<Item = &Cell>> {
        let width = self.width();
        self.rows.iter().map(move |row| row.iter().chain(std::iter::repeat(&Cell::Empty)).take(width))
    }

    fn delimited(&self, delimiter: u8, show: fn(&Cell) -> String) -> Result<String> {
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
        self.padded().try_for_each(|row| writer.write_record(row.map(show))).map_err(Error::failed)?;
        String::from_utf8(writer.into_inner().map_err(Error::failed)?).map_err(Error::failed)
    }
}

impl Cell {
    pub fn json(&self) -> Value {
        match self {
            Self::Empty => Value::Null,
            Self::Integer(number) => json!(number),
            Self::Number(_) => self.text().parse().unwrap_or_default(),
            Self::Formatted(..) | Self::Text(_) => json!(self.text()),
        }
    }
}

/// An apostrophe keeps a spreadsheet from running text as a formula.
fn inert(cell: &Cell) -> String {
    let text = cell.text();
    if is_formula(&text) { format!("'{text}") } else { text.into() }
}

fn is_formula(text: &str) -> bool {
    text.trim_start().starts_with(['=', '+', '-', '@']) && text.len() > 1 && !is_number(text)
}
