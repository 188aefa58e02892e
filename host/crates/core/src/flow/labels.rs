//! The two labels, each with where it came from.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::one_line;

/// For each label. The first ones stay.
const MAX_SOURCES: usize = 4;
const MAX_STEPS: usize = 6;

/// What an agent, a message or a file may hold. A label is set if it has a source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Labels {
    /// Text that an outsider may have written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub untrusted: Vec<Source>,
    /// Data that outsiders must not get.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub private: Vec<Source>,
}

/// Where a label came from. Its text may come from a model: escape it before showing it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Source {
    /// What brought it in, such as `read example.com`.
    pub origin: String,
    /// The agents and files that it has passed since, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub through: Vec<String>,
}

impl Source {
    fn new(origin: &str) -> Self {
        Self { origin: one_line(origin, 200), through: Vec::new() }
    }
}

#[doc(hidden)]
impl Labels {
    pub const NONE: Self = Self { untrusted: Vec::new(), private: Vec::new() };

    pub fn untrusted(origin: &str) -> Self {
        Self { untrusted: vec![Source::new(origin)], ..Self::NONE }
    }

    pub fn private(origin: &str) -> Self {
        Self { private: vec![Source::new(origin)], ..Self::NONE }
    }

    pub fn only_untrusted(&self) -> Self {
        Self { untrusted: self.untrusted.clone(), ..Self::NONE }
    }

    pub fn only_private(&self) -> Self {
        Self { private: self.private.clone(), ..Self::NONE }
    }

    /// Whether it has each label of `other`, from whatever source.
    pub fn covers(&self, other: &Self) -> bool {
        self.is_untrusted() >= other.is_untrusted() && self.is_private() >= other.is_private()
    }

    /// Adds `other`, and gives the sources that were new.
    pub fn join(&mut self, other: &Self) -> Self {
        Self {
            untrusted: add_new(&mut self.untrusted, &other.untrusted),
            private: add_new(&mut self.private, &other.private),
        }
    }

    pub fn joined(mut self, other: &Self) -> Self {
        self.join(other);
        self
    }

    /// As they arrive by way of `step`, such as `child scout`.
    pub fn through(mut self, step: impl fmt::Display) -> Self {
        for source in self.untrusted.iter_mut().chain(&mut self.private) {
            // The first steps and the last say the most.
            source.through.truncate(MAX_STEPS - 1);
            source.through.push(one_line(&step.to_string(), 200));
        }
        self
    }
}

impl Labels {
    /// Whether an outsider may have had a say in it.
    pub fn is_untrusted(&self) -> bool {
        !self.untrusted.is_empty()
    }

    /// Whether it may hold private data.
    pub fn is_private(&self) -> bool {
        !self.private.is_empty()
    }

    /// Whether neither label is set.
    pub fn is_empty(&self) -> bool {
        !self.is_untrusted() && !self.is_private()
    }

    /// Each source, after its label's name.
    pub fn sources(&self) -> impl Iterator<Item = (&'static str, &Source)> {
        let untrusted = self.untrusted.iter().map(|source| ("untrusted", source));
        untrusted.chain(self.private.iter().map(|source| ("private", source)))
    }
}

fn add_new(known: &mut Vec<Source>, others: &[Source]) -> Vec<Source> {
    let before = known.len();
    for source in others {
        if known.len() < MAX_SOURCES && known.iter().all(|known| known.origin != source.origin) {
            known.push(source.clone());
        }
    }
    known[before..].to_vec()
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.origin)?;
        self.through.iter().try_for_each(|step| write!(f, ", through {step}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_join_never_loses_a_label_and_stays_small() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut held = Labels::NONE;
        for round in 0..1000 {
            let origin = random.u8(..9).to_string();
            let mut other = if random.bool() { Labels::untrusted(&origin) } else { Labels::private(&origin) };
            other.join(&held.clone().through(round));
            let before = held.clone();
            let new = held.join(&other);
            assert!(held.covers(&before) && held.covers(&other));
            assert_eq!(before.joined(&new), held);
            assert!(held.sources().count() <= 2 * MAX_SOURCES);
        }
    }

    #[test]
    fn a_source_reads_as_a_chain_and_keeps_its_last_step() {
        let labels = Labels::untrusted("read example.com").through("child scout");
        assert_eq!(labels.untrusted[0].to_string(), "read example.com, through child scout");
        let far = (0..20).fold(labels, Labels::through);
        assert_eq!(far.untrusted[0].through, ["child scout", "0", "1", "2", "3", "19"]);
    }
}
