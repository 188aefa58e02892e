//! The sub-agent that answers questions about tables, with SQL.

mod chart;
mod database;
mod facts;
mod load;
mod operands;
mod profile;
mod rewrite;
mod sources;
mod statistics;

use std::collections::BTreeMap;

use host_sdk::{Plugin, Result, paged};
use office::remarks;
use office::table::{Reading, Table};
use schemars::JsonSchema;
use serde::Deserialize;

host_sdk::plugin!(
    Plugin::new("data-analyst", include_str!("../description.md"))
        .prompt(include_str!("../prompt.md"))
        .max_steps(15)
        .retry_on_conflict()
        .capabilities(["group:fs", "exec.command", "skills", "team"])
        .tool(
            "sql",
            "Runs one SQLite query over CSV, TSV, Excel, ODS, JSON and Parquet files, with joins, CTEs and window functions. It also has \
             median(x), percentile(x, 90), percentile_cont(x, 0.9), stddev, stddev_pop, variance and corr(x, y). Dates are text, as date() and datetime() give it. \
             Whole numbers divide to whole numbers, so write 1.0 * a / b.",
            sql
        )
        .tool("profile", "Describes a table: its columns with their types, gaps and outliers, and its duplicate rows.", profile::profile)
        .tool(
            "chart",
            "Draws the result of a query, or a whole file. The first column is the x axis or the labels, and each other is a series.",
            chart::chart
        )
);

#[derive(Deserialize, JsonSchema)]
struct Sql {
    query: String,
    /// Each table's name and its file, such as {"sales": "sales.csv"}. A sheet is `book.xlsx#Sheet`. A glob such as `2024/*.csv`
    /// stacks files, and adds the column `source_file`.
    tables: BTreeMap<String, String>,
    /// Writes the result to a .csv, .tsv, .json, .md or .xlsx file.
    output: Option<String>,
    /// The sheet to add to or replace in an .xlsx `output`. Its other sheets stay.
    sheet: Option<String>,
    /// Where to go on with a long result.
    offset: Option<usize>,
    #[serde(flatten)]
    reading: Reading,
}

fn sql(request: Sql) -> Result<String> {
    let (result, sources) = database::query(&request.query, &request.tables, &request.reading)?;
    let rows = result.rows.len() - 1;
    let Some(path) = request.output else {
        let text = format!("{}({rows} row{})", result.markdown(), if rows == 1 { "" } else { "s" });
        return Ok(paged(text, request.offset)? + &remarks(&result.notes));
    };
    sources::spare(&sources, &path, request.sheet.as_deref().unwrap_or(Table::UNNAMED_SHEET))?;
    let start = Table::of(result.rows.iter().take(6).cloned()).markdown();
    let mut notes = result.notes.clone();
    notes.splice(..0, Table::save(&[Table { name: request.sheet, ..result }], &path)?);
    notes.splice(..0, sources::joins_a_glob(request.tables.values(), &path));
    Ok(format!("Wrote {rows} rows to {path}. They start:\n{start}{}", remarks(&notes)))
}
