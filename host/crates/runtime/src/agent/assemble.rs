//! Putting an agent together from its profile, its place in the tree, and what the store has of it.

use std::sync::Arc;

use host_config::FlowMode;
use host_core::flow::{AgentLabels, Labels};
use host_core::grant::Permission;
use host_core::types::{Event, Termination, Usage, json};
use host_gate::{AgentMode, Effect, EffectContext, Extensions, Flow, Gate, GateConfig, Reporter, Resumed};
use host_model as model;
use host_os::command::CommandScope;
use host_os::workspace::{Version, Versions};
use host_store::{Call, NewRun, Progress, Write};
use host_tools::files::context_files::ContextFiles;
use host_tools::files::{ReadFile, WriteFile};
use host_tools::mcp;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;

use super::{Agent, RunAgent};
use crate::profile::Profile;
use crate::tree::Tree;
use crate::usage_meter::{Totals, UsageMeter};

/// Where in a tree an agent runs.
pub enum TreePosition<'a> {
    Root(UnboundedSender<Event>, RunAgent),
    Child(&'a Arc<Agent>),
    /// Alone, against its journal.
    Replay,
}

/// What an agent has done before now.
#[derive(Default)]
struct Past {
    calls: Vec<Call>,
    progress: Progress,
    /// Of this run's subtree.
    usage: Usage,
    /// With its earlier runs.
    totals: Totals,
    versions: Vec<Version>,
    is_killed: bool,
    /// Those that its earlier runs ended with.
    labels: Labels,
}

impl Past {
    async fn of(tree: &Tree, run: &NewRun) -> Result<Self, Termination> {
        let store = &tree.store;
        let recorded = tree.recorded(&run.id);
        let mut past = Self::default();
        if let Some((row, totals)) = recorded {
            past.calls = store.calls(&run.id).await?;
            past.is_killed = store.kill_requests(&run.root).await?.contains(&run.id);
            past.progress = row.progress;
            past.usage = totals.usage;
            past.totals = *totals;
        }
        let last = match (&run.session, &run.follows) {
            _ if recorded.is_some() => None,
            (Some(session), _) => store.last_turn(session).await?,
            (_, Some(_)) => store.turns(run).await?.pop(),
            _ => None,
        };
        past.labels = last.map(|last| last.labels).unwrap_or_default();
        if run.follows.is_some() {
            (past.totals, past.progress.journal_bytes) = Totals::of_agent(store, run).await?;
        }
        if recorded.is_some() || run.follows.is_some() || run.session.is_some() {
            let stored = store.versions(run).await?.into_iter();
            past.versions = stored.map(|(file, content)| Version { file, content }).collect();
        }
        Ok(past)
    }
}

impl Agent {
    /// Resumes `run` where the tree has a record of it, and else starts it in `agent_mode`. The writes that
    /// this gives must be recorded before the agent runs.
    pub async fn new(
        tree: Arc<Tree>,
        mut run: NewRun,
        profile: Arc<Profile>,
        place: TreePosition<'_>,
        agent_mode: AgentMode,
    ) -> Result<(Arc<Self>, Vec<Write>), Termination> {
        run.model = profile.setup.model.to_string();
        let (agent_mode, mut writes) = starting_state(&tree, &run, &profile, agent_mode)?;
        let past = Past::of(&tree, &run).await?;
        let budget = profile.grant().budget;
        let is_replay = matches!(place, TreePosition::Replay);
        let alone = |events| Reporter { events, run_id: run.id.clone(), child: None };
        let (parent, reporter, run_agent) = match place {
            TreePosition::Root(events, run_agent) => (None, alone(events), run_agent),
            TreePosition::Child(parent) => (
                Some(parent),
                parent.gate.reporter.for_child(run.id.clone(), run.options.call_id.clone()),
                parent.run_agent,
            ),
            TreePosition::Replay => (
                None,
                alone(unbounded_channel().0),
                (|_| unreachable!("a replay starts no child")) as RunAgent,
            ),
        };
        let cancel = parent.map_or_else(CancellationToken::new, |parent| parent.cancel.child_token());
        if past.is_killed {
            cancel.cancel();
        }
        tree.live.lock().insert(run.id.clone(), cancel.clone());
        let flow = flow(&tree, &run, &profile, parent.map(Arc::as_ref));
        for labels in [&past.labels, &run.options.labels, &profile.labels] {
            flow.labels.receive(labels);
        }
        let gate = Gate::new(GateConfig {
            run: &run,
            parent: parent.map(|parent| &parent.gate),
            rights: profile.setup.rights.clone(),
            context: context(&tree, &run, &profile, flow, past.versions, cancel.clone()),
            mode: agent_mode,
            file: profile.config.clone(),
            store: tree.store.clone(),
            approvals: tree.approvals.clone(),
            reporter,
            resumed: Resumed {
                calls: past.calls,
                progress: past.progress,
                subtree_written_bytes: past.totals.written_bytes,
                is_replay,
            },
        });
        writes.extend(gate.journal.starting_labels());
        let above =
            parent.map(|parent| &parent.meter).or(tree.account.as_ref().map(|account| &account.meter));
        let meter = UsageMeter::new(above.cloned(), budget, past.totals, past.usage);
        let agent = Self {
            agent_id: run.agent_id(),
            run,
            parent: parent.cloned(),
            tree,
            profile,
            gate,
            meter: meter.into(),
            progress: past.progress.into(),
            partial: Default::default(),
            cancel,
            run_agent,
        };
        let agent = Arc::new(agent);
        agent.gate.context().state.insert(Arc::new(Arc::downgrade(&agent)));
        Ok((agent, writes))
    }
}

/// The mode that `run` goes on in, and the writes that start or resume it.
fn starting_state(
    tree: &Tree,
    run: &NewRun,
    profile: &Profile,
    new: AgentMode,
) -> Result<(AgentMode, Vec<Write>), Termination> {
    let id = run.id.clone();
    let setup = profile.stored_setup.clone();
    if let Some((row, _)) = tree.recorded(&id) {
        return Ok((AgentMode::of(row)?, vec![Write::Resume { run: id, model: run.model.clone(), setup }]));
    }
    let component = profile.plugin.as_ref().map(|plugin| plugin.component.clone());
    let mut writes = vec![Write::Start { run: run.clone().into(), setup, component }];
    writes
        .extend((new != AgentMode::default()).then(|| Write::AgentMode { run: id, agent_mode: json(&new) }));
    Ok((new, writes))
}

fn flow(tree: &Tree, run: &NewRun, profile: &Profile, parent: Option<&Agent>) -> Flow {
    let stored = tree.recorded(&run.id).map(|(row, _)| row.labels.clone()).unwrap_or_default();
    let mut prompts = parent.map(|parent| parent.gate.context().flow.prompts.clone()).unwrap_or_default();
    // A root's prompt is among the tree's facts, less what was piped in.
    if parent.is_some() && !run.options.labels.is_untrusted() {
        prompts.push(run.prompt.as_str().into());
    }
    Flow {
        settings: profile.flow.clone(),
        labels: Arc::new(if profile.flow.mode == FlowMode::Off {
            AgentLabels::default()
        } else {
            AgentLabels::new(stored)
        }),
        facts: tree.facts.clone(),
        rules: tree.approvals.rules.clone(),
        prompts,
    }
}

fn context(
    tree: &Tree,
    run: &NewRun,
    profile: &Profile,
    flow: Flow,
    seen: Vec<Version>,
    cancel: CancellationToken,
) -> EffectContext {
    let special_dirs = Arc::new(tree.special_dirs(&run.agent_id()));
    let setup = &profile.setup;
    let can_overwrite = setup.grant.writes != Permission::Deny
        && [ReadFile::RIGHT, WriteFile::RIGHT].iter().all(|right| setup.can_use(right));
    let state = Extensions::default();
    state.insert(profile.skills.clone());
    state.insert(Arc::new(ContextFiles::new(&profile.config.context())));
    state.insert(Arc::new(mcp::McpContext { pool: tree.mcp.clone(), tools: setup.mcp_tools.clone() }));
    EffectContext {
        run: run.id.clone(),
        workspace: profile
            .workspace
            .with_special_dirs(special_dirs.clone())
            .locking_late(tree.store.cluster().is_some())
            .labelling(&profile.file_labels, &flow.labels),
        versions: can_overwrite.then(|| Versions::new(seen).into()),
        moved: profile.moved().cloned().map(Arc::new),
        commands: profile.commands.clone(),
        scope: CommandScope::new(setup.grant.clone(), None, Some(special_dirs)).into(),
        capabilities: profile.capabilities.values.clone(),
        state: state.into(),
        secrets: profile.capabilities.secrets.clone(),
        rules: tree.approvals.rules.clone(),
        flow: flow.into(),
        agent_mode: AgentMode::default(),
        occupancy: Arc::default(),
        result_bytes: model::result_bytes(&setup.model),
        cancel,
    }
}
