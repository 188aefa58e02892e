//! What `host serve` keeps beside the runs: their events, and its channels' records.

use serde::de::DeserializeOwned;

use super::payload::parse;
use super::read::select;
use super::{Result, Store, Write};
use crate::types::{RunId, json};

/// The kind of record that marks an inbound message as taken. These are pruned by age.
pub const SEEN: &str = "seen";

/// The kind of record that a channel keeps for a session. It is pruned with that session, since it points into its log.
pub const CONVERSATION: &str = "conversation";

impl Store {
    /// Up to `limit` of a tree's events after the one numbered `after`.
    pub async fn events(&self, root: &RunId, after: u32, limit: u32) -> Result<Vec<(u32, String)>> {
        let (sql, root) = (
            "SELECT number, body FROM events WHERE root = ? AND number > ? ORDER BY number LIMIT ?",
            root.clone(),
        );
        self.query(move |db| select(db, sql, (root.as_str(), after, limit), |_, row| row.try_into())).await
    }

    pub async fn last_event(&self, root: &RunId) -> Result<u32> {
        let (sql, root) = ("SELECT coalesce(max(number), 0) FROM events WHERE root = ?", root.clone());
        self.query(move |db| db.prepare_cached(sql)?.query_row([root.as_str()], |row| row.get(0))).await
    }

    pub async fn record_of<T: DeserializeOwned + Send + 'static>(
        &self,
        kind: &'static str,
        key: &str,
    ) -> Result<Option<T>> {
        let (sql, key) = ("SELECT body FROM records WHERE kind = ? AND key = ?", key.to_owned());
        Ok(self.query(move |db| select(db, sql, (kind, key), |db, row| parse(db, row.get(0)?))).await?.pop())
    }

    /// In the order that they were first kept.
    pub async fn records<T: DeserializeOwned + Send + 'static>(&self, kind: &'static str) -> Result<Vec<T>> {
        self.query(move |db| {
            select(db, "SELECT body FROM records WHERE kind = ? ORDER BY number", [kind], |db, row| {
                parse(db, row.get(0)?)
            })
        })
        .await
    }
}

impl Write {
    pub fn keep(kind: &'static str, key: impl Into<String>, body: &impl serde::Serialize) -> Self {
        Self::Record { kind, key: key.into(), body: Some(json(body)) }
    }

    pub fn discard(kind: &'static str, key: impl Into<String>) -> Self {
        Self::Record { kind, key: key.into(), body: None }
    }
}
