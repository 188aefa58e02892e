//! Elements whose text would else run into its neighbour's, or be lost.

use htmd::element_handler::{Element, HandlerResult, Handlers};
use htmd::node::Node;

use super::style;
use crate::{around, fraction, lowered, raised};

pub const TAGS: [&str; 33] = [
    "a",
    "b",
    "strong",
    "i",
    "em",
    "img",
    "span",
    "font",
    "small",
    "sup",
    "sub",
    "s",
    "del",
    "strike",
    "rt",
    "input",
    "select",
    "button",
    "svg",
    "canvas",
    "iframe",
    "object",
    "embed",
    "video",
    "mfrac",
    "msup",
    "msub",
    "msubsup",
    "msqrt",
    "mroot",
    "munder",
    "mover",
    "munderover",
];

/// What to call an element that gives no text, though it may show some.
pub fn left_out(element: &Element) -> Option<&'static str> {
    match element.tag {
        // The others are icons.
        "svg" => has_descendant(element.node, "text").then_some("drawings"),
        "canvas" => Some("drawings"),
        "iframe" | "object" | "embed" | "video" => Some("embedded pages or media"),
        // A formula is often hidden beside its picture.
        _ => (style::is_hidden(element.node) && !has_descendant(element.node, "math"))
            .then_some(style::HIDDEN_WORDS),
    }
}

fn has_descendant(node: &Node, tag: &str) -> bool {
    node.children().iter().any(|child| child.tag_name() == Some(tag) || has_descendant(&child, tag))
}

fn holds_data(element: &Element, attribute: &str) -> bool {
    let is_data = |address: &str| {
        address.trim_start().get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("data:"))
    };
    element.node.attr(attribute).is_some_and(|address| is_data(&address))
}

pub fn convert(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let content = || handlers.walk_children_content(element.node, element.context);
    let text = match element.tag {
        "svg" => return None,
        // Its bytes would crowd out the page.
        "img" if holds_data(element, "src") => {
            let alt = element.node.attr("alt").filter(|alt| !alt.trim().is_empty());
            alt.map_or("[Picture]".into(), |alt| format!("[Picture: {}]", alt.trim()))
        }
        "a" if holds_data(element, "href") => content(),
        "sup" => shifted(content(), raised),
        "sub" => shifted(content(), lowered),
        "s" | "del" | "strike" => style::struck(&content()),
        _ if style::is_struck(element.node) => style::struck(&content()),
        _ if style::has(element.node, "vertical-align:super") => shifted(content(), raised),
        _ if style::has(element.node, "vertical-align:sub") => shifted(content(), lowered),
        "a" | "img" | "span" | "font" | "small" | "b" | "strong" | "i" | "em" => {
            return handlers.fallback(element);
        }
        "rt" => around(&content(), "(", ")"),
        "button" => around(&content(), " ", " "),
        "input" => around(&input(element)?, " ", " "),
        "select" => around(&selected(handlers, element)?, " ", " "),
        _ => formula(handlers, element)?,
    };
    Some(text.into())
}

/// A link or a mark in brackets is apart as it is.
fn shifted(content: String, shift: fn(&str) -> String) -> String {
    if content.contains('[') { content } else { shift(&content) }
}

fn input(element: &Element) -> Option<String> {
    let kind = element.node.attr("type").map(|kind| kind.to_lowercase());
    match kind.as_deref() {
        Some("checkbox" | "radio") => {
            Some(if element.node.attr("checked").is_some() { "☒" } else { "☐" }.into())
        }
        Some("hidden" | "password") => None,
        _ => element.node.attr("value").map(|value| value.to_string()),
    }
}

/// The chosen options, or else the first.
fn selected(handlers: &dyn Handlers, element: &Element) -> Option<String> {
    let all = options(element.node, &|option| handlers.walk_children_content(option, element.context));
    let chosen: Vec<_> =
        all.iter().filter(|(is_chosen, _)| *is_chosen).map(|(_, text)| text.trim()).collect();
    Some(if chosen.is_empty() { all.first()?.1.clone() } else { chosen.join(", ") })
}

fn options(node: &Node, text: &dyn Fn(&Node) -> String) -> Vec<(bool, String)> {
    match node.tag_name() {
        Some("option") => vec![(node.attr("selected").is_some(), text(node))],
        _ => node.children().iter().flat_map(|child| options(&child, text)).collect(),
    }
}

/// MathML.
fn formula(handlers: &dyn Handlers, element: &Element) -> Option<String> {
    let children = element.node.children();
    let parts = children.iter().filter(|child| child.tag_name().is_some());
    let parts: Vec<_> = parts
        .map(|part| Some(handlers.handle(&part, element.context)?.content.trim().to_owned()))
        .collect::<Option<_>>()?;
    Some(match (element.tag, &parts[..]) {
        ("mfrac", [above, below]) => fraction(above, below),
        ("msup" | "mover", [base, above]) => format!("{base}{}", raised(above)),
        ("msub" | "munder", [base, below]) => format!("{base}{}", lowered(below)),
        ("msubsup" | "munderover", [base, below, above]) => {
            format!("{base}{}{}", lowered(below), raised(above))
        }
        ("mroot", [base, degree]) => format!("{}√({base})", raised(degree)),
        ("msqrt", _) => format!("√({})", parts.concat()),
        _ => parts.join(" "),
    })
}
