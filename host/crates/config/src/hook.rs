//! `hooks` in agent.yaml.

use std::path::{Path, PathBuf};

use host_core::grant::Selector;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::paths::without_dots;
use crate::value::Positive;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    pub event: HookEvent,
    /// For `tool.before` and `tool.after`. All if omitted.
    pub tools: Option<Vec<Selector>>,
    pub handler: Handler,
    #[serde(default)]
    pub descendants: bool,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Handler {
    #[serde(default, rename = "type")]
    _kind: HandlerKind,
    pub command: String,
    pub timeout_seconds: Option<Positive>,
    #[serde(default)]
    pub format: HookFormat,
}

/// Whose conventions the command was written for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum HookFormat {
    #[default]
    Host,
    ClaudeCode,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum HandlerKind {
    #[default]
    Command,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum HookEvent {
    #[serde(rename = "run.start")]
    RunStart,
    #[serde(rename = "tool.before")]
    ToolBefore,
    #[serde(rename = "tool.after")]
    ToolAfter,
    #[serde(rename = "subagent.start")]
    SubagentStart,
    #[serde(rename = "subagent.end")]
    SubagentEnd,
    #[serde(rename = "run.end")]
    RunEnd,
}

impl Hook {
    /// A tool may have several `names`. An event that is of no tool has none.
    pub fn hears(&self, event: HookEvent, names: &[String]) -> bool {
        let selects = |selector: &Selector| names.iter().any(|name| selector.selects_tool(name));
        self.event == event
            && (names.is_empty() || self.tools.as_ref().is_none_or(|tools| tools.iter().any(selects)))
    }

    /// The program that its command starts with, if that is a path from `folder` and nothing is there.
    pub fn missing_script(&self, folder: &Path) -> Option<String> {
        let is_plain = |word: &str| word.chars().all(|c| c.is_alphanumeric() || " ./_-".contains(c));
        let program = shlex::Shlex::new(&self.handler.command).next().filter(|word| is_plain(word))?;
        (program.contains('/') && !program.starts_with('/') && !folder.join(&program).exists())
            .then_some(program)
    }
}

impl std::fmt::Display for HookEvent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// The files that a hook's command names by relative paths from `folder`, such as its script.
pub fn files_named_by(command: &str, folder: &Path) -> Vec<PathBuf> {
    let relative = words(command).filter(|word| !word.starts_with('/'));
    relative.map(|word| without_dots(&folder.join(word))).filter(|path| path.is_file()).collect()
}

/// With and without the shell's quoting.
pub(super) fn words(command: &str) -> impl Iterator<Item = String> {
    let bare = command.split(|c: char| c.is_whitespace() || ";|&<>()".contains(c)).map(String::from);
    bare.chain(shlex::split(command).unwrap_or_default())
}
