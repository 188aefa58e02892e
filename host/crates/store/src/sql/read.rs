//! Every question put to the store.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use async_trait::async_trait;
use host_core::types::{AgentId, Digest, InteractionId, RunId, UserId};
use jiff::civil::Date;

use super::blobs::{self, parse, unpack};
use super::db::{Db, Engine, Row, damaged};
use super::interactions;
use super::select::{call, conditions, run_row, status};
use crate::error::Result;
use crate::interactions::{InteractionQuery, InteractionRow};
use crate::rows::{
    Call, Component, DescendantRow, LogRow, LogScope, NewRun, RootQuery, RunRow, SpendingRow,
    StoredInteraction, StoredTree,
};
use crate::traits::{Reader, Tables};
use crate::value::{Value, values};

/// The ids of the run `?1` and its descendants.
const SUBTREE: &str = "WITH RECURSIVE
    tree AS MATERIALIZED (SELECT id, parent FROM runs WHERE root = (SELECT root FROM runs WHERE id = ?1)),
    subtree(id) AS (SELECT ?1 UNION ALL SELECT tree.id FROM tree JOIN subtree ON tree.parent = subtree.id)";

const LOG_PAGE_ROWS: usize = 2000;
const LOG_PAGE_BYTES: usize = 4 << 20;
const EVENT_PAGE_ROWS: u32 = 100;

fn runs_of_subtree() -> String {
    format!("{SUBTREE} SELECT * FROM runs WHERE id IN (SELECT id FROM subtree) ORDER BY number")
}

#[async_trait]
impl<E: Engine> Reader for E {
    async fn run(&self, id: &RunId) -> Result<Option<RunRow>> {
        Ok(runs(self, "SELECT * FROM runs WHERE id = ?".into(), vec![text(id)]).await?.pop())
    }

    async fn subtree(&self, id: &RunId) -> Result<Vec<RunRow>> {
        runs(self, runs_of_subtree(), vec![text(id)]).await
    }

    async fn tree_json(&self, top: &RunId) -> Result<Option<StoredTree<String>>> {
        let Some(root) = self.run(top).await?.map(|row| row.run.root) else { return Ok(None) };
        // Before the rows, or a run that ended between the two would seem to have crashed.
        let has_owner = self.has_owner(&root).await?;
        let top = top.clone();
        self.query(move |db| {
            let sql = runs_of_subtree();
            let mut setups = HashMap::<String, Arc<String>>::new();
            let runs = db.select(&sql, values![top.as_str()], |db, row| {
                let setup = match setups.entry(row.text("setup")?) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(unpack(db, row.text("setup")?)?.into()),
                };
                Ok((run_row(db, row)?, setup.clone()))
            })?;
            Ok(Some(StoredTree { runs, interactions: interactions::of_tree(db, &root)?, has_owner }))
        })
        .await
    }

    async fn roots(&self, query: RootQuery) -> Result<Vec<RunRow>> {
        let RootQuery { limit, before, status, user, session, is_last_turn } = query;
        let (mut clauses, mut params) = conditions([
            ("number < (SELECT number FROM runs WHERE id = ?)", before.map(|id| id.to_string())),
            ("status = ?", status.map(|status| status.to_string())),
            (r#""user" = ?"#, user.map(|user| user.to_string())),
            ("session = ?", session),
        ]);
        if is_last_turn {
            clauses += " AND number = (SELECT max(number) FROM runs WHERE session = own.session)";
        }
        let sql =
            format!("SELECT * FROM runs AS own WHERE parent IS NULL{clauses} ORDER BY number DESC LIMIT ?");
        params.push(limit.into());
        runs(self, sql, params).await
    }

    async fn last_turn(&self, session: &str) -> Result<Option<RunRow>> {
        Ok(runs(
            self,
            "SELECT * FROM runs WHERE session = ? ORDER BY number DESC LIMIT 1".into(),
            vec![text(session)],
        )
        .await?
        .pop())
    }

    async fn unfinished_roots(&self) -> Result<Vec<RunRow>> {
        let sql = "SELECT * FROM runs WHERE parent IS NULL AND status IN ('running', 'waiting', 'failed')
                   ORDER BY number";
        Ok(runs(self, sql.into(), Vec::new())
            .await?
            .into_iter()
            .filter(|root| root.final_outcome().is_none())
            .collect())
    }

    async fn session(&self, name: &str) -> Result<Vec<RunRow>> {
        runs(self, "SELECT * FROM runs WHERE session = ? ORDER BY number".into(), vec![text(name)]).await
    }

    async fn turns(&self, run: &NewRun) -> Result<Vec<RunRow>> {
        let sql = "SELECT * FROM runs WHERE id = ?1 OR follows = ?1 ORDER BY number";
        match &run.session {
            Some(name) => self.session(name).await,
            None => runs(self, sql.into(), vec![text(run.first())]).await,
        }
    }

    async fn descendants(&self, agent_id: &AgentId) -> Result<Vec<DescendantRow>> {
        let sql = "WITH RECURSIVE below(address) AS (SELECT ? UNION SELECT id FROM runs JOIN below ON owner = address)
                   SELECT id, root, owner, follows, terms, agent, description, status, progress, updated_at
                   FROM runs WHERE owner IN (SELECT address FROM below) ORDER BY number";
        let row = |db: &dyn Db, row: &dyn Row| {
            Ok(DescendantRow {
                id: row.id("id")?,
                root: row.id("root")?,
                owner: row.id("owner")?,
                follows: row.optional_id("follows")?,
                options: parse(db, row.text("terms")?)?,
                agent: row.text("agent")?,
                description: row.text("description")?,
                status: status(row)?,
                progress: parse(db, row.text("progress")?)?,
                updated_at: row.time("updated_at")?,
            })
        };
        let agent_id = agent_id.clone();
        self.query(move |db| db.select(sql, values![agent_id.as_str()], row)).await
    }

    async fn inbox_json(&self, scope: &AgentId) -> Result<Vec<String>> {
        bodies(self, "SELECT body FROM inbox WHERE scope = ? ORDER BY number", vec![text(scope)]).await
    }

    async fn teams_json(&self, scope: &AgentId) -> Result<Vec<String>> {
        bodies(self, "SELECT body FROM teams WHERE scope = ? ORDER BY id", vec![text(scope)]).await
    }

    async fn facts_json(&self, scope: &AgentId) -> Result<Vec<String>> {
        bodies(self, "SELECT body FROM facts WHERE scope = ? ORDER BY number", vec![text(scope)]).await
    }

    async fn setup_json(&self, id: &RunId) -> Result<Option<String>> {
        Ok(bodies(self, "SELECT setup AS body FROM runs WHERE id = ?", vec![text(id)]).await?.pop())
    }

    async fn component(&self, digest: Digest) -> Result<Component> {
        self.query(move |db| {
            Ok(Component { bytes: blobs::get(db, digest.as_str())?.into(), digest: digest.clone() })
        })
        .await
    }

    async fn calls(&self, id: &RunId) -> Result<Vec<Call>> {
        let id = id.clone();
        self.query(move |db| {
            db.select("SELECT * FROM calls WHERE run = ? ORDER BY seq, idx, sub", values![id.as_str()], call)
        })
        .await
    }

    async fn unfinished_calls(&self, root: &RunId) -> Result<Vec<(RunId, Call)>> {
        let sql = "SELECT calls.* FROM runs JOIN calls ON run = id WHERE root = ? AND result IS NULL";
        let root = root.clone();
        self.query(move |db| {
            db.select(sql, values![root.as_str()], |db, row| Ok((row.id("run")?, call(db, row)?)))
        })
        .await
    }

    async fn conversation_json(
        &self,
        run: &NewRun,
        number: u32,
        after: Option<&RunId>,
    ) -> Result<Vec<String>> {
        let sql = "SELECT body FROM log WHERE conversation = ?1 AND run IN (
                       SELECT ?2
                       UNION SELECT id FROM runs WHERE ?1 = 0 AND ?3 IS NULL AND (id = ?4 OR follows = ?4)
                       UNION SELECT id FROM runs WHERE ?1 = 0 AND session = ?3 AND NOT superseded
                           AND number > coalesce((SELECT number FROM runs WHERE id = ?5), 0)
                   ) ORDER BY id";
        let params = vec![
            number.into(),
            run.id.to_string().into(),
            run.session.clone().into(),
            run.first().to_string().into(),
            after.map(RunId::to_string).into(),
        ];
        bodies(self, sql, params).await
    }

    async fn versions(&self, run: &NewRun) -> Result<Vec<(Digest, Option<Digest>)>> {
        let scope = run.agent_id();
        let version = |_: &dyn Db, row: &dyn Row| Ok((row.id("file")?, row.optional_id("content")?));
        self.query(move |db| {
            db.select("SELECT * FROM versions WHERE scope = ?", values![scope.as_str()], version)
        })
        .await
    }

    async fn log(&self, run: &RunId, scope: LogScope, after: i64) -> Result<Vec<LogRow>> {
        let runs = match scope {
            LogScope::Tree | LogScope::TreeRecords => {
                "SELECT id FROM subtree UNION SELECT id FROM runs WHERE follows = ?1"
            }
            LogScope::Own => "?1",
        };
        let kind = if scope == LogScope::TreeRecords { "AND conversation IS NULL" } else { "" };
        let sql = format!(
            "{SUBTREE} SELECT * FROM log WHERE id IN (
                 SELECT id FROM log WHERE run IN ({runs}) AND id > ?2 {kind} ORDER BY id LIMIT {LOG_PAGE_ROWS}
             ) ORDER BY id"
        );
        let run = run.clone();
        self.query(move |db| {
            let mut page = Vec::new();
            let mut bytes = 0;
            db.scan(&sql, values![run.as_str(), after], &mut |row| {
                let body = unpack(db, row.text("body")?)?;
                bytes += body.len();
                page.push(LogRow { id: row.number("id")?, run: row.id("run")?, at: row.time("at")?, body });
                Ok(bytes < LOG_PAGE_BYTES)
            })?;
            Ok(page)
        })
        .await
    }

    async fn interactions(&self, root: &RunId) -> Result<Vec<StoredInteraction>> {
        let root = root.clone();
        self.query(move |db| interactions::of_tree(db, &root)).await
    }

    async fn answered(&self, root: &RunId) -> Result<Vec<InteractionId>> {
        let sql = "SELECT id FROM interactions WHERE root = ? AND answer IS NOT NULL";
        let root = root.clone();
        self.query(move |db| db.select(sql, values![root.as_str()], |_, row| row.id("id"))).await
    }

    async fn interaction(&self, id: &InteractionId) -> Result<Option<InteractionRow>> {
        let id = id.clone();
        self.query(move |db| interactions::one(db, &id)).await
    }

    async fn find_interactions(&self, query: InteractionQuery) -> Result<Vec<InteractionRow>> {
        self.query(move |db| interactions::find(db, &query)).await
    }

    async fn count_interactions(&self, query: InteractionQuery) -> Result<u32> {
        self.query(move |db| interactions::count(db, &query)).await
    }

    async fn spending(&self, user: Option<&UserId>, since: Date) -> Result<Vec<SpendingRow>> {
        let (clauses, params) = conditions([
            ("day >= ?", Some(since.to_string())),
            (r#""user" = ?"#, user.map(UserId::to_string)),
        ]);
        let sql = format!(
            r#"SELECT day, "user", sum(cost) AS cost FROM spending WHERE true{clauses} GROUP BY 1, 2 ORDER BY 1, 2"#
        );
        let row = |_: &dyn Db, row: &dyn Row| {
            let day = row.text("day")?.parse().map_err(damaged)?;
            Ok(SpendingRow { day, user: row.id("user")?, cost: row.real("cost")? })
        };
        self.query(move |db| db.select(&sql, &params, row)).await
    }

    async fn kill_requests(&self, root: &RunId) -> Result<Vec<RunId>> {
        let sql = "SELECT id FROM runs WHERE root = ? AND kill_requested";
        let root = root.clone();
        self.query(move |db| db.select(sql, values![root.as_str()], |_, row| row.id("id"))).await
    }

    async fn events(&self, root: &RunId, after: u32) -> Result<Vec<(u32, String)>> {
        let sql = "SELECT number, body FROM events WHERE root = ? AND number > ? ORDER BY number LIMIT ?";
        let root = root.clone();
        let rows: Vec<(u32, String)> = self
            .query(move |db| {
                db.select(sql, values![root.as_str(), after, EVENT_PAGE_ROWS], |_, row| {
                    Ok((row.number("number")?, row.text("body")?))
                })
            })
            .await?;
        let numbered = rows
            .iter()
            .flat_map(|(last, lines)| (last + 1 - lines.lines().count() as u32..).zip(lines.lines()));
        Ok(numbered
            .filter(|(number, _)| *number > after)
            .map(|(number, body)| (number, body.into()))
            .collect())
    }

    async fn last_event(&self, root: &RunId) -> Result<u32> {
        let sql = "SELECT coalesce(max(number), 0) AS count FROM events WHERE root = ?";
        let root = root.clone();
        self.query(move |db| db.count(sql, values![root.as_str()])).await
    }

    async fn record_json(&self, kind: &str, key: &str) -> Result<Option<String>> {
        let sql = "SELECT body FROM records WHERE kind = ? AND key = ?";
        Ok(bodies(self, sql, vec![text(kind), text(key)]).await?.pop())
    }

    async fn records_json(&self, kind: &str) -> Result<Vec<String>> {
        bodies(self, "SELECT body FROM records WHERE kind = ? ORDER BY number", vec![text(kind)]).await
    }

    async fn other_records(&self, kind: &str, key: &str) -> Result<(usize, usize)> {
        let sql = "SELECT count(*) AS count, coalesce(sum(octet_length(body)), 0) AS bytes
                   FROM records WHERE kind = ? AND key <> ?";
        let params = [text(kind), text(key)];
        let row = |_: &dyn Db, row: &dyn Row| Ok((row.number("count")?, row.number("bytes")?));
        Ok(self.query(move |db| db.select(sql, &params, row)).await?.pop().unwrap_or_default())
    }
}

#[async_trait]
impl<E: Engine> Tables for E {
    async fn run_sql(
        &self,
        sql: String,
        params: Vec<Value<'static>>,
        columns: &'static [&'static str],
    ) -> Result<Vec<Vec<Value<'static>>>> {
        let read = move |_: &dyn Db, row: &dyn Row| {
            columns.iter().map(|column| Ok(row.value(column)?.into_owned())).collect()
        };
        self.query(move |db| db.select(&sql, &params, read)).await
    }
}

async fn bodies(engine: &impl Engine, sql: &'static str, params: Vec<Value<'static>>) -> Result<Vec<String>> {
    engine.query(move |db| db.select(sql, &params, |db, row| unpack(db, row.text("body")?))).await
}

async fn runs(engine: &impl Engine, sql: String, params: Vec<Value<'static>>) -> Result<Vec<RunRow>> {
    engine.query(move |db| db.select(&sql, &params, run_row)).await
}

fn text(text: impl ToString) -> Value<'static> {
    text.to_string().into()
}
