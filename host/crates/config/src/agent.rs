//! One agent's config.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use host_core::grant::{Selector, ToolRule};

use crate::schema::AgentFile;
use crate::section::{Only, SectionConfig};
use crate::{ConfigError, HttpStub, Source, Thinking, front_matter};

/// The files that go into a prompt, unless `context` names others.
pub const USUAL_CONTEXT: [&str; 4] = ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"];
pub const OCI_SCHEME: &str = "oci://";
const DEFAULT_PLUGIN: &str = "general-purpose";

#[derive(Debug)]
pub struct AgentConfig {
    pub source: Source,
    pub file: AgentFile,
    /// An agent .md's `disallowedTools`, which bind the agent as well as its descendants.
    pub disallowed: Option<ToolRule>,
    pub markdown: MarkdownKeys,
    /// In a plugin's test. With any, no request is sent.
    pub http_stubs: Vec<HttpStub>,
    pub warnings: Vec<String>,
}

/// What an agent .md can say, and agent.yaml has no key for.
#[derive(Debug, Default)]
pub struct MarkdownKeys {
    /// `isolation: worktree`.
    pub is_isolated: bool,
    /// `permissionMode: dontAsk`: what would need approval is denied.
    pub never_asks: bool,
    /// `background: true`.
    pub is_background: bool,
    pub effort: Option<Thinking>,
    /// One of Anthropic's, for where the root's file names that provider.
    pub claude_model: Option<String>,
    /// Loaded before it starts.
    pub skills: Vec<String>,
    /// From `Bash(…)` in `tools`.
    pub only_commands: Option<Vec<String>>,
    /// From `Agent(…)` in `tools`.
    pub only_agents: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PluginRef {
    Builtin(String),
    File(PathBuf),
    Oci(String),
}

impl PluginRef {
    pub fn parse(text: &str, source: &Source) -> Self {
        match text {
            _ if text.starts_with(OCI_SCHEME) => Self::Oci(text.into()),
            _ if text.contains(['/', '.']) => Self::File(source.resolve(text)),
            _ => Self::Builtin(text.into()),
        }
    }

    pub fn is_outside(&self) -> bool {
        !matches!(self, Self::Builtin(_))
    }
}

impl AgentConfig {
    /// A built-in or a .wasm path, with no file of its own.
    pub fn of_plugin(plugin: &str) -> Self {
        let name = Path::new(plugin).file_stem().unwrap_or_default().to_string_lossy().into();
        let file = AgentFile { name, plugin: Some(plugin.into()), ..Default::default() };
        let source =
            Source { path: Path::new(plugin).file_name().unwrap_or_default().into(), text: String::new() };
        Self::new(source, file)
    }

    pub(super) fn new(source: Source, file: AgentFile) -> Self {
        Self {
            source,
            file,
            disallowed: None,
            markdown: MarkdownKeys::default(),
            http_stubs: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// `None` if the file does not have it.
    pub fn section<T: SectionConfig>(&self) -> Result<Option<T>, ConfigError> {
        Ok(self.source.parse::<Option<Only<T>>>()?.and_then(|only| only.0))
    }

    pub fn error(&self, key: &[&str], message: impl std::fmt::Display) -> ConfigError {
        self.source.error(key, message)
    }

    /// The line that sets `key`, such as `permissions.writes`, and the key as this file spells it.
    pub fn locate<'a>(&self, key: &'a str) -> Option<(u64, &'a str)> {
        if front_matter::is_markdown(&self.source.path) {
            return front_matter::locate(&self.source, key);
        }
        Some((self.source.keys().line(&key.split('.').collect::<Vec<_>>())?, key))
    }

    pub fn plugin(&self) -> PluginRef {
        PluginRef::parse(self.file.plugin.as_deref().unwrap_or(DEFAULT_PLUGIN), &self.source)
    }

    /// Each tool selector in the file, with the key that it stands under.
    pub fn selectors(&self) -> impl Iterator<Item = (&'static [&'static str], &Selector)> {
        let file = &self.file;
        let rules = file.subagents.iter().filter_map(|subagents| subagents.tools.as_ref());
        let in_rules = rules.chain(&self.disallowed).flat_map(|rule| rule.allow.iter().chain(&rule.deny));
        let in_hooks = file.hooks.iter().flat_map(|hook| hook.tools.iter().flatten());
        let listed = file.tools.builtin.iter().flatten().map(|selected| &selected.1);
        let under = |key: &'static [&'static str]| move |selector| (key, selector);
        (in_rules.map(under(&["subagents", "tools"])))
            .chain(in_hooks.map(under(&["hooks"])))
            .chain(listed.map(under(&["tools", "builtin"])))
    }

    /// `subagents.max_steps`.
    pub fn builtin_steps(&self) -> Option<u32> {
        self.file.subagents.as_ref()?.max_steps.map(NonZeroU32::get)
    }

    /// The files that go into its prompt, where they exist.
    pub fn context(&self) -> Vec<String> {
        self.file.context.clone().unwrap_or_else(|| USUAL_CONTEXT.map(Into::into).into())
    }

    pub fn delegates(&self) -> bool {
        self.file.subagents.is_some() || self.file.tools.subagent.is_some()
    }

    /// The served file's rules for people also bind its `agents`.
    pub fn serve_under(&mut self, served: &Self) {
        let file = &mut self.file;
        let daily = file.limits.max_cost_per_day.into_iter().chain(served.file.limits.max_cost_per_day);
        file.limits.max_cost_per_day = daily.min_by(|a, b| a.get().total_cmp(&b.get()));
        file.approvals.by = file.approvals.by.max(served.file.approvals.by);
    }
}
