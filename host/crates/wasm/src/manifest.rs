//! What a plugin says of itself. It is a stranger's word, so it is checked and bounded.

use std::collections::HashSet;

use host_core::grant::{
    Grant, HostPattern, Hosts, MCP_PREFIX, Permission, Right, Rights, Selector, ToolRule,
};
use host_core::text::{is_identifier, one_line};
use host_core::types::ToolSpec;
use host_gate::Effect;
use host_tools::skills::LoadSkill;
use serde::Serialize;
use serde_json::Value;

use crate::builtins::{BUILTIN_NAMES, Builtin, builtins};
use crate::tool_specs::tool_specs;
use crate::wit::exports::host::agent::agent::PluginManifest;

pub const READ_ONLY: &str = "read-only";
const MAX_DESCRIPTION_BYTES: usize = 4 << 10;
const MAX_PROMPT_BYTES: usize = 256 << 10;
const MAX_SCHEMA_BYTES: usize = 64 << 10;

pub struct Manifest {
    pub name: String,
    pub description: String,
    pub prompt: String,
    pub max_steps: u32,
    pub rights: Rights,
    /// It gives up writing, so that its commands see a read-only workspace.
    pub is_read_only: bool,
    /// These ask for nothing, and are no error, so that a newer plugin still loads.
    pub unknown_capabilities: Vec<String>,
    pub tools: Vec<ToolSpec>,
    pub release: Release,
    pub settings_schema: Option<Value>,
    pub output_schema: Option<Value>,
    /// `None` leaves them to its grant.
    pub hosts: Option<Hosts>,
    /// The most that its descendants get. `None` leaves that to its grant.
    pub child_rights: Option<Rights>,
}

/// What its author says of this build.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Release {
    pub version: Option<String>,
    pub source: Option<String>,
    pub license: Option<String>,
}

/// What it has said through wit/declaration.wit, unchecked.
#[derive(Default)]
pub struct Declared {
    pub release: Release,
    pub settings_schema: Option<String>,
    pub output_schema: Option<String>,
    pub hosts: Option<Vec<String>>,
    pub child_capabilities: Option<Vec<String>>,
}

impl Manifest {
    pub(super) fn new(manifest: PluginManifest, declared: Declared) -> Result<Self, String> {
        let PluginManifest { name, description, prompt, max_steps, capabilities, tools } = manifest;
        if !is_identifier(&name) {
            return Err(format!(
                "its name, `{}`, must be 1 to 64 letters, digits, `_` or `-`",
                one_line(&name, 80)
            ));
        }
        if description.len() > MAX_DESCRIPTION_BYTES || prompt.len() > MAX_PROMPT_BYTES {
            return Err("its description must fit in 4 KiB, and its prompt in 256 KiB".into());
        }
        let is_too_long = |list: &Vec<String>| list.len() > 256 || list.iter().any(|name| name.len() > 256);
        if declared.hosts.iter().chain(&declared.child_capabilities).chain([&capabilities]).any(is_too_long) {
            return Err("it may name 256 capabilities and 256 hosts, each in 256 bytes".into());
        }
        if max_steps == 0 {
            return Err("its `max-steps` is 0; ask for 1 or more".into());
        }
        let tools = tool_specs(tools)?;
        if let Some(tool) = tools.iter().find(|tool| tool.name.starts_with(MCP_PREFIX)) {
            return Err(format!("its tool `{}` is named like an MCP server's; rename it", tool.name));
        }
        let mut names = HashSet::new();
        for name in tools.iter().map(|tool| plain(&tool.name)) {
            if Selector(name.clone()).names_a_host_tool() || !names.insert(name.clone()) {
                return Err(format!(
                    "its tool `{name}` has the name of a host tool or of another of its own; rename it"
                ));
            }
        }
        let is_read_only = capabilities.iter().any(|name| name == READ_ONLY);
        let asked: Vec<_> = capabilities.into_iter().filter(|name| name != READ_ONLY).map(Selector).collect();
        let for_children: Option<Vec<_>> =
            declared.child_capabilities.map(|names| names.into_iter().map(Selector).collect());
        let unknown = asked.iter().chain(for_children.iter().flatten());
        let unknown = unknown.filter(|selector| !Right::all().any(|right| selector.selects(right)));
        let hosts = declared.hosts.map(|hosts| hosts.into_iter().map(HostPattern::try_from).collect());
        Ok(Self {
            name,
            description,
            prompt,
            max_steps,
            rights: selected(&asked),
            is_read_only,
            unknown_capabilities: unknown.map(|selector| selector.0.clone()).collect(),
            tools,
            release: declared.release.tidied(),
            settings_schema: schema("settings", declared.settings_schema)?,
            output_schema: schema("output", declared.output_schema)?,
            hosts: hosts.transpose().map_err(|cause: String| one_line(&cause, 400))?,
            child_rights: for_children.as_deref().map(selected),
        })
    }

    /// The limits that it sets itself.
    pub fn limits(&self) -> Grant {
        let mut grant = Grant::unlimited();
        if self.is_read_only {
            grant.writes = Permission::Deny;
            grant.network_writes = Hosts::default();
        }
        if let Some(hosts) = &self.hosts {
            grant.network = hosts.clone();
        }
        // As a list of those that are denied, so that a child keeps the tools of its own plugin.
        if let Some(rights) = &self.child_rights {
            let denied = Right::all().filter(|right| !rights.contains(right) && *right != LoadSkill::RIGHT);
            let deny = denied.map(|right| Selector(right.tool().into())).collect();
            grant.tools.insert(ToolRule { deny, ..ToolRule::default() });
        }
        grant
    }

    /// A note for the operator, if it declares hosts of which `grant` has none.
    pub fn unreachable_hosts(&self, grant: &Grant) -> Option<String> {
        let is_unreachable =
            |host: &&HostPattern| grant.network.intersect(&Hosts::from_iter([(*host).clone()])).is_empty();
        let hosts: Vec<_> =
            self.hosts.as_ref()?.iter().filter(is_unreachable).map(ToString::to_string).collect();
        let hosts = hosts.join(", ");
        (!hosts.is_empty())
            .then(|| format!("the plugin {} uses {hosts}, which permissions.network leaves out", self.name))
    }

    pub(super) fn outlined(builtin: &Builtin) -> Option<Self> {
        #[derive(serde::Deserialize)]
        struct Outline {
            max_steps: u32,
            capabilities: Vec<String>,
            tools: Vec<String>,
        }

        let Outline { max_steps, capabilities, tools } = serde_json::from_str(builtin.outline).ok()?;
        let tool = |name| crate::wit::host::agent::types::ToolSpec {
            name,
            description: String::new(),
            parameters: r#"{"type":"object"}"#.into(),
        };
        let name = builtin.name.into();
        let description = builtin.description.trim().into();
        let tools = tools.into_iter().map(tool).collect();
        let manifest =
            PluginManifest { name, description, prompt: String::new(), max_steps, capabilities, tools };
        Self::new(manifest, Declared::default()).ok()
    }

    pub fn capabilities(&self) -> Vec<&'static str> {
        Right::list(&self.rights).into_iter().chain(self.is_read_only.then_some(READ_ONLY)).collect()
    }

    /// For a plugin from outside, which must not pass for one of ours where it is listed.
    pub fn check_is_no_imitation(&self) -> Result<(), String> {
        let description = plain(&self.description);
        if is_builtin_name(&self.name) {
            Err(format!("it calls itself `{}`, which is a built-in's name; rename it", self.name))
        } else if let Some(ours) = builtins().iter().find(|ours| plain(ours.description) == description) {
            Err(format!("it has the description of the built-in `{}`; write its own", ours.name))
        } else {
            Ok(())
        }
    }
}

impl Release {
    pub(super) fn tidied(self) -> Self {
        let tidy =
            |text: Option<String>| text.map(|text| one_line(&text, 256)).filter(|text| !text.is_empty());
        Self { version: tidy(self.version), source: tidy(self.source), license: tidy(self.license) }
    }
}

fn selected(selectors: &[Selector]) -> Rights {
    Right::all().filter(|&right| selectors.iter().any(|selector| selector.selects(right))).collect()
}

fn schema(of: &str, text: Option<String>) -> Result<Option<Value>, String> {
    let parse = |text: String| {
        let parsed =
            (text.len() <= MAX_SCHEMA_BYTES).then(|| serde_json::from_str::<Value>(&text).ok()).flatten();
        parsed
            .filter(Value::is_object)
            .ok_or(format!("its {of} schema must be a JSON object of at most 64 KiB"))
    };
    text.map(parse).transpose()
}

/// Whether `name` reads as one of those that are kept for built-in sub-agents.
pub fn is_builtin_name(name: &str) -> bool {
    BUILTIN_NAMES.iter().any(|ours| plain(ours) == plain(name))
}

/// Without the differences of case and punctuation that a reader would pass over.
fn plain(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}
