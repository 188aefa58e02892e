//! One agent's conversation with one peer: its turns, and which of their answers have been sent.

use std::sync::Arc;
use std::time::{Duration, Instant};

use host_core::types::{Interaction, InteractionId, InteractionKind, RunId};
use host_runtime::service::{CONVERSATION, Change, RunRecord, ServiceSession, ServiceStore, crash_point};
use host_runtime::{Error, LogKind, StoreError};
use serde::{Deserialize, Serialize};

use super::conversation_key::ConversationKey;
use super::outbox::Outbox;
use super::places::is_child;
use super::reply::{Outgoing, OutgoingFile, Reply};
use super::sending::ChannelSender;
use super::styled::Span;
use super::wording::{describe_end, request};
use crate::manager::RunManager;
use crate::permits::RunPermit;

/// The kind of record that counts how often a place has had `/new`.
const RESTARTS: &str = "restarts";

#[derive(Serialize, Deserialize)]
pub struct ConversationState {
    #[serde(rename = "party")]
    pub key: ConversationKey,
    /// The thread that the latest turn answers.
    pub thread: Option<String>,
    /// How far the log has been answered.
    position: i64,
    /// What the last end that was reported is known by.
    reported: String,
    /// The open interactions that the peer has been shown.
    #[serde(default)]
    asked: Vec<InteractionId>,
    /// The words of `/queue`.
    pub queue: Vec<String>,
}

impl ConversationState {
    pub async fn of_session(store: &ServiceStore, name: &str) -> Result<Option<Self>, StoreError> {
        store.get(CONVERSATION, name).await
    }
}

pub struct Conversation<'a> {
    pub manager: &'a Arc<RunManager>,
    pub outbox: &'a Arc<Outbox>,
    pub sender: &'a Arc<ChannelSender>,
    pub key: &'a ConversationKey,
    /// Its session's.
    pub name: String,
    restarts: u32,
    /// When the sign of typing was last shown, and how long it lasts.
    typing: Option<(Instant, Duration)>,
    pub session: ServiceSession<'a>,
    pub state: ConversationState,
}

impl<'a> Conversation<'a> {
    pub async fn open(
        manager: &'a Arc<RunManager>,
        outbox: &'a Arc<Outbox>,
        key: &'a ConversationKey,
    ) -> Result<Self, Error> {
        let gone = || Error::Request("its agent or channel is no longer in the config".into());
        let (runner, sender) =
            manager.service.agents().get(&key.agent).zip(outbox.sender(&key.channel)).ok_or_else(gone)?;
        let restarts = manager.store().get(RESTARTS, &key.id()).await?.unwrap_or(0);
        let name = key.session(restarts);
        let state = ConversationState::of_session(manager.store(), &name).await?.unwrap_or_else(|| {
            ConversationState {
                key: key.clone(),
                thread: key.thread.clone(),
                position: 0,
                reported: String::new(),
                asked: Vec::new(),
                queue: Vec::new(),
            }
        });
        let session = ServiceSession::open(runner, &name, key.to_peer()).await?;
        let mut conversation =
            Self { manager, outbox, sender, key, name, restarts, typing: None, session, state };
        conversation.apply_queue_settings().ok();
        Ok(conversation)
    }

    /// Ends its `last` turn, and goes on as a new one with the same queue settings. True if that turn was at work.
    pub async fn restart(&mut self, last: Option<&RunRecord>) -> Result<bool, Error> {
        let store = self.manager.store();
        let mut has_stopped = false;
        if let Some(last) = last {
            has_stopped = self.manager.runs().kill(&last.id).await?;
            if let Some(ended) = store.run(&last.id).await? {
                self.report(&ended).await?;
            }
        }
        store.record([Change::keep(RESTARTS, self.key.id(), &(self.restarts + 1))]);
        let queue = std::mem::take(&mut self.state.queue);
        *self = Self::open(self.manager, self.outbox, self.key).await?;
        self.state.queue = queue;
        self.apply_queue_settings().ok();
        Ok(has_stopped)
    }

    /// While its turn works, and waits for nobody.
    pub fn keep_typing(&mut self) {
        if self.state.asked.is_empty() && self.typing.is_none_or(|(since, lasts)| since.elapsed() >= lasts) {
            self.typing = Some((Instant::now(), self.sender.show_typing(self.key)));
        }
    }

    /// The served file's settings, or the agent's own if it has some; then `/queue`'s.
    pub fn apply_queue_settings(&mut self) -> Result<(), String> {
        let service = &self.manager.service;
        let own = service.agents()[&self.key.agent].queue_settings();
        let base = if *own == Default::default() { service.main().queue_settings() } else { own };
        let words: Vec<_> = self.state.queue.iter().map(String::as_str).collect();
        *self.session.settings() = base.amended(&words)?;
        Ok(())
    }

    pub fn saved(&self) -> Change {
        Change::keep(CONVERSATION, &self.name, &self.state)
    }

    /// For the turn that is about to start.
    pub fn answer_in(&mut self, thread: Option<String>) {
        self.state.thread = thread;
        self.manager.store().record([self.saved()]);
    }

    pub async fn start_turn(&mut self, permit: RunPermit) {
        let (cause, thread) = self.session.next_up().unwrap_or_default();
        self.answer_in(thread);
        self.typing = None;
        match self.session.start_turn().await {
            Ok(run) => {
                crash_point("turn started");
                self.manager.follow(run, permit, None);
            }
            Err(error) => {
                self.outbox
                    .send(vec![self.reply(&cause, format!("I can't answer that: {error}"))], Vec::new());
            }
        }
    }

    /// Sends the answers in `last`'s log that have not been sent, then what it newly waits for, and how it ended.
    pub async fn report(&mut self, last: &RunRecord) -> Result<(), Error> {
        let root = &last.id;
        let entries = self.manager.runs().log(root, self.state.position).await?;
        let mut replies = Vec::new();
        let mut has_changed = !entries.is_empty();
        for (index, entry) in entries.iter().enumerate() {
            self.state.position = entry.position;
            let calls_tools = || entries.get(index + 1).is_some_and(|next| next.position == entry.position);
            let content = match &entry.kind {
                LogKind::Assistant { text, .. } if !calls_tools() => Outgoing::markdown(text.clone()),
                LogKind::File { name, digest, .. } => Outgoing {
                    file: Some(OutgoingFile { name: name.clone(), digest: digest.clone() }),
                    ..name.clone().into()
                },
                _ => continue,
            };
            if let Some(thread) = self.thread_of(&entry.run_id, root).await? {
                let reply =
                    Reply::new(self.key, &format!("{} {}", entry.run_id, entry.position), thread, content);
                replies.push(
                    Reply { session: (entry.run_id == *root).then(|| self.name.clone()), ..reply }
                        .of_run(root),
                );
            }
        }
        let open = self.manager.runs().open_interactions(root).await?;
        let shown =
            std::mem::replace(&mut self.state.asked, open.iter().map(|open| open.id.clone()).collect());
        let new: Vec<_> = open.into_iter().filter(|open| !shown.contains(&open.id)).collect();
        has_changed |= shown != self.state.asked;
        replies.extend(self.announce(last, new).await?);
        if let Some(outcome) = &last.outcome {
            let open: Vec<_> = outcome.interactions.iter().map(|open| &open.id).collect();
            let known_by = format!("{root} {} {open:?}", outcome.status);
            if known_by != self.state.reported {
                replies.extend(describe_end(outcome).map(|text| self.reply(&known_by, text).of_run(root)));
                self.state.reported = known_by;
                has_changed = true;
            }
        }
        if has_changed {
            self.outbox.send(replies, vec![self.saved()]);
        }
        Ok(())
    }

    /// What the turn `last` waits for and the peer has been shown. No word can be meant for anything else.
    pub async fn shown_interactions(&self, last: Option<&RunRecord>) -> Result<Vec<Interaction>, Error> {
        let Some(last) = last else { return Ok(Vec::new()) };
        let mut open = self.manager.runs().open_interactions(&last.id).await?;
        open.retain(|open| self.state.asked.contains(&open.id));
        Ok(open)
    }

    /// To the peer and, since they can't see a direct chat, to the channel's approvers.
    async fn announce(&self, run: &RunRecord, mut new: Vec<Interaction>) -> Result<Vec<Reply>, Error> {
        if new.is_empty() {
            return Ok(Vec::new());
        }
        let mut replies: Vec<_> =
            new.iter().map(|asked| self.reply(asked.id.as_str(), request(asked))).collect();
        let service = &self.manager.service;
        let ConversationKey { channel, peer, .. } = self.key;
        let approvers =
            service.channel(channel).and_then(|config| config.approvers.as_deref()).unwrap_or_default();
        let is_direct = service.user_of_sender(channel, peer).await?.name == run.user;
        new.retain(|asked| asked.kind != InteractionKind::Question);
        if is_direct && approvers.iter().all(|approver| approver != peer && approver != "*") {
            for (approver, asked) in
                approvers.iter().flat_map(|approver| new.iter().map(move |asked| (approver, asked)))
            {
                let own = request(asked);
                let spans = [vec![Span::plain(format!("For {}:\n", run.user))], own.spans()].concat();
                let key = ConversationKey::new(&self.key.agent, channel, approver);
                replies.push(Reply::new(
                    &key,
                    asked.id.as_str(),
                    None,
                    Outgoing { buttons: own.buttons, ..Outgoing::of_spans(spans) },
                ));
            }
        }
        Ok(replies.into_iter().map(|reply| reply.of_run(&run.id)).collect())
    }

    fn reply(&self, cause: &str, content: impl Into<Outgoing>) -> Reply {
        Reply::new(self.key, cause, self.state.thread.clone(), content)
    }

    /// Where `run`'s answers go, if they are for the peer: the root's, and those of a child with a thread.
    async fn thread_of(&self, run: &RunId, root: &RunId) -> Result<Option<Option<String>>, Error> {
        if run == root {
            return Ok(Some(self.state.thread.clone().filter(|thread| !is_child(thread))));
        }
        let child = self.manager.store().run(run).await?.filter(|child| child.parent.as_ref() == Some(root));
        Ok(child.and_then(|child| child.thread).map(|thread| Some(thread.child.to_string())))
    }
}
