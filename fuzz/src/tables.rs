//! Any text is a table or an error, and is the same table with a BOM or other line endings.

use office::table::{Cell, Frame, Reading};

fn read(text: &str) -> Option<(Vec<String>, Vec<Cell>)> {
    let frame = Frame::of_file(
        &office::File::of_bytes("t.csv", text.into()).ok()?,
        None,
        &Reading::default(),
        &|_| true,
    )
    .ok()?;
    let cells = frame.columns.iter().flat_map(|column| (0..frame.rows).map(|row| column.cell(row))).collect();
    Some((frame.names, cells))
}

pub fn check(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let table = read(text);
    assert!(table.iter().flat_map(|(_, cells)| cells).filter_map(Cell::number).all(f64::is_finite));
    // A NUL makes it no text, unless a BOM says otherwise.
    if text.contains(['\r', '\u{feff}', '\0']) {
        return;
    }
    for (mark, ending) in [("", "\r"), ("\u{feff}", "\r\n")] {
        // A cell keeps its own line breaks as they are written.
        let mut expected = table.clone();
        for cell in expected.iter_mut().flat_map(|(_, cells)| cells) {
            if let Cell::Text(text) = cell {
                *text = text.replace('\n', ending);
            }
        }
        assert_eq!(expected, read(&format!("{mark}{}", text.replace('\n', ending))));
    }
}
