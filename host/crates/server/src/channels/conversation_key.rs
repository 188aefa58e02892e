//! Whose conversation a message belongs to.

use host_core::types::Digest;
use host_runtime::service::Peer;
use serde::{Deserialize, Serialize};

/// One agent's place in a chat. It has one conversation at a time.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ConversationKey {
    pub agent: String,
    pub channel: String,
    pub peer: String,
    #[serde(default)]
    pub thread: Option<String>,
}

impl ConversationKey {
    pub fn new(agent: &str, channel: &str, peer: &str) -> Self {
        Self { agent: agent.into(), channel: channel.into(), peer: peer.into(), thread: None }
    }

    pub fn id(&self) -> String {
        self.session(0)
    }

    /// After `/new` has been said that often. Only a peer's id can have a slash or a colon, so no two share a name.
    pub fn session(&self, restarts: u32) -> String {
        let Self { agent, channel, peer, thread } = self;
        let thread = thread.as_ref().map(|thread| format!(":t{:.16}", Digest::of(thread).as_str()));
        let restarts = (restarts > 0).then(|| format!(":{restarts}"));
        format!("{agent}/{channel}{}{}/{peer}", thread.unwrap_or_default(), restarts.unwrap_or_default())
    }

    pub fn to_peer(&self) -> Peer {
        Peer { channel: self.channel.clone(), id: self.peer.clone() }
    }
}
