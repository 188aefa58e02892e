//! Discord's HTTP API. What comes in arrives over its gateway.

mod events;
mod gateway;

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use host_core::types::Digest;
use host_runtime::Health;
use host_runtime::service::ChannelConfig;
use parking_lot::Mutex;
use reqwest::multipart::Form;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::api::{Answer, Api, answer, download, file_part, picture_type, shortened, utf16_len};
use super::fields::Fields;
use super::markup::MARKDOWN;
use crate::channels::message::Message;
use crate::channels::reply::{Button, Reply};
use crate::channels::styled::Span;
use crate::channels::transport::{Inbox, Limits, Place, Probe, Result, ServiceError, Transport};
use crate::headers::header_text;

const USER_AGENT: &str = concat!("DiscordBot (host, ", env!("CARGO_PKG_VERSION"), ")");
const SUPPRESS_EMBEDS: u32 = 1 << 2;
/// An application has one of these flags once the message content intent is on.
const MESSAGE_CONTENT_FLAGS: u64 = 1 << 18 | 1 << 19;
const UNKNOWN_CHANNEL: u64 = 10003;
const PUBLIC_THREAD: u64 = 11;
const THREAD_TYPES: std::ops::RangeInclusive<u64> = 10..=12;
const DEFERRED_UPDATE: u32 = 6;
const MAX_KNOWN_CHANNELS: usize = 10_000;

pub struct Discord {
    api: Api,
    token: String,
    /// By channel, its parent if it is a thread.
    parents: Mutex<HashMap<String, Option<String>>>,
}

impl Discord {
    pub fn new(api: Api, config: &ChannelConfig) -> Self {
        Self { api, token: config.token.trim_start_matches("Bot ").into(), parents: Mutex::default() }
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.api.request(method, &format!("/api/v10/{path}"));
        request.header("authorization", format!("Bot {}", self.token)).header("user-agent", USER_AGENT)
    }

    async fn get(&self, path: &str) -> Result<Value> {
        result_of(answer(self.request(Method::GET, path)).await?).await
    }

    async fn post(&self, path: &str, body: Value) -> Result<Value> {
        result_of(answer(self.request(Method::POST, path).json(&body)).await?).await
    }

    /// A peer that has never written is known only by its user's id, which names no channel.
    async fn create_message(
        &self,
        to: Place<'_>,
        fill: impl Fn(RequestBuilder) -> Result<RequestBuilder>,
    ) -> Result<Value> {
        let request =
            |channel: &str| fill(self.request(Method::POST, &format!("channels/{channel}/messages")));
        let mut sent = answer(request(to.thread.unwrap_or(to.chat))?).await?;
        if sent.body["code"] == UNKNOWN_CHANNEL && to.thread.is_none() {
            let direct = self.post("users/@me/channels", json!({"recipient_id": to.chat})).await?;
            sent = answer(request(direct["id"].text())?).await?;
        }
        result_of(sent).await
    }

    /// A message in a thread names only the thread, as its channel.
    async fn place(&self, mut message: Message) -> Result<Message> {
        if message.is_direct() {
            return Ok(message);
        }
        let known = self.parents.lock().get(&message.peer).cloned();
        let parent = match known {
            Some(parent) => parent,
            None => match self.get(&format!("channels/{}", message.peer)).await {
                Ok(channel) => self.note_channel(&channel),
                Err(ServiceError::Permanent(_)) => None,
                Err(error) => return Err(error),
            },
        };
        if let Some(parent) = parent {
            message.thread = Some(std::mem::replace(&mut message.peer, parent));
        }
        Ok(message)
    }

    /// Gives its parent, if it is a thread.
    fn note_channel(&self, channel: &Value) -> Option<String> {
        let parent = channel["parent_id"]
            .id()
            .filter(|_| channel["type"].as_u64().is_some_and(|kind| THREAD_TYPES.contains(&kind)));
        let mut parents = self.parents.lock();
        if parents.len() >= MAX_KNOWN_CHANNELS {
            parents.clear();
        }
        parents.insert(channel["id"].id()?, parent.clone());
        parent
    }

    /// Without it, Discord tells the person after three seconds that their press has failed.
    async fn acknowledge(&self, press: &Value) {
        let path = format!("interactions/{}/{}/callback", press["id"].text(), press["token"].text());
        let _ = self.post(&path, json!({"type": DEFERRED_UPDATE})).await;
    }
}

#[async_trait]
impl Transport for Discord {
    fn limits(&self) -> Option<Limits> {
        Some(Limits {
            text: 2000,
            text_with_buttons: 2000,
            interval: Duration::from_secs(1),
            burst: 5,
            typing: Duration::from_secs(8),
        })
    }

    fn size(&self, text: &[Span]) -> usize {
        utf16_len(&MARKDOWN.write(text))
    }

    async fn send(&self, to: Place<'_>, reply: &Reply) -> Result<Option<String>> {
        let button = |button: &Button| json!({"type": 2, "style": 2, "label": shortened(&button.label, 80), "custom_id": button.command});
        let rows = reply
            .content
            .buttons
            .chunks(5)
            .map(|row| json!({"type": 1, "components": Value::from_iter(row.iter().map(button))}));
        let mut message = quiet_message(reply);
        message["content"] = MARKDOWN.write(&reply.content.spans()).into();
        message["components"] = rows.collect();
        Ok(self.create_message(to, |request| Ok(request.json(&message))).await?["id"].id())
    }

    async fn send_file(&self, to: Place<'_>, reply: &Reply, name: &str, bytes: Vec<u8>) -> Result<()> {
        let mut message = quiet_message(reply);
        message["attachments"] = json!([{"id": 0, "filename": name}]);
        let fill = |request: RequestBuilder| {
            let file =
                file_part(name, picture_type(&bytes).unwrap_or("application/octet-stream"), bytes.clone())?;
            Ok(request
                .multipart(Form::new().text("payload_json", message.to_string()).part("files[0]", file)))
        };
        self.create_message(to, fill).await.map(drop)
    }

    async fn open_thread(&self, to: Place<'_>, _: &Reply, title: &str) -> Result<Option<String>> {
        let thread = self
            .post(&format!("channels/{}/threads", to.chat), json!({"name": title, "type": PUBLIC_THREAD}))
            .await?;
        self.note_channel(&thread);
        Ok(thread["id"].id())
    }

    async fn show_typing(&self, at: Place<'_>) -> Result<()> {
        self.post(&format!("channels/{}/typing", at.thread.unwrap_or(at.chat)), json!({})).await.map(drop)
    }

    async fn download(&self, reference: &str) -> Result<Vec<u8>> {
        download(self.api.file_request(Method::GET, reference, &["discordapp.com", "discordapp.net"])?).await
    }

    /// A thread that was started on a message has that message's id.
    async fn read_message(&self, chat: &str, id: &str) -> Result<Option<String>> {
        Ok(Some(events::all_text(&self.get(&format!("channels/{chat}/messages/{id}")).await?)))
    }

    async fn listen(&self, inbox: &dyn Inbox) -> Result<()> {
        gateway::listen(self, inbox).await
    }

    async fn probe(&self) -> Result<Probe> {
        let bot = self.get("users/@me").await?;
        let mut probe = Probe::of(format!("Discord knows it as {}", bot["username"].text()));
        let application = self.get("applications/@me").await?;
        probe.unless(
            application["flags"].as_u64().is_some_and(|flags| flags & MESSAGE_CONTENT_FLAGS != 0),
            Health::Broken,
            "it lacks the Message Content intent, so the gateway refuses it",
            "turn that intent on in the developer portal, under Bot",
        );
        probe.unless(
            application["interactions_endpoint_url"].text().is_empty(),
            Health::Lacking,
            "it has an Interactions Endpoint URL, so its buttons go there",
            "clear that in the developer portal, under General Information",
        );
        Ok(probe)
    }
}

/// It pings nobody and unfurls nothing. Discord drops a repeat of its nonce for a few minutes.
fn quiet_message(reply: &Reply) -> Value {
    let nonce = format!("{:.25}", Digest::of(&reply.id).as_str());
    json!({"allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS, "nonce": nonce, "enforce_nonce": true})
}

async fn result_of(answer: Answer) -> Result<Value> {
    let cause = &answer.body["message"];
    match answer.status {
        200..300 => {}
        429 => {
            let wait = answer.body["retry_after"]
                .as_f64()
                .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            return Err(ServiceError::Temporary(
                format!("HTTP 429: {cause}"),
                wait.or(answer.wait_in("retry-after")),
            ));
        }
        _ => return Err(answer.failure(cause, answer.is_temporary())),
    }
    // Too many refusals get an address banned, so the next request is not left to find out.
    if header_text(&answer.headers, "x-ratelimit-remaining") == Some("0") {
        tokio::time::sleep(
            answer.wait_in("x-ratelimit-reset-after").unwrap_or_default().min(Duration::from_secs(5)),
        )
        .await;
    }
    Ok(answer.body)
}
