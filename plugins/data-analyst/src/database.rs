//! One query, on a database that lives as long as the call. Only the columns that it could name are loaded.

use std::collections::BTreeMap;
use std::sync::Arc;

use host_sdk::{Error, Result};
use office::table::{Cell, Reading, Table};
use turso_core::{
    Connection, Database, LimboError, MemoryIO, Numeric, SqliteDialect, Statement, TempStore, Value,
};
use turso_parser::ast::{Cmd, Stmt};
use turso_parser::parser::Parser;

use crate::load::{self, BOOLEAN};
use crate::rewrite::Rewriter;
use crate::sources::Source;
use crate::{operands, statistics};

const MAX_RESULT_CELLS: usize = 5_000_000;

/// The first row has the columns' names.
pub fn query(
    sql: &str,
    tables: &BTreeMap<String, String>,
    reading: &Reading,
) -> Result<(Table, Vec<Source>)> {
    let connection = connect().map_err(Error::failed)?;
    let words = sql.to_lowercase();
    let compact = words.replace(char::is_whitespace, "").replace("(*)", "");
    let takes_all =
        ["select*", "distinct*", "all*", ",*", ".*", "natural"].iter().any(|sign| compact.contains(sign));
    let is_wanted = |column: &str| {
        takes_all || column.contains(['"', '`', ']']) || words.contains(&column.to_lowercase())
    };
    let (mut schemas, mut sources, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    let mut rewriter = Rewriter::default();
    for (name, path) in tables {
        let loaded = load::table(&connection, name, path, reading, &is_wanted)?;
        schemas.push(format!("{name}({})", loaded.names.join(", ")));
        rewriter.declare(name, loaded.columns);
        sources.extend(loaded.sources);
        notes.extend(loaded.notes);
    }
    connection.set_query_only(true);
    // Else a mistyped "column" is a string, and sums to 0.
    connection.set_dqs_dml(false);
    let refused = |error: &dyn ToString| {
        Error::invalid_arguments(format!("{}. The tables are: {}", error.to_string(), schemas.join("; ")))
    };
    let commands: Vec<_> = Parser::new(sql.as_bytes())
        .take(2)
        .collect::<std::result::Result<_, _>>()
        .map_err(|error| refused(&error))?;
    let statement = match <[Cmd; 1]>::try_from(commands) {
        Ok([Cmd::Stmt(Stmt::Select(mut select))]) => {
            rewriter.select(&mut select);
            connection.prepare_translated_stmt(Stmt::Select(select), sql)
        }
        Ok([Cmd::Stmt(Stmt::Pragma { .. }) | Cmd::Explain(_) | Cmd::ExplainQueryPlan { .. }]) => {
            connection.prepare(sql)
        }
        _ => return Err(Error::invalid_arguments("`query` must be one SELECT; use WITH for its steps")),
    };
    let rows = statement.and_then(rows).map_err(|error| match error {
        LimboError::TooBig => Error::too_large(format!(
            "a result is limited to {MAX_RESULT_CELLS} cells; aggregate or filter it"
        )),
        other => refused(&other),
    })?;
    let notes = [operands::verdict()?, rewriter.notes, notes].concat();
    Ok((Table { rows, notes, ..Table::default() }, sources))
}

fn connect() -> turso_core::Result<Arc<Connection>> {
    let connection =
        Database::open_file(Arc::new(MemoryIO::new()), ":memory:", Arc::new(SqliteDialect))?.connect()?;
    connection.set_temp_store(TempStore::Memory);
    connection.register_static_extension(statistics::register);
    connection.register_static_extension(operands::register);
    Ok(connection)
}

fn rows(mut statement: Statement) -> turso_core::Result<Vec<Vec<Cell>>> {
    let columns = 0..statement.num_columns();
    let are_boolean: Vec<_> = columns
        .clone()
        .map(|column| statement.get_column_decltype(column).as_deref() == Some(BOOLEAN))
        .collect();
    let mut rows =
        vec![columns.map(|column| statement.get_column_name(column).trim_matches('"').into()).collect()];
    statement.run_with_row_callback(|row| {
        rows.push(
            row.get_values().zip(&are_boolean).map(|(value, &is_boolean)| cell(value, is_boolean)).collect(),
        );
        if rows.len() * are_boolean.len() > MAX_RESULT_CELLS { Err(LimboError::TooBig) } else { Ok(()) }
    })?;
    Ok(rows)
}

fn cell(value: &Value, is_boolean: bool) -> Cell {
    match value {
        Value::Null => Cell::Empty,
        Value::Numeric(Numeric::Integer(number @ (0 | 1))) if is_boolean => (*number == 1).to_string().into(),
        Value::Numeric(Numeric::Integer(number)) => Cell::Integer(*number),
        Value::Numeric(Numeric::Float(number)) => Cell::Number((*number).into()),
        other => other.to_string().into(),
    }
}
