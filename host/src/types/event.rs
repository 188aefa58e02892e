//! What a run reports as it goes. `--json` prints these, one a line.

use serde::Serialize;
use tokio::sync::mpsc::UnboundedSender;

use super::{Interaction, Outcome, RunId, Usage};

/// Something that happened in a run tree.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    #[serde(flatten)]
    pub kind: EventKind,
    /// The run that it happened to.
    pub run_id: RunId,
    /// Present when that run is a child.
    #[serde(flatten)]
    pub child: Option<ChildLink>,
}

impl Event {
    /// What its agent did, be that the root or a child.
    pub fn activity(&self) -> Option<&Activity> {
        match &self.kind {
            EventKind::Activity(activity) | EventKind::SubAgentChunk { chunk: activity } => Some(activity),
            _ => None,
        }
    }
}

/// Where a child hangs in the tree.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ChildLink {
    /// The run that delegated.
    pub parent_run_id: RunId,
    /// The `subagent` call that started the child.
    pub tool_call_id: String,
}

/// The kinds of [`Event`].
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are as their names say")]
pub enum EventKind {
    /// The root starts or resumes.
    #[non_exhaustive]
    RunStart { agent: String, model: String, scripted: bool },
    /// The root ends. It is always the last event.
    RunEnd(Outcome),
    /// A child has its slot, and starts or resumes.
    #[non_exhaustive]
    SubAgentStart { agent: String, description: String, model: String, scripted: bool },
    /// Streamed text from a child's model.
    #[non_exhaustive]
    SubAgentDelta { text: String },
    /// Anything else that a child does.
    #[non_exhaustive]
    SubAgentChunk { chunk: Activity },
    /// A child ends, or is suspended.
    SubAgentEnd(Outcome),
    /// An agent needs a person.
    #[non_exhaustive]
    Interaction { interaction: Interaction },
    /// What the root does.
    #[serde(untagged)]
    Activity(Activity),
}

/// What one agent does.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are as their names say")]
pub enum Activity {
    /// A model call starts.
    #[non_exhaustive]
    StepStart { step: u32 },
    /// Streamed text.
    #[non_exhaustive]
    TextDelta { text: String },
    /// Streamed thinking.
    #[non_exhaustive]
    ThinkingDelta { text: String },
    /// The model call failed and is tried again. The step's deltas so far are void.
    #[non_exhaustive]
    Retry { cause: String, wait_ms: u64 },
    /// A model call has ended, at this cost.
    #[non_exhaustive]
    StepEnd { step: u32, usage: Usage },
    /// Older messages were replaced by a summary. The sizes are estimates.
    #[non_exhaustive]
    Compaction { tokens_before: u64, tokens_after: u64 },
    /// A tool call starts. `arguments` is the model's own text.
    #[non_exhaustive]
    ToolStart { call_id: String, tool: String, arguments: String },
    /// A tool call has ended. `output` is the start of its result, if it succeeded.
    #[non_exhaustive]
    ToolEnd { call_id: String, tool: String, output: Option<String>, error: Option<String> },
    /// Something that the operator should know.
    #[non_exhaustive]
    Warning { message: String },
}

/// Sends one run's events. It never waits, so a slow listener can't slow the run.
#[derive(Clone)]
pub struct Reporter {
    pub events: UnboundedSender<Event>,
    pub run_id: RunId,
    pub child: Option<ChildLink>,
}

impl Reporter {
    pub fn send(&self, kind: EventKind) {
        // A run goes on after its listener has left.
        let _ = self.events.send(Event { kind, run_id: self.run_id.clone(), child: self.child.clone() });
    }

    pub fn activity(&self, activity: Activity) {
        self.send(match (activity, &self.child) {
            (activity, None) => EventKind::Activity(activity),
            (Activity::TextDelta { text }, Some(_)) => EventKind::SubAgentDelta { text },
            (chunk, Some(_)) => EventKind::SubAgentChunk { chunk },
        });
    }

    pub fn warn(&self, message: impl Into<String>) {
        self.activity(Activity::Warning { message: message.into() });
    }

    pub fn for_child(&self, run_id: RunId, tool_call_id: String) -> Self {
        let child = Some(ChildLink { parent_run_id: self.run_id.clone(), tool_call_id });
        Self { events: self.events.clone(), run_id, child }
    }
}
