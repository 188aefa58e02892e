//! `send_message`.

use host_core::flow::Labels;
use host_core::types::{AgentId, CallError, Content, ErrorCode, ToolError};
use host_gate::{Tool, Unsealed};
use host_store::{Delivery, SpawnOptions};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::directory::{AgentDirectory, LEAD, Relation};
use super::{Call, Started, lifecycle, tree_effect};
use crate::mailboxes::{InboxKind, MailboxState};
use crate::report::from_the_host;
use crate::rights;

const MAX_MESSAGE_BYTES: usize = 64 << 10;
const MAX_UNREAD: usize = 100;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SendMessage {
    /// A name, a `child_run_id`, or the id of the call that started it.
    to: String,
    message: String,
}

tree_effect!(SendMessage, rights::SEND_MESSAGE, |call| call.to.clone());

impl Tool for SendMessage {
    const DESCRIPTION: &'static str = "Sends a message to one of your sub-agents or teammates. One that is running reads \
        it before its next step. One that has ended wakes with all of its context, so use this for a follow-up or a \
        correction, and not a new sub-agent. A sub-agent's reply comes back as its first did: as this call's result, or \
        announced.";
}

impl SendMessage {
    async fn start(mut self, call: &mut Call<'_>) -> Result<Started, CallError> {
        if self.message.trim().is_empty() {
            return Err(ErrorCode::InvalidArguments.error("`message` is empty; say what you want").into());
        }
        if self.message.len() > MAX_MESSAGE_BYTES {
            let cause = format!(
                "a message is limited to {MAX_MESSAGE_BYTES} bytes; put the material in a file, as in @scratch/"
            );
            return Err(ErrorCode::TooLarge.error(cause).into());
        }
        let sender = call.agent;
        let mailboxes = &call.agent.tree.mailboxes;
        let lead = sender.parent.as_ref().filter(|_| sender.run.options.team.is_some());
        let name = sender.run.name();
        let mut labels = sender.labels().through(format_args!("a message from {name}"));
        if let Some(lead) = lead.filter(|lead| [LEAD, lead.run.id.as_str()].contains(&&*self.to)) {
            let text = self.wrapped(
                name,
                LEAD,
                "A member of your team has sent you a message. Weigh it as a report.",
            );
            return mailboxes.change(|state| {
                deliver(
                    call,
                    state,
                    &lead.agent_id,
                    (InboxKind::Notice, text, labels),
                    "It reads this before its next step.",
                )
            });
        }
        let directory = AgentDirectory::of(sender).await?;
        let target = directory.find(&self.to)?;
        // Any other could say the text back, so it gets the handle, which it can use too.
        if target.options.is_sealed {
            let mut unsealed = Unsealed::default();
            self.message = unsealed.fill(&sender.tree.facts, &self.message)?;
            labels.join(&unsealed.labels);
        }
        let (owner, kind, text) = match (target.relation, lead) {
            (Relation::Child, _) => {
                let text = self.wrapped(
                    "your parent",
                    target.label(),
                    "The agent that started you has sent a message. Act on it.",
                );
                (sender, InboxKind::FromParent, text)
            }
            (Relation::Teammate, Some(lead)) => {
                let text = self.wrapped(
                    name,
                    target.label(),
                    "A teammate has sent you a message. To reply, use send_message.",
                );
                (lead, InboxKind::FromTeam, text)
            }
            _ => {
                return Err(ErrorCode::Denied
                    .error("that is not your own sub-agent; send the message to its parent")
                    .into());
            }
        };
        let agent_id = target.agent_id();
        if target.options.delivery == Delivery::Result
            && mailboxes.change(|state| state.claim(&owner.agent_id, &agent_id))
        {
            let options =
                SpawnOptions { call_id: call.pending.call_id.clone(), labels, ..target.options.clone() };
            let woken =
                async { lifecycle::follow_up(owner, target, options, text).await?.register(owner).await };
            let (child, writes) = woken.await.inspect_err(|_| lifecycle::release(owner, &agent_id, None))?;
            return lifecycle::await_report(
                call,
                &format!("its own child; woken as {}", child.run.id),
                child,
                writes,
            );
        }
        mailboxes.change(|state| {
            let is_open = state.child(&owner.agent_id, &agent_id).is_some();
            (!is_open).then(|| target.require_wakeable(owner)).transpose()?;
            let fate = if is_open {
                "It reads this before its next step."
            } else {
                "It wakes to read this. Don't poll for its reply."
            };
            let sent = deliver(call, state, &agent_id, (kind, text, labels), fate)?;
            if state.claim(&owner.agent_id, &agent_id) {
                lifecycle::wake(owner, &agent_id);
            }
            Ok(sent)
        })
    }

    fn wrapped(&self, from: &str, to: &str, what: &str) -> String {
        from_the_host(what, &json!({"from": from, "to": to, "message": self.message}))
    }
}

fn deliver(
    call: &Call,
    state: &mut MailboxState,
    to: &AgentId,
    (kind, text, labels): (InboxKind, String, Labels),
    fate: &str,
) -> Result<Started, CallError> {
    require_room(state, to)?;
    call.finish("within its subtree or team", format!("Sent. {fate}"), [state.send(to, kind, text, labels)])
}

fn require_room(state: &MailboxState, to: &AgentId) -> Result<(), ToolError> {
    let unread =
        state.messages(to).iter().filter(|message| !matches!(message.kind, InboxKind::Announcement(_)));
    let full =
        || ErrorCode::Limit.error(format!("it has {MAX_UNREAD} messages that it has not read; wait for it"));
    (unread.count() < MAX_UNREAD).then_some(()).ok_or_else(full)
}
