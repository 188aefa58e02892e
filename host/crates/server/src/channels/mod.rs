//! Chat channels. A message is stored before it is acknowledged, moves into a conversation's queue in one transaction,
//! and each reply is stored under an id that follows from its cause. So a crash loses none, and gives none a second id.

mod answers;
mod commands;
mod conversation;
mod conversation_key;
mod doctor;
mod inbox;
mod message;
mod outbox;
mod pending;
mod places;
mod reply;
mod sending;
mod services;
mod split;
mod styled;
mod taking;
mod transport;
mod wording;
mod workers;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::HeaderMap;
use conversation::ConversationState;
pub use conversation_key::ConversationKey;
pub use doctor::diagnose_channels;
use host_core::backoff::backoff;
use host_runtime::Error;
use host_runtime::service::{self, CONVERSATION, Change};
use inbox::Channel;
pub use message::Receipt;
use outbox::Outbox;
use pending::{PENDING, PendingMessage};
pub use reply::{Outgoing, Reply};
use serde_json::Value;
pub use services::WebhookMessage;
use tokio::sync::mpsc::UnboundedReceiver;
use transport::{PostError, ServiceError};
pub use wording::{describe_end, request};
use workers::Workers;

use crate::error::{ApiError, ApiResult};
use crate::manager::{CHANGED_SESSION, RunManager};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const FIRST_WAIT: Duration = Duration::from_millis(500);
/// A connection that has lasted this long was a good one.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// Discord resets the token of a bot that starts a thousand sessions in a day.
const WAIT_AFTER_REFUSAL: Duration = Duration::from_secs(120);

pub struct Channels {
    manager: Arc<RunManager>,
    channels: BTreeMap<String, Arc<Channel>>,
    outbox: Arc<Outbox>,
    workers: Arc<Workers>,
}

impl Channels {
    pub fn open(manager: Arc<RunManager>) -> Result<Arc<Self>, Error> {
        let configs = service::channels(manager.service.main())?;
        let mut transports = BTreeMap::new();
        for (name, config) in &configs {
            transports.insert(name.clone(), services::connect(config)?);
        }
        let outbox = Outbox::new(manager.clone(), transports.clone());
        let workers = Workers::new(manager.clone(), outbox.clone());
        let channel = |((name, config), transport): ((String, _), _)| {
            let (manager, workers) = (manager.clone(), workers.clone());
            (
                name.clone(),
                Arc::new(Channel { name, config, transport, manager, workers, turn: Default::default() }),
            )
        };
        let channels = configs.into_iter().zip(transports.into_values()).map(channel).collect();
        Ok(Arc::new(Self { manager, channels, outbox, workers }))
    }

    /// Resumes what the last process left, and starts to listen: also for sessions that change from elsewhere.
    pub async fn start(
        self: &Arc<Self>,
        mut changed_sessions: UnboundedReceiver<String>,
    ) -> Result<(), Error> {
        let store = self.manager.store();
        self.outbox.resend().await?;
        for state in store.list::<ConversationState>(CONVERSATION).await? {
            if self.channels.contains_key(&state.key.channel) {
                self.workers.refresh(state.key);
            }
        }
        let known = self.dispatch_pending(None).await?;
        if store.cluster().is_some() && !self.channels.is_empty() {
            tokio::spawn(
                self.manager.closed.clone().run_until_cancelled_owned(self.clone().follow_store(known)),
            );
        }
        for channel in self.channels.values() {
            tokio::spawn(
                self.manager.closed.clone().run_until_cancelled_owned(stay_connected(channel.clone())),
            );
        }
        let channels = self.clone();
        tokio::spawn(self.manager.closed.clone().run_until_cancelled_owned(async move {
            while let Some(session) = changed_sessions.recv().await {
                channels.refresh(&session).await;
            }
        }));
        Ok(())
    }

    /// Takes up the messages that any worker has stored, and the changes that others have made to conversations.
    async fn follow_store(self: Arc<Self>, mut known: HashSet<String>) {
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            if let Err(error) = self.look_at_store(&mut known).await {
                tracing::error!(%error, "the channels' messages can't be read");
            }
        }
    }

    async fn look_at_store(&self, known: &mut HashSet<String>) -> Result<(), Error> {
        let store = self.manager.store();
        *known = self.dispatch_pending(Some(known)).await?;
        for session in store.list::<String>(CHANGED_SESSION).await? {
            store.record([Change::discard(CHANGED_SESSION, &session)]);
            self.refresh(&session).await;
        }
        Ok(())
    }

    /// Those that are not `known` from the last look. Gives the keys of all.
    async fn dispatch_pending(&self, known: Option<&HashSet<String>>) -> Result<HashSet<String>, Error> {
        let all: Vec<PendingMessage> = self.manager.store().list(PENDING).await?;
        let keys = all.iter().map(PendingMessage::key).collect();
        for pending in
            all.into_iter().filter(|pending| known.is_none_or(|known| !known.contains(&pending.key())))
        {
            self.workers.dispatch(PendingMessage { is_fresh: known.is_some(), ..pending });
        }
        Ok(keys)
    }

    async fn refresh(&self, session: &str) {
        if let Ok(Some(state)) = ConversationState::of_session(self.manager.store(), session).await {
            self.workers.refresh(state.key);
        }
    }

    /// Gives the last answers a moment to be noticed, and waits until they have been sent.
    pub async fn drain(&self) {
        if !self.channels.is_empty() {
            tokio::time::sleep(workers::REFRESH_INTERVAL).await;
            self.outbox.drain().await;
        }
    }

    /// Stores `replies` in one transaction with `also`, and sends them.
    pub fn send(&self, replies: Vec<Reply>, also: Vec<Change>) {
        self.outbox.send(replies, also);
    }

    /// Takes a request to a channel's route.
    pub async fn receive(&self, name: &str, headers: &HeaderMap, body: &[u8]) -> ApiResult<Value> {
        let received = match self.channels.get(name) {
            Some(channel) => channel.transport.receive(headers, body, &**channel).await,
            // As for a wrong signature, so that a stranger learns no channel's name.
            None => Err(PostError::Unproven),
        };
        received.map_err(|error| match error {
            PostError::Unproven => ApiError::unauthorized(
                "the signature is not valid; check the channel's name and secret. A webhook must send webhook-id, \
                 webhook-timestamp and webhook-signature within five minutes",
            ),
            PostError::Unreadable(cause) => ApiError::invalid(format!("the message can't be read: {cause}")),
            PostError::Failed(cause) => ApiError::unavailable(cause),
        })
    }

    pub fn confirm_address(&self, name: &str, token: &str) -> ApiResult<()> {
        let is_known =
            self.channels.get(name).is_some_and(|channel| channel.transport.has_verify_token(token));
        is_known
            .then_some(())
            .ok_or_else(|| ApiError::unauthorized("check the channel's name and its `verify_token`"))
    }
}

async fn stay_connected(channel: Arc<Channel>) {
    let mut failures = 0;
    loop {
        let start = Instant::now();
        let ended = channel.transport.listen(&*channel).await;
        failures = if start.elapsed() > LONGEST_WAIT { 1 } else { failures + 1 };
        let wait = match &ended {
            Ok(()) if failures == 1 => Duration::ZERO,
            Err(ServiceError::Permanent(_)) => WAIT_AFTER_REFUSAL,
            Err(ServiceError::Temporary(_, Some(asked))) => *asked,
            _ => backoff(FIRST_WAIT, LONGEST_WAIT, failures),
        };
        if let Err(cause) = ended {
            tracing::warn!(channel = channel.name, %cause, ?wait, "a channel has lost its connection; `host doctor` may say why");
        }
        tokio::time::sleep(wait).await;
    }
}
