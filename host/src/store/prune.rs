//! Freeing the space that finished runs take.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, TransactionBehavior};

use super::read::{run_row, select};
use super::{CONVERSATION, Result, RunRow, SEEN, Store};

impl Store {
    /// Deletes the trees that ended before `cutoff` and can't be resumed, and says how many.
    /// A session is one conversation, so its runs go together, and only if `sessions` is set.
    pub async fn prune(&self, cutoff: Timestamp, sessions: bool) -> Result<usize> {
        let scopes = self
            .query(move |db| {
                let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
                let roots = select(&transaction, "SELECT * FROM runs WHERE parent IS NULL", [], run_row)?;
                let is_spent = |root: &&RunRow| root.final_outcome().is_some() && root.updated_at <= cutoff;
                let (spent, kept): (Vec<_>, Vec<_>) = roots.iter().partition(is_spent);
                let live_sessions: HashSet<_> =
                    kept.iter().filter_map(|root| root.run.session.as_ref()).collect();
                let mut deleted = Vec::new();
                for root in spent.iter().filter(|root| {
                    root.run.session.as_ref().is_none_or(|s| sessions && !live_sessions.contains(s))
                }) {
                    delete_tree(&transaction, root)?;
                    deleted.push(root.run.address());
                }
                // No sender tries a message again after a week.
                let stale = cutoff.min(Timestamp::now() - SignedDuration::from_hours(7 * 24));
                transaction.execute(
                    "DELETE FROM records WHERE kind = ? AND at < ?",
                    (SEEN, stale.as_millisecond()),
                )?;
                transaction.execute_batch(
                    "DELETE FROM blobs WHERE '#' || digest NOT IN (
                   SELECT payload FROM (
                     SELECT prompt AS payload FROM runs UNION ALL SELECT setup FROM runs
                     UNION ALL SELECT component FROM runs UNION ALL SELECT outcome FROM runs
                     UNION ALL SELECT result FROM calls UNION ALL SELECT body FROM log
                   ) WHERE payload LIKE '#%')",
                )?;
                transaction.commit()?;
                if !deleted.is_empty() {
                    db.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?;
                }
                Ok(deleted)
            })
            .await?;
        // Most trees never made theirs.
        scopes
            .iter()
            .filter_map(|scope| self.files_of(scope))
            .for_each(|folder| drop(std::fs::remove_dir_all(folder)));
        Ok(scopes.len())
    }
}

fn delete_tree(db: &Connection, root: &RunRow) -> rusqlite::Result<()> {
    for sql in ["DELETE FROM inbox WHERE scope = ?", "DELETE FROM teams WHERE scope = ?"] {
        db.prepare_cached(sql)?.execute([root.run.address().as_str()])?;
    }
    db.prepare_cached("DELETE FROM records WHERE kind = ? AND key = ?")?
        .execute((CONVERSATION, &root.run.session))?;
    let statements = [
        "DELETE FROM calls WHERE run IN (SELECT id FROM runs WHERE root = ?)",
        "DELETE FROM log WHERE run IN (SELECT id FROM runs WHERE root = ?)",
        "DELETE FROM interactions WHERE root = ?",
        "DELETE FROM events WHERE root = ?",
        "DELETE FROM runs WHERE root = ?",
    ];
    statements.iter().try_for_each(|sql| db.prepare_cached(sql)?.execute([root.run.id.as_str()]).map(drop))
}
