//! What an agent relies on that the host knows for certain. It follows each summary, which may omit any of it.

use std::collections::{BTreeMap, BTreeSet};

use host_core::text::{clip, share};
use host_core::types::{FROM_THE_HOST, Termination, ToolCall};
use host_gate::Effect;
use host_model::{Item, Message};
use host_tools::files::{EditFile, WriteFile};
use host_tools::human::Question;
use host_tools::planning::ExitPlanMode;
use host_tools::skills::LoadSkill;
use serde::Serialize;
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::children;
use crate::mailboxes::team::Team;

/// Of each list. The first entry stays, with the latest.
const MAX_ENTRIES: usize = 40;

/// What a conversation's whole log says, compacted parts too.
#[derive(Default, Serialize)]
struct Record {
    earlier_requests: Vec<String>,
    /// Each is a question and the person's answer.
    answers: Vec<[String; 2]>,
    approved_plan: Option<String>,
    /// By name, with their instructions.
    loaded_skills: BTreeMap<String, String>,
    files_changed: BTreeSet<String>,
}

/// `None` if there is nothing to say. Its texts are cut to about `room` bytes in all.
pub async fn of(agent: &Agent, conversation: u32, room: usize) -> Result<Option<String>, Termination> {
    agent.tree.store.commit().await?;
    let mut record = Record::of(agent.tree.store.conversation(&agent.run, conversation).await?);
    record.shorten(room);

    let agent_mode = &agent.gate.context().agent_mode;
    // Their branches are left out, since a sealed child may have named one.
    let kept = agent_mode.kept.iter().map(|(run, _)| json!({"child_run_id": run}));
    let mut facts = json!(record);
    facts["you_are_in_plan_mode"] = agent_mode.is_planning.then_some(true).into();
    facts["your_worktree_branch"] = agent_mode.worktree().map(|worktree| worktree.branch.as_str()).into();
    facts["worktrees_left"] = kept.collect();
    facts["sub_agents"] = children::roll_call(agent, MAX_ENTRIES).await?.into();
    let describe = |team: &Team| {
        agent.receive(&team.labels);
        let members: Vec<_> = team.members.iter().map(|member| &member.name).collect();
        json!({"team": team.name, "members": members, "tasks": team.listing_within(room)})
    };
    facts["teams"] =
        agent.tree.mailboxes.read(|state| state.teams_of(&agent.agent_id).map(describe).collect());

    let Value::Object(mut facts) = facts else { return Ok(None) };
    facts.retain(|_, value| ![Value::Null, json!([]), json!({})].contains(value));
    Ok((!facts.is_empty()).then(|| format!("{FROM_THE_HOST} {}{}", include_str!("recap.md"), json!(facts))))
}

impl Record {
    fn of(items: Vec<Item>) -> Self {
        let mut record = Self::default();
        let mut calls = Vec::new();
        for item in items {
            match item {
                Item::Message(Message::User(said)) if !said.text.starts_with(FROM_THE_HOST) => {
                    record.earlier_requests.push(said.text);
                }
                Item::Message(Message::Assistant(turn)) => calls = turn.calls().cloned().collect(),
                Item::Message(Message::Results(results)) => {
                    for (call, result) in calls.iter().zip(results) {
                        if let Ok(output) = result.output {
                            record.add_result(call, output.text);
                        }
                    }
                }
                _ => {}
            }
        }
        // A compaction keeps the latest by itself.
        record.earlier_requests.pop();
        record
    }

    fn add_result(&mut self, call: &ToolCall, result: String) {
        let argument = |name: &str| {
            let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
            arguments[name].as_str().unwrap_or_default().to_owned()
        };
        match call.name.as_str() {
            Question::KIND => self.answers.push([argument("question"), result]),
            ExitPlanMode::KIND => self.approved_plan = Some(argument("plan")),
            LoadSkill::KIND if argument("file").is_empty() => {
                _ = self.loaded_skills.entry(argument("name")).or_insert(result)
            }
            WriteFile::KIND | EditFile::KIND => _ = self.files_changed.insert(argument("file_path")),
            _ => {}
        }
    }

    fn shorten(&mut self, room: usize) {
        thin(&mut self.earlier_requests);
        thin(&mut self.answers);
        let more_files = self.files_changed.len().saturating_sub(MAX_ENTRIES);
        self.files_changed = std::mem::take(&mut self.files_changed).into_iter().take(MAX_ENTRIES).collect();
        self.files_changed.extend((more_files > 0).then(|| format!("… and {more_files} more")));

        let said = self
            .earlier_requests
            .iter_mut()
            .chain(self.answers.iter_mut().flatten())
            .chain(&mut self.approved_plan);
        let skills = self.loaded_skills.values_mut().map(|text| (text, "Load the skill again to see them."));
        let texts: Vec<_> = said.map(|text| (text, "")).chain(skills).collect();
        let each = share(texts.iter().map(|(text, _)| text.len()), room);
        for (text, advice) in texts {
            *text = clip(text, each, advice).into();
        }
    }
}

fn thin<T>(entries: &mut Vec<T>) {
    if entries.len() > MAX_ENTRIES {
        entries.drain(1..=entries.len() - MAX_ENTRIES);
    }
}
