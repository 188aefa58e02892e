//! Making untrusted text fit: a size, a terminal, a name.

use std::borrow::Cow;

/// Characters that move a terminal's cursor or reorder what it shows.
fn is_unsafe(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` without escape sequences or control characters, but for newlines and tabs.
pub fn clean(text: &str) -> String {
    console::strip_ansi_codes(text).chars().filter(|&c| !is_unsafe(c)).collect()
}

/// `text` with its control characters spelled out, for where a person must see all of it.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// One clean line of at most `width` characters.
pub fn one_line(text: &str, width: usize) -> String {
    let start = clean(&text[..text.floor_char_boundary(width.saturating_mul(8))]);
    let line = start.split_whitespace().collect::<Vec<_>>().join(" ");
    console::truncate_str(&line, width, "…").into_owned()
}

/// `text` within about `max_bytes`, its middle replaced by a note that ends in `advice`.
pub fn clip<'a>(text: &'a str, max_bytes: usize, advice: &str) -> Cow<'a, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    let head = &text[..text.floor_char_boundary(max_bytes / 4 * 3)];
    let tail = &text[text.ceil_char_boundary(text.len() - max_bytes / 4)..];
    format!("{head}\n[{} bytes left out. {advice}]\n{tail}", text.len() - head.len() - tail.len()).into()
}

/// How long each text may be, so that texts of these lengths fit in about `room` bytes with only the longest cut.
pub fn share(lengths: impl Iterator<Item = usize> + Clone, room: usize) -> usize {
    let mut each = room;
    while each > 200 && lengths.clone().map(|length| length.min(each)).sum::<usize>() > room {
        each = each / 4 * 3;
    }
    each
}

/// The rest of a message about an unknown name: the nearest valid one, or else all of them.
pub fn suggest<'a>(given: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let given = given[..given.floor_char_boundary(128)].to_lowercase();
    let valid: Vec<_> = valid.into_iter().collect();
    let scored = valid.iter().map(|name| (strsim::jaro_winkler(&given, name), name));
    let all = valid.iter().take(50).copied().collect::<Vec<_>>().join(", ");
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, name)) if score > 0.75 => format!("did you mean `{name}`? (valid: {all})"),
        Some(_) => format!("use one of: {all}"),
        None => "there are none".into(),
    }
}

/// Whether every provider takes `name` as a tool's.
pub fn is_identifier(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_' || b == b'-')
}

/// As in "1 file" and "2 files".
pub fn count(number: impl Into<u64>, noun: &str) -> String {
    let number = number.into();
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
