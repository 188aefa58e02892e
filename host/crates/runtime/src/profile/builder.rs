//! From a config to a profile. Here a child's grant is narrowed from its parent's.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use host_config::{AgentConfig, ConfigError, ModelSpec, SubagentCatalog};
use host_core::grant::{Budget, Grant, PathSet, Right, Rights, ToolRule};
use host_core::types::{ErrorCode, ToolSpec, UserId};
use host_gate::Effect;
use host_os::file_labels::FileLabels;
use host_os::workspace::Workspace;
use host_tools::files::{EditFile, ReadFile, WriteFile};
use host_tools::skills::Skills;
use host_wasm::Plugin;

use super::shortfalls::shortfalls;
use super::tool_plugins::{Owner, ToolPlugin};
use super::{Inherited, Narrowing, Profile, RootChoices};
use crate::project::Project;
use crate::{load, mcp, rights};

const OUTSIDE_PLUGIN_STEPS: u32 = 30;
const OUTSIDE_PLUGIN_TOKENS: u64 = 1_000_000;
const ROOT_STEPS: &str = "limits.max_steps";

/// What the root and a child each settle in their own way.
pub struct ProfileBuilder {
    pub(super) is_root: bool,
    pub(super) narrowing: Narrowing,
    pub(super) speaker: Option<UserId>,
    pub(super) is_in_chat: bool,
    pub(super) config: Arc<AgentConfig>,
    pub(super) workspace: Workspace,
    pub(super) rights: Rights,
    pub(super) own_tools: BTreeSet<String>,
    pub(super) mcp_tools: BTreeSet<String>,
    pub(super) max_steps: u32,
    pub(super) steps_key: &'static str,
    pub(super) model: ModelSpec,
    pub(super) skills: Arc<Skills>,
    pub(super) subagents: Arc<SubagentCatalog>,
    pub(super) plugin: Option<Arc<Plugin>>,
    pub(super) tool_plugins: Vec<ToolPlugin>,
    pub(super) may_read_context: bool,
    pub(super) inherited: Inherited,
    pub(super) warnings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum RootError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// One that the task asks for.
    #[error("{0}")]
    UnknownSkill(String),
}

impl ProfileBuilder {
    pub async fn root(
        project: Arc<Project>,
        plugin: Option<Arc<Plugin>>,
        RootChoices { mut skills, page, output_schema, speaker, is_in_chat }: RootChoices,
        store: Option<&Path>,
        stored: Option<&Grant>,
    ) -> Result<Self, RootError> {
        let config = project.config.clone();
        let (grant, read_only) = project.grant(store)?;
        let asked = plugin.as_ref().map(|plugin| plugin.manifest.limits());
        let grant = narrow(&config, &grant, asked.iter().chain(stored))?;
        let manifest = plugin.as_ref().map(|plugin| &plugin.manifest);
        let workspace = Workspace::for_root(grant.into());
        let mut warnings = Vec::from_iter(
            project.commands.caveat().map(|caveat| config.error(&["command", "mode"], caveat).to_string()),
        );
        if config
            .file
            .tools
            .builtin
            .iter()
            .flatten()
            .any(|selected| selected.1.0 == host_tools::browser::RIGHT.name())
        {
            let message =
                "`browser` is an import, so it gives the root no tool; delegate to the `browser` sub-agent";
            warnings.push(config.error(&["tools", "builtin"], message).to_string());
        }
        for missing in project.flow.untrusted_paths.iter().filter(|path| !path.exists()) {
            let message = format!(
                "there is no {}, so nothing is untrusted by it; correct it, or create it",
                missing.display()
            );
            warnings.push(config.error(&["flow", "untrusted_paths"], message).to_string());
        }
        warnings.extend(project.discover_mcp(store).await?);
        let own_skills =
            load::skills(&config, None, |root| Skills::of_root(&workspace, root), &mut warnings)?;
        for name in &skills {
            own_skills.find(name).map_err(RootError::UnknownSkill)?;
        }
        skills.extend(page.iter().flat_map(|path| own_skills.for_page(path)));
        let read_only =
            read_only.unite(&own_skills.list.iter().map(|skill| skill.files.folder().into()).collect());
        let rights = manifest
            .map(|manifest| manifest.rights.clone())
            .or(rights::listed(&config))
            .unwrap_or_else(|| rights::implied(&config).collect());
        let loaded = load::tool_plugins(&config).await?;
        let owner = Owner { config: &config, grant: workspace.grant(), rights: &rights, may_have: &|_| true };
        let tool_plugins = ToolPlugin::all(&owner, loaded, &mut warnings)?;
        Ok(Self {
            rights,
            own_tools: own_tools(plugin.as_deref(), &tool_plugins).map(|tool| tool.name).collect(),
            tool_plugins,
            max_steps: manifest.map_or(u32::MAX, |manifest| manifest.max_steps),
            steps_key: ROOT_STEPS,
            mcp_tools: project.mcp.tools().iter().map(|tool| tool.spec.name.clone()).collect(),
            is_root: true,
            narrowing: Narrowing { output_schema, ..Narrowing::default() },
            speaker,
            is_in_chat,
            model: project.models.own.clone(),
            skills: own_skills,
            subagents: load::subagents(&config, &|_| true, &mut warnings)?.unwrap_or_default(),
            plugin,
            may_read_context: true,
            inherited: Inherited {
                file_labels: FileLabels::new(workspace.folder().into(), project.flow.clone()).into(),
                project,
                preloaded_skills: skills.into(),
                read_only_to_children: read_only.into(),
            },
            config,
            workspace,
            warnings,
        })
    }

    pub async fn child(
        above: &Profile,
        mut config: AgentConfig,
        plugin: Arc<Plugin>,
        narrowing: &Narrowing,
        stored: Option<&Grant>,
    ) -> Result<Self, ConfigError> {
        let loaded = load::tool_plugins(&config).await?;
        let parent = above.grant();
        let inherited = above.inherited().clone();
        let manifest = &plugin.manifest;
        if !narrowing.denied_tools.is_empty() {
            config.disallowed.get_or_insert_default().deny.extend(narrowing.denied_tools.iter().cloned());
        }
        // An outside plugin can't set its own budget. The operator's limits lift these defaults.
        let limits = &config.file.limits;
        let is_outside = config.plugin().is_outside();
        let is_unlimited = limits.max_tokens.is_none()
            && limits.max_cost.is_none()
            && parent.budget.max_tokens.is_none()
            && parent.budget.max_cost.is_none();
        let unvouched = Budget {
            max_tokens: (is_outside && is_unlimited).then_some(OUTSIDE_PLUGIN_TOKENS),
            timeout_seconds: narrowing.timeout_seconds,
            ..Budget::default()
        };
        let (max_steps, steps_key) = steps(&config, manifest.max_steps, &inherited.project.config);
        let denies_writing = |rule: &ToolRule| rule.denies(WriteFile::RIGHT) || rule.denies(EditFile::RIGHT);
        let by_position = Grant {
            commands_are_read_only: parent.tools.iter().chain(&config.disallowed).any(denies_writing),
            workspace: narrowing.folder.as_ref().unwrap_or(&parent.workspace).clone(),
            requires_sandbox: narrowing.requires_sandbox,
            protected: PathSet::clone(&inherited.read_only_to_children),
            budget: parent.budget.for_child().narrow(&unvouched),
            ..manifest.limits()
        };
        let grant = narrow(
            &config,
            parent,
            [&by_position, &config.declared(&parent.workspace)?]
                .into_iter()
                .chain(&narrowing.team)
                .chain(stored),
        )?;
        if grant.hides(&grant.workspace, true) {
            return Err(config.error(
                &["permissions", "workspace"],
                "this workspace is hidden from the parent; choose another",
            ));
        }
        let workspace = above.workspace.for_child(grant.into());

        let listed = rights::listed(&config);
        let disallowed = config.disallowed.clone().unwrap_or_default();
        let may_have = |right: Right| parent.allows(right) && disallowed.allows(right);
        let is_granted =
            |right: &Right| may_have(*right) && listed.as_ref().is_none_or(|listed| listed.contains(right));
        let rights: Rights = manifest.rights.iter().copied().filter(is_granted).collect();
        let mut warnings = Vec::new();
        let owner = Owner { config: &config, grant: workspace.grant(), rights: &rights, may_have: &may_have };
        let tool_plugins = ToolPlugin::all(&owner, loaded, &mut warnings)?;
        let own_tools = own_tools(Some(&plugin), &tool_plugins).map(|tool| tool.name);
        let own_tools =
            own_tools.filter(|name| parent.allows_own_tool(name) && disallowed.allows_name(name)).collect();
        warnings
            .extend(shortfalls(&config, manifest, &rights, workspace.grant()).map(|error| error.to_string()));

        let project = &inherited.project;
        let mut model = match (&project.launch.model, &narrowing.model) {
            (Some(_), _) => above.setup.model.clone(),
            (None, Some(alias)) => project.models.aliases[alias].clone(),
            (None, None) => project.models.for_child(&config, &above.setup.model, &parent.budget)?,
        };
        model.thinking = narrowing.thinking.or(config.markdown.effort).or(model.thinking);
        // A stranger's file could otherwise load any file of the operator's as a prompt.
        let may_name = |path: &Path| {
            let folders = [config.source.folder(), project.config.source.folder(), &parent.workspace];
            folders.iter().any(|folder| path.starts_with(folder)) && !parent.hides(path, path.is_dir())
        };
        let names_agents = config.file.tools.subagent.is_some()
            || config
                .file
                .subagents
                .as_ref()
                .is_some_and(|own| own.allow.is_some() || own.default.is_some() || !own.dirs.is_empty());
        let own_subagents =
            if names_agents { load::subagents(&config, &may_name, &mut warnings)? } else { None };
        let may_read = parent.allows(ReadFile::RIGHT);
        let own_skills = |root: &[String]| match may_read {
            true => Skills::of_child(&workspace, root),
            false => Err(ErrorCode::Denied
                .error("skills of its own need `file.read`, which subagents.tools leaves out")),
        };
        let skills = load::skills(&config, Some(&above.skills), own_skills, &mut warnings)?;
        let missing = config.markdown.skills.iter().filter_map(|name| skills.find(name).err());
        warnings.extend(missing.map(|cause| config.error(&["skills"], cause).to_string()));
        let subagents = match &config.markdown.only_agents {
            Some(names) => above.subagents.only(names).into(),
            None => own_subagents.unwrap_or_else(|| above.subagents.clone()),
        };
        Ok(Self {
            rights,
            own_tools,
            tool_plugins,
            mcp_tools: mcp::for_child(&project.mcp, parent, &config, manifest),
            max_steps,
            steps_key,
            is_root: false,
            narrowing: narrowing.clone(),
            speaker: None,
            is_in_chat: false,
            model,
            skills,
            subagents,
            may_read_context: may_read,
            plugin: Some(plugin.clone()),
            config: config.into(),
            workspace,
            inherited,
            warnings,
        })
    }
}

/// A child's steps, and the key that sets them.
fn steps(config: &AgentConfig, in_manifest: u32, root: &AgentConfig) -> (u32, &'static str) {
    match config.file.limits.max_steps {
        Some(own) => {
            (own.get(), config.locate("limits.max_steps").map_or("limits.max_steps", |(_, key)| key))
        }
        None if config.plugin().is_outside() => (in_manifest.min(OUTSIDE_PLUGIN_STEPS), "limits.max_steps"),
        None => (root.builtin_steps().unwrap_or(in_manifest), "subagents.max_steps in the root's file"),
    }
}

pub(super) fn own_tools<'a>(
    plugin: Option<&'a Plugin>,
    tool_plugins: &'a [ToolPlugin],
) -> impl Iterator<Item = ToolSpec> + 'a {
    let own = plugin.into_iter().flat_map(|plugin| plugin.manifest.tools.clone());
    own.chain(tool_plugins.iter().flat_map(ToolPlugin::specs))
}

fn narrow<'a>(
    config: &AgentConfig,
    grant: &Grant,
    by: impl IntoIterator<Item = &'a Grant>,
) -> Result<Grant, ConfigError> {
    by.into_iter().try_fold(grant.clone(), |grant, other| grant.narrow(other)).map_err(|disjoint| {
        config.error(&["permissions", "workspace"], format!("{disjoint}; one must lie inside the other"))
    })
}
