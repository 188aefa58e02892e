//! Each kind of write, as SQL.

use host_core::types::{AgentId, Digest, Outcome, RunId, json};

use super::blobs::{pack, pack_text, put};
use super::db::{SqlResult, Statements};
use crate::payload::Payload;
use crate::rows::{Call, Component, NewRun, Progress, StoredInteraction};
use crate::value::values;
use crate::write::{CHECKPOINT, Write};

pub fn apply(db: &mut dyn Statements, write: &Write, now: i64) -> SqlResult<()> {
    match write {
        Write::Start { run, setup, component } => start(db, run, setup, component.as_ref(), now),
        Write::Resume { run, model, setup } => {
            let setup = pack(db, setup.clone())?;
            let sql =
                "UPDATE runs SET status = 'running', queued = false, outcome = NULL, model = ?, setup = ?,
                       updated_at = ? WHERE id = ?";
            db.add(sql, values![model, setup, now, run.as_str()])
        }
        Write::Setup { run, setup } => {
            let setup = pack(db, setup.clone())?;
            db.add("UPDATE runs SET setup = ? WHERE id = ?", values![setup, run.as_str()])
        }
        Write::Version { run, file, content } => {
            let sql =
                "INSERT INTO versions SELECT coalesce(session, follows, id), ?, ? FROM runs WHERE id = ?
                       ON CONFLICT (scope, file) DO UPDATE SET content = excluded.content";
            db.add(sql, values![file.as_str(), content.as_ref().map(Digest::as_str), run.as_str()])
        }
        Write::Progress { run, progress } => db.add(
            "UPDATE runs SET progress = ?, updated_at = ? WHERE id = ?",
            values![json(&progress), now, run.as_str()],
        ),
        Write::AgentMode { run, agent_mode } => {
            db.add("UPDATE runs SET stance = ? WHERE id = ?", values![agent_mode, run.as_str()])
        }
        Write::Labels { run, labels } => {
            db.add("UPDATE runs SET labels = ? WHERE id = ?", values![json(&labels), run.as_str()])
        }
        Write::Fact { scope, body } => {
            db.add("INSERT INTO facts (scope, body) VALUES (?, ?)", values![scope.as_str(), body])
        }
        Write::End { run, outcome } => end(db, run, outcome, now),
        Write::RequestKill { run } => {
            db.add("UPDATE runs SET kill_requested = true WHERE id = ?", values![run.as_str()])
        }
        Write::Call { run, call } => record_call(db, run, call),
        Write::OpenSession { run } => {
            db.add("UPDATE runs SET session = id WHERE id = ?", values![run.as_str()])
        }
        Write::Log { run, conversation, body } => {
            let body = pack(db, body.clone())?;
            let sql = "INSERT INTO log (run, at, conversation, body) VALUES (?, ?, ?, ?)";
            db.add(sql, values![run.as_str(), now, *conversation, body])
        }
        Write::Ask { root, asked } => ask(db, root, asked, now),
        Write::Withdraw { id } => db.add(
            "UPDATE interactions SET withdrawn = true WHERE id = ? AND answer IS NULL",
            values![id.as_str()],
        ),
        Write::PutMessage { scope, id, body } => {
            let sql = "INSERT INTO inbox (id, scope, body) VALUES (?, ?, ?)
                       ON CONFLICT (id) DO UPDATE SET body = excluded.body";
            db.add(sql, values![id, scope.as_str(), body])
        }
        Write::TakeMessage { id } => db.add("DELETE FROM inbox WHERE id = ?", values![id]),
        Write::Team { scope, id, body } => {
            let sql = "INSERT INTO teams VALUES (?, ?, ?) ON CONFLICT (scope, id) DO UPDATE SET body = excluded.body";
            db.add(sql, values![scope.as_str(), id, body])
        }
        Write::Events { root, last, lines } => {
            let sql = "INSERT INTO events VALUES (?, ?, ?) ON CONFLICT (root, number) DO UPDATE SET body = excluded.body";
            db.add(sql, values![root.as_str(), *last, lines])
        }
        Write::Queued { run, is_queued } => {
            db.add("UPDATE runs SET queued = ? WHERE id = ?", values![*is_queued, run.as_str()])
        }
        Write::Supersede { session, from } => {
            db.add("DELETE FROM records WHERE kind = ? AND key = ?", values![CHECKPOINT, session])?;
            let sql = "UPDATE runs SET superseded = true
                       WHERE session = ? AND number >= (SELECT number FROM runs WHERE id = ?)";
            db.add(sql, values![session, from.as_str()])
        }
        Write::Spend { user, day, cost } => {
            let sql =
                "INSERT INTO spending VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET cost = cost + excluded.cost";
            db.add(sql, values![user.as_str(), day.to_string(), *cost])
        }
        Write::Record { kind, key, body: Some(body) } => {
            let sql = "INSERT INTO records (kind, key, at, body) VALUES (?, ?, ?, ?)
                       ON CONFLICT (kind, key) DO UPDATE SET at = excluded.at, body = excluded.body";
            db.add(sql, values![&**kind, key, now, body])
        }
        Write::Record { kind, key, body: None } => {
            db.add("DELETE FROM records WHERE kind = ? AND key = ?", values![&**kind, key])
        }
    }
}

fn start(
    db: &mut dyn Statements,
    run: &NewRun,
    setup: &Payload,
    component: Option<&Component>,
    now: i64,
) -> SqlResult<()> {
    let prompt = pack(db, json(&run.prompt))?;
    let setup = pack(db, setup.clone())?;
    let component = component.map(|component| put(db, &component.digest, &component.bytes)).transpose()?;
    db.add(
        r#"INSERT INTO runs (id, root, parent, session, agent, description, model, prompt, setup, component,
                             seed, progress, started_at, updated_at, status, owner, follows, terms, "user")
           VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?13, ?13, 'running', ?, ?, ?, ?)"#,
        values![
            run.id.as_str(),
            run.root.as_str(),
            run.parent.as_ref().map(RunId::as_str),
            run.session.as_deref(),
            &run.agent,
            &run.description,
            &run.model,
            prompt,
            setup,
            component,
            &run.seed[..],
            json(&Progress::default()),
            now,
            run.owner.as_ref().map(AgentId::as_str),
            run.follows.as_ref().map(RunId::as_str),
            json(&run.options),
            run.user.as_str(),
        ],
    )
}

fn end(db: &mut dyn Statements, run: &RunId, outcome: &Outcome, now: i64) -> SqlResult<()> {
    if !outcome.resumable {
        let sql = "UPDATE interactions SET withdrawn = true
                   WHERE root = (SELECT root FROM runs WHERE id = ?1) AND run = ?1 AND answer IS NULL";
        db.add(sql, values![run.as_str()])?;
    }
    let packed = pack(db, json(&outcome))?;
    let sql = "UPDATE runs SET status = ?, outcome = ?, updated_at = ?, kill_requested = kill_requested AND ? WHERE id = ?";
    db.add(sql, values![outcome.status.to_string(), packed, now, outcome.resumable, run.as_str()])
}

fn record_call(db: &mut dyn Statements, run: &RunId, call: &Call) -> SqlResult<()> {
    let Call { position, kind, subject, request, intent, result } = call;
    let result = result.as_deref().map(|result| pack_text(db, result)).transpose()?;
    db.add(
        "INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (run, seq, idx, sub) DO UPDATE
         SET kind = excluded.kind, subject = excluded.subject, request = excluded.request,
             intent = excluded.intent, result = excluded.result",
        values![
            run.as_str(),
            position.seq,
            position.idx,
            position.sub,
            kind,
            subject,
            request.as_str(),
            intent.as_deref(),
            result
        ],
    )
}

fn ask(db: &mut dyn Statements, root: &RunId, asked: &StoredInteraction, now: i64) -> SqlResult<()> {
    let StoredInteraction { interaction, position, fingerprint, .. } = asked;
    db.add(
        "INSERT INTO interactions (id, root, run, seq, idx, sub, fingerprint, body, asked_at)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        values![
            interaction.id.as_str(),
            root.as_str(),
            interaction.asker_run_id.as_str(),
            position.seq,
            position.idx,
            position.sub,
            fingerprint.as_str(),
            json(&interaction),
            now,
        ],
    )
}
