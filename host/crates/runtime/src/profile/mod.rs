//! All that an agent is before it runs: its grant, tools, model and prompt.

mod builder;
mod cached_prefix;
mod finish;
mod models;
pub(crate) mod settings;
mod shortfalls;
mod tool_plugins;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use builder::ProfileBuilder;
pub use cached_prefix::CachedPrefix;
use host_config::{
    AgentConfig, ConfigError, FlowSettings, ModelSpec, SubagentCatalog, SubagentEntry, Thinking,
};
use host_core::flow::Labels;
use host_core::grant::{Grant, PathSet, Right, Rights, Selector};
use host_core::text::suggest;
use host_core::types::{Move, ToolSpec, UserId, json};
use host_gate::{Decision, ToolEntry};
use host_model::{Model, PromptPrefix};
use host_os::command::CommandRunner;
use host_os::file_labels::FileLabels;
use host_os::workspace::Workspace;
use host_store::Payload;
use host_tools::Capabilities;
use host_tools::skills::Skills;
use host_wasm::Plugin;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::environment::Environment;
use crate::load;
use crate::output::OutputSchema;
use crate::project::{LaunchOptions, Project};
pub use builder::RootError;
pub use settings::Settings;
pub use tool_plugins::{SEPARATOR, ToolPlugin, origin};

pub const MAX_PROMPT_BYTES: usize = 8 << 20;

/// The part of a profile that a run stores. On resume, its authority can only shrink, and the rest is kept.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredProfile {
    pub grant: Arc<Grant>,
    /// What this agent may use itself. What it may pass down is in the grant.
    pub rights: Rights,
    /// Those of its own plugin, and of the plugins in `tools.plugins`.
    pub own_tools: BTreeSet<String>,
    /// What each of the latter may use, by its name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub plugin_rights: BTreeMap<String, Rights>,
    #[serde(default, skip_serializing_if = "Settings::is_empty")]
    pub settings: Settings,
    pub mcp_tools: BTreeSet<String>,
    /// The sub-agents that it may start.
    pub agents: BTreeSet<String>,
    pub max_steps: u32,
    pub model: ModelSpec,
    /// The entry of `models` that its parent picked.
    pub alias: Option<String>,
    /// What its parent asked for.
    pub thinking: Option<Thinking>,
    /// Set when it resumes, since it may then go on with another.
    first_model: Option<String>,
    pub is_member: bool,
    pub system: String,
    /// What `system` ends with.
    environment: Option<Environment>,
    pub tools: Vec<ToolSpec>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
    /// The root's alone.
    pub launch: Option<LaunchOptions>,
}

impl StoredProfile {
    /// Whether it has a right itself, or through a plugin's tools.
    pub fn can_use(&self, right: &Right) -> bool {
        self.plugin_rights.values().chain([&self.rights]).any(|rights| rights.contains(right))
    }

    /// The model that it started with, as a head names it.
    pub fn first_model(&self) -> String {
        self.first_model.clone().unwrap_or_else(|| PromptPrefix::label(&self.model))
    }

    /// The same for a project that has moved. The prompt stays, since the journal knows a conversation by it.
    pub fn moved(self, moved: &Move) -> serde_json::Result<Self> {
        let mut setup = Self { first_model: Some(self.first_model()), ..self };
        let earlier = setup.launch.as_mut().and_then(|launch| launch.moved.take());
        let mut paths = serde_json::to_value((&setup.grant, &setup.model.name, &setup.launch))?;
        moved.apply_within(&mut paths);
        (setup.grant, setup.model.name, setup.launch) = serde_json::from_value(paths)?;
        if let Some(launch) = &mut setup.launch {
            let from = earlier.filter(|earlier| earlier.to == moved.from).map(|earlier| earlier.from);
            launch.moved = Some(Move { from: from.unwrap_or(moved.from.clone()), to: moved.to.clone() });
            if launch.model.is_some() && setup.model.is_scripted() {
                launch.model = Some(format!("script/{}", setup.model.name));
            }
        }
        Ok(setup)
    }
}

pub struct Profile {
    pub config: Arc<AgentConfig>,
    pub setup: StoredProfile,
    pub stored_setup: Payload,
    /// For conversations that have `setup`'s system prompt and tools.
    pub prefix: OnceLock<CachedPrefix>,
    pub workspace: Workspace,
    pub skills: Arc<Skills>,
    pub subagents: Arc<SubagentCatalog>,
    pub commands: Arc<CommandRunner>,
    pub capabilities: Arc<Capabilities>,
    pub model: Model,
    /// In the order that they are tried when `model` is down.
    pub fallbacks: Vec<Model>,
    /// `None` for a root whose loop is the host's.
    pub plugin: Option<Arc<Plugin>>,
    pub tool_plugins: Vec<ToolPlugin>,
    /// The files that were read into the system prompt.
    pub reads: Vec<Decision>,
    /// What those files carry.
    pub labels: Labels,
    pub flow: Arc<FlowSettings>,
    pub file_labels: Arc<FileLabels>,
    pub output: Option<OutputSchema>,
    pub warnings: Vec<String>,
    /// Where the operator can raise its steps.
    pub steps_key: &'static str,
    /// `None` in a replay, which starts no children.
    inherited: Option<Inherited>,
    /// A fan-out of a thousand loads its child's files once.
    children: tokio::sync::Mutex<HashMap<String, Arc<Profile>>>,
}

/// What the arguments of a call choose, and take away.
#[derive(Clone, Debug, Default)]
pub struct Narrowing {
    pub folder: Option<PathBuf>,
    pub requires_sandbox: bool,
    pub timeout_seconds: Option<f64>,
    /// An entry of `models`.
    pub model: Option<String>,
    pub thinking: Option<Thinking>,
    pub denied_tools: Vec<Selector>,
    pub output_schema: Option<Value>,
    /// For a member, the grant that its team shares.
    pub team: Option<Grant>,
    /// It is only to be described, so its plugin need not be compiled, nor its prompt list its skills and agents.
    pub is_for_show: bool,
    /// It has no file yet, so its settings can't be checked.
    pub lacks_settings: bool,
}

/// What a task chooses for its root.
#[derive(Default)]
pub struct RootChoices {
    pub skills: Vec<String>,
    /// The path of the page that the user is on, which may select more.
    pub page: Option<String>,
    /// In place of the schema in the root's file.
    pub output_schema: Option<Value>,
    pub speaker: Option<UserId>,
    /// It answers in a channel's conversation, where it can send files.
    pub is_in_chat: bool,
}

#[derive(Clone)]
struct Inherited {
    project: Arc<Project>,
    preloaded_skills: Arc<[String]>,
    read_only_to_children: Arc<PathSet>,
    file_labels: Arc<FileLabels>,
}

impl Profile {
    /// With a `plugin`, the root runs that in place of the host's loop.
    pub async fn root(
        project: Arc<Project>,
        plugin: Option<Arc<Plugin>>,
        choices: RootChoices,
        store: Option<&Path>,
        stored: Option<StoredProfile>,
    ) -> Result<Self, RootError> {
        let grant = stored.as_ref().map(|stored| &*stored.grant);
        Ok(ProfileBuilder::root(project, plugin, choices, store, grant).await?.finish(stored)?)
    }

    pub async fn child(&self, entry: &SubagentEntry, narrowing: Narrowing) -> Result<Arc<Self>, ConfigError> {
        let mut children = self.children.lock().await;
        let key = format!("{} {narrowing:?}", entry.name);
        if let Some(known) = children.get(&key) {
            return Ok(known.clone());
        }
        let config = entry.load(self.aliases())?;
        let child = Arc::new(self.child_from(config, &narrowing).await?);
        if !narrowing.is_for_show {
            children.insert(key, child.clone());
        }
        Ok(child)
    }

    pub async fn child_from(&self, config: AgentConfig, narrowing: &Narrowing) -> Result<Self, ConfigError> {
        let plugin = match load::outline(&config).filter(|_| narrowing.is_for_show) {
            Some(outlined) => outlined,
            None => load::plugin(&config).await?,
        };
        Box::pin(ProfileBuilder::child(self, config, plugin, narrowing, None)).await?.finish(None)
    }

    /// A child that has run before: on its pinned plugin, within its stored grant and today's.
    pub async fn resumed_child(
        &self,
        entry: &SubagentEntry,
        plugin: Arc<Plugin>,
        stored: StoredProfile,
    ) -> Result<Self, ConfigError> {
        let config = entry.load(self.aliases())?;
        let model = stored.alias.clone().filter(|alias| self.aliases().contains_key(alias));
        let team = stored.is_member.then(Grant::unlimited);
        let narrowing = Narrowing { model, thinking: stored.thinking, team, ..Narrowing::default() };
        Box::pin(ProfileBuilder::child(self, config, plugin, &narrowing, Some(&stored.grant)))
            .await?
            .finish(Some(stored))
    }

    /// Enough to run a program against its journal. It has no rights, model or children.
    pub fn for_replay(
        name: &str,
        setup: StoredProfile,
        plugin: Option<Arc<Plugin>>,
    ) -> Result<Self, ConfigError> {
        let config = AgentConfig::of_plugin(name);
        let commands = Arc::new(CommandRunner::new(Default::default(), Grant::clone(&setup.grant)));
        let output = setup.output_schema.clone().map(OutputSchema::new).transpose();
        Ok(Self {
            output: output.map_err(|cause| config.error(&["output_schema"], cause))?,
            labels: Labels::NONE,
            flow: Arc::default(),
            file_labels: FileLabels::new(setup.grant.workspace.clone(), Arc::default()).into(),
            capabilities: Arc::default(),
            commands,
            config: config.into(),
            stored_setup: Payload::default(),
            prefix: OnceLock::new(),
            workspace: Workspace::for_root(setup.grant.clone()),
            skills: Arc::default(),
            subagents: Arc::default(),
            model: Model::absent(setup.model.clone()),
            fallbacks: Vec::new(),
            setup: StoredProfile { rights: Rights::new(), ..setup },
            plugin,
            tool_plugins: Vec::new(),
            reads: Vec::new(),
            warnings: Vec::new(),
            steps_key: "limits.max_steps",
            inherited: None,
            children: Default::default(),
        })
    }

    /// For a later turn of a conversation. Gives a message for the agent if its environment has changed.
    pub fn continue_from(&mut self, last: StoredProfile) -> Option<String> {
        let (environment, last) = self.setup.environment.as_mut().zip(last.environment)?;
        let rest = self.setup.system.strip_suffix(&environment.section())?.to_owned();
        let message = environment.continue_from(last);
        self.setup.system = rest + &environment.section();
        self.stored_setup = json(&self.setup).into();
        message
    }

    pub fn grant(&self) -> &Grant {
        &self.setup.grant
    }

    /// Its own at 0, and then its fallbacks.
    pub fn model_at(&self, index: usize) -> &Model {
        index.checked_sub(1).map_or(&self.model, |index| &self.fallbacks[index])
    }

    pub fn aliases(&self) -> &BTreeMap<String, ModelSpec> {
        &self.inherited().project.models.aliases
    }

    /// By the name that a model calls, whether or not this agent has the right to it.
    pub fn tool(&self, name: &str) -> Option<&ToolEntry> {
        self.inherited.as_ref()?.project.tools.iter().find(|tool| tool.right.tool() == name)
    }

    pub fn moved(&self) -> Option<&Move> {
        self.inherited.as_ref()?.project.launch.moved.as_ref()
    }

    pub fn archive_after_minutes(&self) -> f64 {
        let settings = self.inherited().project.config.file.subagents.as_ref();
        settings.and_then(|settings| settings.archive_after_minutes).map_or(60.0, |minutes| minutes.get())
    }

    pub fn require_key(&self) -> Result<(), ConfigError> {
        self.model.missing_key().map_or(Ok(()), |cause| Err(self.config.error(&["model"], cause)))
    }

    pub fn require_own_tool(&self, name: &str) -> Result<(), String> {
        let names = &self.setup.own_tools;
        let unknown = || {
            format!(
                "there is no plugin's tool named `{name}`; {}",
                suggest(name, names.iter().map(String::as_str))
            )
        };
        names.contains(name).then_some(()).ok_or_else(unknown)
    }

    fn inherited(&self) -> &Inherited {
        self.inherited.as_ref().expect("a replay has no right to delegate")
    }
}
