//! Which of a channel's messages are for an agent, and for which conversation.

use std::sync::Arc;

use async_trait::async_trait;
use host_core::text::one_line;
use host_core::types::FROM_THE_HOST;
use host_runtime::Error;
use host_runtime::service::{Change, ChannelConfig, RECENT, SEEN, ServiceStore, crash_point};
use serde_json::{Value, json};

use super::conversation::ConversationState;
use super::message::{self, Fate, Message};
use super::pending::PendingMessage;
use super::places::Places;
use super::transport::{Inbox, Transport};
use super::workers::Workers;
use crate::manager::RunManager;

const MAX_RECENT: usize = 20;

pub struct Channel {
    pub name: String,
    pub config: ChannelConfig,
    pub transport: Arc<dyn Transport>,
    pub manager: Arc<RunManager>,
    pub workers: Arc<Workers>,
    /// Messages are taken one at a time, so that a repeated id is seen.
    pub turn: tokio::sync::Mutex<()>,
}

#[async_trait]
impl Inbox for Channel {
    async fn accept(&self, mut message: Message, mut changes: Vec<Change>) -> Result<Fate, Error> {
        let store = self.store();
        let _turn = self.turn.lock().await;
        let seen_key = format!("{}/{}", self.name, message.id);
        let Message { sender, text, .. } = &message;
        let mut pending = None;
        let is_allowed = self.config.allows(sender) || self.admits(sender) && message::is_verdict(text);
        let _among_workers = if is_allowed {
            store.take_turn(&format!("peer {}/{}", self.name, message.peer)).await?
        } else {
            None
        };
        let fate = if !is_allowed {
            Fate::SenderNotAllowed
        } else if !message.has_usable_ids() || message.is_empty() {
            Fate::Empty
        } else if store.get::<()>(SEEN, &seen_key).await?.is_some() {
            Fate::Duplicate
        } else {
            self.locate(&mut message).await?;
            pending = self.address(&message, &mut changes).await?;
            changes.push(Change::keep(SEEN, seen_key, &()));
            if pending.is_some() { Fate::Accepted } else { Fate::NotMentioned }
        };
        store.record(changes);
        // Before the wait, which a client that hangs up could cut short. Among many workers, the leader finds it in the store.
        if let Some(pending) = pending.filter(|_| store.cluster().is_none()) {
            self.workers.dispatch(pending);
        }
        // A busy group's strangers must not cost a sync each.
        if fate != Fate::SenderNotAllowed {
            store.sync().await?;
            crash_point("message stored");
        }
        let status = fate.name();
        self.manager.metrics.message(&self.name, status);
        tracing::info!(channel = self.name, peer = message.peer, sender = message.sender, status, "message");
        Ok(fate)
    }

    fn admits(&self, sender: &str) -> bool {
        self.config.allows(sender) || self.config.has_approver(sender)
    }

    fn moved(&self, old: &str, new: &str) -> Vec<Change> {
        self.places(old).moved_to(new)
    }

    fn store(&self) -> &ServiceStore {
        self.manager.store()
    }

    fn channel(&self) -> &str {
        &self.name
    }
}

impl Channel {
    fn places<'a>(&'a self, peer: &'a str) -> Places<'a> {
        Places { store: self.store(), channel: &self.name, peer }
    }

    /// From the service's ids to ours: the peer, the child whose thread it is in, and its conversation's thread.
    async fn locate(&self, message: &mut Message) -> Result<(), Error> {
        if self.transport.limits().is_none() {
            return Ok(());
        }
        if let Some(former) = self.places(&message.peer).former_peer().await? {
            message.peer = former;
        }
        let places = self.places(&message.peer);
        let mut child = None;
        if let Some(thread) = &message.thread {
            child = places.child_of_thread(thread).await?;
        }
        if let (None, Some(quote)) = (&child, &message.replies_to) {
            child = places.child_of_message(&quote.id).await?;
        }
        message.within = message.thread.clone();
        if let Some(child) = child
            && let Some(thread) = self.store().run(&child.as_str().into()).await?.and_then(|run| run.thread)
            && let Some(owner) = ConversationState::of_session(self.store(), thread.owner.as_str()).await?
        {
            message.within = owner.key.thread;
            message.thread = Some(child);
            message.mentioned = Some(true);
        }
        Ok(())
    }

    /// `None` if it is not meant for an agent. It is then kept for the next that is.
    async fn address(
        &self,
        message: &Message,
        changes: &mut Vec<Change>,
    ) -> Result<Option<PendingMessage>, Error> {
        let Message { peer, sender, text, mentioned, within, address, .. } = message;
        let recent_key =
            [&self.name, peer].into_iter().chain(within).map(String::as_str).collect::<Vec<_>>().join("/");
        let mut recent: Vec<Value> = self.store().get(RECENT, &recent_key).await?.unwrap_or_default();
        let is_addressed = message.is_direct()
            || *mentioned == Some(true)
            || message::is_command(text)
            || self.config.require_mention == Some(false);
        let pending = is_addressed.then(|| {
            let agents = self.manager.service.route(&self.name, peer).agents;
            PendingMessage::new(&self.name, message.clone(), group_note(message, &mut recent), agents)
        });
        if !is_addressed && !text.trim().is_empty() {
            recent.push(json!({"sender": sender, "text": one_line(text, 2000)}));
            recent.drain(..recent.len().saturating_sub(MAX_RECENT));
        }
        changes.extend(pending.as_ref().map(PendingMessage::change));
        changes.extend(address.as_ref().map(|chat| self.places(peer).reached_at(chat)));
        changes.push(match recent.is_empty() {
            true => Change::discard(RECENT, recent_key),
            false => Change::keep(RECENT, recent_key, &recent),
        });
        Ok(pending)
    }
}

/// What the agents are told before a group's message. It uses up `recent`, unless that is a command, which no agent reads.
fn group_note(message: &Message, recent: &mut Vec<Value>) -> Option<String> {
    let Message { sender, text, .. } = message;
    let earlier = if message::is_command(text) { Vec::new() } else { std::mem::take(recent) };
    let about = json!({"said_before_to_others": earlier, "now_speaking": sender, "message_starts": one_line(text, 40)});
    (!message.is_direct()).then(|| format!("{FROM_THE_HOST} This is a group. {about}"))
}
