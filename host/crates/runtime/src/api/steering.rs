//! A user's message to a root run that has begun.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use host_core::flow::Labels;
use host_core::types::{RunId, random_bytes};
use host_store::{NewRun, STEERING, Write};
use serde::{Deserialize, Serialize};

use super::error::{Error, StateError};
use super::run::Control;
use super::runs::Runs;
use crate::agent::Agent;
use crate::mailboxes::{InboxKind, InboxMessage, RootState};
use crate::profile::MAX_PROMPT_BYTES;

const MAX_UNREAD: usize = 20;
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// For the worker that has the run to take a message.
const RELAY_TIMEOUT: Duration = Duration::from_secs(60);

/// A message on its way to another worker.
#[derive(Serialize, Deserialize)]
struct Relayed {
    key: String,
    root: RunId,
    text: String,
}

impl Control {
    /// Gives the root a message, which it reads before its next model call. When this returns true, the message
    /// has been stored. False if the run ends or comes to rest first.
    pub async fn steer(&self, text: &str) -> Result<bool, Error> {
        self.steer_with(text, None).await
    }

    /// Takes the messages that other workers were given for this run. It never returns.
    pub(super) async fn take_left_messages(&self) -> Infallible {
        let (store, id) = (&self.root.tree.store, &self.root.run.id);
        let Some(cluster) = store.cluster() else { return std::future::pending().await };
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            if cluster.has_news(id) {
                // One that is not taken stays, and its sender says so.
                let left = store.records::<Relayed>(STEERING).await.unwrap_or_default();
                for Relayed { key, text, .. } in left.into_iter().filter(|message| message.root == *id) {
                    let _ = self.steer_with(&text, Some(Write::discard(STEERING, key))).await;
                }
            }
        }
    }

    async fn steer_with(&self, text: &str, mut also: Option<Write>) -> Result<bool, Error> {
        let Agent { tree, agent_id, .. } = &*self.root;
        let sending = tree.mailboxes.until(|state| {
            (state.root_state != RootState::Closed && !self.root.cancel.is_cancelled()).then(|| {
                require_room(text, state.messages(agent_id))?;
                tree.store.record(
                    [state.send(agent_id, InboxKind::User, text.into(), Labels::NONE)]
                        .into_iter()
                        .chain(also.take()),
                );
                Ok::<_, Error>(())
            })
        });
        let Some(sent) = self.has_ended.run_until_cancelled(sending).await else { return Ok(false) };
        sent?;
        tree.mailboxes.change(|_| ());
        tree.store.commit().await?;
        Ok(true)
    }

    /// The root, once it would read a message. `None` if it ends first.
    pub(super) async fn open_root(&self) -> Option<&Arc<Agent>> {
        let Self { root, has_ended } = self;
        let is_open =
            root.tree.mailboxes.until(|state| (state.root_state != RootState::Closed).then_some(root));
        has_ended.run_until_cancelled(is_open).await
    }
}

impl Runs {
    /// Leaves a message for a root run that is at rest, which reads it once it goes on. On PostgreSQL it may also be
    /// at work in another process.
    pub async fn leave_message(&self, id: &RunId, text: &str) -> Result<(), Error> {
        let row = self.row(id).await?;
        match self.store.own_run(id).await? {
            Some(_ownership) => self.post(id, text).await,
            None if self.store.cluster().is_some() => self.relay(&row.run, text).await,
            None => Err(StateError::RunningElsewhere { run: id.clone() }.into()),
        }
    }

    /// Returns once the run's owner has taken the message, or this process has become the owner.
    async fn relay(&self, run: &NewRun, text: &str) -> Result<(), Error> {
        let (store, id) = (&self.store, &run.id);
        require_room(text, &store.inbox(&run.agent_id()).await?)?;
        let key = format!("{id}/{}", hex::encode(random_bytes::<8>()));
        store.record([Write::keep(
            STEERING,
            &key,
            &Relayed { key: key.clone(), root: id.clone(), text: text.into() },
        )]);
        let started = Instant::now();
        loop {
            let ownership = store.own_run(id).await?;
            if store.record_json(STEERING, &key).await?.is_none() {
                return Ok(());
            }
            if ownership.is_some() || started.elapsed() > RELAY_TIMEOUT {
                store.record([Write::discard(STEERING, key)]);
                let _ownership = ownership.ok_or_else(|| StateError::RunningElsewhere { run: id.clone() })?;
                return self.post(id, text).await;
            }
        }
    }

    /// The caller must own the run.
    async fn post(&self, id: &RunId, text: &str) -> Result<(), Error> {
        let row = self.row(id).await?;
        if row.run.root != *id {
            return Err(Error::Request(format!("{id} is a child; write to its root, {}", row.run.root)));
        }
        if let Some(outcome) = row.final_outcome() {
            return Err(StateError::HasEnded { run: id.clone(), status: outcome.status }.into());
        }
        let agent = row.run.agent_id();
        require_room(text, &self.store.inbox(&agent).await?)?;
        self.store.record([
            InboxMessage::new(agent.clone(), InboxKind::User, text.into(), Labels::NONE).posted(&agent)
        ]);
        Ok(self.store.commit().await?)
    }
}

fn require_room(text: &str, inbox: &[InboxMessage]) -> Result<(), Error> {
    if text.trim().is_empty() || text.len() > MAX_PROMPT_BYTES {
        return Err(Error::Request("a message must have text, and fit in 8 MiB".into()));
    }
    if inbox.iter().filter(|message| message.kind == InboxKind::User).count() >= MAX_UNREAD {
        return Err(Error::Request(format!(
            "the agent has {MAX_UNREAD} messages to read; wait for its next step"
        )));
    }
    Ok(())
}
