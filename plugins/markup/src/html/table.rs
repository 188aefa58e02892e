//! Tables, which are done here since the library passes over those that have no header.

use htmd::element_handler::{Context, Element, HandlerResult, Handlers};
use htmd::node::Node;

use super::style;

pub const TAGS: [&str; 8] = ["table", "caption", "thead", "tbody", "tfoot", "tr", "th", "td"];
/// A cell and a row pass their ends up to their table as these.
const CELL_END: char = '\u{f8f0}';
const ROW_END: char = '\u{f8f1}';
const MAX_SPAN: usize = 100;

pub fn part(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let content = handlers.walk_children_content(element.node, Context::BLOCK);
    if !is_of_a_table(element.node) {
        return Some(content.into());
    }
    let span = |name| {
        element.node.attr(name).and_then(|count| count.trim().parse().ok()).unwrap_or(1).clamp(1, MAX_SPAN)
    };
    let text = match element.tag {
        "td" | "th" => {
            let content = if is_within_struck(element.node) { style::struck(&content) } else { content };
            format!("{:03}{:03}{}{CELL_END}", span("rowspan"), span("colspan"), content.trim())
        }
        "tr" | "caption" => format!("{}{ROW_END}", content.trim()),
        "table" => format!("\n\n{}\n\n", table(&content)),
        _ => content,
    };
    Some(text.into())
}

/// A table's lines can't be struck, so each of its cells is.
fn is_within_struck(node: &Node) -> bool {
    style::is_struck(node) || node.parent().is_some_and(|parent| is_within_struck(&parent))
}

/// In SVG and MathML a cell can stand alone, and no table would take its marks out again.
fn is_of_a_table(node: &Node) -> bool {
    let holders: &[&str] = match node.tag_name() {
        Some("table") => return true,
        Some("td" | "th") => &["tr"],
        Some("tr") => &["thead", "tbody", "tfoot"],
        _ => &["table"],
    };
    node.parent().is_some_and(|parent| {
        parent.tag_name().is_some_and(|tag| holders.contains(&tag)) && is_of_a_table(&parent)
    })
}

fn table(content: &str) -> String {
    // For each column, how many more rows the cell above covers.
    let mut rows = Vec::new();
    let mut covered = Vec::<usize>::new();
    let mut caption = String::new();
    for row in content.split(ROW_END).map(str::trim).filter(|row| !row.is_empty()) {
        if !row.ends_with(CELL_END) {
            caption = format!("{row}\n\n");
            continue;
        }
        let mut cells = Vec::new();
        for cell in row.split_terminator(CELL_END).map(str::trim) {
            let [height, width] = [0..3, 3..6].map(|digits| {
                cell.get(digits).and_then(|digits| digits.parse().ok()).unwrap_or(1).min(MAX_SPAN)
            });
            while covered.get(cells.len()).is_some_and(|&rows| rows > 0) {
                cells.push("");
            }
            let start = cells.len();
            cells.push(cell.get(6..).unwrap_or_default());
            cells.resize(start + width.max(1), "");
            covered.resize(covered.len().max(cells.len()), 0);
            covered[start..cells.len()].fill(height);
        }
        for rows in covered.iter_mut() {
            *rows = rows.saturating_sub(1);
        }
        rows.push(cells);
    }
    // One that holds tables or headings lays out a page.
    if covered.len() < 2
        || rows.iter().flatten().any(|cell| {
            cell.contains("|---") || cell.starts_with("# ") || cell.lines().skip(1).any(is_heading)
        })
    {
        return caption + &rows.concat().join("\n\n");
    }
    let line = |cells: &Vec<&str>| {
        let padded = cells.iter().chain(std::iter::repeat(&"")).take(covered.len());
        padded.map(|cell| format!("| {} ", on_one_line(cell).replace('|', "\\|"))).collect::<String>() + "|\n"
    };
    let mut lines: Vec<_> = rows.iter().map(line).collect();
    lines.insert(1, "|---".repeat(covered.len()) + "|\n");
    caption + &lines.concat()
}

fn is_heading(line: &str) -> bool {
    line.starts_with('#') && line.trim_start_matches('#').starts_with(' ')
}

/// A cell's lines stay apart, so that 1 above 200 is not 1 200.
fn on_one_line(cell: &str) -> String {
    let lines = cell.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("<br>")
}
