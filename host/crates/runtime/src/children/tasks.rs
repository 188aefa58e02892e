//! `team_tasks`: a team's shared list. Each call reads and changes it under one lock, so a claim is atomic.

use host_core::text::suggest;
use host_core::types::{CallError, Content, ErrorCode, ToolError};
use host_gate::Tool;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::directory::LEAD;
use super::{Call, Started, given, lifecycle, tree_effect};
use crate::agent::Agent;
use crate::mailboxes::team::{NewTask, Team, fitting};
use crate::mailboxes::{InboxKind, MailboxState};
use crate::report::from_the_host;
use crate::rights;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TeamTasks {
    action: Action,
    /// A task's number. If it is omitted, `claim` takes the first that is ready, and the others mean the one that you hold.
    task: Option<usize>,
    /// For `add`.
    title: Option<String>,
    /// For `add`: the numbers of tasks that must be done first.
    depends_on: Option<Vec<usize>>,
    /// For `add`: the only member that may claim it.
    assignee: Option<String>,
    /// For `complete`: what came of it, for those who go on from there.
    result: Option<String>,
    /// Only for a lead of several teams.
    team: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    Add,
    Claim,
    Complete,
    Release,
}

tree_effect!(TeamTasks, rights::TEAM_TASKS, |call| format!("{:?}", call.action).to_lowercase());

impl Tool for TeamTasks {
    const DESCRIPTION: &'static str = "The team's shared task list. A task can be claimed by one agent, once those that it \
        depends on are complete. `release` gives a claimed one back.";
}

impl TeamTasks {
    async fn start(self, call: &mut Call<'_>) -> Result<Started, CallError> {
        let agent = call.agent;
        agent.tree.mailboxes.change(|state| {
            let before = self.team(agent, state)?.clone();
            let (lead, actor) = match (&agent.parent, &agent.run.options.name) {
                (Some(lead), Some(name)) if before.lead != agent.agent_id => (lead, name.as_str()),
                _ => (agent, LEAD),
            };
            let mut team = before.clone();
            if matches!(self.action, Action::Add | Action::Complete) {
                team.labels.join(&agent.labels().through(format_args!("the tasks of {actor}")));
            }
            agent.receive(&before.labels);
            let result = self.apply(&mut team, actor)?;
            let ready: Vec<_> = (1..=team.tasks.len())
                .filter(|&number| team.is_ready(number) && !before.is_ready(number))
                .collect();
            let mut writes = Vec::new();
            let mut told = Vec::new();
            for member in team.members.iter().filter(|member| member.name != actor) {
                let theirs: Vec<_> = ready
                    .iter()
                    .filter(|&&number| team.tasks[number - 1].is_for(&member.name))
                    .map(|&number| team.entry(number))
                    .collect();
                if !theirs.is_empty() {
                    let text = from_the_host(
                        "Tasks are ready to be claimed.",
                        &json!({"to": member.name, "tasks": theirs}),
                    );
                    writes.push(state.send(
                        &member.child_run_id,
                        InboxKind::FromTeam,
                        text,
                        team.labels.clone(),
                    ));
                    told.push(member.child_run_id.clone());
                }
            }
            writes.push(state.save(team));
            let done = call.finish("within its team", result.to_string(), writes)?;
            told.iter()
                .filter(|member| state.claim(&lead.agent_id, member))
                .for_each(|member| lifecycle::wake(lead, member));
            Ok(done)
        })
    }

    fn team<'a>(&self, agent: &'a Agent, state: &'a MailboxState) -> Result<&'a Team, ToolError> {
        let own: Vec<_> = state.teams_of(&agent.agent_id).collect();
        let found = match given(&self.team) {
            Some(name) => own.iter().find(|team| team.name == name),
            None => own.first().filter(|team| own.len() == 1 || team.lead != agent.agent_id),
        };
        let known =
            || suggest(given(&self.team).unwrap_or_default(), own.iter().map(|team| team.name.as_str()));
        found
            .copied()
            .ok_or_else(|| ErrorCode::NotFound.error(format!("name one of your teams; {}", known())))
    }

    fn apply(self, team: &mut Team, actor: &str) -> Result<Value, ToolError> {
        let mut numbers = 1..=team.tasks.len();
        if self.task.is_some_and(|number| !numbers.contains(&number)) {
            return Err(ErrorCode::NotFound
                .error(format!("there are {} tasks, numbered from 1; list them", team.tasks.len())));
        }
        let number = match self.action {
            Action::List => return Ok(team.listing()),
            Action::Add => {
                team.add(NewTask {
                    title: self.title.unwrap_or_default(),
                    depends_on: self.depends_on,
                    assignee: self.assignee,
                })?;
                team.tasks.len()
            }
            Action::Claim => {
                let is_free = |&number: &usize| team.is_ready(number) && team.tasks[number - 1].is_for(actor);
                let number =
                    numbers.filter(|&number| self.task.is_none_or(|wanted| wanted == number)).find(is_free);
                let why = self.task.map_or("no task is ready for you".into(), |wanted| {
                    format!("you can't claim {}", team.entry(wanted))
                });
                let number = number.ok_or_else(|| {
                    ErrorCode::Conflict
                        .error(format!("{why}; take another, or end your turn until one is ready"))
                })?;
                team.tasks[number - 1].claimed_by = Some(actor.into());
                let inputs: Vec<_> =
                    team.tasks[number - 1].depends_on.iter().map(|&earlier| team.entry(earlier)).collect();
                return Ok(json!({"claimed": team.entry(number), "builds_on": inputs}));
            }
            Action::Complete | Action::Release => {
                let is_held = |&number: &usize| {
                    let task = &team.tasks[number - 1];
                    let is_own =
                        task.claimed_by.as_deref() == Some(actor) || actor == LEAD && self.task.is_some();
                    is_own && !task.is_done() && self.task.is_none_or(|wanted| wanted == number)
                };
                let number = numbers
                    .find(is_held)
                    .ok_or_else(|| ErrorCode::Conflict.error("you hold no such task; claim it first"))?;
                match self.action {
                    Action::Release => team.tasks[number - 1].claimed_by = None,
                    _ => team.tasks[number - 1].result = Some(fitting(self.result.unwrap_or_default())?),
                }
                number
            }
        };
        Ok(team.entry(number))
    }
}
