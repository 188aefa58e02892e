//! Every change that a run makes to the store.

use std::borrow::Cow;

use host_core::flow::Labels;
use host_core::types::{AgentId, Digest, InteractionId, Outcome, RunId, UserId, json};
use jiff::civil::Date;

use crate::payload::Payload;
use crate::rows::{Call, Component, NewRun, Progress, StoredInteraction};

/// The kind of record that is needed only for days, such as the mark that a message was taken. It is pruned by age.
pub const SEEN: &str = "seen";

/// The kind of record that holds what a group said since it last addressed the agent. It is pruned by age too.
pub const RECENT: &str = "recent";

/// The kind of record that a channel keeps for a session. It is pruned with that session, since it points into its log.
pub const CONVERSATION: &str = "conversation";

/// The kind of record that has the rules which a person gave in a session. It is pruned with that session.
pub const SESSION_RULES: &str = "session-rules";

/// The kind of record that has a session's history as some turn left it, which saves reading the log up to there.
pub const CHECKPOINT: &str = "checkpoint";

/// The kind of record that says which workers may take a root run: those with its config and its workspace.
pub const SITE: &str = "site";

/// The kind of record that has a user's message for a run in another process. Its key is the root's id, `/` and more.
pub const STEERING: &str = "steering";

/// The kind of record that says which version of a tree's own files a shared store has.
pub(crate) const FILES: &str = "files";

pub enum Write {
    Start {
        run: Box<NewRun>,
        setup: Payload,
        component: Option<Component>,
    },
    /// A run is resumed, under a setup that may have been narrowed, and perhaps with another model.
    Resume {
        run: RunId,
        model: String,
        setup: Payload,
    },
    /// For a project that has moved.
    Setup {
        run: RunId,
        setup: Payload,
    },
    Version {
        run: RunId,
        file: Digest,
        content: Option<Digest>,
    },
    Progress {
        run: RunId,
        progress: Progress,
    },
    AgentMode {
        run: RunId,
        agent_mode: String,
    },
    Labels {
        run: RunId,
        labels: Labels,
    },
    Fact {
        scope: AgentId,
        body: String,
    },
    /// A final outcome also withdraws the run's open interactions.
    End {
        run: RunId,
        outcome: Outcome,
    },
    RequestKill {
        run: RunId,
    },
    Call {
        run: RunId,
        call: Call,
    },
    /// Makes a run the first turn of a session named after it.
    OpenSession {
        run: RunId,
    },
    Log {
        run: RunId,
        conversation: Option<u32>,
        body: Payload,
    },
    Ask {
        root: RunId,
        asked: StoredInteraction,
    },
    /// It does nothing to one that has been answered.
    Withdraw {
        id: InteractionId,
    },
    /// Adds to the inbox, or replaces an entry in its place.
    PutMessage {
        scope: AgentId,
        id: String,
        body: String,
    },
    TakeMessage {
        id: String,
    },
    Team {
        scope: AgentId,
        id: String,
        body: String,
    },
    /// One on each line, up to the one numbered `last`.
    Events {
        root: RunId,
        last: u32,
        lines: String,
    },
    Queued {
        run: RunId,
        is_queued: bool,
    },
    /// Takes the turn `from` and all after it out of the conversation.
    Supersede {
        session: String,
        from: RunId,
    },
    /// Adds to what a user has spent on that day.
    Spend {
        user: UserId,
        day: Date,
        cost: f64,
    },
    /// Keeps a record or, with no body, discards it.
    Record {
        kind: Cow<'static, str>,
        key: String,
        body: Option<String>,
    },
}

impl Write {
    pub fn keep(
        kind: impl Into<Cow<'static, str>>,
        key: impl Into<String>,
        body: &impl serde::Serialize,
    ) -> Self {
        Self::Record { kind: kind.into(), key: key.into(), body: Some(json(body)) }
    }

    pub fn discard(kind: impl Into<Cow<'static, str>>, key: impl Into<String>) -> Self {
        Self::Record { kind: kind.into(), key: key.into(), body: None }
    }
}
