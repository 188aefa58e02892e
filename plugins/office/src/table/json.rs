//! A list of objects, as JSON or JSON Lines. A nested object's keys become `outer.inner`.

use std::collections::HashMap;

use host_sdk::{Error, Result};
use serde_json::{Map, Value};

use super::{Cell, Table};
use crate::File;

/// As many as SQLite allows.
const MAX_COLUMNS: usize = 2000;

pub fn read(file: &File, encoding: Option<&str>) -> Result<Table> {
    let text = file.text(encoding)?;
    let values =
        serde_json::Deserializer::from_str(&text).into_iter().collect::<std::result::Result<Vec<Value>, _>>();
    let values = values
        .map_err(|error| Error::failed(format!("{} is not valid JSON: {error}. Correct it", file.name)))?;
    let mut table = Table::of([Vec::<Cell>::new()]);
    let is_lines = [".jsonl", ".ndjson"].iter().any(|ending| file.name.to_lowercase().contains(ending));
    let records = match <[Value; 1]>::try_from(values) {
        Ok([Value::Array(records)]) => records,
        Ok([Value::Object(mut wrapper)]) => {
            let lists = wrapper.iter().filter(|(_, value)| value.get(0).is_some_and(Value::is_object));
            match lists.max_by_key(|(_, list)| list.as_array().map(Vec::len)).map(|(key, _)| key.clone()) {
                Some(key) => {
                    table.notes.push(format!("the rows are those of `{key}`"));
                    wrapper[&key].as_array_mut().map(std::mem::take).unwrap_or_default()
                }
                None if !is_lines && is_table(&wrapper) => keyed(wrapper, &mut table.notes),
                None => vec![wrapper.into()],
            }
        }
        Ok(scalar) => scalar.into(),
        Err(lines) => lines,
    };
    let mut places = HashMap::new();
    for record in records {
        let mut row = Vec::new();
        flatten(String::new(), record, &mut |key, cell| {
            let next = places.len();
            let place = *places.entry(key).or_insert_with_key(|key| {
                table.rows[0].push(key.as_str().into());
                next
            });
            row.resize(row.len().max(place + 1), Cell::Empty);
            row[place] = cell;
        });
        if places.len() > MAX_COLUMNS {
            return Err(Error::too_large(format!(
                "{} has more than {MAX_COLUMNS} different keys, each of which would be a column; put such data in values",
                file.name
            )));
        }
        table.rows.push(row);
    }
    Ok(table)
}

/// The parts of one record have no key in common.
fn is_table(objects: &Map<String, Value>) -> bool {
    let first = objects.values().next().and_then(Value::as_object);
    let is_shared = |key: &String| objects.values().all(|other| other.get(key).is_some());
    first.is_some_and(|first| first.keys().any(|key| is_shared(key) && (objects.len() > 1 || key == "0")))
}

/// An object of objects: columns whose values are numbered, as pandas writes them, or else rows by their keys.
fn keyed(objects: Map<String, Value>, notes: &mut Vec<String>) -> Vec<Value> {
    let mut inner_keys = objects.values().filter_map(Value::as_object).flat_map(Map::keys);
    if !inner_keys.all(|key| key.parse::<i64>().is_ok()) {
        notes.push("each top-level key was read as a row, and is in the column `_key`".into());
        let row = |(key, mut row): (String, Value)| {
            row["_key"] = key.into();
            row
        };
        return objects.into_iter().map(row).collect();
    }
    notes.push("each top-level key was read as a column, and the rows' numbers are in `_key`".into());
    let mut rows = Map::new();
    for (column, values) in objects {
        let Value::Object(values) = values else { continue };
        for (key, value) in values {
            rows.entry(&key).or_insert_with(|| serde_json::json!({"_key": key}))[&column] = value;
        }
    }
    rows.into_values().collect()
}

fn flatten(key: String, value: Value, put: &mut impl FnMut(String, Cell)) {
    let cell = match value {
        Value::Object(fields) => {
            let join = |inner| if key.is_empty() { inner } else { format!("{key}.{inner}") };
            return fields.into_iter().for_each(|(inner, value)| flatten(join(inner), value, put));
        }
        Value::Null => Cell::Empty,
        Value::String(text) => text.into(),
        Value::Number(number) if number.is_f64() => number.as_f64().map_or(Cell::Empty, Cell::Number),
        other => other.as_i64().map_or_else(|| other.to_string().into(), Cell::Integer),
    };
    put(if key.is_empty() { "value".into() } else { key }, cell);
}
