//! Starting a run for a user, in a session of their own, and only once for one key.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use axum::http::StatusCode;
use host_core::types::{Digest, RunId};
use host_runtime::Task;
use host_runtime::service::{Change, Launch, Origin, SEEN};
use serde::{Deserialize, Serialize};

use super::scope::Scope;
use crate::error::{ApiError, ApiResult};

const MAX_NAME_BYTES: usize = 256;
/// Runs that may wait for a worker.
const MAX_QUEUED: u32 = 1000;

pub struct IdempotencyKey {
    pub key: String,
    /// Of the request's body.
    pub request: Digest,
}

#[derive(Serialize, Deserialize)]
struct KeyUse {
    request: Digest,
    run: RunId,
}

impl Scope {
    /// `task.session` is the name that the user gave.
    pub async fn start(
        &self,
        agent: Option<&str>,
        mut task: Task,
        key: Option<IdempotencyKey>,
    ) -> ApiResult<RunId> {
        if let Some(name) = &mut task.session {
            *name = self.session(agent, name).await?;
        }
        let mut launch = Launch::new(Origin::default());
        let Some(IdempotencyKey { key, request }) = key else {
            return self.launch(agent, task, launch).await;
        };
        if !(1..=MAX_NAME_BYTES).contains(&key.len()) {
            return Err(ApiError::invalid(format!(
                "an Idempotency-Key has 1 to {MAX_NAME_BYTES} ASCII characters"
            )));
        }
        // No channel's key starts with a slash.
        let key = format!("/key/{}/{key}", self.user.name);
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&key) as usize;
        let _turn = self.app.keyed_starts[hash % self.app.keyed_starts.len()].lock().await;
        let _among_workers = self.manager().store().take_turn(&key).await?;
        match self.manager().store().get::<KeyUse>(SEEN, &key).await? {
            Some(earlier) if earlier.request == request => return Ok(earlier.run),
            Some(_) => {
                let cause = "this Idempotency-Key was used for another request; give each its own";
                return Err(ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, "KEY_REUSED", cause));
            }
            None => launch.also.push(Change::keep(SEEN, key, &KeyUse { request, run: launch.id.clone() })),
        }
        self.launch(agent, task, launch).await
    }

    /// `task.session` must come from [`Self::session`].
    pub(super) async fn launch(
        &self,
        agent: Option<&str>,
        mut task: Task,
        launch: Launch,
    ) -> ApiResult<RunId> {
        if task.prompt.trim().is_empty() {
            return Err(ApiError::invalid("`prompt` is empty; say what the agent should do"));
        }
        let manager = self.manager();
        let runner = manager.agent(agent)?.1.clone();
        task.user = self.user.name.clone();
        let mut permit = manager.permits.admit(&task.user).await?;
        if let Err(full) = manager.permits.add_place(&mut permit) {
            // Only the worker that has a chat's turn can stream its words, and tell that its listener has left.
            let cluster = manager.store().cluster().filter(|_| !launch.origin.needs_listener);
            return match cluster {
                Some(cluster) if cluster.load(None).await?.queued < MAX_QUEUED => {
                    launch.enqueue(&runner, task).await.map_err(ApiError::of_task)
                }
                _ => Err(full),
            };
        }
        let starting = async move { launch.start(&runner, task).await };
        manager.launch(permit, self.traceparent.clone(), starting).await.map_err(ApiError::of_task)
    }

    /// What the session `name` is stored as. Each user and each agent has names of their own.
    pub(super) async fn session(&self, agent: Option<&str>, name: &str) -> ApiResult<String> {
        if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(['/', '\0']) {
            return Err(ApiError::invalid(format!(
                "a session's name has 1 to {MAX_NAME_BYTES} bytes, and no `/`"
            )));
        }
        let manager = self.manager();
        let (agent, runner) = manager.agent(agent)?;
        let is_run = if self.is_admin() {
            manager.store().run(&name.into()).await?.is_some()
        } else {
            name.starts_with("run_")
        };
        if !is_run {
            let is_main = agent == manager.service.main().name();
            return Ok(self.user.name.stored_session(&if is_main {
                name.into()
            } else {
                format!("{agent}/{name}")
            }));
        }
        // A run's id stands for its conversation.
        let run = self.visible_run(&name.into()).await?;
        if !self.owns(&run)
            || !self.is_admin()
                && manager.store().run(&run.root).await?.is_none_or(|root| root.origin.peer.is_some())
        {
            return Err(ApiError::forbidden(format!(
                "{name} is not a conversation of yours alone; name another session"
            )));
        }
        if !manager.service.has_run(runner, &run).await? {
            return Err(ApiError::invalid(format!(
                "{name} is another agent's run; name a session of this agent's"
            )));
        }
        Ok(name.into())
    }
}
