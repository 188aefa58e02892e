//! Putting Markdown's marks where they count, and keeping text from counting as one.

/// Stars between punctuation and a letter are only stars, so such punctuation stays outside of them.
pub fn emphasized(text: &str, stars: &str, neighbours: [Option<char>; 2]) -> String {
    let [follows_word, precedes_word] = neighbours.map(|c| c.is_some_and(char::is_alphanumeric));
    let is_punctuation = |c: char| !c.is_alphanumeric();
    let rest = text.trim_start_matches(|c| follows_word && !text.starts_with(' ') && is_punctuation(c));
    let core = rest.trim_end_matches(|c| precedes_word && !text.ends_with(' ') && is_punctuation(c));
    [&text[..text.len() - rest.len()], &markup::around(core, stars, stars), &rest[core.len()..]].concat()
}

/// One that starts with `(a)` or `1.2` is not, and would run on from the line above it.
pub fn is_markdown_item(line: &str) -> bool {
    let marker = line.split_whitespace().next().unwrap_or_default();
    marker == "-" || marker.strip_suffix(['.', ')']).is_some_and(|digits| digits.parse::<u32>().is_ok())
}

/// So that `- 5 degrees` gets no bullet.
pub fn without_block_marks(paragraph: &str) -> String {
    let escaped = |line: &str| {
        let start = line.trim_start();
        let is_marked = ["#", ">", "- ", "+ ", "--", "=="].iter().any(|mark| start.starts_with(mark));
        if is_marked { format!("\\{start}") } else { line.into() }
    };
    paragraph.split('\n').map(escaped).collect::<Vec<_>>().join("\n")
}
