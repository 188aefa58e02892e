//! Lets an LLM agent delegate work without trusting the delegate.
//!
//! A [`Runner`] is an agent.yaml, loaded. It starts [`Run`]s, which stream [`Event`]s and end in
//! an [`Outcome`]. [`Runs`] is the store: it lists, resumes, replays and kills them.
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

mod api;
mod capabilities;
mod command;
mod config;
mod egress;
mod flock;
mod gate;
mod git;
mod grant;
#[doc(hidden)]
pub mod internal;
mod registry;
mod runtime;
mod sandbox;
mod secrets;
mod server;
mod store;
pub mod text;
mod types;

pub use api::*;
pub use config::{ConfigError, Overflow, QueueMode, QueueSettings, Route};
pub use gate::{Attendance, Decision, Verdict};
pub use server::{Server, ServerSettings};
pub use store::StoreError;
pub use types::{
    Activity, Answer, ChildLink, Event, EventKind, Interaction, InteractionId, InteractionKind, Outcome,
    RunId, Status, Usage, WorktreeReport,
};
