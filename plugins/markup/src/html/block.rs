//! Blocks that are hidden or struck.

use htmd::element_handler::{Element, HandlerResult, Handlers};

use super::style;

pub const TAGS: [&str; 7] = ["p", "div", "section", "aside", "ul", "ol", "dl"];

/// What is hidden in a table is a key to sort by, or a row or a column that is not meant to be read.
pub fn left_out(element: &Element) -> Option<&'static str> {
    let is_in_cell =
        element.node.parent().is_some_and(|parent| matches!(parent.tag_name(), Some("td" | "th")));
    let is_of_table = is_in_cell || matches!(element.tag, "tr" | "td" | "th");
    (is_of_table && style::is_hidden(element.node)).then_some(style::HIDDEN_WORDS)
}

/// Any other hidden block stays, since a script may show it, as with a tab or a page that is sent in parts.
pub fn convert(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let mut block = handlers.fallback(element)?;
    if style::is_struck(element.node) {
        block.content = style::struck(&block.content);
    }
    if style::is_hidden(element.node) && !block.content.trim().is_empty() {
        block.content =
            format!("\n\n<!-- hidden -->\n\n{}\n\n<!-- end of hidden -->\n\n", block.content.trim());
    }
    Some(block)
}
