//! Getting a reply onto one channel: in parts that fit, at its pace, and to the right chat and thread.

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use host_core::text::one_line;

use super::conversation_key::ConversationKey;
use super::places::{Places, is_child};
use super::reply::{Outgoing, Reply};
use super::split::split;
use super::styled::Span;
use super::transport::{Place, Result, ServiceError, Transport};
use crate::manager::RunManager;

pub struct ChannelSender {
    pub transport: Arc<dyn Transport>,
    manager: Arc<RunManager>,
    /// By peer.
    rate: Option<DefaultKeyedRateLimiter<String>>,
}

impl ChannelSender {
    pub fn new(manager: Arc<RunManager>, transport: Arc<dyn Transport>) -> Self {
        let quota = transport.limits().and_then(|limits| {
            Some(Quota::with_period(limits.interval)?.allow_burst(NonZero::new(limits.burst)?))
        });
        Self { transport, manager, rate: quota.map(RateLimiter::keyed) }
    }

    /// `reply` as messages that the service takes. Its buttons go with the last.
    pub fn parts(&self, reply: Reply) -> Vec<Reply> {
        let Some(limits) = self.transport.limits().filter(|_| reply.content.file.is_none()) else {
            return vec![reply];
        };
        let size = |text: &[Span]| self.transport.size(text);
        let mut spans = reply.content.spans();
        // Several agents share one bot, so theirs are signed.
        if self.manager.service.route(&reply.channel, &reply.peer).agents.len() > 1 {
            spans.insert(0, Span::plain(format!("{}: ", reply.agent)));
        }
        let mut texts = split(spans, limits.text, size);
        let buttons = &reply.content.buttons;
        if !buttons.is_empty() && texts.last().is_none_or(|last| size(last) > limits.text_with_buttons) {
            texts.push(vec![Span::plain("What do you say to that?")]);
        }
        let head = Reply { content: Outgoing::default(), ..reply };
        let part = |(number, text)| Reply {
            id: format!("{}.{number}", head.id),
            content: Outgoing::of_spans(text),
            ..head.clone()
        };
        let mut parts: Vec<_> = (0..).zip(texts).map(part).collect();
        parts.last_mut().into_iter().for_each(|last| last.content.buttons.clone_from(buttons));
        parts
    }

    pub async fn attempt(&self, reply: &Reply) -> Result<()> {
        let places = Places { store: self.manager.store(), channel: &reply.channel, peer: &reply.peer };
        if let Some(rate) = &self.rate {
            rate.retain_recent();
            rate.until_key_ready(&reply.peer).await;
        }
        let sent = self.send(&places, reply).await;
        let Err(ServiceError::Moved(chat)) = sent else { return sent };
        places.store.record(places.moved_to(&chat));
        self.send(&places, reply).await
    }

    /// Gives how long that shows. A failure is nobody's loss.
    pub fn show_typing(self: &Arc<Self>, key: &ConversationKey) -> Duration {
        let Some(limits) = self.transport.limits() else { return Duration::MAX };
        let (sender, key) = (self.clone(), key.clone());
        tokio::spawn(async move {
            let chat = Places { store: sender.manager.store(), channel: &key.channel, peer: &key.peer }
                .address()
                .await?;
            sender.transport.show_typing(Place { chat: &chat, thread: key.thread.as_deref() }).await
        });
        limits.typing
    }

    async fn send(&self, places: &Places<'_>, reply: &Reply) -> Result<()> {
        let chat = places.address().await?;
        let child =
            reply.thread.as_deref().filter(|thread| is_child(thread) && self.transport.limits().is_some());
        let thread = match child {
            Some(child) => self.thread_of(places, &chat, reply, child).await?.or(reply.within.clone()),
            None => reply.thread.clone(),
        };
        let to = Place { chat: &chat, thread: thread.as_deref() };
        if let Some((file, run)) = reply.content.file.as_ref().zip(reply.run_id.as_ref()) {
            let bytes = self.manager.runs().sent_file(run, &file.digest).await.ok().flatten();
            let bytes = bytes.ok_or_else(|| ServiceError::Permanent("its copy has been lost".into()))?;
            return self.transport.send_file(to, reply, &file.name, bytes).await;
        }
        let Some(id) = self.transport.send(to, reply).await? else { return Ok(()) };
        let said_by_child = child.map(|child| places.said_by_child(&id, child));
        let answered = reply
            .session
            .as_ref()
            .map(|session| places.answered(&id, session, &one_line(&reply.content.text, 200)));
        places.store.record(said_by_child.into_iter().chain(answered));
        Ok(())
    }

    /// It is opened for the child's first message. Without one, a reply to any of its messages reaches it.
    async fn thread_of(
        &self,
        places: &Places<'_>,
        chat: &str,
        reply: &Reply,
        child: &str,
    ) -> Result<Option<String>> {
        if let Some(known) = places.thread_of(child).await? {
            return Ok(known);
        }
        let title = places.store.run(&child.into()).await?.map(|run| one_line(&run.description, 45));
        let title = title.filter(|title| !title.is_empty()).unwrap_or_else(|| child.into());
        let thread = match self.transport.open_thread(Place { chat, thread: None }, reply, &title).await {
            Err(ServiceError::Permanent(cause)) => {
                tracing::info!(
                    channel = places.channel,
                    peer = places.peer,
                    cause,
                    "no thread can be opened there"
                );
                None
            }
            opened => opened?,
        };
        places.store.record(places.opened(child, thread.as_deref()));
        places.store.commit().await?;
        Ok(thread)
    }
}
