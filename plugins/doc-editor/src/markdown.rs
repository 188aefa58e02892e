//! Changing Markdown in place.

use std::ops::Range;

use host_sdk::{Error, Result};
use office::File;
use pulldown_cmark::{Event, Tag, TagEnd};

use crate::outline::{Heading, Outline};
use crate::prose::{after_front_matter, events};

const BOM: char = '\u{feff}';

pub fn outline(text: &str) -> Outline {
    let body = after_front_matter(text.trim_start_matches(BOM));
    let skipped = text.len() - body.len();
    let mut headings = Vec::new();
    let mut depth = 0;
    let mut is_in_heading = false;
    for (event, range) in events(body).into_offset_iter() {
        match event {
            // One in a quotation or a list starts no section.
            Event::Start(Tag::Heading { level, .. }) if depth == 0 => {
                let range = range.start + skipped..range.end + skipped;
                headings.push(Heading { level: level as usize, title: String::new(), numbered: None, range });
                is_in_heading = true;
            }
            Event::End(TagEnd::Heading(_)) if is_in_heading => is_in_heading = false,
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            Event::Text(words) | Event::Code(words) if is_in_heading => {
                headings.last_mut().into_iter().for_each(|heading| heading.title.push_str(&words))
            }
            _ => {}
        }
    }
    Outline::of(headings, text.len())
}

pub fn opening_level(text: &str) -> Option<usize> {
    if let Event::Start(Tag::Heading { level, .. }) = events(text).next()? {
        Some(level as usize)
    } else {
        None
    }
}

fn text_of(file: &File) -> Result<&str> {
    str::from_utf8(&file.bytes).map_err(|_| {
        Error::failed(format!("{} is not UTF-8, so it can't be edited in place; save it as UTF-8", file.name))
    })
}

fn with_line_ends_of(file: &str, text: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', if file.contains("\r\n") { "\r\n" } else { "\n" })
}

/// Also gives how often `old` was there.
pub fn replace(file: &File, old: &str, new: &str) -> Result<(Vec<u8>, usize)> {
    let text = text_of(file)?;
    let old = if text.contains(old) { old.into() } else { with_line_ends_of(text, old) };
    Ok((text.replace(&old, &with_line_ends_of(text, new)).into(), text.matches(&old).count()))
}

pub fn splice(
    file: &File,
    target: impl Fn(&Outline) -> Result<Range<usize>>,
    content: &str,
) -> Result<Vec<u8>> {
    let text = text_of(file)?;
    let range = target(&outline(text))?;
    let before = &text[..range.start];
    let after = &text[range.end..];
    let content = content.trim_matches(['\r', '\n']);
    let blank_lines = before.chars().rev().take_while(|c| c.is_whitespace()).filter(|&c| c == '\n').count();
    let is_at_start = before.trim_start_matches(BOM).is_empty();
    let lead = "\n".repeat(if is_at_start || content.is_empty() && after.is_empty() {
        0
    } else {
        2usize.saturating_sub(blank_lines)
    });
    let trail = if content.is_empty() {
        ""
    } else if after.is_empty() {
        "\n"
    } else {
        "\n\n"
    };
    Ok([before, &with_line_ends_of(text, &[&lead, content, trail].concat()), after].concat().into())
}
