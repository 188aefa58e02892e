//! The tools of MCP servers. A local server runs in the command sandbox, once for each distinct grant, so it can do no
//! more than its caller. A remote one can't be confined, so a child gets its tools only by name.

mod catalog;
mod connection;
mod tools;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

pub use catalog::{Catalog, Listed};
use connection::Connection;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
pub use tools::{CallTool, ToolSearch};

use crate::command::Site;
use crate::git::Worktree;
use crate::types::{Digest, ToolError, json};

const IDLE_CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// One agent's way to the servers.
#[derive(Clone)]
pub struct Access {
    pub catalog: Arc<Catalog>,
    pub pool: Arc<Pool>,
    /// The aliases that it may call.
    pub tools: Arc<BTreeSet<String>>,
}

/// The servers that one tree of agents has started.
#[derive(Default)]
pub struct Pool(Mutex<HashMap<Digest, Entry>>);

struct Entry {
    worktree: Option<Worktree>,
    may_write: bool,
    connection: Arc<OnceCell<Arc<Connection>>>,
}

impl Entry {
    /// A call holds the cell while the server starts, and the connection after that.
    fn is_idle(&self) -> bool {
        Arc::strong_count(&self.connection) == 1
            && self.connection.get().is_none_or(|open| Arc::strong_count(open) == 1)
    }
}

impl Pool {
    /// A server that has died is started again.
    async fn connection(
        &self,
        catalog: &Catalog,
        server: &str,
        site: &Site,
        may_write: bool,
    ) -> Result<Arc<Connection>, ToolError> {
        let (grant, worktree) = (&site.grant, &site.worktree);
        let key = Digest::of(json(&(
            server,
            may_write,
            worktree,
            &grant.workspace,
            &grant.writable,
            &grant.protected,
            &grant.hide,
            &grant.network,
        )));
        let cell = {
            let mut entries = self.0.lock();
            entries
                .retain(|_, entry| !entry.connection.get().is_some_and(|connection| connection.is_closed()));
            entries
                .entry(key)
                .or_insert_with(|| Entry {
                    worktree: worktree.clone(),
                    may_write,
                    connection: Arc::default(),
                })
                .connection
                .clone()
        };
        let site = Site::new(grant.clone(), worktree.clone(), None);
        cell.get_or_try_init(|| async {
            Connection::open(catalog, server, site.into(), may_write).await.map(Arc::new)
        })
        .await
        .cloned()
    }

    /// Git waits for all that may write where it works. So while `work` goes on, such servers stop between their
    /// calls. They start again on the next.
    pub async fn make_way_for<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            self.stop(|entry| entry.may_write && entry.is_idle()).await;
            if let Ok(value) = tokio::time::timeout(IDLE_CHECK_INTERVAL, &mut work).await {
                return value;
            }
        }
    }

    pub async fn stop_in(&self, worktree: &Worktree) {
        self.stop(|entry| entry.worktree.as_ref() == Some(worktree)).await;
    }

    pub async fn stop_all(&self) {
        self.stop(|_| true).await;
    }

    async fn stop(&self, is_meant: impl Fn(&Entry) -> bool) {
        let stopped: Vec<_> = self
            .0
            .lock()
            .extract_if(|_, entry| is_meant(entry))
            .filter_map(|(_, entry)| entry.connection.get().cloned())
            .collect();
        futures_util::future::join_all(stopped.iter().map(|connection| connection.close())).await;
    }
}
