//! The `subagent` tool.

use std::fmt::Write as _;
use std::sync::Arc;

use host_config::{ConfigError, Positive, SubagentEntry, Thinking};
use host_core::grant::{Grant, Selector};
use host_core::text::{one_line, suggest};
use host_core::types::*;
use host_gate::{
    AgentMode, Authorization, PendingCall, SchemaContext, Tool, Unsealed, Verdict, WorktreeOrigin, blocking,
};
use host_os::git::Worktree;
use host_store::{Delivery, NewRun, SpawnOptions};
use host_tools::repository::{Cleanup, plan_worktree};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::attachments::{Attachment, Attachments};
use super::directory::AgentDirectory;
use super::lifecycle::{self, PreparedChild};
use super::{Call, Started, choose, given, tool_choice, tree_effect};
use crate::agent::Agent;
use crate::output::OutputSchema;
use crate::profile::{MAX_PROMPT_BYTES, Narrowing, Profile};
use crate::rights;

const COMPILE_NOTICE_DELAY: std::time::Duration = std::time::Duration::from_millis(100);

const MAX_DESCRIPTION_CHARS: usize = 1500;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Delegation {
    /// The whole task: the goal, the material, and the form of the answer.
    prompt: String,
    agent: Option<String>,
    /// A few words that tell the person watching what this one does.
    description: Option<String>,
    /// A short name to address it by later.
    name: Option<String>,
    /// Returns at once. Its report is announced to you when it ends.
    background: Option<bool>,
    /// Runs it in the background, in a chat thread of its own where the person can talk to it.
    thread: Option<bool>,
    /// A sub-folder of your workspace to confine it to. Its paths are then relative to that folder.
    workspace: Option<String>,
    model: Option<String>,
    /// off, low, medium or high.
    #[schemars(with = "Option<String>")]
    thinking: Option<Thinking>,
    /// It can only shorten the operator's limit.
    #[schemars(with = "Option<f64>")]
    timeout_seconds: Option<Positive>,
    /// `plan` denies it writes and commands, unless a person approves its plan.
    mode: Option<Mode>,
    /// `worktree` gives it a git branch and a copy of its own, made from the last commit.
    isolation: Option<Isolation>,
    /// A new branch for that worktree.
    branch_name: Option<String>,
    /// The `child_run_id` or branch of an earlier sub-agent, to work in the worktree that it left.
    from_run: Option<String>,
    /// `require` refuses it commands that would have no sandbox.
    sandbox: Option<Sandboxing>,
    /// With `delete`, it takes no follow-up.
    cleanup: Option<Cleanup>,
    /// Files that it alone can read.
    attachments: Option<Vec<Attachment>>,
    /// Leaves it only these of its tools.
    #[schemars(with = "Option<Vec<String>>")]
    tools: Option<Vec<Selector>>,
    /// A JSON Schema that its answer must fit. The report then has the value as `output`.
    output_schema: Option<Map<String, Value>>,
    /// Gives you a handle in place of each free string of its answer.
    sealed: Option<bool>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Default,
    Plan,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Isolation {
    None,
    Worktree,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Sandboxing {
    Inherit,
    Require,
}

tree_effect!(Delegation, rights::SUBAGENT, |call| call.agent.clone().unwrap_or_default());

impl Tool for Delegation {
    const DESCRIPTION: &'static str = include_str!("subagent.md");

    fn tailor(schema: &mut Value, offer: &SchemaContext) {
        let subagents = offer.subagents;
        let properties = &mut schema["properties"];
        let mut choices =
            format!("Which sub-agent; {} if omitted.", subagents.default.as_deref().unwrap_or_default());
        for entry in &subagents.entries {
            let _ = write!(
                choices,
                "\n- {}: {}",
                entry.name,
                one_line(&entry.description, MAX_DESCRIPTION_CHARS)
            );
        }
        properties["agent"]["enum"] = subagents.entries.iter().map(|entry| entry.name.as_str()).collect();
        properties["agent"]["description"] = choices.into();
        properties["model"]["enum"] = offer.models.clone().into();
        let has_use = |name: &str| match name {
            "model" => !offer.models.is_empty(),
            "isolation" | "branch_name" | "from_run" => offer.commands.git.top().is_some(),
            "thread" => offer.has_channels,
            "sandbox" => !offer.grant.requires_sandbox,
            "attachments" => offer.grant.budget.max_attachments != Some(0),
            _ => true,
        };
        if let Some(all) = properties.as_object_mut() {
            all.retain(|name, _| has_use(name));
        }
    }
}

impl Delegation {
    async fn start(self, call: &mut Call<'_>) -> Result<Started, CallError> {
        let (prepared, reason) = self.prepare(call, None).await?;
        call.agent.meter.admit_children(1)?;
        let (child, writes) = prepared.register(call.agent).await?;
        let reason = format!("{reason}; started as {}", child.run.id);
        if child.run.options.delivery == Delivery::Result {
            return lifecycle::await_report(call, &reason, child, writes);
        }
        let next = "Its report will be announced to you. Go on with other work, or end your turn to wait. Don't poll.";
        let started = json!({"status": Status::Running, "agent_selector": child.run.agent, "child_run_id": child.run.id, "next": next});
        call.finish(&reason, started.to_string(), writes)
            .inspect(|_| lifecycle::spawn_background(call.agent, child))
    }
}

/// Says why `loading` takes seconds, if it does.
async fn reporting_compile<T>(parent: &Agent, agent: &str, loading: impl Future<Output = T>) -> T {
    let report = async {
        tokio::time::sleep(COMPILE_NOTICE_DELAY).await;
        host_wasm::compiling().await;
        parent.report(Activity::Compile { agent: agent.into() });
        std::future::pending().await
    };
    tokio::select! {
        biased;
        loaded = loading => loaded,
        never = report => never,
    }
}

/// A background child that the person asked for, under the root's own limits.
pub async fn start_for_user(root: &Arc<Agent>, agent: &str, prompt: &str) -> Result<RunId, CallError> {
    let id = format!("user-{}", hex::encode(random_bytes::<4>()));
    let _outlives_us = root.gate.tasks.token();
    let mut call =
        Call { agent: root, pending: PendingCall::unrecorded(rights::SUBAGENT.tool(), "").for_call(&id) };
    root.gate.require(rights::SUBAGENT)?;
    root.tree.facts.add_words(prompt);
    let (prepared, _) =
        Delegation::in_background(agent, None, prompt.into()).prepare(&mut call, None).await?;
    root.meter.admit_children(1)?;
    let (child, writes) = prepared.register(root).await?;
    let id = child.run.id.clone();
    root.gate.decide(&call.pending, Verdict::Allow, &format!("the user asked for it; started as {id}"))?;
    root.gate.journal.record(writes)?;
    lifecycle::spawn_background(root, child);
    Ok(id)
}

impl Delegation {
    pub(super) fn in_background(agent: &str, name: Option<String>, prompt: String) -> Self {
        let description = name.clone();
        Self {
            prompt,
            agent: Some(agent.into()),
            name,
            description,
            background: Some(true),
            ..Self::default()
        }
    }

    /// Checks everything and starts nothing. Also gives why it is allowed. A `team` has a name and a grant.
    pub(super) async fn prepare(
        mut self,
        call: &mut Call<'_>,
        team: Option<(&str, &Grant)>,
    ) -> Result<(PreparedChild, String), CallError> {
        let parent = call.agent;
        if self.prompt.trim().is_empty() {
            return Err(ErrorCode::InvalidArguments
                .error("`prompt` is empty; give the goal, the material and the form of the answer")
                .into());
        }
        if self.prompt.len() > MAX_PROMPT_BYTES {
            return Err(ErrorCode::TooLarge
                .error("`prompt` is over 8 MiB; put the material in a file")
                .into());
        }
        let description = one_line(given(&self.description).unwrap_or(&self.prompt), 80);
        // A team's members talk freely, so they get the handles.
        let unsealed = if team.is_none() { self.unseal(parent)? } else { Unsealed::default() };
        let agent = given(&self.agent).or(parent.profile.subagents.default.as_deref()).unwrap_or_default();
        call.pending.set_subject(team.map_or(agent, |(name, _)| name));
        let entry = choose(parent, agent)?;
        if let Some(name) = given(&self.name) {
            AgentDirectory::of(parent).await?.require_free(name)?;
        }
        let attachments =
            Attachments::of(self.attachments.as_deref().unwrap_or_default(), &parent.profile.grant().budget)?;
        let narrowing = Narrowing { team: team.map(|(_, grant)| grant.clone()), ..self.narrowing(parent)? };
        let load = async |narrowing| {
            parent.profile.child(entry, narrowing).await.map_err(|cause| cannot_start(entry, cause))
        };
        let mut profile = reporting_compile(parent, &entry.name, load(narrowing.clone())).await?;
        if let Some(chosen) = &self.tools {
            profile = load(Narrowing { denied_tools: tool_choice::left_out(chosen, &profile)?, ..narrowing })
                .await?;
        }
        profile.require_key().map_err(|cause| cannot_start(entry, cause))?;
        let (worktree, reason) = self.place(call, &profile).await?;
        // A root that only hands its prompt on has nobody to announce to.
        let by_default =
            (profile.config.markdown.is_background && parent.run.options.relay.is_none()).then_some(true);
        let options = SpawnOptions {
            call_id: call.pending.call_id.clone(),
            name: given(&self.name).map(Into::into),
            team: team.map(|(name, _)| name.into()),
            delivery: match (
                team,
                self.thread.filter(|&is_bound| is_bound).or(self.background).or(by_default),
            ) {
                // A lead hears of its team as a whole.
                (Some(_), _) => Delivery::OnlyFailure,
                (None, Some(true)) => Delivery::Announcement,
                (None, _) => Delivery::Result,
            },
            is_transient: self.cleanup == Some(Cleanup::Delete),
            has_thread: self.thread == Some(true),
            labels: parent
                .labels()
                .joined(&unsealed.labels)
                .through(format_args!("parent {}", parent.run.name())),
            is_sealed: self.sealed == Some(true)
                || !unsealed.is_empty()
                || profile.output.as_ref().is_some_and(OutputSchema::is_closed),
            ..SpawnOptions::default()
        };
        let run = NewRun {
            id: RunId::generate(),
            root: parent.run.root.clone(),
            parent: Some(parent.run.id.clone()),
            session: None,
            user: parent.run.user.clone(),
            owner: Some(parent.agent_id.clone()),
            follows: None,
            options,
            agent: entry.name.clone(),
            description,
            model: profile.setup.model.to_string(),
            prompt: self.prompt + &attachments.note(),
            seed: random_bytes(),
        };
        let agent_mode =
            AgentMode { is_planning: self.mode == Some(Mode::Plan), worktree, ..AgentMode::default() };
        Ok((PreparedChild { run, profile, agent_mode, attachments }, reason))
    }

    /// Puts the text of handles into what the child reads.
    fn unseal(&mut self, parent: &Agent) -> Result<Unsealed, ToolError> {
        let mut unsealed = Unsealed::default();
        let attached = self.attachments.iter_mut().flatten().map(|attachment| &mut attachment.content);
        for text in attached.chain([&mut self.prompt]) {
            *text = unsealed.fill(&parent.tree.facts, text)?;
        }
        Ok(unsealed)
    }

    fn narrowing(&self, parent: &Agent) -> Result<Narrowing, ToolError> {
        let folder =
            given(&self.workspace).map(|path| parent.gate.context().workspace.narrow(path)).transpose()?;
        let aliases = parent.profile.aliases();
        let alias = |name: &str| {
            let found = aliases.iter().find(|(alias, model)| *alias == name || model.to_string() == name);
            found.map(|(alias, _)| alias.clone()).ok_or_else(|| {
                let known = suggest(name, aliases.keys().map(String::as_str));
                ErrorCode::Denied
                    .error(format!("`{}` is not among the operator's `models`; {known}", one_line(name, 80)))
            })
        };
        let output_schema = self.output_schema.clone().filter(|schema| !schema.is_empty()).map(Value::from);
        if let Some(Err(cause)) = output_schema.clone().map(OutputSchema::new) {
            return Err(ErrorCode::InvalidArguments.error(format!("`output_schema`: {cause}")));
        }
        Ok(Narrowing {
            output_schema,
            folder: folder.map(|view| view.folder().into()),
            requires_sandbox: self.sandbox == Some(Sandboxing::Require),
            model: given(&self.model).filter(|name| *name != "inherit").map(alias).transpose()?,
            thinking: self.thinking,
            timeout_seconds: self.timeout_seconds.map(Positive::get),
            ..Narrowing::default()
        })
    }

    /// The worktree that the child is to work in, and why it may.
    async fn place(
        &self,
        call: &Call<'_>,
        child: &Profile,
    ) -> Result<(Option<(Worktree, WorktreeOrigin)>, String), CallError> {
        let gate = &call.agent.gate;
        let context = call.agent.gate.context();
        let branch = given(&self.branch_name).map(String::from);
        let wants_worktree = self.isolation == Some(Isolation::Worktree)
            || child.config.markdown.is_isolated
            || branch.is_some();
        let (worktree, authorization) = match given(&self.from_run) {
            Some(run) => {
                let worktree = context.agent_mode.find_kept(run)?.clone();
                worktree.occupy()?;
                (Some((worktree, WorktreeOrigin::Assigned)), Authorization::WITHIN_GRANT)
            }
            None if wants_worktree => {
                gate.require_no_plan_mode()?;
                let which = call
                    .pending
                    .position
                    .map_or(call.pending.call_id.clone(), |position| format!("{position} {:?}", self.name));
                let grant = child.setup.grant.clone();
                let planning =
                    blocking(move || plan_worktree(&context, &grant, &which, branch.as_deref(), None));
                let (worktree, authorization) = call.agent.tree.mcp.make_way_for(planning).await??;
                (Some((worktree, WorktreeOrigin::Assigned)), authorization)
            }
            None => (
                context.agent_mode.worktree().map(|worktree| (worktree.clone(), WorktreeOrigin::Inherited)),
                Authorization::WITHIN_GRANT,
            ),
        };
        Ok((worktree, gate.clear(&call.pending, authorization).await?))
    }
}

pub(super) fn cannot_start(entry: &SubagentEntry, cause: ConfigError) -> ToolError {
    ErrorCode::Failed.error(format!(
        "`{}` can't start: {cause}. The operator must fix this; use another agent or report it",
        entry.name
    ))
}
