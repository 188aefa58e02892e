//! What must hold of each parser, whatever its input.

mod archive;
mod cells;
pub mod chat_events;
pub mod chat_markup;
pub mod claude_settings;
pub mod commands;
pub mod document_edits;
pub mod documents;
pub mod front_matter;
pub mod hosts;
#[allow(dead_code, unused_imports)]
mod included;
pub mod label_log;
mod libraries;
pub mod links;
pub mod paths;
pub mod pdf;
pub mod records;
pub mod schemas;
pub mod sheet_edits;
mod shell_words;
pub mod sql;
pub mod store_url;
pub mod tables;
pub mod terminal;
pub mod tool_calls;
pub mod workbooks;
pub mod yaml_edits;

pub use host_model::stream_laws as streams;
// The included files look for these at their crate's root.
use included::{channels, error, facts, markdown, operands, outline, pictures, prose};

/// The texts between form feeds. Those that are missing are empty.
fn sections<const N: usize>(input: &[u8]) -> Option<[&str; N]> {
    let mut sections = str::from_utf8(input).ok()?.splitn(N, '\x0c');
    Some(std::array::from_fn(|_| sections.next().unwrap_or_default()))
}
