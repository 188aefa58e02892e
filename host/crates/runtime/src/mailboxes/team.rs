//! A team's members and its task list.

use host_core::flow::Labels;
use host_core::text::{clip, share, suggest};
use host_core::types::{AgentId, ErrorCode, Status, ToolError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const MAX_TASKS: usize = 100;
const MAX_TEXT_BYTES: usize = 2000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Team {
    pub lead: AgentId,
    pub name: String,
    pub members: Vec<Member>,
    pub tasks: Vec<TeamTask>,
    /// Whether the lead has been told that all wait.
    pub is_reported: bool,
    /// Those of all who have written to its tasks or left their last words.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub child_run_id: AgentId,
    pub status: Status,
    pub last_words: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TeamTask {
    pub title: String,
    /// Only earlier tasks, so there is no cycle.
    pub depends_on: Vec<usize>,
    pub assignee: Option<String>,
    pub claimed_by: Option<String>,
    /// Present once it is done.
    pub result: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTask {
    pub title: String,
    /// The numbers of earlier tasks that must be done first.
    pub depends_on: Option<Vec<usize>>,
    /// The only member that may claim it.
    pub assignee: Option<String>,
}

impl TeamTask {
    pub fn is_done(&self) -> bool {
        self.result.is_some()
    }

    pub fn is_for(&self, name: &str) -> bool {
        self.assignee.as_ref().is_none_or(|assignee| assignee == name)
    }
}

impl Team {
    pub fn add(&mut self, NewTask { title, depends_on, assignee }: NewTask) -> Result<(), ToolError> {
        let mut depends_on = depends_on.unwrap_or_default();
        let assignee = assignee.filter(|name| !name.trim().is_empty());
        depends_on.sort_unstable();
        depends_on.dedup();
        let names = self.members.iter().map(|member| member.name.as_str());
        if self.tasks.len() == MAX_TASKS {
            return Err(
                ErrorCode::Limit.error(format!("a team has at most {MAX_TASKS} tasks; make them larger"))
            );
        }
        if title.trim().is_empty() || depends_on.iter().any(|number| !(1..=self.tasks.len()).contains(number))
        {
            return Err(ErrorCode::InvalidArguments
                .error("a task needs a `title`, and can depend only on earlier ones, numbered from 1"));
        }
        if let Some(unknown) = assignee.as_deref().filter(|name| !names.clone().any(|known| known == *name)) {
            return Err(ErrorCode::NotFound
                .error(format!("the assignee is not a member; {}", suggest(unknown, names))));
        }
        self.tasks.push(TeamTask {
            title: fitting(title)?,
            depends_on,
            assignee,
            claimed_by: None,
            result: None,
        });
        Ok(())
    }

    pub fn listing(&self) -> Value {
        (1..=self.tasks.len()).map(|number| self.entry(number)).collect()
    }

    /// With its titles and results cut to about `room` bytes in all.
    pub fn listing_within(&self, room: usize) -> Value {
        let mut short = self.clone();
        let texts: Vec<_> = short
            .tasks
            .iter_mut()
            .flat_map(|task| [&mut task.title].into_iter().chain(&mut task.result))
            .collect();
        let each = share(texts.iter().map(|text| text.len()), room);
        for text in texts {
            *text = clip(text, each, "The list of tasks has them.").into();
        }
        short.listing()
    }

    pub fn is_ready(&self, number: usize) -> bool {
        let is_unblocked =
            |task: &TeamTask| task.depends_on.iter().all(|earlier| self.tasks[earlier - 1].is_done());
        self.tasks
            .get(number - 1)
            .is_some_and(|task| task.claimed_by.is_none() && !task.is_done() && is_unblocked(task))
    }

    pub fn entry(&self, number: usize) -> Value {
        let task = &self.tasks[number - 1];
        let state = match &task.claimed_by {
            _ if task.is_done() => "done",
            Some(_) => "claimed",
            None if self.is_ready(number) => "ready",
            None => "blocked",
        };
        let (mut entry, Value::Object(fields)) = (json!({"task": number, "state": state}), json!(task))
        else {
            return Value::Null;
        };
        fields
            .into_iter()
            .filter(|(_, value)| !value.is_null() && *value != json!([]))
            .for_each(|(key, value)| entry[key] = value);
        entry
    }
}

pub fn fitting(text: String) -> Result<String, ToolError> {
    let too_long = || {
        ErrorCode::TooLarge.error(format!(
            "a title or result is limited to {MAX_TEXT_BYTES} bytes; put the rest in @scratch/"
        ))
    };
    Some(text).filter(|text| text.len() <= MAX_TEXT_BYTES).ok_or_else(too_long)
}
