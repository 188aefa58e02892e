//! What a person has answered "always" to. It is kept in the store, which no agent can see or change.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use host_core::types::{AgentId, Digest, Rule, RuleScope};
use host_store::{self as store, SESSION_RULES, Store, Write};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// The kind of record that a [`ProjectRule`] is.
const PROJECT_RULE: &str = "project-rule";

/// The rules that hold in one tree of agents.
#[derive(Default)]
pub struct Rules {
    session: String,
    config: PathBuf,
    of_session: Mutex<Vec<Rule>>,
    of_project: Mutex<Vec<Rule>>,
}

/// A rule that holds in every run of one agent.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProjectRule {
    /// The agent's file. A store may have the runs of several.
    pub config: PathBuf,
    /// What it allows.
    pub rule: Rule,
}

impl ProjectRule {
    #[doc(hidden)]
    pub async fn all(store: &Arc<dyn Store>) -> store::Result<Vec<Self>> {
        store.records(PROJECT_RULE).await
    }

    #[doc(hidden)]
    pub fn discarded(&self) -> Write {
        Write::discard(PROJECT_RULE, self.key())
    }

    fn key(&self) -> String {
        Digest::of_json(self).as_str().into()
    }
}

impl Rules {
    /// For the root agent `session`, whose file is `config`.
    pub async fn load(store: &Arc<dyn Store>, session: &AgentId, config: &Path) -> store::Result<Self> {
        let of_session: Option<Vec<Rule>> = store.record_of(SESSION_RULES, session.as_str()).await?;
        let of_project = ProjectRule::all(store).await?.into_iter().filter(|kept| kept.config == config);
        Ok(Self {
            session: session.as_str().into(),
            config: config.into(),
            of_session: of_session.unwrap_or_default().into(),
            of_project: Mutex::new(of_project.map(|kept| kept.rule).collect()),
        })
    }

    pub fn has(&self, rule: &Rule) -> bool {
        let all = self.all();
        singles(rule).iter().all(|single| all.contains(single))
    }

    pub fn command_patterns(&self) -> Vec<String> {
        let patterns = |rule| if let Rule::Commands(patterns) = rule { patterns } else { Vec::new() };
        self.all().into_iter().flat_map(patterns).collect()
    }

    pub(crate) fn keep(&self, store: &Arc<dyn Store>, rule: &Rule, scope: RuleScope) {
        let mut kept =
            if scope == RuleScope::Project { self.of_project.lock() } else { self.of_session.lock() };
        for rule in singles(rule) {
            if kept.contains(&rule) {
                continue;
            }
            kept.push(rule.clone());
            let for_project = ProjectRule { config: self.config.clone(), rule };
            store.record([match scope {
                RuleScope::Project => Write::keep(PROJECT_RULE, for_project.key(), &for_project),
                _ => Write::keep(SESSION_RULES, &self.session, &*kept),
            }]);
        }
    }

    fn all(&self) -> Vec<Rule> {
        let mut all = self.of_session.lock().clone();
        all.extend(self.of_project.lock().iter().cloned());
        all
    }
}

/// Each pattern is kept alone, so that it can be removed alone.
fn singles(rule: &Rule) -> Vec<Rule> {
    match rule {
        Rule::Commands(patterns) => {
            patterns.iter().map(|pattern| Rule::Commands(vec![pattern.clone()])).collect()
        }
        other => vec![other.clone()],
    }
}
