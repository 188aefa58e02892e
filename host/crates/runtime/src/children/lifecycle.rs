//! Running children: in a call or in the background, anew, after a crash, or woken for a follow-up.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use host_core::flow::Labels;
use host_core::text::one_line;
use host_core::types::*;
use host_gate::{AgentMode, Gate, PendingCall, Verdict, blocking};
use host_store::{Delivery, NewRun, RunRow, SpawnOptions, Write};
use host_wasm::Plugin;

use super::attachments::Attachments;
use super::directory::{AgentDirectory, AgentEntry};
use super::{Call, Started, choose};
use crate::agent::{Agent, TreePosition};
use crate::mailboxes::{InboxKind, InboxMessage, MailboxState};
use crate::profile::{Profile, StoredProfile};
use crate::report::{ChildReport, from_the_host};
use crate::rights;

/// A child's run that has passed every check.
pub struct PreparedChild {
    pub run: NewRun,
    pub profile: Arc<Profile>,
    pub agent_mode: AgentMode,
    pub attachments: Attachments,
}

impl PreparedChild {
    /// The writes must be recorded with the call that starts it, so that no call starts two.
    pub async fn register(self, parent: &Arc<Agent>) -> Result<(Arc<Agent>, Vec<Write>), CallError> {
        if !self.attachments.is_empty() {
            let folder = parent.tree.special_dirs(&self.run.agent_id()).attachments;
            blocking(move || self.attachments.store(folder)).await??;
            parent.gate.save_files().await?;
        }
        Ok(Agent::new(
            parent.tree.clone(),
            self.run,
            self.profile,
            TreePosition::Child(parent),
            self.agent_mode,
        )
        .await?)
    }
}

/// Runs `child` for a call that waits.
pub(super) fn await_report(
    call: &Call,
    reason: &str,
    child: Arc<Agent>,
    writes: Vec<Write>,
) -> Result<Started, CallError> {
    let gate = call.agent.gate.clone();
    let pending = call.pending.clone();
    gate.decide(&pending, Verdict::Allow, reason)?;
    gate.journal.intend(&pending, json(&child.run.id), writes)?;
    let running = run(call.agent, child.clone());
    Ok(Started::Running(Box::pin(async move {
        let outcome = running.await?;
        record_report(&gate, &pending, &child.run, &outcome, child.labels(), &child.gate.context().agent_mode)
    })))
}

/// Runs `child` in the background. Its end is announced.
pub fn spawn_background(parent: &Arc<Agent>, child: Arc<Agent>) {
    let running = run(parent, child);
    parent.gate.tasks.spawn(async { drop(running.await) });
}

/// An error is a suspension.
fn run(parent: &Arc<Agent>, child: Arc<Agent>) -> BoxFuture<'static, Result<Outcome, Termination>> {
    let parent = parent.clone();
    let agent_id = child.agent_id.clone();
    parent.tree.mailboxes.change(|state| state.open(&parent.agent_id, &agent_id, None));
    Box::pin(async move {
        let (outcome, suspension) = (parent.run_agent)(child.clone()).await;
        release(&parent, &agent_id, suspension.clone());
        child.gate.permits.retire();
        suspension.map_or(Ok(outcome), Err)
    })
}

/// Marks that `child` no longer works, unless a message came too late for it.
pub fn release(parent: &Arc<Agent>, child: &AgentId, suspension: Option<Termination>) {
    parent.tree.mailboxes.change(|state| match suspension {
        Some(_) => state.open(&parent.agent_id, child, suspension),
        None if state.messages(child).iter().any(InboxMessage::wakes) && !parent.cancel.is_cancelled() => {
            wake(parent, child)
        }
        None => {
            state.close(&parent.agent_id, child);
            parent.gate.journal.record_unmetered(state.report_idle_teams(&parent.agent_id));
        }
    });
}

/// Starts a follow-up in the background for `child`'s messages. The caller must have claimed it.
pub fn wake(parent: &Arc<Agent>, child: &AgentId) {
    let owner = parent.clone();
    let agent_id = child.clone();
    let busy = parent.gate.permits.workload.enter();
    let waking: BoxFuture<()> = Box::pin(async move {
        let _busy = busy;
        let woken = CallError::split(wake_for_messages(&owner, &agent_id).await);
        if let Ok(Err(error)) = &woken {
            owner.tree.mailboxes.change(|state| {
                let unread = state.take(&agent_id, InboxMessage::wakes);
                let details = serde_json::json!({"child_run_id": agent_id, "unread": unread.len(), "error": error.message});
                let notice = from_the_host("A sub-agent could not be woken for its messages.", &details);
                let told = state.send(&owner.agent_id, InboxKind::Notice, notice, Labels::NONE);
                owner.gate.journal.record_unmetered(unread.iter().map(InboxMessage::taken).chain([told]));
            });
        }
        match woken {
            Ok(Ok(child)) => spawn_background(&owner, child),
            Ok(Err(_)) => release(&owner, &agent_id, None),
            Err(stop) => release(&owner, &agent_id, Some(Termination::Halted(stop.to_string()))),
        }
    });
    parent.gate.tasks.spawn(waking);
}

async fn wake_for_messages(parent: &Arc<Agent>, agent_id: &AgentId) -> Result<Arc<Agent>, CallError> {
    let directory = AgentDirectory::of(parent).await?;
    let entry = directory.find(agent_id.as_str())?;
    let (ids, prompt, senders, labels) = parent.tree.mailboxes.read(|state| {
        let messages = || state.messages(agent_id).iter().filter(|message| message.wakes());
        let texts: Vec<_> = messages().map(|message| message.text.as_str()).collect();
        let (ids, senders): (Vec<_>, Vec<_>) =
            messages().map(|message| (message.id.clone(), message.kind.clone())).unzip();
        (
            ids,
            texts.join("\n\n"),
            senders,
            messages().map(|message| &message.labels).fold(Labels::NONE, Labels::joined),
        )
    });
    let is_asked = senders.contains(&InboxKind::FromParent);
    let delivery = if is_asked { Delivery::Announcement } else { Delivery::OnlyFailure };
    let options = SpawnOptions { delivery, labels, ..entry.options.clone() };
    let (child, writes) = follow_up(parent, entry, options, prompt).await?.register(parent).await?;
    // An agent's message has its decision from the call that sent it.
    if senders.contains(&InboxKind::FromThread) {
        let pending = PendingCall::unrecorded(rights::SEND_MESSAGE.tool(), agent_id.as_str());
        let reason = format!("a person wrote in its thread; woken as {}", child.run.id);
        parent.gate.decide(&pending, Verdict::Allow, &reason)?;
    }
    parent.tree.mailboxes.change(|state| {
        let read = state.take(agent_id, |message| ids.contains(&message.id));
        let stirred = state.stir_team_of(agent_id);
        parent
            .gate
            .journal
            .record_unmetered(writes.into_iter().chain(read.iter().map(InboxMessage::taken)).chain(stirred));
    });
    Ok(child)
}

/// A further run of a child that has ended: on its conversation, its plugin and its model, within today's grant.
pub async fn follow_up(
    parent: &Agent,
    entry: &AgentEntry,
    options: SpawnOptions,
    prompt: String,
) -> Result<PreparedChild, CallError> {
    entry.require_wakeable(parent)?;
    let first = row(parent, &entry.first).await?;
    let last = row(parent, &entry.latest).await?;
    let profile = load_profile(parent, &first).await?.map_err(|cause| ErrorCode::Failed.error(cause))?;
    let agent_mode = profile.mode_after(&last, Some(&parent.gate));
    let had_copy = AgentMode::of(&last)?.own_worktree().is_some();
    let agent_mode =
        if had_copy { parent.tree.mcp.make_way_for(agent_mode).await } else { agent_mode.await }?;
    let run = NewRun {
        id: RunId::generate(),
        root: parent.run.root.clone(),
        parent: Some(parent.run.id.clone()),
        follows: Some(first.run.id.clone()),
        user: parent.run.user.clone(),
        options,
        description: one_line(&format!("follow-up: {}", first.run.description), 80),
        prompt,
        seed: random_bytes(),
        ..first.run
    };
    Ok(PreparedChild { run, profile: profile.into(), agent_mode, attachments: Attachments::default() })
}

pub async fn row(agent: &Agent, id: &RunId) -> Result<RunRow, Termination> {
    agent.tree.store.run(id).await?.ok_or_else(|| Termination::Halted(format!("the record of {id} is gone")))
}

/// The profile that `row` ran under, narrowed by today's. The inner error is a slip that the operator can fix.
async fn load_profile(parent: &Agent, row: &RunRow) -> Result<Result<Profile, String>, CallError> {
    let store = &parent.tree.store;
    let name = &row.run.agent;
    let stored: StoredProfile = store.setup(&row.run.id).await.map_err(Termination::from)?;
    let is_allowed = || {
        parent.gate.require(rights::SUBAGENT)?;
        let grant = parent
            .profile
            .grant()
            .narrow(&stored.grant)
            .map_err(|disjoint| ErrorCode::Denied.error(disjoint))?;
        if grant.hides(&grant.workspace, true) {
            return Err(ErrorCode::Denied.error("its workspace is now hidden"));
        }
        choose(parent, name)
    };
    let entry = is_allowed().map_err(|error| {
        ErrorCode::Denied.error(format!("the config no longer allows this child: {}", error.message))
    })?;
    let profile = async {
        let plugin =
            Plugin::pinned(store, row.component.clone().ok_or("its plugin is not in the store")?).await?;
        let profile =
            parent.profile.resumed_child(entry, plugin, stored).await.map_err(|error| error.to_string())?;
        profile.require_key().map_err(|error| error.to_string()).map(|()| profile)
    };
    Ok(profile.await.map_err(|cause: String| format!("`{name}` can't resume: {cause}")))
}

/// A child that an earlier process left unfinished. `None` if it has ended since.
async fn resume(
    parent: &Arc<Agent>,
    recorded: &RunRow,
) -> Result<Option<(Arc<Agent>, Vec<Write>)>, CallError> {
    let tree = &parent.tree;
    let id = &recorded.run.id;
    let _transition = tree.transition.lock().await;
    if tree.store.kill_requests(&recorded.run.root).await.map_err(Termination::from)?.contains(id) {
        tree.close(id).await.map_err(Termination::from)?;
    }
    // Read again, since it may have been killed after this process began.
    if row(parent, id).await?.final_outcome().is_some() {
        return Ok(None);
    }
    let profile = match CallError::split(load_profile(parent, recorded).await)? {
        // A slip in a file must not cost the child's work, so it halts the tree until it is fixed.
        Ok(profile) => profile.map_err(Termination::Halted)?.into(),
        Err(denial) => {
            tree.close(id).await.map_err(Termination::from)?;
            return Err(denial.into());
        }
    };
    let prepared = PreparedChild {
        run: recorded.run.clone(),
        profile,
        agent_mode: AgentMode::default(),
        attachments: Attachments::default(),
    };
    prepared.register(parent).await.map(Some)
}

/// Goes on with a call whose child an earlier process started.
pub(super) async fn reattach(call: &mut Call<'_>, recorded: &RunRow) -> Result<Started, CallError> {
    let parent = call.agent;
    let run = &recorded.run;
    call.pending.set_subject(&run.agent);
    if let Some((child, writes)) = resume(parent, recorded).await? {
        return await_report(call, &format!("within the grant; resumed {}", run.id), child, writes);
    }
    let ended = row(parent, &run.id).await?;
    let outcome = ended.outcome.as_ref().ok_or(Termination::Cancelled)?;
    record_report(&parent.gate, &call.pending, run, outcome, ended.labels.clone(), &AgentMode::of(&ended)?)
        .map(Started::Done)
}

/// Goes on with what earlier runs left in the background, since no call of `parent`'s leads back to it.
pub async fn resume_background(parent: &Arc<Agent>) -> Result<(), Termination> {
    for row in parent.tree.in_background(&parent.run.id) {
        if let Ok(Some((child, writes))) = CallError::split(resume(parent, row).await)? {
            parent.gate.journal.record_unmetered(writes);
            spawn_background(parent, child);
        }
    }
    // A long session has had many children, so they are listed only if one may have to be woken.
    let has_mail = parent.tree.mailboxes.read(MailboxState::has_waking_message);
    let directory = if has_mail { AgentDirectory::of(parent).await? } else { AgentDirectory(Vec::new()) };
    for child in directory.children().map(AgentEntry::agent_id) {
        if parent.tree.mailboxes.change(|state| {
            state.messages(&child).iter().any(InboxMessage::wakes) && state.claim(&parent.agent_id, &child)
        }) {
            wake(parent, &child);
        }
    }
    parent
        .tree
        .mailboxes
        .change(|state| parent.gate.journal.record_unmetered(state.report_idle_teams(&parent.agent_id)));
    Ok(())
}

fn record_report(
    gate: &Gate,
    pending: &PendingCall,
    run: &NewRun,
    outcome: &Outcome,
    labels: Labels,
    theirs: &AgentMode,
) -> Result<Content, CallError> {
    let context = gate.context();
    let report = ChildReport::of(run, outcome, labels, context.result_bytes);
    context.flow.labels.receive(&report.labels);
    let report = Ok(Content::from(json(&report)));
    gate.update_mode(
        |agent_mode| agent_mode.inherit(run.first(), theirs),
        |write| gate.journal.finish(pending, &report, write),
    )?;
    Ok(report?)
}
