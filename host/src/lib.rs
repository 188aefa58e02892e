//! Lets an LLM agent delegate work without trusting the delegate.
//!
//! A [`Runner`] is an agent.yaml, loaded. It starts [`Run`]s, which stream [`Event`]s and end in
//! an [`Outcome`]. [`Runs`] is the store: it lists, resumes, replays and kills them.
//!
//! Events and outcomes gain fields and variants from one release to the next, so match them with `..` and `_`.
//!
//! ```no_run
//! # async fn example() -> Result<(), host::Error> {
//! let runner = host::Runner::builder("agent.yaml").build()?;
//! let mut run = runner.run(host::Task::new("What does this repository do?")).await?;
//! while let Some(event) = run.next_event().await {
//!     eprintln!("{event:?}");
//! }
//! println!("{}", run.outcome().await.text);
//! # Ok(())
//! # }
//! ```

#![warn(missing_docs)]
#![deny(unsafe_code)]

pub use host_core::flow::{Labels, Source};
pub use host_core::types::{
    Activity, Answer, ChildLink, DetailFormat, Event, EventKind, Interaction, InteractionId, InteractionKind,
    Outcome, Rule, RuleScope, RunId, Status, Usage, UserId, WorktreeReport,
};
pub use host_gate::{Attendance, Decision, ProjectRule, Verdict};
pub use host_runtime::{
    AgentReport, Attachment, Audience, Builder, ChangeKind, ChangedFile, ChangedFiles, Changes, CheckReport,
    ConfigError, Control, Diagnosis, Divergence, Encoding, Error, Exposure, FileDiff, Finding, GrantEntry,
    Health, Inbound, Inspection, InteractionInfo, InteractionPage, LogEntry, LogKind, Login, Overflow,
    QueueMode, QueueSettings, Receipt, Replay, Resolution, ResolutionKind, Response, Resume, Role, Route,
    Run, RunFilter, RunInfo, RunTree, Runner, Runs, ScheduleReport, Session, SkillReport, Spared, Spending,
    Standalone, StateError, StoreError, Subagent, Task, ToolOutcome, Turn, Undo, User, WorkerInfo,
};
pub use host_server::{Server, ServerSettings};

/// Making untrusted text safe to show.
pub mod text {
    pub use host_core::text::{clean, is_identifier, one_line, suggest, visible};
}

inventory::submit!(host_builtins::guests!());
