//! The tools that start, message and manage children. Each is an effect whose plan is a transaction on the tree.

mod attachments;
mod delegate;
mod directory;
mod lifecycle;
mod manage;
mod message;
mod tasks;
mod team;
mod tool_choice;

use std::sync::{Arc, Weak};

pub use attachments::{Attachment, Attachments, Encoding};
pub use delegate::start_for_user;
pub use directory::roll_call;
use futures_util::future::BoxFuture;
use host_config::SubagentEntry;
use host_core::types::{CallError, Content, ErrorCode, Termination, ToolError};
use host_gate::{EffectContext, PendingCall, Plan, ToolEntry, Verdict};
use host_store::{RunRow, Write};
pub use lifecycle::{resume_background, wake};

use crate::agent::Agent;

pub const TOOLS: &[ToolEntry] = &[
    ToolEntry::of::<delegate::Delegation>(),
    ToolEntry::of::<message::SendMessage>(),
    ToolEntry::of::<manage::ListAgents>(),
    ToolEntry::of::<manage::WaitAgents>(),
    ToolEntry::of::<manage::AgentHistory>(),
    ToolEntry::of::<manage::KillAgent>(),
    ToolEntry::of::<team::TeamCreate>(),
    ToolEntry::of::<tasks::TeamTasks>(),
];

type Started = host_gate::Started<Content>;

/// One agent's call to one of these tools.
struct Call<'a> {
    agent: &'a Arc<Agent>,
    pending: PendingCall,
}

/// The plan to do `work` for the agent of `context`. An error must leave nothing changed, and is recorded here.
fn transaction(
    context: &EffectContext,
    work: impl for<'a> FnOnce(&'a mut Call<'_>) -> BoxFuture<'a, Result<Started, CallError>> + Send + 'static,
) -> Plan<Content> {
    let agent = context.state::<Weak<Agent>>().upgrade();
    Plan::Transact(Box::new(move |pending| {
        Box::pin(async move {
            let agent = agent.ok_or(Termination::Cancelled)?;
            let mut call = Call { agent: &agent, pending };
            let result = work(&mut call).await;
            call.record_error(result)
        })
    }))
}

/// Makes a tool's arguments an effect whose plan is their `start`, as a transaction.
macro_rules! tree_effect {
    ($arguments:ty, $right:expr, $subject:expr) => {
        impl host_gate::Effect for $arguments {
            const RIGHT: host_core::grant::Right = $right;
            const PLAN_MAY_BLOCK: bool = false;
            type Output = Content;

            fn subject(&self) -> String {
                ($subject as fn(&Self) -> String)(self)
            }

            fn plan(
                &self,
                context: &host_gate::EffectContext,
            ) -> Result<host_gate::Plan<Content>, host_core::types::ToolError> {
                let request = self.clone();
                Ok(super::transaction(context, |call| Box::pin(request.start(call))))
            }
        }
    };
}
use tree_effect;

/// The child that an earlier process started for this call.
pub fn started_by<'a>(agent: &'a Agent, pending: &PendingCall) -> Option<&'a RunRow> {
    let id = serde_json::from_str(pending.intent.as_deref()?).ok()?;
    agent.tree.recorded(&id).map(|(row, _)| row)
}

/// Goes on with such a call. Its child is held to today's grant as it is resumed.
pub async fn reattach(
    agent: &Arc<Agent>,
    pending: PendingCall,
    child: &RunRow,
) -> Result<Started, CallError> {
    let mut call = Call { agent, pending };
    let result = lifecycle::reattach(&mut call, child).await;
    call.record_error(result)
}

impl Call<'_> {
    /// Records the result in one transaction with `writes`.
    fn finish(
        &self,
        reason: &str,
        text: String,
        writes: impl IntoIterator<Item = Write>,
    ) -> Result<Started, CallError> {
        let gate = &self.agent.gate;
        let content = Content::from(text);
        gate.decide(&self.pending, Verdict::Allow, reason)?;
        gate.journal.finish(&self.pending, &Ok(&content), writes)?;
        Ok(Started::Done(content))
    }

    fn record_error(&self, result: Result<Started, CallError>) -> Result<Started, CallError> {
        CallError::split(result)?.map_err(|error| self.agent.gate.refuse(&self.pending, error))
    }
}

/// Models fill in what they mean to leave out.
fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.trim().is_empty())
}

fn choose<'a>(parent: &'a Agent, name: &str) -> Result<&'a SubagentEntry, ToolError> {
    let entry = parent.profile.subagents.find(name).map_err(|cause| ErrorCode::NotFound.error(cause))?;
    let added_later = || {
        ErrorCode::Denied.error(format!("`{name}` was not allowed when this run started; use another agent"))
    };
    parent.profile.setup.agents.contains(&entry.name).then_some(entry).ok_or_else(added_later)
}
