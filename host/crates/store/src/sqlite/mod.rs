//! A store in one SQLite file. Whatever may block runs on the store's own thread.

mod driver;
mod git_ignore;
mod lock;
mod open;
mod prune;
mod queue;
mod reserve;
mod schema;

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use async_trait::async_trait;
use host_core::grant::stores::SUFFIXES;
use host_core::types::InteractionId;
use jiff::Timestamp;
use queue::{Job, Shared};
use rusqlite::Connection;
pub use schema::FORMAT_VERSION;
use tokio::sync::oneshot;

use crate::crash::crash_point;
use crate::error::{Cause, Result, StoreError};
use crate::folder::with_suffix;
use crate::interactions::StoredAnswer;
use crate::sql::{Db, Engine, SqlError, SqlResult, interactions};
use crate::traits::{Store, Upkeep, Writer};
use crate::write::Write;

pub struct Sqlite {
    shared: Arc<Shared>,
    /// Taken on drop, to let the thread close the database.
    worker: Option<(mpsc::Sender<Job>, JoinHandle<()>)>,
}

impl Sqlite {
    /// Opens the store at `path`, creating or migrating it.
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self::start(path, open::file(path)?))
    }

    /// The same for looking at runs and deleting them, which must work on a full disk.
    pub fn open_to_inspect(path: &Path) -> Result<Self> {
        match Self::open(path) {
            Err(error) if error.cause == Cause::Disk && reserve::release(path) => Self::open(path),
            opened => opened,
        }
    }

    pub fn in_memory() -> Result<Self> {
        Ok(Self::start(open::MEMORY.as_ref(), open::memory()?))
    }

    fn start(path: &Path, connection: Connection) -> Self {
        let shared = Arc::new(Shared::new(path, connection));
        let (jobs, inbox) = mpsc::channel();
        let theirs = shared.clone();
        let thread = std::thread::spawn(move || theirs.serve(&inbox));
        Self { shared, worker: Some((jobs, thread)) }
    }

    /// Every path that belongs to the store at `path`.
    pub fn files(path: &Path) -> impl Iterator<Item = PathBuf> {
        [""].into_iter().chain(SUFFIXES).map(|suffix| with_suffix(path, suffix))
    }

    /// Runs `work` after all that was recorded so far.
    async fn with_connection<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> SqlResult<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        let shared = self.shared.clone();
        let job: Job = Box::new(move |connection| {
            let _ = reply.send(match shared.failure.get() {
                Some(failure) => Err(failure.clone()),
                None => work(connection).map_err(|error| error_of(&shared.path, error)),
            });
        });
        if let Some((jobs, _)) = &self.worker {
            let _ = jobs.send(job);
        }
        answer.await.unwrap_or_else(|_| Err(StoreError::new(&self.shared.path, "has stopped")))
    }
}

impl Engine for Sqlite {
    async fn query<T: Send + 'static>(
        &self,
        work: impl Fn(&dyn Db) -> SqlResult<T> + Send + 'static,
    ) -> Result<T> {
        self.with_connection(move |connection| work(connection)).await
    }
}

impl From<Sqlite> for Arc<dyn Store> {
    fn from(store: Sqlite) -> Self {
        Arc::new(store)
    }
}

#[async_trait]
impl Writer for Sqlite {
    fn enqueue(&self, writes: Vec<Write>) {
        self.shared.queue.lock().writes.extend(writes);
    }

    async fn commit(&self) -> Result<()> {
        if self.shared.flush_in_place() { Ok(()) } else { self.query(|_| Ok(())).await }
    }

    #[tracing::instrument(level = "debug", skip_all)]
    async fn sync(&self, writes: Vec<Write>) -> Result<()> {
        {
            let mut queue = self.shared.queue.lock();
            queue.writes.extend(writes);
            queue.needs_sync = true;
        }
        self.commit().await
    }

    async fn decide(&self, id: &InteractionId, answer: StoredAnswer) -> Result<bool> {
        let decision = interactions::decision(id, answer);
        let is_first = self.query(move |db| db.change(interactions::DECIDE, &decision)).await? == 1;
        crash_point("decided");
        self.sync(Vec::new()).await.map(|()| is_first)
    }

    fn has_failed(&self) -> bool {
        self.shared.failure.get().is_some()
    }

    async fn failure(&self) -> StoreError {
        self.shared.has_failed.cancelled().await;
        self.shared.failure.wait().clone()
    }

    fn wait_out_faults(&self, timeout: Duration) {
        *self.shared.fault_timeout.lock() = timeout;
    }
}

#[async_trait]
impl Upkeep for Sqlite {
    fn path(&self) -> Option<&Path> {
        Some(self.shared.path.as_path()).filter(|path| *path != Path::new(open::MEMORY))
    }

    async fn prune(&self, cutoff: Timestamp, sessions: bool) -> Result<usize> {
        self.delete_ended(cutoff, sessions).await
    }
}

impl Drop for Sqlite {
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.worker.take() {
            drop(jobs);
            let _ = thread.join();
        }
    }
}

fn error_of(path: &Path, error: impl Into<SqlError>) -> StoreError {
    use rusqlite::ErrorCode::*;
    let error = error.into();
    let code = if let SqlError::Sqlite(error) = &error { error.sqlite_error_code() } else { None };
    let (cause, fix) = match code {
        Some(DiskFull | SystemIoFailure) => (Cause::Disk, "Free some space on its disk, or check the disk"),
        Some(DatabaseBusy | DatabaseLocked) => (Cause::Lock, "Close the program that holds it"),
        Some(ReadOnly | CannotOpen | PermissionDenied) => (Cause::Other, "Check its permissions"),
        _ => (Cause::Other, "It is damaged or is not a store: restore it"),
    };
    StoreError::new(path, format!("can't be used: {error}. {fix}")).because(cause)
}
