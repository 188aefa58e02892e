//! What goes out on a channel.

use host_core::types::{Digest, RunId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::conversation_key::ConversationKey;
use super::styled::{self, Span};

#[derive(Clone, Serialize, Deserialize)]
pub struct Reply {
    /// The delivery's id, which is the same in every attempt.
    pub id: String,
    pub channel: String,
    pub peer: String,
    /// As in [`Message`](super::message::Message).
    pub thread: Option<String>,
    #[serde(default)]
    pub within: Option<String>,
    pub agent: String,
    pub run_id: Option<RunId>,
    /// For a root's answer, the session whose history has it.
    #[serde(default)]
    pub session: Option<String>,
    pub created_ms: i64,
    #[serde(flatten)]
    pub content: Outgoing,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outgoing {
    /// As it was written.
    pub text: String,
    /// The same with its styles. It is empty for plain text.
    pub styled: Vec<Span>,
    pub buttons: Vec<Button>,
    pub file: Option<OutgoingFile>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Button {
    pub label: String,
    /// What a press says, such as `/approve ask_…`. It has at most 64 bytes.
    pub command: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct OutgoingFile {
    pub name: String,
    pub digest: String,
}

impl Reply {
    /// `cause` is the same each time that the same thing has to be said.
    pub fn new(
        key: &ConversationKey,
        cause: &str,
        thread: Option<String>,
        content: impl Into<Outgoing>,
    ) -> Self {
        let id = format!("msg_{:.32}", Digest::of(format!("{}\n{cause}", key.id())).as_str());
        let ConversationKey { agent, channel, peer, thread: within } = key.clone();
        let created_ms = Timestamp::now().as_millisecond();
        let thread = thread.or(within.clone());
        Self {
            id,
            channel,
            peer,
            thread,
            within,
            agent,
            run_id: None,
            session: None,
            created_ms,
            content: content.into(),
        }
    }

    pub fn of_run(self, run: &RunId) -> Self {
        Self { run_id: Some(run.clone()), ..self }
    }
}

impl Outgoing {
    pub fn markdown(text: String) -> Self {
        Self { styled: styled::of_markdown(&text), text, ..Self::default() }
    }

    pub fn of_spans(styled: Vec<Span>) -> Self {
        Self { text: styled::plain_text(&styled), styled, ..Self::default() }
    }

    pub fn spans(&self) -> Vec<Span> {
        if self.styled.is_empty() { vec![Span::plain(&self.text)] } else { self.styled.clone() }
    }
}

impl From<String> for Outgoing {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}
