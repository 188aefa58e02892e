//! An outline or a Mermaid flowchart, as nodes and edges that have no places yet.

use std::collections::HashMap;
use std::sync::LazyLock;

use host_sdk::{Error, Result};
use regex_lite::{Captures, Regex};

use crate::canvas::{Canvas, Item};
use crate::layout::{Direction, Layout, Style};

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

static NODE: LazyLock<Regex> = LazyLock::new(|| {
    let label = r#"[\[({>]+[/\\]?"([^"]*)"[/\\]?[\])}]+|\[+[(/\\]?([^\]]*?)[/\\]?\]+|\(+\[?([^)\]]*)\]?\)+|\{+([^}]*)\}+|>([^\]]*)\]"#;
    regex(&format!(
        r#"^\s*([^\s\[\](){{}}<>|&;:="~.-]+(?:[.-][^\s\[\](){{}}<>|&;:="~.-]+)*)\s*(?:{label})?(?::::[\w-]+)?\s*"#
    ))
});
static LINK: LazyLock<Regex> = LazyLock::new(|| {
    // A lone `o` or `x` is an arrow's head.
    let label = r"(\s+.+?|[^\s>|=.ox-].*?|[ox]\S.*?)";
    regex(&format!(
        r#"^(<)?(?:(?:--|==|-\.){label}\s*)?(?:--+|==+|-?\.+-|~~~+)(>|[ox]\s)?\s*(?:\|([^|]*)\|)?"#
    ))
});
static ENTITY: LazyLock<Regex> = LazyLock::new(|| regex(r"#(\d+|quot);|<br\s*/?>"));

#[derive(Default)]
pub struct Sketch {
    pub canvas: Canvas,
    pub parents: Vec<Option<usize>>,
    pub layout: Layout,
    places: HashMap<String, usize>,
}

pub fn sketch(text: &str) -> Result<Sketch> {
    let is_content = |line: &&str| {
        !line.trim().is_empty() && !line.trim().starts_with("```") && !line.trim().starts_with("%%")
    };
    let mut lines: Vec<_> = text.trim_start_matches('\u{feff}').lines().filter(is_content).collect();
    let mut rules = (0..lines.len()).filter(|&index| lines[index].trim() == "---");
    if let (Some(0), Some(front_matter_end)) = (rules.next(), rules.next()) {
        lines.drain(..=front_matter_end);
    }
    let mut sketch = Sketch::default();
    let (opening, rest) =
        lines.first().map(|first| first.split_once(';').unwrap_or((first, ""))).unwrap_or_default();
    match opening.split_whitespace().collect::<Vec<_>>()[..] {
        [] => return Err(Error::invalid_arguments("`text` is empty; give an outline or a flowchart")),
        ["flowchart" | "graph", ref direction @ ..] if direction.len() < 2 => {
            sketch.layout.direction =
                Some(if matches!(direction, ["LR" | "RL"]) { Direction::Right } else { Direction::Down });
            sketch.flowchart([rest].iter().chain(&lines[1..]).copied())?;
        }
        [kind] if kind.ends_with("Diagram") || kind.ends_with("Diagram-v2") || kind == "gantt" => {
            return Err(Error::invalid_arguments(format!(
                "Mermaid's {kind} can't be read; write it as a flowchart"
            )));
        }
        ["mindmap"] => sketch.outline(&lines[1..])?,
        _ => sketch.outline(&lines)?,
    }
    Ok(sketch)
}

impl Sketch {
    /// Gives the node's index, and adds it if it is new.
    fn node(&mut self, id: &str, parent: Option<usize>) -> Result<usize> {
        let place = *self.places.entry(id.into()).or_insert(self.parents.len());
        if place == self.parents.len() {
            self.canvas.nodes.push(Item::of(&[("id", id), ("type", "text"), ("text", id)]));
            self.parents.push(None);
        }
        // As in Mermaid, a node is in the first subgraph that names it.
        let is_above =
            std::iter::successors(parent, |&group| self.parents[group]).any(|group| group == place);
        self.parents[place] = self.parents[place].or(parent.filter(|_| !is_above));
        self.canvas.require_size().map(|()| place)
    }

    fn edge(&mut self, from: usize, to: usize, more: &[(&str, &str)]) -> Result<()> {
        let id = format!("edge-{}", self.canvas.edges.len() + 1);
        let nodes = &self.canvas.nodes;
        self.canvas.edges.push(Item::of(
            &[&[("id", &*id), ("fromNode", nodes[from].id()), ("toNode", nodes[to].id())], more].concat(),
        ));
        self.canvas.require_size()
    }

    fn outline(&mut self, lines: &[&str]) -> Result<()> {
        self.layout = Layout { layout: Some(Style::Tree), direction: Some(Direction::Right) };
        let marker = regex(r"^(#+|[-*+•]|\d+[.)])\s+");
        let mut path = Vec::<(usize, usize)>::new();
        for (number, line) in (1..).zip(lines) {
            let text = line.trim();
            let indent = line[..line.len() - line.trim_start().len()].replace('\t', "    ").chars().count();
            // Headings rank above all lists.
            let depth = Some(text.chars().take_while(|&c| c == '#').count())
                .filter(|&level| level > 0 && marker.is_match(text))
                .unwrap_or(100 + indent);
            let node = self.node(&format!("n{number}"), None)?;
            self.canvas.nodes[node].set("text", marker.replace(text, ""));
            path.retain(|(above, _)| *above < depth);
            path.last().map(|&(_, parent)| self.edge(parent, node, &[])).transpose()?;
            path.push((depth, node));
        }
        Ok(())
    }

    fn flowchart<'a>(&mut self, lines: impl Iterator<Item = &'a str>) -> Result<()> {
        let mut groups = Vec::new();
        for line in lines.map(str::trim) {
            let (keyword, rest) = line.split_once(' ').unwrap_or((line, ""));
            match keyword.trim_end_matches(';') {
                "classDef" | "class" | "style" | "linkStyle" | "click" | "direction" => {}
                "end" => drop(groups.pop()),
                "subgraph" => {
                    let named = NODE.captures(rest).filter(|found| found[0].len() == rest.len());
                    let (id, title) = named.as_ref().map_or((rest, None), |found| {
                        (found.get(1).map_or(rest, |id| id.as_str()), label(found))
                    });
                    let group = self.node(id, groups.last().copied())?;
                    self.canvas.nodes[group] = Item::of(&[
                        ("id", id),
                        ("type", "group"),
                        ("label", &title.unwrap_or_else(|| unescaped(id))),
                    ]);
                    groups.push(group);
                }
                _ => self.chains(line, groups.last().copied())?,
            }
        }
        Ok(())
    }

    /// Such as `a & b --> c -- why --> d; e`.
    fn chains(&mut self, line: &str, group: Option<usize>) -> Result<()> {
        let unreadable = |rest: &str| {
            Error::invalid_arguments(format!(
                "`{rest:.40}` in `{line:.100}` can't be read; write it like a[\"Label\"] -->|why| b"
            ))
        };
        let mut rest = line;
        let mut sources = Vec::new();
        let mut targets = Vec::new();
        let mut link = None::<Captures>;
        while !rest.trim().is_empty() {
            let found = NODE.captures(rest).ok_or_else(|| unreadable(rest))?;
            let node = self.node(&found[1], group)?;
            if let Some(text) = label(&found).filter(|_| !self.canvas.nodes[node].is_group()) {
                self.canvas.nodes[node].set("text", text);
            }
            if let Some(link) = &link {
                let text =
                    link.get(2).or(link.get(4)).map(|text| unescaped(text.as_str())).unwrap_or_default();
                let ends = [link.get(1).map_or("", |_| "arrow"), link.get(3).map_or("none", |_| "")];
                sources.iter().try_for_each(|&from| {
                    self.edge(from, node, &[("label", &text), ("fromEnd", ends[0]), ("toEnd", ends[1])])
                })?;
            }
            targets.push(node);
            rest = &rest[found[0].len()..];
            if let Some(more) = rest.strip_prefix('&') {
                rest = more;
                continue;
            }
            link = LINK.captures(rest);
            sources = std::mem::take(&mut targets);
            rest = match &link {
                Some(link) => &rest[link[0].len()..],
                None if rest.is_empty() => rest,
                None => rest.strip_prefix(';').ok_or_else(|| unreadable(rest))?,
            };
        }
        link.map_or(Ok(()), |link| Err(unreadable(&link[0])))
    }
}

fn label(node: &Captures) -> Option<String> {
    let text = node.iter().skip(2).flatten().next()?.as_str();
    Some(unescaped(if node[0].contains("[(") { text.trim_end_matches(')') } else { text }))
}

fn unescaped(text: &str) -> String {
    let character = |found: &Captures| {
        found
            .get(1)
            .map_or('\n', |code| code.as_str().parse().ok().and_then(char::from_u32).unwrap_or('"'))
            .to_string()
    };
    ENTITY.replace_all(text.trim().trim_matches('"'), character).into()
}
