//! The routes under /v1/chat, which take what the AI SDK's own transport sends.

use std::convert::Infallible;

use axum::Json;
use axum::http::StatusCode;
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use futures_util::stream::iter;
use host_core::types::{InteractionId, RunId};
use host_runtime::{Attachment, Encoding, Task};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::request::{Body, Caller, Id, Params, response};
use super::ui_stream::UiStream;
use crate::app::{ChatMessage, ChatStream};
use crate::error::{ApiError, ApiResult};

#[derive(Deserialize, JsonSchema)]
pub struct Chat {
    /// The conversation.
    id: Option<String>,
    /// The host keeps the history, so only the last two are read.
    #[schemars(with = "Vec<Message>")]
    messages: Vec<Box<RawValue>>,
    /// `regenerate-message` takes the last message's turn again.
    trigger: Option<String>,
    /// That of a message which has been edited.
    #[serde(rename = "messageId")]
    message_id: Option<String>,
    agent: Option<String>,
    /// As for a run.
    page_context: Option<Value>,
    /// The turn goes on while nobody listens.
    background: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct Message {
    id: Option<String>,
    role: String,
    #[serde(default)]
    parts: Vec<Part>,
    #[serde(default)]
    metadata: Value,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Part {
    #[serde(rename = "type")]
    kind: String,
    text: Option<String>,
    /// For a file, a `data:` URL.
    url: Option<String>,
    filename: Option<String>,
    tool_call_id: Option<String>,
    state: Option<String>,
    approval: Option<Approval>,
}

#[derive(Deserialize, JsonSchema)]
struct Approval {
    id: InteractionId,
    approved: Option<bool>,
    reason: Option<String>,
}

pub async fn chat(scope: Caller, body: Body<Chat>) -> ApiResult<Response> {
    let chat = body?.0;
    let mut messages =
        chat.messages.iter().rev().map(|message| serde_json::from_str::<Message>(message.get()));
    let last =
        messages.next().ok_or_else(|| ApiError::invalid("`messages` is empty; send the user's message"))?;
    let last =
        last.map_err(|error| ApiError::invalid(format!("the last of `messages` can't be read: {error}")))?;
    if last.role != "user" {
        let after = last.metadata["last_event"].as_u64().and_then(|number| number.try_into().ok());
        let stream = scope.send_approvals(last.responses()?, after).await?;
        return Ok(respond(last.continued(&stream), stream));
    }
    let mut task = last.task()?;
    task.page_context = chat.page_context;
    let message = ChatMessage {
        is_repeat: chat.trigger.as_deref() == Some("regenerate-message") || chat.message_id.is_some(),
        follows_question: messages
            .next()
            .and_then(Result::ok)
            .filter(|before| before.metadata["status"] == "waiting")
            .map(|before| before.metadata["last_event"].as_u64().unwrap_or(u64::MAX)),
        needs_listener: chat.background != Some(true),
        id: last.id,
        task,
    };
    let stream = scope.send_message(chat.agent.as_deref(), chat.id.as_deref(), message).await?;
    Ok(respond(UiStream::new(&stream), stream))
}

#[derive(Deserialize, JsonSchema)]
pub struct Which {
    /// The default agent if omitted.
    agent: Option<String>,
}

pub async fn rejoin(scope: Caller, id: Id<String>, which: Params<Which>) -> ApiResult<Response> {
    let stream = scope.rejoin_chat(which?.agent.as_deref(), &id?.0).await?;
    Ok(stream
        .map_or(StatusCode::NO_CONTENT.into_response(), |stream| respond(UiStream::new(&stream), stream)))
}

#[derive(Serialize, JsonSchema)]
pub struct Stopped {
    /// Null if no turn was under way.
    run_id: Option<RunId>,
}

pub async fn stop(scope: Caller, id: Id<String>, which: Params<Which>) -> ApiResult<Json<Stopped>> {
    Ok(Json(Stopped { run_id: scope.stop_chat(which?.agent.as_deref(), &id?.0).await? }))
}

fn respond(mut ui: UiStream, stream: ChatStream) -> Response {
    let start = ui.start();
    let frames = stream.frames.map(Some).chain(iter([None]));
    let chunks = iter([start]).chain(frames.flat_map(move |frame| iter(ui.chunks(frame))));
    let lines = chunks.map(|chunk| chunk.to_string()).chain(iter(["[DONE]".into()]));
    let events = lines.map(|line| Ok::<_, Infallible>(sse::Event::default().data(line)));
    ([("x-vercel-ai-ui-message-stream", "v1")], Sse::new(events).keep_alive(KeepAlive::default()))
        .into_response()
}

impl Message {
    fn task(&self) -> ApiResult<Task> {
        let texts: Vec<_> = self
            .parts
            .iter()
            .filter(|part| part.kind == "text")
            .filter_map(|part| part.text.as_deref())
            .collect();
        let mut task = Task::new(texts.join("\n"));
        for (number, part) in (1..).zip(self.parts.iter().filter(|part| part.kind != "text")) {
            let data = part.url.as_deref().filter(|url| part.kind == "file" && url.starts_with("data:"));
            let (_, content) = data.and_then(|url| url.split_once(";base64,")).ok_or_else(|| {
                ApiError::invalid("a user's message can have only text, and files as base64 `data:` URLs")
            })?;
            let name = part.filename.clone().unwrap_or_else(|| format!("file-{number}"));
            task.uploads.push(Attachment { name, content: content.into(), encoding: Some(Encoding::Base64) });
        }
        if task.prompt.trim().is_empty() && !task.uploads.is_empty() {
            task.prompt = "See what is attached.".into();
        }
        Ok(task)
    }

    fn responses(&self) -> ApiResult<Vec<(InteractionId, host_runtime::Response)>> {
        let mut responses = Vec::new();
        for part in self.parts.iter().filter(|part| part.state.as_deref() == Some("approval-responded")) {
            let Some(Approval { id, approved, reason }) = &part.approval else { continue };
            responses
                .extend(response(None, *approved, reason.clone())?.map(|response| (id.clone(), response)));
        }
        Ok(responses)
    }

    /// A stream that adds to this message.
    fn continued(&self, stream: &ChatStream) -> UiStream {
        let is_open = |part: &&Part| part.state.as_deref().is_some_and(|state| !state.starts_with("output-"));
        let open = self.parts.iter().filter(is_open).filter_map(|part| {
            Some((part.tool_call_id.clone()?, part.approval.as_ref().map(|approval| approval.id.to_string())))
        });
        UiStream::continuing(stream, open.collect())
    }
}
