//! What an element's own attributes say of its look. Style sheets are not read.

use htmd::node::Node;

pub const HIDDEN_WORDS: &str = "hidden words";

/// `declaration` has no spaces, and is in lower case.
pub fn has(node: &Node, declaration: &str) -> bool {
    node.attr("style").is_some_and(|style| style.replace(' ', "").to_lowercase().contains(declaration))
}

pub fn is_hidden(node: &Node) -> bool {
    has(node, "display:none") || node.attr("hidden").is_some()
}

pub fn is_struck(node: &Node) -> bool {
    has(node, "line-through")
}

/// Line by line, since the marks span no blocks. Four tildes would open a block of code.
pub fn struck(markdown: &str) -> String {
    let strike = |line: &str| {
        let words = after_block_marks(line);
        match words.starts_with(['|', '<']) || words.starts_with("```") {
            true => line.into(),
            false => {
                line[..line.len() - words.len()].to_owned()
                    + &crate::around(&words.replace("~~", ""), "~~", "~~")
            }
        }
    };
    markdown.split('\n').map(strike).collect::<Vec<_>>().join("\n")
}

/// Those of a heading, a quotation or a list's item.
fn after_block_marks(mut line: &str) -> &str {
    let is_mark = |word: &str| {
        word.bytes().all(|byte| b"#>".contains(&byte))
            || word == "-"
            || word.strip_suffix('.').is_some_and(|digits| digits.parse::<u32>().is_ok())
    };
    while let Some((_, rest)) = line.split_once(' ').filter(|(word, _)| is_mark(word)) {
        line = rest;
    }
    line
}
