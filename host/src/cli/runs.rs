//! `host runs`.

use std::collections::HashMap;
use std::fmt::Write;
use std::io::IsTerminal;
use std::time::Duration;

use anyhow::Result;
use host::text::one_line;
use host::{LogEntry, LogKind, RunFilter, RunId, RunInfo, RunTree, Runs};
use host_core::text::count;
use serde_json::json;

use super::args::RunsCommand;
use super::options::Global;
use super::output::{note, print, print_json, quoted, seconds};
use super::{Exit, changes, labels, stored_runs};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(150);

pub async fn runs(command: RunsCommand, global: &Global) -> Result<Exit> {
    match command {
        RunsCommand::List { limit, search, user } => {
            let is_search = search.is_some() || user.is_some();
            let mut filter = RunFilter::default();
            filter.limit = limit;
            filter.text = search;
            filter.user = user.as_deref().map(Into::into);
            let list = match Runs::open(global.store.clone())? {
                Some(runs) => runs.list(filter).await?,
                None => Vec::new(),
            };
            match (global.json, list.is_empty()) {
                (true, _) => print_json(&list)?,
                (_, true) if is_search => note("No run matches."),
                (_, true) => note("There are no runs yet."),
                _ => print(&table(&list))?,
            }
        }
        RunsCommand::Show { run } => {
            let tree = stored_runs(global)?.show(&run.as_str().into()).await?;
            if global.json { print_json(&tree) } else { print(&overview(&tree)) }?;
        }
        RunsCommand::Log { run, follow } => {
            log(&stored_runs(global)?, &run.as_str().into(), follow, global).await?
        }
        RunsCommand::Diff { run } => {
            changes::diff(&stored_runs(global)?, &run.as_str().into(), global).await?
        }
        RunsCommand::Undo { run } => {
            return changes::undo(&stored_runs(global)?, &run.as_str().into(), global).await;
        }
        RunsCommand::Audit { run } => audit(&stored_runs(global)?, run.as_deref().map(Into::into)).await?,
        RunsCommand::Kill { run } => {
            let runs = stored_runs(global)?;
            let id = RunId::from(run.as_str());
            let killed = if run == "all" {
                runs.kill_all().await?
            } else {
                Vec::from_iter(runs.kill(&id).await?.then_some(id))
            };
            match (global.json, killed.is_empty()) {
                (true, _) => print_json(&json!({"killed": killed}))?,
                (_, true) => note("Nothing was left to kill."),
                _ => killed.iter().try_for_each(|id| print(&format!("killed {id}")))?,
            }
        }
        RunsCommand::Prune { older_than, sessions } => {
            if older_than.is_none() && std::io::stdin().is_terminal() {
                let fix = "add --older-than 30d, or --older-than 0s for all";
                return Err(host::Error::Request(format!(
                    "this deletes runs with their decisions and undo data; {fix}"
                ))
                .into());
            }
            let deleted = stored_runs(global)?.prune(older_than.unwrap_or_default(), sessions).await?;
            if global.json {
                print_json(&json!({"deleted": deleted}))
            } else {
                print(&format!("deleted {}", count(deleted as u64, "run")))
            }?;
        }
    }
    Ok(Exit::Completed)
}

async fn audit(runs: &Runs, run: Option<RunId>) -> Result<()> {
    let mut after = None;
    loop {
        let page = runs.audit(run.as_ref(), after).await?;
        let Some(last) = page.last() else { return Ok(()) };
        after = Some(last.interaction.id.clone());
        page.iter().try_for_each(print_json)?;
    }
}

fn table(list: &[RunInfo]) -> String {
    let row = |id: &str, started: &str, status: &str, agent: &str, tokens: &str, task: &str| {
        format!("{id:25}  {started:20}  {status:16}  {agent:16}  {tokens:>8}  {task}\n")
    };
    let rows = list.iter().map(|run| {
        let status = run.status.to_string();
        let tokens = run.usage.tokens().to_string();
        let session =
            run.session.as_ref().map(|name| format!("[{}] ", one_line(name, 40))).unwrap_or_default();
        row(
            run.run_id.as_str(),
            &run.started_at,
            &status,
            &one_line(&run.agent, 16),
            &tokens,
            &(session + &one_line(&run.description, 50)),
        )
    });
    [row("RUN", "STARTED", "STATUS", "AGENT", "TOKENS", "[SESSION] TASK")].into_iter().chain(rows).collect()
}

fn overview(tree: &RunTree) -> String {
    let mut text = draw(tree, None);
    for open in &tree.interactions {
        let _ = write!(
            text,
            "\nWaiting on {}, from {} ({}):\n{}",
            open.id,
            open.agent,
            open.description,
            quoted(&open.question)
        );
        text += &quoted(open.detail.as_deref().unwrap_or_default());
    }
    if !tree.text.is_empty() {
        let _ = write!(text, "\nAnswer:\n{}", quoted(&tree.text));
    }
    text
}

/// A child shows the parts of its grant that differ from its parent's.
fn draw(tree: &RunTree, parent: Option<&RunTree>) -> String {
    let RunInfo { run_id, agent, status, steps, elapsed_ms, usage, model, description, .. } = &tree.info;
    let mut text = format!(
        "{agent}  {run_id}  {status}  {}, {}, {usage}\n",
        count(*steps, "step"),
        seconds(*elapsed_ms)
    );
    let entries = tree.grant.iter().filter(|entry| parent.is_none_or(|parent| !parent.grant.contains(entry)));
    let entries = entries.map(|entry| (entry.key, entry.to_string()));
    let error = tree.error.as_ref().map(|error| ("error", one_line(error, 600)));
    let worktree = tree.worktree.as_ref().map(|worktree| ("worktree", one_line(&worktree.to_string(), 600)));
    let below: Vec<_> = tree.children.iter().chain(&tree.follow_ups).collect();
    let bar = if below.is_empty() { " " } else { "│" };
    for (key, value) in [("task", description.clone()), ("model", model.clone())]
        .into_iter()
        .chain(
            Some(&tree.info.user)
                .filter(|user| parent.is_none() && !user.is_default())
                .map(|user| ("user", one_line(user.as_str(), 300))),
        )
        .chain(tree.info.name.clone().map(|name| ("name", name)))
        .chain(error)
        .chain(worktree)
        .chain(labels::lines(&tree.labels))
        .chain(entries)
    {
        let _ = writeln!(text, "{bar} {key}: {value}");
    }
    for (index, child) in below.iter().enumerate() {
        let (branch, rest) = if index + 1 == below.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        for (number, line) in draw(child, Some(tree)).lines().enumerate() {
            let _ = writeln!(text, "{}{line}", if number == 0 { branch } else { rest });
        }
    }
    text
}

async fn log(runs: &Runs, id: &RunId, follow: bool, global: &Global) -> Result<()> {
    let mut position = 0;
    let mut names = HashMap::new();
    loop {
        // Asked first, so that the last read comes after the end.
        let goes_on = follow && runs.is_running(id).await?;
        let entries = runs.log_page(id, position).await?;
        let is_at_end = entries.is_empty();
        if !global.json && entries.iter().any(|entry| !names.contains_key(&entry.run_id)) {
            let mut pending = vec![runs.show(id).await?];
            while let Some(tree) = pending.pop() {
                names.insert(tree.info.run_id, tree.info.agent);
                pending.extend(tree.children.into_iter().chain(tree.follow_ups));
            }
        }
        for entry in entries {
            position = entry.position;
            if global.json {
                print_json(&entry)
            } else {
                print(&log_lines(&entry, names.get(&entry.run_id).map_or("", String::as_str)))
            }?;
        }
        match (is_at_end, goes_on) {
            (false, _) => {}
            (true, true) => tokio::time::sleep(FOLLOW_INTERVAL).await,
            (true, false) => return Ok(()),
        }
    }
}

pub fn log_lines(entry: &LogEntry, agent: &str) -> String {
    let (title, body) = match &entry.kind {
        LogKind::System { text, tools, .. } => {
            (format!("system, with tools [{}]", tools.join(", ")), text.as_str())
        }
        LogKind::User { text, .. } => ("user".into(), text.as_str()),
        LogKind::Assistant { text, .. } => ("assistant".into(), text.as_str()),
        LogKind::ToolCall { call_id, tool, arguments, .. } => {
            (format!("calls {tool} as {call_id}"), arguments.as_str())
        }
        LogKind::ToolResult { call_id, text, .. } => (format!("result of {call_id}"), text.as_str()),
        LogKind::Summary { text, .. } => ("compacted".into(), text.as_str()),
        LogKind::Output { text, .. } => ("guest output".into(), text.as_str()),
        LogKind::Decision(made) => {
            (format!("{} {} {}: {}", made.decision, made.tool, made.subject, made.reason), "")
        }
        LogKind::Labels(gained) => (
            labels::lines(gained)
                .map(|(label, source)| format!("{label}: {source}"))
                .collect::<Vec<_>>()
                .join("; "),
            "",
        ),
        _ => (String::new(), ""),
    };
    format!("{} {agent} {}  {}\n{}", entry.at, entry.run_id, one_line(&title, 1000), quoted(body))
}
