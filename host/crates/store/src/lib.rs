//! Where runs, journals and logs are kept: the [`Store`] trait, with SQLite and PostgreSQL behind it.

mod cluster;
#[cfg(test)]
mod conformance;
mod copy;
mod crash;
mod error;
mod folder;
mod interactions;
mod payload;
mod postgres;
mod rows;
mod sql;
mod sqlite;
#[cfg(test)]
#[path = "../../../../tests/e2e/support/database.rs"]
mod test_database;
mod traits;
mod typed;
mod value;
mod write;

pub use cluster::{Cluster, Load, Ownership, WorkerRow};
pub use copy::copy;
pub use crash::crash_point;
pub use error::{Result, StoreError};
pub use folder::folder_id;
pub use interactions::{Audience, InteractionQuery, InteractionRow, StoredAnswer};
pub use payload::Payload;
pub use postgres::{DEFAULT_LEASE, Postgres};
pub use rows::{
    Call, CallPosition, Component, Delivery, DescendantRow, ForwardTo, LogRow, LogScope, NewRun, Origin,
    Peer, Progress, RootQuery, RunRow, SpawnOptions, SpendingRow, StoredInteraction, StoredTree,
};
pub use sqlite::{FORMAT_VERSION, Sqlite};
pub use traits::{Locks, Reader, Store, Upkeep, Writer};
pub use write::{CHECKPOINT, CONVERSATION, RECENT, SEEN, SESSION_RULES, SITE, STEERING, Write};
