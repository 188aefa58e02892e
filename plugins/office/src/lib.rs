//! What the document specialists share: telling files apart, Office's packages, and tables.

mod file;
mod package;
pub mod table;
pub mod xml;

pub use file::{File, Kind, decode, extension, is_same_path, spare_sources};
pub use package::Package;

/// What a reader should know of a result, to go below it.
pub fn remarks(notes: &[String]) -> String {
    const MAX_NOTES: usize = 20;
    let mut notes = notes.to_vec();
    notes.dedup();
    let more =
        notes.len().checked_sub(MAX_NOTES + 1).map(|more| format!("there are {} more notes", more + 1));
    notes.iter().take(MAX_NOTES).chain(&more).map(|note| format!("\n[Note: {note}.]")).collect()
}

fn damaged(name: &str, cause: impl std::fmt::Display) -> host_sdk::Error {
    host_sdk::Error::failed(format!("{name} is damaged or cut off ({cause}); get another copy"))
}

/// With its last slash.
pub fn folder_of(path: &str) -> &str {
    &path[..path.rfind('/').map_or(0, |slash| slash + 1)]
}

/// With single spaces between its words.
pub fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
