//! Any text is a table or an error, and is the same table with a BOM or other line endings.

use office::table::{Cell, Frame, Reading};

fn read(text: &str) -> Option<(Vec<String>, Vec<Cell>)> {
    let frame = Frame::of_delimited("t.csv", &mut text.as_bytes(), &Reading::default(), &|_| true).ok()?;
    let cells = frame.columns.iter().flat_map(|column| (0..frame.rows).map(|row| column.cell(row)));
    let cells = cells.map(with_plain_breaks).collect();
    Some((frame.names, cells))
}

/// A cell keeps its own line breaks as they are written.
fn with_plain_breaks(cell: Cell) -> Cell {
    match cell {
        Cell::Text(text) => Cell::Text(text.replace("\r\n", "\n").replace('\r', "\n")),
        other => other,
    }
}

pub fn check(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let table = read(text);
    assert!(table.iter().flat_map(|(_, cells)| cells).filter_map(Cell::number).all(f64::is_finite));
    if !text.contains(['\r', '\u{feff}']) {
        assert_eq!(table, read(&text.replace('\n', "\r")));
        assert_eq!(table, read(&format!("\u{feff}{}", text.replace('\n', "\r\n"))));
    }
}
