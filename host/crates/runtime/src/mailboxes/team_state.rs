//! Keeping a tree's teams, and telling a lead when its team has stopped.

use host_core::flow::Labels;
use host_core::text::one_line;
use host_core::types::{AgentId, Outcome, json};
use host_store::{NewRun, Write};
use serde_json::json;

use super::{InboxKind, MailboxState, Team};
use crate::report::from_the_host;

/// Of the tasks in the notice that all members wait.
const MAX_REPORTED_BYTES: usize = 24 << 10;

impl MailboxState {
    pub fn save(&mut self, team: Team) -> Write {
        let write = Write::Team {
            scope: self.scope.clone(),
            id: format!("{} {}", team.lead, team.name),
            body: json(&team),
        };
        self.teams.retain(|other| (&other.lead, &other.name) != (&team.lead, &team.name));
        self.teams.push(team);
        write
    }

    pub fn team_of(&self, member: &AgentId) -> Option<&Team> {
        self.teams.iter().find(|team| team.members.iter().any(|own| own.child_run_id == *member))
    }

    /// The teams that `agent` leads or is in.
    pub fn teams_of<'a>(&'a self, agent: &'a AgentId) -> impl Iterator<Item = &'a Team> {
        self.team_of(agent).into_iter().chain(self.teams.iter().filter(move |team| team.lead == *agent))
    }

    pub fn stir_team_of(&mut self, member: &AgentId) -> Option<Write> {
        let team = self.team_of(member).filter(|team| team.is_reported)?.clone();
        Some(self.save(Team { is_reported: false, ..team }))
    }

    /// For a member's run that has ended with `labels`.
    pub fn note_member(&mut self, run: &NewRun, outcome: &Outcome, labels: Labels) -> Option<Write> {
        let agent_id = run.agent_id();
        let mut team = self.team_of(&agent_id)?.clone();
        let member = team.members.iter_mut().find(|member| member.child_run_id == agent_id)?;
        member.status = outcome.status;
        if !run.options.is_sealed {
            member.last_words = one_line(&outcome.text, 500);
            team.labels.join(&labels.through(format_args!("member {}", run.name())));
        }
        Some(self.save(team))
    }

    pub fn report_idle_teams(&mut self, lead: &AgentId) -> Vec<Write> {
        let is_idle =
            |team: &&Team| team.members.iter().all(|member| self.child(lead, &member.child_run_id).is_none());
        let idle: Vec<_> = self
            .teams
            .iter()
            .filter(|team| team.lead == *lead && !team.is_reported)
            .filter(is_idle)
            .cloned()
            .collect();
        let report = |team: Team| {
            let what = match team.tasks.iter().filter(|task| !task.is_done()).count() {
                0 => "Every member of your team has stopped, and no task is left.".to_owned(),
                left => format!(
                    "Every member of your team is waiting, with {left} task(s) not done. Nothing happens until you act."
                ),
            };
            let text = from_the_host(
                &what,
                &json!({"team": team.name, "members": team.members, "tasks": team.listing_within(MAX_REPORTED_BYTES)}),
            );
            [
                self.send(lead, InboxKind::Notice, text, team.labels.clone()),
                self.save(Team { is_reported: true, ..team }),
            ]
        };
        idle.into_iter().flat_map(report).collect()
    }
}
