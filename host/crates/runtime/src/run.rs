//! One agent's run, from its first step to its outcome.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use futures_util::future::{BoxFuture, poll_immediate};
use host_config::HookEvent;
use host_core::text::{clean, clip};
use host_core::types::*;
use host_gate::{CAPACITY, Capacity, Gate, LogRecord, Permits};
use host_store::{ForwardTo, Write};
use tracing::Instrument;

use crate::agent::Agent;
use crate::driver::Driver;
use crate::{children, rights, toolbox};

const MAX_ANSWER_BYTES: usize = 4 << 20;

/// What each agent is given to run its children with.
pub fn run_agent(agent: Arc<Agent>) -> BoxFuture<'static, (Outcome, Option<Termination>)> {
    let span = tracing::debug_span!("agent", run_id = %agent.run.id, agent = agent.run.agent);
    Box::pin(agent.run().instrument(span))
}

impl Agent {
    /// Runs a root to its end in this process, and commits that end.
    pub async fn run_root(self: Arc<Self>) -> Outcome {
        let mut outcome = tokio::select! {
            (outcome, _) = run_agent(self.clone()) => outcome,
            never = self.tree.watch_store() => match never {},
        };
        // An end that is not on disk did not happen, and the run resumes from what is.
        if let Err(error) = self.tree.store.commit().await {
            let error = Some(error.to_string());
            let resumable = self.tree.store.path().is_some();
            outcome =
                Outcome { status: Status::Failed, interactions: Vec::new(), error, resumable, ..outcome };
        }
        outcome
    }

    /// Also gives the stop, if it is one that suspends the ancestors too.
    async fn run(self: Arc<Self>) -> (Outcome, Option<Termination>) {
        let result = tokio::select! {
            biased;
            // First, since a cancelled agent would clear away what the next owner needs.
            error = self.tree.store.lease_end() => Err(error.into()),
            () = self.cancel.cancelled() => Err(Termination::Cancelled),
            result = self.work_with_children() => result,
        };
        self.gate.permits.release();
        self.cancel.cancel();
        self.gate.tasks.close();
        self.gate.tasks.wait().await;
        self.profile.capabilities.close(&self.gate.context()).await;
        if self.parent.is_none() {
            self.tree.mcp.stop_all().await;
        }

        let suspension = result.as_ref().err().filter(|stop| stop.suspends()).cloned();
        let mut outcome = self.outcome(result);
        self.seal(&mut outcome);
        outcome.worktree = self.leave_worktree(suspension.is_some(), &outcome.text).await;
        if suspension.is_none() {
            let details = || serde_json::json!(outcome);
            self.gate.notify(HookEvent::RunEnd, details).await;
            self.notify_parent(HookEvent::SubagentEnd, details).await;
        }
        if self.run.parent.is_none() && outcome.status == Status::Waiting {
            outcome.interactions = self.tree.approvals.close();
        }
        self.tree.mailboxes.change(|state| self.record_outcome(state, &mut outcome, suspension.is_none()));
        self.tree.live.lock().remove(&self.run.id);
        let had_suspended = self.tree.has_suspended.fetch_or(outcome.resumable, Ordering::SeqCst);
        if had_suspended
            && !outcome.resumable
            && self.tree.mailboxes.read(|state| state.children(&self.agent_id).next().is_some())
        {
            // If the store fails, the next commit says so.
            let _ = self.tree.close(&self.run.id).await;
        }
        if self.run.options.is_transient && suspension.is_none() {
            let _ = std::fs::remove_dir_all(self.tree.special_dirs(&self.agent_id).attachments);
        }
        if self.run.parent.is_some() {
            self.gate.reporter.send(EventKind::SubAgentEnd(outcome.clone()));
        }
        (outcome, suspension)
    }

    /// One tool call, with no loop around it, and so no window that its result must fit.
    pub async fn call_alone(self: &Arc<Self>, call: ToolCall) -> Result<ToolResult, Termination> {
        self.gate.lift_result_limit();
        toolbox::call_all(self, vec![call]).await?.pop().ok_or(Termination::Cancelled)
    }

    /// What the program makes of its journal, in a replay.
    pub async fn replay(self: Arc<Self>) -> Outcome {
        self.gate.permits.acquire().await;
        let result = self.within_time_limit().await;
        self.outcome(result)
    }

    /// Its background children go on while it waits for a person, and are cancelled if it fails.
    async fn work_with_children(self: &Arc<Self>) -> Result<String, Termination> {
        let result = match self.work().await {
            Ok(text) => self.await_children().await.map(|()| text),
            Err(Termination::Waiting) => self.await_children().await.and(Err(Termination::Waiting)),
            Err(halt) if halt.suspends() => {
                let _ = self.await_children().await;
                Err(halt)
            }
            failure => failure,
        };
        // A failure stays the cause, and what waits for a person's word on a failed agent's behalf is dropped.
        let stopped = self.stop_servers().await;
        result.and_then(|text| stopped.map(|()| text))
    }

    /// Lets the MCP servers that it leaves behind save, and passes what they write through the gate.
    async fn stop_servers(&self) -> Result<(), Termination> {
        if self.profile.setup.mcp_tools.is_empty() {
            return Ok(());
        }
        let parent = self.parent.as_ref().map(|parent| parent.gate.context());
        let mut servers = self.tree.mcp.leave(&self.gate.context(), parent.as_deref()).into_iter();
        for error in self.gate.finish_up("mcp.stop", || servers.next()).await? {
            self.gate
                .reporter
                .warn(format!("what an MCP server saved as it ended is not kept: {}", error.message));
        }
        Ok(())
    }

    async fn work(self: &Arc<Self>) -> Result<String, Termination> {
        let Gate { reporter, journal, .. } = &*self.gate;
        let run = &self.run;
        if Permits::is_process_full() {
            let limit = CAPACITY.children;
            let fix = Capacity::FIX;
            let warning =
                format!("{limit} children are at work in this process, so the rest queue. For more, {fix}");
            self.tree.warn_once(reporter, &warning);
        }
        self.take_first_slot().await;
        let agent = run.agent.clone();
        let model = run.model.clone();
        let scripted = self.profile.setup.model.is_scripted();
        reporter.send(match run.parent {
            Some(_) => {
                EventKind::SubAgentStart { agent, description: run.description.clone(), model, scripted }
            }
            None => EventKind::RunStart { agent, model, scripted },
        });
        for warning in self.profile.warnings.iter() {
            self.tree.warn_once(reporter, warning);
        }
        self.profile.reads.iter().try_for_each(|read| journal.note(&LogRecord::Decision(read.clone())))?;
        self.enter_worktree().await?;
        if self.profile.setup.rights.contains(&rights::SUBAGENT) && self.has_past()
            || self.tree.in_background(&run.id).next().is_some()
        {
            children::resume_background(self).await?;
        }
        self.gate.admit_hooks().await?;
        if !journal.has_history() {
            let details = || serde_json::json!({"prompt": run.prompt});
            self.notify_parent(HookEvent::SubagentStart, details).await;
            self.gate.notify(HookEvent::RunStart, details).await;
        }
        self.within_time_limit().await
    }

    async fn take_first_slot(&self) {
        let Gate { journal, permits, .. } = &*self.gate;
        let mut acquiring = pin!(permits.acquire());
        if poll_immediate(&mut acquiring).await.is_some() {
            return;
        }
        let queued = |is_queued| Write::Queued { run: self.run.id.clone(), is_queued };
        let since = Instant::now();
        journal.record_unmetered([queued(true)]);
        acquiring.await;
        let waited =
            self.record_progress(|progress| progress.queued_ms += since.elapsed().as_millis() as u64);
        journal.record_unmetered([queued(false), waited]);
    }

    async fn notify_parent(&self, event: HookEvent, details: impl FnOnce() -> serde_json::Value) {
        let details = || {
            let mut details = details();
            details["child_run_id"] = self.run.id.as_str().into();
            details["agent_selector"] = self.run.agent.as_str().into();
            details
        };
        if let Some(parent) = &self.parent {
            parent.gate.notify(event, details).await;
        }
    }

    async fn within_time_limit(self: &Arc<Self>) -> Result<String, Termination> {
        let Some(seconds) = self.profile.grant().budget.timeout_seconds else { return self.program().await };
        tokio::select! {
            biased;
            () = self.gate.clock.expired(Duration::from_secs_f64(seconds)) => {
                Err(Termination::Timeout(format!("it ran past its timeout_seconds ({seconds})")))
            }
            result = self.program() => result,
        }
    }

    async fn program(self: &Arc<Self>) -> Result<String, Termination> {
        let driver = Driver::new(self.clone());
        let system = self.profile.setup.system.clone();
        let prompt = self.run.prompt.clone();
        let text = match (&self.profile.plugin, &self.run.options.relay) {
            (_, Some(ForwardTo::Tool(name))) => {
                let call =
                    ToolCall { id: "task".into(), name: name.clone(), arguments: prompt, truncated: false };
                let output = self.call_alone(call).await?.output;
                return output
                    .map(|content| content.text)
                    .map_err(|error| Termination::Failed(error.to_string()));
            }
            (Some(plugin), _) => {
                let answer = plugin.run(self.instance_config(), Box::new(driver), system, prompt).await?;
                let correcting = async { Driver::new(self.clone()).until_it_fits(answer).await };
                Box::pin(correcting).await.map_err(CallError::into_termination)?
            }
            (None, Some(ForwardTo::Thread)) => return Ok(String::new()),
            (None, Some(ForwardTo::Subagent(subagent))) => driver.hand_over(subagent, prompt).await?,
            (None, Some(ForwardTo::Compaction(focus))) => {
                driver.compact(system, focus).await.map_err(CallError::into_termination)?
            }
            (None, None) => driver.root_loop(system, prompt).await.map_err(CallError::into_termination)?,
        };
        self.gate.journal.check_all_recalled()?;
        if self.partial.lock().was_cut_off {
            return Err(Termination::Budget(
                "the answer was cut off at the model's token cap; raise the model's `max_tokens`".into(),
            ));
        }
        if text.trim().is_empty() && self.run.parent.is_none() {
            self.gate.reporter.warn("the model ended its turn without an answer");
        }
        Ok(text)
    }

    fn outcome(&self, result: Result<String, Termination>) -> Outcome {
        let partial = std::mem::take(&mut *self.partial.lock());
        let (text, stop) = match result {
            Ok(text) => (text, None),
            Err(stop) if stop.suspends() => (String::new(), Some(stop)),
            Err(stop) => (partial.text, Some(stop)),
        };
        let resumable = stop.as_ref().is_some_and(Termination::suspends);
        let stands_in = text.trim().is_empty() && self.run.parent.is_some() && !resumable;
        let text = if stands_in { clean(&partial.tool_output).trim().into() } else { text };
        let mut outcome = Outcome {
            output: None,
            status: stop.as_ref().map_or(Status::Completed, Termination::status),
            text: clip(&text, MAX_ANSWER_BYTES, "An answer is limited to 4 MiB.").into(),
            usage: self.meter.usage(),
            interactions: Vec::new(),
            denied: if self.parent.is_none() { self.tree.approvals.denied() } else { Vec::new() },
            error: stop.filter(|stop| *stop != Termination::Waiting).map(|stop| stop.to_string()),
            resumable: resumable && self.tree.store.path().is_some(),
            worktree: None,
        };
        self.present(&mut outcome);
        outcome
    }
}
