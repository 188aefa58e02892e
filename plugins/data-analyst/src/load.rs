//! A file, or the files of a glob, into a table of the database.

use std::collections::HashMap;
use std::num::NonZero;
use std::sync::Arc;

use host_sdk::{Error, Result};
use office::table::{Cell, Column, Frame, Reading, Type};
use turso_core::{Connection, LimboError, Value};

use crate::facts::Facts;
use crate::sources::{self, Source};

pub const BOOLEAN: &str = "BOOLEAN";
const SOURCE_COLUMN: &str = "source_file";
/// Each statement has a cost of its own, so one inserts many rows.
const VALUES_PER_INSERT: usize = 500;
const MAX_FILES_NAMED: usize = 12;

pub struct Loaded {
    /// Of all its columns.
    pub names: Vec<String>,
    /// Those that were wanted.
    pub columns: Vec<(String, Facts)>,
    pub sources: Vec<Source>,
    pub notes: Vec<String>,
}

pub fn table(
    connection: &Arc<Connection>,
    name: &str,
    path: &str,
    reading: &Reading,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Loaded> {
    let is_stack = sources::is_glob(path);
    let paths = if is_stack { sources::matching(path)? } else { vec![path.into()] };
    let mut frames =
        paths.iter().map(|path| Frame::read(path, reading, is_wanted)).collect::<Result<Vec<_>>>()?;
    if let Some(ambiguity) = frames.iter().find_map(|frame| frame.ambiguities.first()) {
        return Err(Error::invalid_arguments(ambiguity));
    }
    let mut loaded =
        Loaded { names: Vec::new(), columns: Vec::new(), sources: Vec::new(), notes: Vec::new() };
    for own in frames.iter().flat_map(|frame| &frame.names) {
        loaded
            .names
            .extend((!loaded.names.iter().any(|known| known.eq_ignore_ascii_case(own))).then(|| own.clone()));
    }
    let mut definitions = Vec::new();
    for name in loaded.names.iter().filter(|name| is_wanted(name)) {
        let parts = frames
            .iter_mut()
            .flat_map(|frame| &mut frame.columns)
            .filter(|column| column.name.eq_ignore_ascii_case(name));
        let parts: Vec<_> = parts.collect();
        require_one_unit(path, &parts)?;
        let (declared, facts) = unify(parts);
        definitions.push(format!("{} {declared}", quoted(name)));
        loaded.columns.push((name.clone(), facts));
    }
    // A table needs a column, though a count of its rows names none.
    if is_stack || definitions.is_empty() {
        let mut names = (0..).map(|more| SOURCE_COLUMN.to_owned() + &"_".repeat(more));
        let source = names.find(|name| !loaded.names.contains(name)).unwrap_or_default();
        definitions.push(quoted(&source));
        loaded.names.extend(is_stack.then_some(source));
    }
    if is_stack {
        let more = if paths.len() > MAX_FILES_NAMED { ", …" } else { "" };
        loaded.notes.push(format!(
            "`{name}` has {} files: {}{more}",
            paths.len(),
            paths[..paths.len().min(MAX_FILES_NAMED)].join(", ")
        ));
    }
    let failed = |error: LimboError| Error::failed(format!("the table {name} can't be loaded: {error}"));
    connection
        .execute(format!("CREATE TABLE {}({}); BEGIN", quoted(name), definitions.join(", ")))
        .map_err(failed)?;
    let mut notes = Vec::new();
    for (mut frame, path) in frames.into_iter().zip(paths) {
        let own = |name: &str| frame.columns.iter().find(|column| column.name.eq_ignore_ascii_case(name));
        let columns: Vec<_> = loaded.columns.iter().map(|(name, _)| own(name)).collect();
        let lacking = loaded.columns.iter().filter(|(name, _)| own(name).is_none());
        notes.extend(
            lacking.map(|(name, _)| format!("{path} has no column `{name}`, so that is NULL in its rows")),
        );
        let at = |row, index: usize| match columns.get(index) {
            Some(Some(column)) => value(column.cell(row)),
            None if is_stack => Value::from_text(path.clone()),
            _ => Value::Null,
        };
        insert(connection, name, frame.rows, definitions.len(), at).map_err(failed)?;
        notes.append(&mut frame.notes);
        loaded.sources.push(Source { path: Frame::locate(&path).0.into(), sheet: frame.sheet });
    }
    loaded.notes.extend(said_once(notes));
    connection.execute("COMMIT").map_err(failed)?;
    Ok(loaded)
}

/// So that what many files have in common does not crowd out what is odd about one.
fn said_once(notes: Vec<String>) -> Vec<String> {
    let text = |note: &'_ str| note.split_once(": ").map_or(note, |(_, text)| text).to_owned();
    let mut counts = HashMap::<_, usize>::new();
    notes.iter().for_each(|note| *counts.entry(text(note)).or_default() += 1);
    let first = |note: String| match counts.remove(&text(&note))? {
        1 => Some(note),
        count => Some(format!("{note}; so it is in {count} files")),
    };
    notes.into_iter().filter_map(first).collect()
}

fn require_one_unit(glob: &str, parts: &[&mut Column]) -> Result<()> {
    let mut units = parts.iter().filter_map(|part| part.unit.as_ref());
    let Some((first, other)) =
        units.next().and_then(|first| Some((first, units.find(|unit| *unit != first)?)))
    else {
        return Ok(());
    };
    Err(Error::invalid_arguments(format!(
        "the files of {glob} mix units in `{}` ({first}, {other}), so its numbers can't be compared. Give each unit's files a table, or list it in `text_columns`",
        parts[0].name
    )))
}

/// Makes the parts of a column that lie in several files alike. Gives its type in SQL.
fn unify(mut parts: Vec<&mut Column>) -> (&'static str, Facts) {
    // A column of ids is text in every file, though in some it may have no leading zero.
    let has_ids = parts.iter().any(|part| part.has_ids && part.kind == Type::Text);
    let any_has_times = parts.iter().any(|part| {
        matches!(part.kind, Type::Date { has_times: true, .. } | Type::Time { has_seconds: true })
    });
    for part in &mut parts {
        match &mut part.kind {
            kind if has_ids => *kind = Type::Text,
            Type::Date { has_times, .. } | Type::Time { has_seconds: has_times } => {
                *has_times = any_has_times
            }
            _ => {}
        }
    }
    let kind = parts.iter().map(|part| part.kind).find(|&kind| kind != Type::Text).unwrap_or_default();
    let declared = match kind {
        Type::Number(_) if parts.iter().any(|part| part.has_fractions) => "REAL",
        Type::Number(_) => "NUMERIC",
        Type::Boolean => BOOLEAN,
        _ => "TEXT",
    };
    let differs = |part: &&mut Column| std::mem::discriminant(&part.kind) != std::mem::discriminant(&kind);
    (declared, Facts { kind, has_strays: parts.iter().any(|part| part.has_strays || differs(part)) })
}

fn insert(
    connection: &Arc<Connection>,
    table: &str,
    rows: usize,
    width: usize,
    at: impl Fn(usize, usize) -> Value,
) -> turso_core::Result<()> {
    let batch = (VALUES_PER_INSERT / width).max(1);
    let whole = rows - rows % batch;
    for (range, batch) in
        [(0..whole, batch), (whole..rows, 1)].into_iter().filter(|(range, _)| !range.is_empty())
    {
        let tuple = format!("({})", vec!["?"; width].join(","));
        let mut statement = connection.prepare(format!(
            "INSERT INTO {} VALUES {}",
            quoted(table),
            vec![tuple; batch].join(",")
        ))?;
        for first in range.step_by(batch) {
            for index in 0..batch * width {
                statement.bind_at(
                    NonZero::<usize>::MIN.saturating_add(index),
                    at(first + index / width, index % width),
                )?;
            }
            statement.run_ignore_rows()?;
            statement.reset()?;
        }
    }
    Ok(())
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn value(cell: Cell) -> Value {
    match cell {
        Cell::Empty => Value::Null,
        Cell::Integer(number) => Value::from_i64(number),
        Cell::Number(number) | Cell::Formatted(number, _) => Value::from_f64(number),
        Cell::Text(text) => Value::from_text(text),
    }
}
