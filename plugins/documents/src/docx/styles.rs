//! What styles say of a paragraph's structure and of a run's look.

use std::collections::HashMap;

use host_sdk::Result;
use office::xml::{self, Element};
use roxmltree::Node;

use super::look::{Look, Properties};

/// A style may be based on itself.
const MAX_ANCESTORS: usize = 16;

#[derive(Default)]
pub struct Styles(HashMap<String, Style>);

struct Style {
    /// In lower case. Unlike its id, it is the same in every language.
    name: String,
    based_on: Option<String>,
    outline_level: Option<usize>,
    list: Option<(String, usize)>,
    properties: Properties,
}

fn list_of(element: Node) -> Option<(String, usize)> {
    let level = element.value("pPr/numPr/ilvl").and_then(|level| level.parse().ok()).unwrap_or(0);
    Some((element.value("pPr/numPr/numId")?.into(), level.min(8)))
}

fn outline_level(element: Node) -> Option<usize> {
    element.value("pPr/outlineLvl")?.parse().ok()
}

impl Styles {
    pub fn parse(text: Option<&str>) -> Result<Self> {
        let Some(styles) = text.map(xml::parse).transpose()? else { return Ok(Self::default()) };
        let read = |style: Node| {
            let name = style.value("name").unwrap_or_default().to_lowercase();
            let based_on = style.value("basedOn").map(Into::into);
            Some((
                style.attr("styleId")?.into(),
                Style {
                    name,
                    based_on,
                    outline_level: outline_level(style),
                    list: list_of(style),
                    properties: Properties::of(style),
                },
            ))
        };
        Ok(Self(styles.root_element().all("style").filter_map(read).collect()))
    }

    pub fn id_of(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(_, style)| style.name.eq_ignore_ascii_case(name)).map(|(id, _)| id.as_str())
    }

    /// From 1.
    pub fn heading_level(&self, paragraph: Node) -> Option<usize> {
        let of_style = |style: &Style| match style.name.strip_prefix("heading ") {
            Some(number) => number.parse::<usize>().ok()?.checked_sub(1),
            None => style.outline_level.or((style.name == "title").then_some(0)),
        };
        // Level 9 is body text.
        outline_level(paragraph)
            .or_else(|| self.lineage(paragraph).find_map(of_style))
            .filter(|&level| level < 9)
            .map(|level| level + 1)
    }

    /// The list that it is an item of, and its level from 0.
    pub fn list(&self, paragraph: Node) -> Option<(String, usize)> {
        list_of(paragraph).or_else(|| self.lineage(paragraph).find_map(|style| style.list.clone()))
    }

    pub fn look(&self, piece: Node, paragraph: Node) -> Look {
        let Some(run) = piece.parent().filter(|run| run.name() == "r") else { return Look::default() };
        Look::of(piece, || {
            let styles = self.ancestors(run.value("rPr/rStyle")).chain(self.lineage(paragraph));
            [Properties::of(run)].into_iter().chain(styles.map(|style| style.properties))
        })
    }

    fn lineage(&self, paragraph: Node) -> impl Iterator<Item = &Style> {
        self.ancestors(paragraph.value("pPr/pStyle"))
    }

    fn ancestors(&self, id: Option<&str>) -> impl Iterator<Item = &Style> {
        let own = id.and_then(|id| self.0.get(id));
        std::iter::successors(own, |style| self.0.get(style.based_on.as_ref()?)).take(MAX_ANCESTORS)
    }
}
