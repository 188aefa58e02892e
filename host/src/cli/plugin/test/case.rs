//! The cases in tests.yaml.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use host::Error;
use host_config::HttpStub;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::expectation::Expectation;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    #[serde(default)]
    pub files: BTreeMap<PathBuf, String>,
    pub prompt: Option<String>,
    /// As in a script.
    #[serde(default)]
    pub turns: Vec<Value>,
    /// To its questions, in order.
    #[serde(default)]
    pub answers: Vec<String>,
    /// One of the plugin's own, to call in place of a run.
    pub tool: Option<String>,
    pub arguments: Option<Value>,
    pub settings: Option<Map<String, Value>>,
    #[serde(default)]
    pub http: Vec<HttpStub>,
    /// Entries of a script, for the sub-agents that it starts.
    #[serde(default)]
    pub children: Vec<Map<String, Value>>,
    pub expect: Expectation,
    /// A later run, which has the files and the state that this one leaves, and its `settings` and `http` by default.
    pub then: Option<Box<Case>>,
}

impl Case {
    pub fn read_all(path: &Path) -> Result<Vec<Self>, Error> {
        let cases: Vec<Self> = host_config::Source::read(path)?.parse::<Option<_>>()?.unwrap_or_default();
        let fault = match cases.iter().find_map(|case| Some(format!("`{}`: {}", case.name, case.fault()?))) {
            Some(fault) => fault,
            None if cases.is_empty() => "there are no cases; add one".into(),
            None => return Ok(cases),
        };
        Err(Error::Request(format!("{}: {fault}", path.display())))
    }

    fn fault(&self) -> Option<String> {
        let mut files = self.files.keys().chain(self.expect.files.keys());
        if let Some(outside) =
            files.find(|file| !file.components().all(|part| matches!(part, Component::Normal(_))))
        {
            return Some(format!("write {} as a plain relative path", outside.display()));
        }
        if let Some(stub) = self.http.iter().find(|stub| stub.host().is_none()) {
            return Some(format!("`{}` is no URL; write it like https://example.com/path", stub.url));
        }
        if self.children.iter().any(|entry| !entry.contains_key("agent")) {
            return Some("name the `agent` of each entry in `children`".into());
        }
        let fits = match (&self.prompt, &self.tool) {
            (Some(_), None) => self.arguments.is_none(),
            (None, Some(_)) => {
                self.turns.is_empty() && self.children.is_empty() && self.expect.status.is_none()
            }
            _ => false,
        };
        if !fits {
            return Some("give either a `prompt`, with any `turns`, `children` and `status`, or a `tool`, with any `arguments`".into());
        }
        self.then.as_ref()?.fault()
    }
}
