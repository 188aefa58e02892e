//! What the root and a child settle alike: rights, tools, the prompt and the model.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use host_config::{ConfigError, SubagentCatalog};
use host_core::flow::{AgentLabels, Labels};
use host_core::grant::{MCP_PREFIX, Rights};
use host_core::types::ToolSpec;
use host_gate::{Effect, SchemaContext};
use host_os::workspace::Workspace;
use host_tools::files::SendFile;
use host_tools::skills::LoadSkill;
use serde_json::Value;

use super::builder::{ProfileBuilder, own_tools};
use super::{Profile, StoredProfile, models, settings};
use crate::environment::Environment;
use crate::output::OutputSchema;
use crate::project::{LaunchOptions, ModelOnResume};
use crate::system_prompt::SystemPromptBuilder;
use crate::{mcp, rights};

impl ProfileBuilder {
    pub fn finish(mut self, stored: Option<StoredProfile>) -> Result<Profile, ConfigError> {
        self.settle_rights();
        let max_steps = self.max_steps.min(self.workspace.grant().budget.max_steps.unwrap_or(u32::MAX));
        if max_steps < self.max_steps && !self.is_root {
            self.steps_key = "limits.max_steps in an ancestor's file";
        }
        self.max_steps = max_steps;
        let output_schema =
            stored.as_ref().map_or_else(|| self.output_schema(), |stored| stored.output_schema.clone());
        let unusable = |cause| self.config.error(&["output_schema"], format!("`output_schema`: {cause}"));
        let output = output_schema.clone().map(OutputSchema::new).transpose().map_err(unusable)?;

        let labels = Arc::new(AgentLabels::new(Labels::NONE));
        let (setup, prompt) = match stored {
            Some(stored) => (self.resumed_setup(stored), SystemPromptBuilder::default()),
            None => {
                let reader = self.workspace.clone().labelling(&self.inherited.file_labels, &labels);
                let mut prompt = self.prompt(&reader, output.as_ref());
                (self.new_setup(&mut prompt, output_schema)?, prompt)
            }
        };

        let (config, project) = (&self.config, &self.inherited.project);
        let for_mcp = config.selectors().filter(|(_, selector)| selector.0.starts_with(MCP_PREFIX));
        self.warnings.extend(mcp::idle_selectors(&project.mcp, config, for_mcp));
        let (model, fallbacks) = models::connect(project, config, &setup, &mut self.warnings)?;
        let unstorable = |_| config.error(&[], "a path that this file leads to is not UTF-8; rename it");
        Ok(Profile {
            model,
            fallbacks,
            commands: project.commands.clone(),
            capabilities: project.capabilities.clone(),
            stored_setup: serde_json::to_string(&setup).map_err(unstorable)?.into(),
            prefix: Default::default(),
            warnings: [config.warnings.clone(), self.warnings, prompt.warnings].concat(),
            reads: prompt.reads,
            labels: labels.own(),
            flow: project.flow.clone(),
            file_labels: self.inherited.file_labels.clone(),
            output,
            steps_key: self.steps_key,
            setup,
            config: self.config,
            workspace: self.workspace,
            skills: self.skills,
            subagents: self.subagents,
            plugin: self.plugin,
            tool_plugins: self.tool_plugins,
            inherited: Some(self.inherited),
            children: Default::default(),
        })
    }

    /// Takes away the rights that it could not use, and adds those that follow from others.
    fn settle_rights(&mut self) {
        let grant = self.workspace.grant();
        if self.skills.list.is_empty() {
            self.rights.remove(&LoadSkill::RIGHT);
        }
        self.rights.remove(&SendFile::RIGHT);
        self.rights.extend(self.is_in_chat.then_some(SendFile::RIGHT));
        let held = self.rights.clone();
        self.rights.retain(|right| right.has_what_it_needs(&held));
        if self.subagents.entries.is_empty()
            || grant.budget.max_depth == Some(0)
            || !self.rights.contains(&rights::SUBAGENT)
        {
            self.rights.retain(|right| !rights::DELEGATION.contains(right) && *right != rights::TEAM_CREATE);
        }
        // These follow from the tools that it has.
        self.rights.retain(|right| !mcp::RIGHTS.contains(right));
        self.rights.extend(mcp::RIGHTS.into_iter().filter(|_| !self.mcp_tools.is_empty()));
        if self.narrowing.team.is_some() && self.rights.contains(&rights::TEAM_TASKS) {
            self.rights.extend(
                [rights::SEND_MESSAGE, rights::LIST_AGENTS].into_iter().filter(|&right| grant.allows(right)),
            );
        } else if !self.rights.contains(&rights::TEAM_CREATE) {
            self.rights.remove(&rights::TEAM_TASKS);
        }
    }

    fn output_schema(&self) -> Option<Value> {
        let configured = || self.config.file.output_schema.clone().map(Value::from);
        let declared = || self.plugin.as_ref()?.manifest.output_schema.clone();
        self.narrowing.output_schema.clone().or_else(configured).or_else(declared)
    }

    fn offered_agents(&self) -> Arc<SubagentCatalog> {
        if self.narrowing.is_for_show { Arc::default() } else { self.subagents.clone() }
    }

    fn agent_names(&self) -> BTreeSet<String> {
        self.offered_agents().entries.iter().map(|entry| entry.name.clone()).collect()
    }

    fn plugin_rights(&self) -> BTreeMap<String, Rights> {
        self.tool_plugins.iter().map(|tools| (tools.name.clone(), tools.authority.rights.clone())).collect()
    }

    /// Its authority is what both the stored setup and today's config give.
    fn resumed_setup(&mut self, stored: StoredProfile) -> StoredProfile {
        self.tool_plugins.iter_mut().for_each(|tools| tools.keep_only(stored.plugin_rights.get(&tools.name)));
        let project = &self.inherited.project;
        StoredProfile {
            grant: self.workspace.grant().clone(),
            rights: &stored.rights & &self.rights,
            own_tools: &stored.own_tools & &self.own_tools,
            plugin_rights: self.plugin_rights(),
            mcp_tools: &stored.mcp_tools & &self.mcp_tools,
            agents: &stored.agents & &self.agent_names(),
            max_steps: stored.max_steps.min(self.max_steps),
            first_model: Some(stored.first_model()),
            model: match project.model_on_resume {
                ModelOnResume::Stored if self.is_root => stored.model.at_endpoint_of(&self.model),
                ModelOnResume::Stored => project.models.for_resumed_child(&stored.model, self.model.clone()),
                ModelOnResume::Current => self.model.clone(),
            },
            launch: stored.launch.map(|_| project.launch.clone()),
            ..stored
        }
    }

    /// All but its last section, the environment. What `reader` reads into it labels the agent.
    fn prompt(&self, reader: &Workspace, output: Option<&OutputSchema>) -> SystemPromptBuilder {
        let (config, grant) = (&self.config, self.workspace.grant());
        let will_run = !self.narrowing.is_for_show;
        let mut prompt = SystemPromptBuilder::default();
        prompt.add(self.plugin.as_ref().map_or("", |plugin| &plugin.manifest.prompt));
        prompt.add(config.file.system.as_deref().unwrap_or_default());
        if self.may_read_context {
            prompt.add_context(config, reader);
        }
        // An agent's own file can't load what is for the user alone.
        let is_open = |name: &&String| self.skills.find(name).is_ok_and(|skill| !skill.is_manual);
        let own_skills =
            config.markdown.skills.iter().filter(is_open).filter(|_| grant.allows(LoadSkill::RIGHT));
        let preloaded: Vec<_> = self.inherited.preloaded_skills.iter().chain(own_skills).cloned().collect();
        let lists_skills = will_run && self.rights.contains(&LoadSkill::RIGHT);
        prompt.add_skills(&self.skills, lists_skills, &preloaded, grant);
        if will_run {
            self.skills.list.iter().for_each(|skill| skill.note_read(reader));
        }
        for section in mcp::instructions(&self.inherited.project.mcp, &self.mcp_tools) {
            prompt.add(&section);
        }
        output.iter().for_each(|schema| prompt.add(&schema.instructions()));
        prompt
    }

    fn tools(&self) -> Vec<ToolSpec> {
        let project = &self.inherited.project;
        let offer = SchemaContext {
            subagents: &self.offered_agents(),
            grant: self.workspace.grant(),
            models: project.models.aliases.keys().map(String::as_str).collect(),
            commands: &project.commands,
            has_channels: project.launch.served_by.is_some() || !project.config.file.channels.is_empty(),
        };
        let granted = project.tools.iter().filter(|tool| self.rights.contains(&tool.right));
        let own = own_tools(self.plugin.as_deref(), &self.tool_plugins)
            .filter(|tool| self.own_tools.contains(&tool.name));
        granted
            .filter_map(|tool| (tool.spec)(&offer))
            .chain(own)
            .chain(mcp::specs(&project.mcp, &self.mcp_tools))
            .collect()
    }

    fn new_setup(
        &self,
        prompt: &mut SystemPromptBuilder,
        output_schema: Option<Value>,
    ) -> Result<StoredProfile, ConfigError> {
        let (config, project, grant) = (&self.config, &self.inherited.project, self.workspace.grant());
        let environment =
            Environment::now(grant, self.is_root.then_some(&project.commands.git), self.speaker.clone());
        prompt.add(&environment.section());
        let settings = self
            .plugin
            .as_ref()
            .filter(|_| !self.narrowing.lacks_settings)
            .map(|plugin| settings::resolve(&plugin.manifest, config.file.settings.as_ref()));
        let settings = settings.transpose().map_err(|cause| config.error(&["settings"], cause))?;
        let skills = self.inherited.preloaded_skills.to_vec();
        Ok(StoredProfile {
            alias: self.narrowing.model.clone(),
            thinking: self.narrowing.thinking,
            first_model: None,
            is_member: self.narrowing.team.is_some(),
            output_schema,
            tools: self.tools(),
            launch: self.is_root.then(|| LaunchOptions { skills, ..project.launch.clone() }),
            system: prompt.system(),
            environment: Some(environment),
            model: self.model.clone(),
            rights: self.rights.clone(),
            own_tools: self.own_tools.clone(),
            plugin_rights: self.plugin_rights(),
            settings: settings.unwrap_or_default(),
            mcp_tools: self.mcp_tools.clone(),
            grant: grant.clone(),
            agents: self.agent_names(),
            max_steps: self.max_steps,
        })
    }
}
