//! Teams: named background children under one grant, who may message each other.

use std::collections::HashSet;

use host_core::grant::{Budget, Grant};
use host_core::text::is_identifier;
use host_core::types::{CallError, Content, ErrorCode, Status, ToolError};
use host_gate::{SchemaContext, Tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::delegate::{Delegation, cannot_start};
use super::{Call, Started, choose, given, lifecycle, tree_effect};
use crate::agent::Agent;
use crate::mailboxes::team::{Member, NewTask, Team};
use crate::rights;

const MAX_MEMBERS: usize = 32;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TeamCreate {
    team_name: String,
    /// The goal, which every member reads.
    description: String,
    agents: Vec<NewMember>,
    /// The shared list to start with. Tasks are numbered from 1.
    tasks: Option<Vec<NewTask>>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewMember {
    name: String,
    /// Which sub-agent it is.
    agent: Option<String>,
    /// Its own part.
    prompt: Option<String>,
}

tree_effect!(TeamCreate, rights::TEAM_CREATE, |call| call.team_name.clone());

impl Tool for TeamCreate {
    const DESCRIPTION: &'static str = "Starts named sub-agents in the background that can message each other and share a \
        task list. Use it where they must coordinate; for independent work, plain sub-agents cost less. Each member has \
        only the permissions that all of them have. You are told when the whole team has stopped.";

    fn tailor(schema: &mut Value, offer: &SchemaContext) {
        let names = offer.subagents.entries.iter().map(|entry| entry.name.as_str());
        schema["properties"]["agents"]["items"]["properties"]["agent"]["enum"] = names.collect();
    }
}

impl TeamCreate {
    async fn start(self, call: &mut Call<'_>) -> Result<Started, CallError> {
        let lead = call.agent;
        self.validate(lead)?;
        let grant = self.shared_grant(lead)?;
        let mut candidates = Vec::new();
        let names: Vec<_> = self.agents.iter().map(|member| member.name.as_str()).collect();
        for NewMember { name, agent, prompt } in &self.agents {
            let brief = format!(
                "You are `{name}` in the team `{}`, whose members are {}.",
                self.team_name,
                names.join(", ")
            );
            let prompt = format!(
                "{brief} {}\nThe team's goal: {}\n\n{}",
                include_str!("team.md"),
                self.description,
                given(prompt).unwrap_or_default()
            );
            let delegation =
                Delegation::in_background(given(agent).unwrap_or_default(), Some(name.clone()), prompt);
            candidates.push(delegation.prepare(call, Some((&self.team_name, &grant))).await?.0);
        }
        let member = |(name, prepared): (&&str, &lifecycle::PreparedChild)| Member {
            name: (*name).into(),
            child_run_id: prepared.run.agent_id(),
            status: Status::Running,
            last_words: String::new(),
        };
        let members = names.iter().zip(&candidates).map(member).collect();
        let mut team = Team {
            lead: lead.agent_id.clone(),
            name: self.team_name,
            members,
            tasks: Vec::new(),
            is_reported: false,
            labels: lead.labels(),
        };
        self.tasks.into_iter().flatten().try_for_each(|task| team.add(task))?;
        lead.meter.admit_children(candidates.len() as u32)?;
        let mut children = Vec::new();
        let mut writes = Vec::new();
        for prepared in candidates {
            let (child, theirs) = prepared.register(lead).await?;
            children.push(child);
            writes.extend(theirs);
        }
        let members: Vec<_> = team
            .members
            .iter()
            .map(|member| json!({"name": member.name, "child_run_id": member.child_run_id}))
            .collect();
        let result =
            json!({"team": team.name, "members": members, "next": "End your turn to wait. Don't poll."});
        let started = lead.tree.mailboxes.change(|state| {
            for child in children.iter() {
                state.open(&lead.agent_id, &child.agent_id, None);
            }
            writes.push(state.save(team));
            call.finish("within the grant", result.to_string(), writes)
        })?;
        for child in children {
            lifecycle::spawn_background(lead, child);
        }
        Ok(started)
    }

    fn validate(&self, lead: &Agent) -> Result<(), ToolError> {
        let names: HashSet<_> =
            self.agents.iter().map(|member| member.name.trim()).filter(|name| !name.is_empty()).collect();
        let is_same = |team: &Team| team.lead == lead.agent_id && team.name == self.team_name;
        if !is_identifier(&self.team_name) {
            Err(ErrorCode::InvalidArguments.error("`team_name` must be 1 to 64 letters, digits, `_` or `-`"))
        } else if !(1..=MAX_MEMBERS).contains(&self.agents.len()) || names.len() < self.agents.len() {
            Err(ErrorCode::InvalidArguments
                .error(format!("a team has 1 to {MAX_MEMBERS} members, each with a name of its own")))
        } else if lead.tree.mailboxes.read(|state| state.teams.iter().any(is_same)) {
            Err(ErrorCode::Conflict
                .error("you have a team of that name; message its members, or choose another name"))
        } else {
            Ok(())
        }
    }

    /// A message could else have a wider member act for a narrower one.
    fn shared_grant(&self, lead: &Agent) -> Result<Grant, ToolError> {
        self.agents.iter().try_fold(Grant::unlimited(), |shared, member| {
            let entry = choose(
                lead,
                given(&member.agent).or(lead.profile.subagents.default.as_deref()).unwrap_or_default(),
            )?;
            let declared = entry
                .load(lead.profile.aliases())
                .and_then(|config| config.declared(&lead.profile.grant().workspace));
            let declared =
                Grant { budget: Budget::default(), ..declared.map_err(|cause| cannot_start(entry, cause))? };
            shared.narrow(&declared).map_err(|disjoint| {
                ErrorCode::Denied.error(format!("a team shares one grant, and {disjoint}"))
            })
        })
    }
}
