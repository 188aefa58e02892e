//! What the tables hold. Values that belong to the layers above pass through as JSON.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use host_core::flow::Labels;
use host_core::types::{AgentId, Answer, Digest, Interaction, Outcome, RunId, Status, Usage, UserId};
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

/// A call's place in its run's journal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallPosition {
    pub seq: u32,
    pub idx: u32,
    pub sub: u32,
}

impl fmt::Display for CallPosition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.seq, self.idx, self.sub)
    }
}

#[derive(Clone, Debug)]
pub struct Call {
    pub position: CallPosition,
    pub kind: String,
    pub subject: String,
    pub request: Digest,
    pub intent: Option<String>,
    pub result: Option<String>,
}

/// What one agent has used up, without its descendants.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    pub steps: u32,
    pub usage: Usage,
    pub elapsed_ms: u64,
    pub journal_bytes: u64,
    /// How much its changes have made files grow.
    #[serde(default)]
    pub written_bytes: u64,
    /// How long it has queued for a slot to start or resume.
    #[serde(default)]
    pub queued_ms: u64,
}

/// A plugin's bytes, which a run keeps so that it can resume on them.
#[derive(Clone)]
pub struct Component {
    pub digest: Digest,
    pub bytes: Bytes,
}

impl Component {
    pub fn of(bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        Self { digest: Digest::of(&bytes), bytes }
    }
}

/// What is fixed when a run starts.
#[derive(Clone, Debug)]
pub struct NewRun {
    pub id: RunId,
    pub root: RunId,
    pub parent: Option<RunId>,
    pub session: Option<String>,
    pub user: UserId,
    /// Its parent's address.
    pub owner: Option<AgentId>,
    /// For a child that was woken, its first run.
    pub follows: Option<RunId>,
    pub options: SpawnOptions,
    pub agent: String,
    pub description: String,
    pub model: String,
    pub prompt: String,
    pub seed: [u8; 32],
}

impl NewRun {
    pub fn first(&self) -> &RunId {
        self.follows.as_ref().unwrap_or(&self.id)
    }

    /// What its parent called it, or else its kind of agent.
    pub fn name(&self) -> &str {
        self.options.name.as_deref().unwrap_or(&self.agent)
    }

    pub fn agent_id(&self) -> AgentId {
        self.session.as_deref().unwrap_or(self.first().as_str()).into()
    }
}

/// What a parent settled when it started or woke a child.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SpawnOptions {
    pub call_id: String,
    pub name: Option<String>,
    pub team: Option<String>,
    pub delivery: Delivery,
    /// `cleanup: delete`.
    pub is_transient: bool,
    /// A person talks to this child in a thread.
    pub has_thread: bool,
    /// For a root that does not run its own loop.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relay: Option<ForwardTo>,
    /// For a root, the files that the user has attached to the prompt.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<String>,
    /// What its prompt carries.
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    /// Its parent gets closed values and handles, and none of its words.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_sealed: bool,
    #[serde(skip_serializing_if = "Origin::is_plain")]
    pub origin: Origin,
}

/// How a root run came to be, which decides who may answer it and how it is resumed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// Where its answer goes.
    pub peer: Option<Peer>,
    pub schedule: Option<String>,
    /// In a chat over HTTP, the client's id for the message.
    pub message_id: Option<String>,
    /// Such a chat's turn ends when nobody listens any more.
    pub needs_listener: bool,
    pub needs_approver: bool,
    pub is_unattended: bool,
}

impl Origin {
    /// Whether it is a turn of a channel's conversation.
    pub fn is_in_chat(&self) -> bool {
        self.peer.is_some() && self.schedule.is_none()
    }

    fn is_plain(&self) -> bool {
        *self == Self::default()
    }
}

/// A chat on a channel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Peer {
    pub channel: String,
    pub id: String,
}

/// Which root runs to list, newest first.
#[derive(Clone, Debug, Default)]
pub struct RootQuery {
    pub limit: u32,
    pub before: Option<RunId>,
    pub status: Option<Status>,
    pub user: Option<UserId>,
    pub session: Option<String>,
    /// Only the last turn of each session.
    pub is_last_turn: bool,
}

/// Whom a root passes its prompt to, in place of its own model.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ForwardTo {
    /// A new child of this kind, whose end is the root's.
    Subagent(String),
    /// A plugin's tool of this name, as its arguments.
    Tool(String),
    /// The child of a thread, which has it as a message.
    Thread,
    /// The compaction of its conversation, whose summary is to keep these things.
    Compaction(String),
}

/// How a child's result reaches its parent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    /// As the result of the call that waits for it.
    #[default]
    Result,
    Announcement,
    /// For a member that was woken by its team.
    OnlyFailure,
}

/// A descendant's run, without its large values.
pub struct DescendantRow {
    pub id: RunId,
    pub root: RunId,
    pub owner: AgentId,
    pub follows: Option<RunId>,
    pub options: SpawnOptions,
    pub agent: String,
    pub description: String,
    pub status: Status,
    pub progress: Progress,
    pub updated_at: Timestamp,
}

#[derive(Clone, Debug)]
pub struct RunRow {
    pub run: NewRun,
    pub component: Option<Digest>,
    pub started_at: Timestamp,
    pub updated_at: Timestamp,
    pub progress: Progress,
    pub agent_mode: Option<String>,
    pub labels: Labels,
    pub status: Status,
    pub is_queued: bool,
    pub is_superseded: bool,
    pub outcome: Option<Outcome>,
}

impl RunRow {
    /// Its outcome, if nothing can take it further.
    pub fn final_outcome(&self) -> Option<&Outcome> {
        self.outcome.as_ref().filter(|outcome| !outcome.resumable)
    }

    /// Whether it stopped for something outside the run, and waits for that to be fixed.
    pub fn is_halted(&self) -> bool {
        self.status == Status::Failed && self.final_outcome().is_none()
    }
}

/// Whose rows of the log to read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LogScope {
    /// A run's, its descendants' and its follow-ups'.
    Tree,
    /// The same, without conversations.
    TreeRecords,
    Own,
}

/// What one user's runs cost on one day, by UTC.
#[derive(Clone, Debug, PartialEq)]
pub struct SpendingRow {
    pub day: Date,
    pub user: UserId,
    pub cost: f64,
}

pub struct LogRow {
    pub id: i64,
    pub run: RunId,
    pub at: Timestamp,
    pub body: String,
}

#[derive(Clone, Debug)]
pub struct StoredInteraction {
    pub interaction: Interaction,
    pub position: CallPosition,
    pub fingerprint: Digest,
    pub answer: Option<Answer>,
}

/// A run and its descendants, as one moment had them.
pub struct StoredTree<Profile> {
    /// Each after its parent. Siblings share their setup.
    pub runs: Vec<(RunRow, Arc<Profile>)>,
    pub interactions: Vec<StoredInteraction>,
    pub has_owner: bool,
}
