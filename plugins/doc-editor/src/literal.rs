//! Markdown that renders as its document reads. What a model reads has fewer escapes, so that it is easy to quote.

use documents::{Block, Document};
use markup::escape_markdown;
use office::Kind;
use office::table::Cell;
use pulldown_cmark::{Event, Tag, TagEnd};

use crate::prose;

pub fn markdown(mut document: Document, kind: Kind) -> String {
    let has_escapes = matches!(kind, Kind::Docx | Kind::Html);
    for block in &mut document.0 {
        match block {
            Block::Text(text) if kind == Kind::Pdf => {
                *text = escape_markdown(text).lines().map(pdf_line).collect()
            }
            Block::Text(text) if !has_escapes && !text.starts_with("![") => *text = escape_markdown(text),
            Block::Table(table) => {
                for cell in table.rows.iter_mut().flatten() {
                    *cell = Cell::Text(escape_markdown(&cell.text()));
                }
            }
            _ => {}
        }
    }
    with_own_numbers(&document.markdown())
}

/// Before a figure, a bullet is read from a PDF as it is, and a hyphen is a sign.
fn pdf_line(line: &str) -> String {
    match line.split_once(' ') {
        Some(("•", item)) => format!("- {item}\n"),
        Some(("-", figure)) if figure.starts_with(|c: char| c.is_ascii_digit()) => format!("\\{line}\n"),
        _ => format!("{line}\n"),
    }
}

/// Markdown counts a list on from its first item, so a comment ends the list wherever the numbers jump.
fn with_own_numbers(markdown: &str) -> String {
    let mut kept = String::new();
    let mut copied = 0;
    let mut next_numbers = Vec::new();
    for (event, range) in prose::events(markdown).into_offset_iter() {
        match event {
            Event::Start(Tag::List(first)) => next_numbers.push(first),
            Event::End(TagEnd::List(_)) => drop(next_numbers.pop()),
            Event::Start(Tag::Item) if let Some(Some(next)) = next_numbers.last_mut() => {
                let item = markdown[range.clone()].trim_start();
                let written =
                    item.split(['.', ')']).next().and_then(|digits| digits.parse().ok()).unwrap_or(*next);
                if written != *next {
                    let start = range.end - item.len();
                    let indent = markdown[..start].rsplit('\n').next().unwrap_or_default();
                    kept.extend([&markdown[copied..start], "<!-- -->\n", indent]);
                    copied = start;
                }
                *next = written + 1;
            }
            _ => {}
        }
    }
    kept + &markdown[copied..]
}
