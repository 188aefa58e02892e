//! A document's sections, as ranges of its text or its XML.

use std::ops::Range;

use host_sdk::{Error, Result};
use office::on_one_line;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    #[serde(alias = "rewrite")]
    Replace,
    InsertBefore,
    InsertAfter,
    Append,
    Delete,
}

pub struct Heading {
    pub level: usize,
    pub title: String,
    /// As it is read, where Word puts a number before it.
    pub numbered: Option<String>,
    pub range: Range<usize>,
}

pub struct Section {
    heading: Heading,
    end: usize,
}

pub struct Outline {
    sections: Vec<Section>,
    end: usize,
}

impl Section {
    pub fn whole(&self) -> Range<usize> {
        self.heading.range.start..self.end
    }
}

impl Outline {
    /// The body ends at `end`.
    pub fn of(headings: Vec<Heading>, end: usize) -> Self {
        let mut sections = Vec::<Section>::new();
        let mut open = Vec::<usize>::new();
        for heading in headings {
            while let Some(closed) = open.pop_if(|&mut index| sections[index].heading.level >= heading.level)
            {
                sections[closed].end = heading.range.start;
            }
            open.push(sections.len());
            sections.push(Section { heading, end });
        }
        Self { sections, end }
    }

    pub fn listing(&self) -> String {
        let line = |(Section { heading, .. }, number): (&Section, usize)| {
            format!("{}#{number} {}\n", "  ".repeat(heading.level - 1), on_one_line(&heading.title))
        };
        if self.sections.is_empty() {
            "It has no headings.".into()
        } else {
            self.sections.iter().zip(1..).map(line).collect()
        }
    }

    pub fn find(&self, name: &str) -> Result<&Section> {
        let number = name.strip_prefix('#').and_then(|number| number.parse::<usize>().ok()?.checked_sub(1));
        let wanted = on_one_line(name.trim_start_matches('#')).to_lowercase();
        let matching = |name_of: fn(&Heading) -> Option<&String>| {
            let is_wanted = |name: &String| on_one_line(name).to_lowercase() == wanted;
            self.sections.iter().filter(|section| name_of(&section.heading).is_some_and(is_wanted)).collect()
        };
        let found = [
            Vec::from_iter(number.and_then(|index| self.sections.get(index))),
            matching(|heading| Some(&heading.title)),
            matching(|heading| heading.numbered.as_ref()),
        ];
        match found.iter().find(|found| !found.is_empty()).map(Vec::as_slice) {
            Some([only]) => Ok(only),
            Some(_) => Err(Error::invalid_arguments(format!(
                "several sections are named `{name}`; give one's number:\n{}",
                self.listing()
            ))),
            None => Err(Error::not_found(format!(
                "no section is named `{name}`; the outline is:\n{}",
                self.listing()
            ))),
        }
    }

    /// The range that new content takes the place of. `opening` is the level of the heading that it starts with.
    pub fn target(&self, name: Option<&str>, action: Action, opening: Option<usize>) -> Result<Range<usize>> {
        let Some(section) = name.map(|name| self.find(name)).transpose()? else {
            let is_added = matches!(action, Action::Append | Action::InsertAfter);
            return is_added
                .then_some(self.end..self.end)
                .ok_or_else(|| Error::invalid_arguments("name the `section`, or set `action` to append"));
        };
        let Heading { level: own, range: heading, .. } = &section.heading;
        Ok(match action {
            Action::Replace if opening.is_none_or(|level| level > *own) => heading.end..section.end,
            Action::Replace | Action::Delete => section.whole(),
            Action::InsertBefore => heading.start..heading.start,
            Action::InsertAfter | Action::Append => section.end..section.end,
        })
    }
}
