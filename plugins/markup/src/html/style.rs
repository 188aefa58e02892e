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

/// Line by line, since the marks span no paragraphs.
pub fn struck(markdown: &str) -> String {
    markdown.split('\n').map(|line| crate::around(line, "~~", "~~")).collect::<Vec<_>>().join("\n")
}
