//! The markers of lists and numbered headings. Word does not store them, and a contract is cited by them.

use std::collections::HashMap;

use host_sdk::Result;
use office::xml::{self, Element};
use roxmltree::Node;

use super::look::is_on;

#[derive(Default)]
pub struct Numbering {
    lists: HashMap<String, List>,
    /// By definition, since lists that share one go on counting. `None` before a level's first item.
    counts: HashMap<String, [Option<u32>; 9]>,
}

struct List {
    definition: String,
    levels: Vec<Level>,
    /// The levels that start anew at its first item.
    restarts: Vec<(usize, u32)>,
}

struct Level {
    format: String,
    /// Such as `%1.%2`.
    pattern: String,
    start: u32,
    /// The levels above it show as digits too.
    is_legal: bool,
}

impl Numbering {
    pub fn parse(text: Option<&str>) -> Result<Self> {
        let Some(numbering) = text.map(xml::parse).transpose()? else { return Ok(Self::default()) };
        let root = numbering.root_element();
        let definitions: HashMap<_, _> =
            root.all("abstractNum").map(|found| (found.attr("abstractNumId"), found)).collect();
        let of_styles: HashMap<_, _> =
            root.all("abstractNum").filter_map(|found| Some((found.value("styleLink")?, found))).collect();
        let level = |level: Node| Level {
            format: level.value("numFmt").unwrap_or("decimal").into(),
            pattern: level.value("lvlText").unwrap_or_default().into(),
            start: level.value("start").and_then(|start| start.parse().ok()).unwrap_or(1),
            is_legal: level.find("isLgl").is_some_and(is_on),
        };
        let restart = |level: Node| {
            Some((
                level.attr("ilvl")?.parse::<usize>().ok()?.min(8),
                level.value("startOverride")?.parse().ok()?,
            ))
        };
        let list = |list: Node| {
            let named = definitions.get(&Some(list.value("abstractNumId")?))?;
            let found = named.value("numStyleLink").and_then(|style| of_styles.get(style)).unwrap_or(named);
            let definition = found.attr("abstractNumId")?;
            let overridden = |own: Node<'_, '_>| {
                let change = list.all("lvlOverride").find(|change| change.attr("ilvl") == own.attr("ilvl"));
                change.and_then(|change| change.find("lvl")).map_or_else(|| level(own), level)
            };
            let levels = found.all("lvl").take(9).map(overridden).collect();
            let restarts = list.all("lvlOverride").filter_map(restart).collect();
            Some((list.attr("numId")?.into(), List { definition: definition.into(), levels, restarts }))
        };
        Ok(Self { lists: root.all("num").filter_map(list).collect(), counts: HashMap::new() })
    }

    pub fn next(&mut self, id: &str, depth: usize) -> Option<String> {
        let list = self.lists.get_mut(id)?;
        let level = list.levels.get(depth).filter(|level| level.format != "none")?;
        let counts = self.counts.entry(list.definition.clone()).or_default();
        let restart =
            list.restarts.extract_if(.., |(level, _)| *level == depth).next().map(|(_, start)| start);
        counts[depth] = restart.or(counts[depth].map(|count| count.saturating_add(1))).or(Some(level.start));
        counts[depth + 1..].fill(None);
        let fill = |marker: String, (index, shown): (usize, &Level)| {
            let format =
                if level.is_legal && shown.format != "decimalZero" { "decimal" } else { &shown.format };
            marker.replace(&format!("%{}", index + 1), &spell(counts[index].unwrap_or(shown.start), format))
        };
        Some(if level.format == "bullet" {
            "-".into()
        } else {
            list.levels.iter().enumerate().fold(level.pattern.clone(), fill)
        })
    }
}

fn spell(number: u32, format: &str) -> String {
    let spelled = match format {
        "decimalZero" => format!("{number:02}"),
        _ if !(1..400).contains(&number) => number.to_string(),
        "lowerLetter" | "upperLetter" => {
            char::from(b'a' + ((number - 1) % 26) as u8).to_string().repeat(number.div_ceil(26) as usize)
        }
        "lowerRoman" | "upperRoman" => {
            let ones = ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"];
            let tens = ones[number as usize / 10 % 10].replace('x', "c").replace('v', "l").replace('i', "x");
            "c".repeat(number as usize / 100) + &tens + ones[number as usize % 10]
        }
        _ => number.to_string(),
    };
    if format.starts_with("upper") { spelled.to_uppercase() } else { spelled }
}
