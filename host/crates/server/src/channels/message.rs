//! What comes in on a channel.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const MAX_ID_BYTES: usize = 256;
const COMMANDS: [&str; 11] = [
    "/help",
    "/start",
    "/status",
    "/stop",
    "/new",
    "/approve",
    "/reject",
    "/answer",
    "/choose",
    "/queue",
    "/subagents",
];

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Message {
    /// A second message with this id is not taken.
    pub id: String,
    /// A group or, where the service calls the chat direct, the sender.
    pub peer: String,
    pub sender: String,
    /// The service's own id for a direct chat, if that is not the sender's.
    pub address: Option<String>,
    /// The service's id for a thread or a topic, or the id of the child whose thread that is.
    pub thread: Option<String>,
    /// The thread that has the conversation which it belongs to.
    pub within: Option<String>,
    /// The sender's own words.
    pub text: String,
    /// In a group, whether it addresses the agent.
    pub mentioned: Option<bool>,
    /// `text` is the command of a button.
    pub is_press: bool,
    pub replies_to: Option<Quote>,
    /// What was forwarded, and the addresses and previews of links.
    pub others_words: Vec<String>,
    pub files: Vec<IncomingFile>,
    /// Each as in "a voice message".
    pub unreadable: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Quote {
    /// The service's id for that message.
    pub id: String,
    /// `None` if it has to be fetched.
    pub text: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct IncomingFile {
    pub name: String,
    /// What its transport fetches it by.
    pub reference: String,
}

impl Message {
    pub fn is_direct(&self) -> bool {
        self.peer == self.sender
    }

    /// Whether it has anything but words and a quote.
    pub fn has_more(&self) -> bool {
        !(self.others_words.is_empty() && self.files.is_empty() && self.unreadable.is_empty())
    }

    pub fn has_usable_ids(&self) -> bool {
        [&self.id, &self.peer, &self.sender]
            .into_iter()
            .chain(&self.thread)
            .all(|id| (1..=MAX_ID_BYTES).contains(&id.len()))
    }

    pub fn is_empty(&self) -> bool {
        self.text.trim().is_empty() && self.replies_to.is_none() && !self.has_more()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Accepted,
    Duplicate,
    SenderNotAllowed,
    NotMentioned,
    Empty,
}

impl Fate {
    pub fn name(self) -> &'static str {
        match self {
            Self::Accepted => "accepted",
            Self::Duplicate => "duplicate",
            Self::SenderNotAllowed => "sender_not_allowed",
            Self::NotMentioned => "not_mentioned",
            Self::Empty => "empty",
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Receipt {
    /// `accepted`, `duplicate`, `sender_not_allowed` or `not_mentioned`.
    pub status: &'static str,
}

pub fn is_command(text: &str) -> bool {
    text.split_whitespace().next().is_some_and(|first| COMMANDS.contains(&first))
}

pub fn is_verdict(text: &str) -> bool {
    matches!(text.split_whitespace().next(), Some("/approve" | "/reject"))
}
