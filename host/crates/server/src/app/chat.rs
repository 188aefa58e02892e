//! A user's chat over HTTP: its next turn, a turn taken again, and the turn under way.

use axum::http::StatusCode;
use futures_util::StreamExt;
use futures_util::stream::{BoxStream, poll_fn};
use host_core::types::{Answer, InteractionId, InteractionKind, RunId, Status};
use host_runtime::service::{Launch, Origin, RunRecord};
use host_runtime::{Response, Task};
use serde::Deserialize;

use super::scope::Scope;
use crate::error::{ApiError, ApiResult};
use crate::feed::Frame;
use crate::stream::OpenStep;

pub struct ChatMessage {
    pub id: Option<String>,
    pub task: Task,
    /// It was edited, or its answer is to be made again.
    pub is_repeat: bool,
    /// If the message before it ended on a question, the number of its last event.
    pub follows_question: Option<u64>,
    pub needs_listener: bool,
}

pub struct ChatStream {
    pub run: RunId,
    /// The number of the event before its first.
    pub after: u32,
    pub may_approve: bool,
    pub frames: BoxStream<'static, Frame>,
}

impl Scope {
    pub async fn send_message(
        &self,
        agent: Option<&str>,
        chat: Option<&str>,
        message: ChatMessage,
    ) -> ApiResult<ChatStream> {
        let ChatMessage { id, mut task, is_repeat, follows_question, needs_listener } = message;
        let mut launch = Launch::new(Origin { message_id: id.clone(), needs_listener, ..Origin::default() });
        if let Some(chat) = chat {
            let session = task.session.insert(self.session(agent, chat).await?);
            let last = self.manager().store().last_turn(session).await?;
            if is_repeat {
                let turns = self.manager().store().turns(session).await?;
                let is_its_turn =
                    |turn: &RunRecord| !turn.is_superseded && id.is_some() && turn.origin.message_id == id;
                launch.replaces = turns.into_iter().find(is_its_turn).map(|turn| turn.id);
            }
            match (&last, &launch.replaces) {
                (Some(last), Some(_)) => drop(self.manager().runs().kill(&last.id).await?),
                (Some(last), None) if let Some(question) = only_question(last) => {
                    let after = self.manager().store().last_event(&last.id).await?;
                    if is_repeat && follows_question.is_some_and(|seen| seen < after.into()) {
                        return Err(already_answered());
                    }
                    if !task.uploads.is_empty() {
                        return Err(ApiError::invalid(
                            "an answer can have no files; answer in words, and send them afterwards",
                        ));
                    }
                    self.decide(question, Response::new(Answer::Text(task.prompt))).await?;
                    return self.follow(&last.id, after).await;
                }
                (Some(_), None) if is_repeat && follows_question.is_some() => return Err(already_answered()),
                (Some(last), None) => self.end_if_abandoned(last).await?,
                (None, _) => {}
            }
        }
        self.follow(&self.launch(agent, task, launch).await?, 0).await
    }

    /// The client has had the events up to `after`. What another has decided meanwhile stands.
    pub async fn send_approvals(
        &self,
        responses: Vec<(InteractionId, Response)>,
        after: Option<u32>,
    ) -> ApiResult<ChatStream> {
        let (first, _) = responses.first().ok_or_else(|| {
            ApiError::invalid("the last of `messages` must be the user's, or have a response to an approval")
        })?;
        let run = self.interaction(first).await?.run_id;
        let last = self.manager().store().last_event(&run).await?;
        for (id, response) in responses {
            match self.record_decision(&id, response).await {
                Err(error) if !error.is_conflict() => return Err(error),
                _ => {}
            }
        }
        self.manager().wake(&run).await?;
        self.follow(&run, after.unwrap_or(last).min(last)).await
    }

    /// The turn under way, from the start of its message.
    pub async fn rejoin_chat(&self, agent: Option<&str>, chat: &str) -> ApiResult<Option<ChatStream>> {
        let store = self.manager().store();
        let last = store.last_turn(&self.session(agent, chat).await?).await?;
        let Some(RunRecord { id, .. }) = last else { return Ok(None) };
        let is_elsewhere = store.cluster().is_some() && self.manager().is_under_way(&id).await?;
        if self.manager().active_run(&id).is_none() && !is_elsewhere {
            return Ok(None);
        }
        // The answer to a question began a new message.
        let mut start = 0;
        let mut read = 0;
        while let events = store.events(&id, read).await?
            && let Some((last, _)) = events.last()
        {
            read = *last;
            start =
                events.iter().rfind(|(_, body)| ends_on_question(body)).map_or(start, |(number, _)| *number);
        }
        self.follow(&id, start).await.map(Some)
    }

    /// Gives the turn that it stopped.
    pub async fn stop_chat(&self, agent: Option<&str>, chat: &str) -> ApiResult<Option<RunId>> {
        let Some(last) = self.manager().store().last_turn(&self.session(agent, chat).await?).await? else {
            return Ok(None);
        };
        Ok(self.run(&last.id).await?.cancel().await?.then_some(last.id))
    }

    async fn end_if_abandoned(&self, turn: &RunRecord) -> ApiResult<()> {
        // Another worker's listeners are not known here.
        let is_elsewhere =
            self.manager().store().cluster().is_some() && self.manager().active_run(&turn.id).is_none();
        if turn.status == Status::Running
            && turn.origin.needs_listener
            && !is_elsewhere
            && self.app.listeners.is_abandoned(&turn.id).await
        {
            self.manager().runs().kill(&turn.id).await?;
        }
        Ok(())
    }

    async fn follow(&self, id: &RunId, after: u32) -> ApiResult<ChatStream> {
        let run = self.visible_run(id).await?;
        let mut listener =
            (run.origin.needs_listener && self.owns(&run)).then(|| self.app.listeners.join(id));
        let at_end = poll_fn(move |_| {
            listener.iter_mut().for_each(|listener| listener.has_heard_all = true);
            None.into()
        });
        Ok(ChatStream {
            may_approve: self.decider(&run.user).can_approve(&self.manager().service, &run.origin),
            frames: self.frames(id.clone(), after, OpenStep::Replay).chain(at_end).boxed(),
            run: run.id,
            after,
        })
    }
}

fn already_answered() -> ApiError {
    let cause =
        "that message answered a question in mid-turn; edit or regenerate the one that began the turn";
    ApiError::new(StatusCode::CONFLICT, "ALREADY_ANSWERED", cause)
}

/// If that is all that the turn waits for, the user's next message is the answer.
fn only_question(turn: &RunRecord) -> Option<&InteractionId> {
    match &turn.outcome.as_ref()?.interactions[..] {
        [only] if only.kind == InteractionKind::Question => Some(&only.id),
        _ => None,
    }
}

fn ends_on_question(event: &str) -> bool {
    #[derive(Deserialize)]
    #[serde(tag = "type", rename_all = "kebab-case")]
    enum Event {
        RunEnd { interactions: [Asked; 1] },
    }
    #[derive(Deserialize)]
    struct Asked {
        kind: InteractionKind,
    }
    matches!(
        serde_json::from_str(event),
        Ok(Event::RunEnd { interactions: [Asked { kind: InteractionKind::Question }] })
    )
}
