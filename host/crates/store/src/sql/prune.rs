//! Deleting finished runs, a batch at a time. A run vanishes in the first, and a prune that is cut off loses nothing.

use host_core::types::AgentId;
use jiff::{SignedDuration, Timestamp};

use super::db::{Db, Row, SqlResult};
use super::select::run_row;
use crate::rows::RunRow;
use crate::value::values;
use crate::write::{CHECKPOINT, CONVERSATION, FILES, RECENT, SEEN, SESSION_RULES, SITE};

/// No sender tries a message again after a week.
const SEEN_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);

/// Each table's key, and its column that names a run.
const TABLES: [(&str, &str, &str); 5] = [
    ("calls", "run, seq, idx, sub", "run"),
    ("log", "id", "run"),
    ("versions", "scope, file", "scope"),
    ("interactions", "number", "root"),
    ("events", "root, number", "root"),
];

/// Where a batch starts, and how many rows it may take.
#[derive(Clone, Copy)]
pub struct Batch {
    pub after: i64,
    pub size: u32,
}

#[derive(Default)]
pub struct Done {
    /// Where the next batch starts, unless this was the last.
    pub next: Option<i64>,
    /// The address of each root that it deleted.
    pub deleted: Vec<AgentId>,
}

impl Done {
    pub fn unless(has_more: bool) -> Self {
        Self { next: has_more.then_some(0), ..Self::default() }
    }
}

pub fn delete_trees(db: &dyn Db, batch: Batch, cutoff: Timestamp, sessions: bool) -> SqlResult<Done> {
    // A session is judged at its last turn.
    let sql = "SELECT * FROM runs AS own WHERE parent IS NULL AND number > ?1 AND updated_at <= ?2
               AND (session IS NULL OR ?3 AND number = (SELECT max(number) FROM runs WHERE session = own.session))
               ORDER BY number LIMIT ?4";
    let numbered = |db: &dyn Db, row: &dyn Row| Ok((row.number("number")?, run_row(db, row)?));
    let roots =
        db.select(sql, values![batch.after, cutoff.as_millisecond(), sessions, batch.size], numbered)?;
    let mut done = Done { next: roots.last().map(|(number, _)| *number), ..Done::default() };
    for (_, root) in roots {
        let turns = match &root.run.session {
            Some(name) => db.select("SELECT * FROM runs WHERE session = ?", values![name], run_row)?,
            None => vec![root],
        };
        if turns.iter().all(|turn| turn.final_outcome().is_some() && turn.updated_at <= cutoff) {
            turns.iter().try_for_each(|turn| delete_tree(db, turn))?;
            done.deleted.extend(turns.iter().map(|turn| turn.run.agent_id()));
        }
    }
    Ok(done)
}

fn delete_tree(db: &dyn Db, root: &RunRow) -> SqlResult<()> {
    let (scope, id) = (root.run.agent_id(), root.run.id.as_str());
    for table in ["inbox", "teams", "facts", "versions"] {
        db.change(&format!("DELETE FROM {table} WHERE scope = ?"), values![scope.as_str()])?;
    }
    let of_scope = [CHECKPOINT, CONVERSATION, FILES, SESSION_RULES].map(|kind| (kind, scope.as_str()));
    for (kind, key) in of_scope.into_iter().chain([(SITE, id)]) {
        db.change("DELETE FROM records WHERE kind = ? AND key = ?", values![kind, key])?;
    }
    db.change("INSERT INTO pruned SELECT id FROM runs WHERE root = ? ON CONFLICT DO NOTHING", values![id])?;
    db.change("DELETE FROM runs WHERE root = ?", values![id]).map(drop)
}

/// The rows that other tables have of deleted runs.
pub fn delete_remains(db: &dyn Db, batch: Batch) -> SqlResult<Done> {
    let runs = db.select("SELECT run FROM pruned LIMIT ?", values![batch.size], |_, row| row.text("run"))?;
    let mut room = batch.size;
    for run in &runs {
        for (table, key, column) in TABLES {
            let sql = format!(
                "DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM {table} WHERE {column} = ? LIMIT ?)"
            );
            room -= db.change(&sql, values![run, room])? as u32;
            if room == 0 {
                return Ok(Done::unless(true));
            }
        }
        db.change("DELETE FROM pruned WHERE run = ?", values![run])?;
    }
    Ok(Done::unless(!runs.is_empty()))
}

pub fn delete_seen(db: &dyn Db, batch: Batch, cutoff: Timestamp) -> SqlResult<Done> {
    let stale = cutoff.min(Timestamp::now() - SEEN_FOR).as_millisecond();
    let sql = "DELETE FROM records WHERE number IN
               (SELECT number FROM records WHERE kind = ? AND at < ? OR kind = ? AND at <= ? LIMIT ?)";
    Ok(Done::unless(db.change(sql, values![SEEN, stale, RECENT, cutoff.as_millisecond(), batch.size])? > 0))
}
