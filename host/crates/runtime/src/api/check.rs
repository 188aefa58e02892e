//! Validating a whole tree of agents, without calling a model.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use host_config::{AgentConfig, ModelSpec, Route, Schedule};
use host_gate::Effect;
use host_tools::skills::{LoadSkill, Skill};
use serde::Serialize;

use super::error::Error;
use super::exposure::Exposure;
use super::grant_report::{self, GrantEntry};
use super::runner::Runner;
use crate::output::OutputSchema;
use crate::profile::{Narrowing, Profile};
use crate::rights;

/// What [`Runner::check`] found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CheckReport {
    /// The root, with its sub-agents below it.
    #[serde(flatten)]
    pub root: AgentReport,
    /// The other root agents of `host serve`.
    pub agents: Vec<AgentReport>,
    /// Who answers on its channels.
    pub routes: Vec<Route>,
    /// What it starts by the clock.
    pub schedules: Vec<ScheduleReport>,
    /// All that the operator should look at, `errors` included.
    pub warnings: Vec<String>,
    /// The children that could never start, and why.
    pub errors: Vec<String>,
}

/// One agent, as it would run.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct AgentReport {
    /// The name that its parent picks it by.
    pub name: String,
    /// When to pick it.
    pub description: String,
    /// Whether a `subagent` call that names no agent gets this one.
    pub default: bool,
    /// Why it could never start. The fields below are then empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// `PROVIDER/NAME`.
    pub model: String,
    /// The name in its plugin's manifest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugin: Option<String>,
    /// Its effective grant.
    pub grant: Vec<GrantEntry>,
    /// The labels that it could come to hold, and its ways out.
    pub flow: Exposure,
    /// The skills that it can load, unless they are its parent's.
    pub skills: Vec<SkillReport>,
    /// Whether they are.
    pub has_parents_skills: bool,
    /// The children that it can start, unless they are the same as its parent's.
    pub subagents: Vec<AgentReport>,
}

/// One schedule.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ScheduleReport {
    /// Its name.
    pub name: String,
    /// Its `cron` or `every`, with its `timezone`.
    pub when: String,
    /// The agent that it runs.
    pub agent: String,
    /// Its next three times, in RFC 3339. An interval is counted from now.
    pub next: Vec<String>,
}

/// One skill.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SkillReport {
    /// From its front matter, or else its folder.
    pub name: String,
    /// Its folder's name, which also loads it.
    pub folder: String,
    /// When to load it.
    pub description: String,
}

impl SkillReport {
    pub(super) fn of(skill: &Skill) -> Self {
        Self {
            name: skill.name.clone(),
            folder: skill.folder.clone(),
            description: skill.description.clone(),
        }
    }
}

#[derive(Default)]
struct Findings {
    warnings: Vec<String>,
    errors: Vec<String>,
    /// Catalogs can name each other in a circle.
    expanded: HashSet<PathBuf>,
}

impl Runner {
    /// Loads every file and plugin that a run could reach. An error is the root's; a child's is in the report.
    pub async fn check(&self) -> Result<CheckReport, Error> {
        let root = self.root_profile(Vec::new()).await?;
        let mut findings = Findings::default();
        if root.subagents.is_implicit {
            let note = "every built-in sub-agent is offered; choose among them with `allow`";
            findings.warnings.push(root.config.error(&["subagents"], note).to_string());
        }
        findings.warnings.extend(self.project.models.iter().flat_map(ModelSpec::warnings));
        findings.warnings.extend(root.config.channel_warnings().iter().map(ToString::to_string));
        let report = describe(&root, None, &mut findings).await;
        let mut agents = Vec::new();
        for name in root.config.file.agents.keys() {
            let served = self.served_agent(name)?.root_profile(Vec::new()).await?;
            agents.push(AgentReport { name: name.clone(), ..describe(&served, None, &mut findings).await });
        }
        let Findings { mut warnings, errors, .. } = findings;
        warnings.extend(errors.clone());
        let mut seen = HashSet::new();
        warnings.retain(|warning| seen.insert(warning.clone()));
        let report_on = |Schedule { config, timetable }| ScheduleReport {
            name: config.name,
            agent: config.agent.unwrap_or_else(|| root.config.default_agent().into()),
            next: timetable.next_times(jiff::Timestamp::now(), 3),
            when: timetable.written,
        };
        let schedules = root.config.schedules()?.into_iter().map(report_on).collect();
        Ok(CheckReport { root: report, agents, routes: root.config.routes(), schedules, warnings, errors })
    }
}

fn describe<'a>(
    profile: &'a Profile,
    parent: Option<(&'a Profile, &'a [GrantEntry])>,
    findings: &'a mut Findings,
) -> BoxFuture<'a, AgentReport> {
    Box::pin(async move {
        findings
            .warnings
            .extend(profile.warnings.iter().cloned().chain(profile.model.missing_key().map(String::from)));
        let mut grant = grant_report::of(&profile.setup);
        let read_only = &profile.config.file.permissions.read_only;
        let entry = |key, value| GrantEntry { key, value, limited_by: None };
        grant.extend(
            (!read_only.is_empty()).then(|| entry("permissions.read_only", serde_json::json!(read_only))),
        );
        for entry in &mut grant {
            entry.limited_by = Some(limited_by(entry, profile, parent));
        }

        let mut flow = Exposure::of(profile);
        let mut subagents = Vec::new();
        let has_own_subagents =
            parent.is_none_or(|(parent, _)| !Arc::ptr_eq(&parent.subagents, &profile.subagents));
        let delegates = profile.setup.rights.contains(&rights::SUBAGENT);
        if delegates && has_own_subagents && findings.expanded.insert(profile.config.source.path.clone()) {
            for entry in &profile.subagents.entries {
                let report =
                    match profile.child(entry, Narrowing { is_for_show: true, ..Narrowing::default() }).await
                    {
                        Ok(child) => {
                            let report = describe(&child, Some((profile, &grant)), findings).await;
                            let is_closed = child.output.as_ref().is_some_and(OutputSchema::is_closed);
                            flow.receive(&report.flow, &format!("child {}", entry.name), is_closed);
                            report
                        }
                        Err(error) => {
                            findings.errors.push(format!("`{}` could never start: {error}", entry.name));
                            AgentReport { error: Some(error.to_string()), ..Default::default() }
                        }
                    };
                let default = profile.subagents.default.as_ref() == Some(&entry.name);
                let description = if entry.description.is_empty() {
                    let note =
                        format!("`{}` has no description, so a model can't know when to pick it", entry.name);
                    findings.warnings.push(note);
                    report.description.clone()
                } else {
                    entry.description.clone()
                };
                subagents.push(AgentReport { name: entry.name.clone(), description, default, ..report });
            }
        }
        pass_down(&flow, &mut subagents);
        let can_load = |profile: &Profile| profile.setup.rights.contains(&LoadSkill::RIGHT);
        let has_parents_skills = can_load(profile)
            && parent
                .is_some_and(|(parent, _)| can_load(parent) && Arc::ptr_eq(&parent.skills, &profile.skills));
        let skills = if can_load(profile) && !has_parents_skills { &profile.skills.list[..] } else { &[] };
        AgentReport {
            name: profile.config.file.name.clone(),
            description: profile
                .config
                .file
                .description
                .clone()
                .or_else(|| Some(profile.plugin.as_ref()?.manifest.description.clone()))
                .unwrap_or_default(),
            default: false,
            error: None,
            model: profile.setup.model.to_string(),
            plugin: profile.plugin.as_ref().map(|plugin| plugin.manifest.name.clone()),
            skills: skills.iter().map(SkillReport::of).collect(),
            has_parents_skills,
            grant,
            flow,
            subagents,
        }
    })
}

/// A prompt carries its writer's labels.
fn pass_down(parent: &Exposure, children: &mut [AgentReport]) {
    for child in children {
        child.flow.receive(parent, "its parent", false);
        pass_down(&child.flow, &mut child.subagents);
    }
}

/// The nearest file that made an entry what it is.
fn limited_by(entry: &GrantEntry, profile: &Profile, parent: Option<(&Profile, &[GrantEntry])>) -> String {
    let own = cite(&profile.config, entry.key);
    let Some((parent, parent_entries)) = parent else {
        if entry.key == "limits.max_cost"
            && profile.setup.launch.as_ref().is_some_and(|launch| launch.max_cost.is_some())
        {
            return "--max-cost".into();
        }
        return own.unwrap_or_else(|| default(&profile.config, entry.key));
    };
    let inherited = parent_entries.iter().find(|theirs| theirs.key == entry.key);
    let from_parent = |key| cite(&parent.config, key).unwrap_or_else(|| default(&parent.config, key));
    let manifest = || "the plugin's manifest".to_owned();
    match entry.key {
        "tools.builtin" => {
            let denied = profile
                .config
                .disallowed
                .as_ref()
                .map(|_| format!("{} disallowedTools", profile.config.source.shown().display()));
            let rules = (!parent.grant().tools.is_empty()).then(|| {
                cite(&parent.config, "subagents.tools").unwrap_or("an ancestor's subagents.tools".into())
            });
            own.into_iter().chain(denied).chain(rules).chain([manifest()]).collect::<Vec<_>>().join("; ")
        }
        "tools.plugins" => own.unwrap_or_default(),
        _ if inherited.is_some_and(|theirs| theirs.value == entry.value) => {
            inherited.and_then(|theirs| theirs.limited_by.clone()).unwrap_or_default()
        }
        "limits.timeout_seconds" if entry.value.as_f64() == parent.grant().budget.child_timeout_seconds => {
            from_parent("subagents.timeout_seconds")
        }
        "permissions.writes" | "permissions.writable"
            if profile.plugin.as_ref().is_some_and(|plugin| plugin.manifest.is_read_only) =>
        {
            manifest()
        }
        "permissions.network"
            if own.is_none()
                && profile.plugin.as_ref().is_some_and(|plugin| plugin.manifest.hosts.is_some()) =>
        {
            manifest()
        }
        "limits.max_steps" => {
            own.or_else(|| cite(&parent.config, "subagents.max_steps")).unwrap_or_else(manifest)
        }
        "subagents.max_depth" => own.unwrap_or_else(|| from_parent(entry.key)),
        // These also follow from a narrower workspace, or from `writes: deny`.
        "permissions.writable" => own
            .or_else(|| cite(&profile.config, "permissions.writes"))
            .unwrap_or_else(|| from_parent(entry.key)),
        _ => own.unwrap_or_else(|| from_parent(entry.key)),
    }
}

fn cite(config: &AgentConfig, key: &str) -> Option<String> {
    let (line, written) = config.locate(key)?;
    Some(format!("{}:{line} {written}", config.source.shown().display()))
}

fn default(config: &AgentConfig, key: &str) -> String {
    format!("{} {key} (default)", config.source.shown().display())
}
