//! The formatting that changes what text means: struck, hidden, raised or lowered.

use office::xml::{Element, is_true};
use roxmltree::Node;

/// In half points. Less is a typesetter's nudge.
const MIN_SHIFT: i32 = 5;

/// What changes the meaning of a run's text.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Look {
    pub is_struck: bool,
    pub is_hidden: bool,
    pub height: Height,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Height {
    #[default]
    Level,
    Raised,
    Lowered,
}

pub fn is_on(flag: Node) -> bool {
    flag.attr("val").is_none_or(is_true)
}

/// What a style or a run says of a [`Look`]. Each is `None` where it leaves that open.
#[derive(Clone, Copy, Default)]
pub struct Properties {
    is_struck: Option<bool>,
    is_hidden: Option<bool>,
    height: Option<Height>,
}

impl Properties {
    pub fn of(owner: Node) -> Self {
        let Some(properties) = owner.find("rPr") else { return Self::default() };
        let flag = |name| properties.find(name).map(is_on);
        let aligned = properties.value("vertAlign").map(|place| match place {
            "superscript" => Height::Raised,
            "subscript" => Height::Lowered,
            _ => Height::Level,
        });
        let shift = properties.value("position").and_then(|shift| shift.parse::<i32>().ok());
        let shifted = shift.filter(|&shift| shift >= MIN_SHIFT).map(|_| Height::Raised);
        Self {
            is_struck: flag("strike").max(flag("dstrike")),
            is_hidden: flag("vanish"),
            height: aligned.or(shifted),
        }
    }
}

impl Look {
    /// `layers` gives what a piece's run and its styles say, the strongest first.
    pub(super) fn of<L: Iterator<Item = Properties>>(piece: Node, layers: impl Fn() -> L) -> Self {
        Self {
            is_struck: layers().find_map(|layer| layer.is_struck).unwrap_or(false),
            is_hidden: layers().find_map(|layer| layer.is_hidden).unwrap_or(false),
            // A note's mark is in brackets.
            height: layers()
                .find_map(|layer| layer.height)
                .filter(|_| !piece.name().ends_with("Reference"))
                .unwrap_or_default(),
        }
    }

    pub fn shifted(self, text: &str) -> String {
        match self.height {
            Height::Level => text.into(),
            Height::Raised => markup::raised(text),
            Height::Lowered => markup::lowered(text),
        }
    }

    pub fn show(self, text: &str) -> String {
        self.struck(self.shifted(text))
    }

    pub(super) fn struck(self, text: String) -> String {
        if self.is_struck { markup::around(&text, "~~", "~~") } else { text }
    }
}
