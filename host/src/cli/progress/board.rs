//! What each agent of a tree is doing, gathered from events.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use console::{Alignment, pad_str, truncate_str};
use host::text::one_line;
use host::{Activity, Event, EventKind, Outcome, RunId, Status, Usage};
use host_core::text::count;
use serde_json::Value;

use crate::cli::output::seconds;

#[derive(Default)]
pub struct Board {
    root: Option<RunId>,
    rows: HashMap<RunId, Row>,
    models: HashSet<String>,
}

struct Row {
    agent: String,
    description: String,
    children: Vec<RunId>,
    started: Instant,
    step: u32,
    doing: String,
    /// Children that were asked for and have no slot yet.
    queued: u32,
    usage: Usage,
    ended: Option<(Status, Option<String>, u64)>,
}

impl Row {
    fn new(agent: &str, description: &str) -> Self {
        let agent = one_line(agent, 40);
        let description = one_line(description, 80);
        let started = Instant::now();
        Self {
            agent,
            description,
            children: Vec::new(),
            started,
            step: 0,
            doing: String::new(),
            queued: 0,
            usage: Usage::default(),
            ended: None,
        }
    }

    fn end(&mut self, outcome: &Outcome) {
        self.usage = outcome.usage;
        self.ended = Some((outcome.status, outcome.error.clone(), self.started.elapsed().as_millis() as u64));
    }

    fn figures(&self) -> String {
        match self.ended {
            Some((_, _, millis)) => {
                format!("{}, {}, {}", count(self.step, "step"), seconds(millis), self.usage)
            }
            None => format!(
                "step {}, {}, {}",
                self.step,
                seconds(self.started.elapsed().as_millis() as u64),
                self.usage
            ),
        }
    }

    fn draw(&self, branch: &str, width: usize) -> String {
        let (mark, state) = match &self.ended {
            Some((Status::Completed, ..)) => ("✓", String::new()),
            Some((Status::Cancelled, ..)) => ("✗", "cancelled".into()),
            Some((Status::Waiting, ..)) => ("?", "waiting".into()),
            Some((status, error, _)) => {
                ("✗", one_line(&format!("{status}: {}", error.as_deref().unwrap_or_default()), 200))
            }
            None => (
                ["◐", "◓", "◑", "◒"][self.started.elapsed().subsec_millis() as usize / 250],
                if self.queued > 0 {
                    format!("{}, {} queued", self.doing, self.queued)
                } else {
                    self.doing.clone()
                },
            ),
        };
        let title = format!("{branch}{mark} {}  {}", self.agent, self.description);
        let line = format!(
            "{} {}  {state}",
            pad_str(&title, width * 2 / 5, Alignment::Left, Some("…")),
            self.figures()
        );
        truncate_str(line.trim_end(), width.saturating_sub(1), "…").into()
    }
}

impl Board {
    pub fn update(&mut self, event: &Event) {
        let id = &event.run_id;
        match &event.kind {
            EventKind::RunStart { agent, .. } => {
                self.root = Some(id.clone());
                self.rows.insert(id.clone(), Row::new(agent, ""));
            }
            EventKind::SubAgentStart { agent, description, .. } => {
                self.rows.insert(id.clone(), Row::new(agent, description));
                if let Some(parent) =
                    event.child.as_ref().and_then(|link| self.rows.get_mut(&link.parent_run_id))
                {
                    parent.children.push(id.clone());
                    parent.queued = parent.queued.saturating_sub(1);
                }
            }
            _ => {}
        }
        let Some(row) = self.rows.get_mut(id) else { return };
        match &event.kind {
            EventKind::RunEnd(outcome) | EventKind::SubAgentEnd(outcome) => row.end(outcome),
            EventKind::Interaction { .. } => row.doing = "needs a person".into(),
            EventKind::Activity(activity) | EventKind::SubAgentChunk { chunk: activity, .. } => {
                match activity {
                    Activity::StepStart { step, .. } => {
                        (row.step, row.doing, row.queued) = (*step, "thinking".into(), 0)
                    }
                    Activity::StepEnd { usage, .. } => row.usage += *usage,
                    Activity::ToolStart { tool, .. } if tool == "subagent" => {
                        (row.doing, row.queued) = ("delegating".into(), row.queued + 1)
                    }
                    Activity::ToolEnd { tool, error: Some(_), .. } if tool == "subagent" => {
                        row.queued = row.queued.saturating_sub(1)
                    }
                    Activity::ToolStart { tool, arguments, .. } => row.doing = call_summary(tool, arguments),
                    _ => {}
                }
            }
            _ => {}
        }
    }

    pub fn is_new_model(&mut self, model: &str) -> bool {
        self.models.insert(model.into())
    }

    pub fn name(&self, id: &RunId) -> String {
        match self.rows.get(id) {
            Some(row) if row.description.is_empty() => row.agent.clone(),
            Some(row) => format!("{} ({})", row.agent, truncate_str(&row.description, 40, "…")),
            None => id.to_string(),
        }
    }

    pub fn short_name(&self, id: &RunId) -> String {
        let Some(row) = self.rows.get(id) else { return id.to_string() };
        let is_alone = self.rows.values().filter(|other| other.agent == row.agent).count() == 1;
        if is_alone { row.agent.clone() } else { self.name(id) }
    }

    pub fn ending(&self, id: &RunId) -> String {
        let Some(row @ Row { ended: Some((status, error, _)), .. }) = self.rows.get(id) else {
            return "ended".into();
        };
        let cause = error.as_ref().map(|error| format!(": {}", one_line(error, 600))).unwrap_or_default();
        format!("{status} ({}){cause}", row.figures())
    }

    pub fn root_summary(&self) -> String {
        let root = self.root.as_ref().and_then(|id| Some((id, self.rows.get(id)?)));
        root.map(|(id, row)| format!("{}: {}, {id}", row.agent, row.figures())).unwrap_or_default()
    }

    /// The whole tree or, where it is too tall, as many of the agents at work as fit.
    pub fn draw(&self, height: usize, width: usize) -> Vec<String> {
        let mut rows = self.tree();
        let total = rows.len();
        if total > height {
            rows.retain(|(_, row)| row.ended.is_none());
            rows.truncate(height - 1);
        }
        let rest = (total > height).then(|| format!("… and {} more", total - rows.len()));
        rows.iter().map(|(branch, row)| row.draw(branch, width)).chain(rest).collect()
    }

    pub fn ended_rows(&self, width: usize) -> Vec<String> {
        self.tree()
            .iter()
            .skip(1)
            .filter(|(_, row)| row.ended.is_some())
            .map(|(branch, row)| row.draw(branch, width))
            .collect()
    }

    pub fn forget_ended(&mut self) {
        self.rows.retain(|id, row| row.ended.is_none() || self.root.as_ref() == Some(id));
        let kept: HashSet<_> = self.rows.keys().cloned().collect();
        for row in self.rows.values_mut() {
            row.children.retain(|child| kept.contains(child));
        }
    }

    /// Each row after its parent, with the lines that join them.
    fn tree(&self) -> Vec<(String, &Row)> {
        let mut ordered = Vec::new();
        let mut pending: Vec<_> = self.root.iter().map(|root| (root, String::new(), String::new())).collect();
        while let Some((id, branch, indent)) = pending.pop() {
            let Some(row) = self.rows.get(id) else { continue };
            ordered.push((branch, row));
            for (from_last, child) in row.children.iter().rev().enumerate() {
                let (branch, below) = if from_last == 0 { ("└ ", "  ") } else { ("├ ", "│ ") };
                pending.push((child, format!("{indent}{branch}"), format!("{indent}{below}")));
            }
        }
        ordered
    }
}

/// A tool's name, and the argument that says most about the call.
pub fn call_summary(tool: &str, arguments: &str) -> String {
    let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
    let telling = [
        "file_path",
        "command",
        "url",
        "query",
        "pattern",
        "view",
        "path",
        "name",
        "question",
        "run",
        "to",
        "agent",
        "action",
        "team_name",
    ]
    .iter()
    .find_map(|key| arguments[key].as_str());
    // An address is worth its length, since what is sent out may be at its end.
    one_line(
        &format!("{tool} {}", telling.unwrap_or_default()),
        if arguments["url"].is_string() { 500 } else { 100 },
    )
}
