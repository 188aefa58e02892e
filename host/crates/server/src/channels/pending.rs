//! A message that has been accepted, until each of its agents has taken it.

use host_runtime::service::Change;
use serde::{Deserialize, Serialize};

use super::conversation_key::ConversationKey;
use super::message::Message;

pub const PENDING: &str = "pending";

#[derive(Clone, Serialize, Deserialize)]
pub struct PendingMessage {
    pub channel: String,
    pub message: Message,
    /// In a group, who said it and what came before.
    pub note: Option<String>,
    /// Those that have yet to get it.
    pub agents: Vec<String>,
    /// Under `sequential`, the agent that must have answered first.
    pub after: Option<String>,
    /// The agents that have begun to run it as a command.
    #[serde(default)]
    pub begun: Vec<String>,
    /// False after a restart, when what waits may not be what its sender saw.
    #[serde(skip)]
    pub is_fresh: bool,
}

impl PendingMessage {
    pub fn new(channel: &str, message: Message, note: Option<String>, agents: Vec<String>) -> Self {
        Self {
            channel: channel.into(),
            message,
            note,
            agents,
            after: None,
            begun: Vec::new(),
            is_fresh: true,
        }
    }

    pub fn conversation(&self, agent: &str) -> ConversationKey {
        let Message { peer, within, .. } = &self.message;
        ConversationKey { thread: within.clone(), ..ConversationKey::new(agent, &self.channel, peer) }
    }

    pub fn key(&self) -> String {
        format!("{}/{}", self.channel, self.message.id)
    }

    pub fn change(&self) -> Change {
        let key = self.key();
        if self.agents.is_empty() { Change::discard(PENDING, key) } else { Change::keep(PENDING, key, self) }
    }

    pub fn begun_by(&mut self, agent: &str) -> Change {
        self.begun.push(agent.into());
        self.change()
    }

    /// The change must be recorded before the next agent's is made.
    pub fn taken_by(&mut self, agent: &str) -> Change {
        self.agents.retain(|other| other != agent);
        self.after = Some(agent.into());
        self.change()
    }
}
