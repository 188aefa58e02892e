//! Feishu's and Lark's API. They post their events, encrypted and signed.

mod encryption;
mod events;

use std::time::{Duration, Instant};

use async_trait::async_trait;
use axum::http::HeaderMap;
use host_core::types::Digest;
use host_runtime::Health;
use host_runtime::service::ChannelConfig;
use reqwest::multipart::Form;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::sync::{Mutex, OnceCell};

use super::api::{Answer, Api, answer, download, file_part, picture_type};
use super::fields::Fields;
use super::markup::{Markup, ZERO_WIDTH, escape_marks, markdown_link};
use crate::channels::reply::{Button, Reply};
use crate::channels::styled::{Span, plain_text};
use crate::channels::transport::{Inbox, Limits, Place, PostError, Probe, Result, ServiceError, Transport};

/// A token lasts two hours, and a new one is given only in its last half hour.
const RENEW_BEFORE: Duration = Duration::from_secs(600);
const STALE_TOKEN_CODES: [u64; 6] = [99991661, 99991663, 99991664, 99991665, 99991666, 99991668];
const RATE_CODES: [u64; 5] = [11232, 230020, 230049, 99991400, 99991402];
/// Any of each list will do. With how bad its lack is, and what is then lost.
const SCOPES: [(&[&str], Health, &str); 5] = [
    (&["im:message:send_as_bot", "im:message", "im:message:send"], Health::Broken, "it can't answer"),
    (&["im:message.p2p_msg:readonly", "im:message.p2p_msg"], Health::Lacking, "direct messages don't arrive"),
    (
        &["im:message.group_at_msg:readonly", "im:message.group_at_msg", "im:message.group_msg"],
        Health::Lacking,
        "mentions don't arrive",
    ),
    (&["im:message:readonly", "im:message"], Health::Lacking, "it can't read files and quoted messages"),
    (&["im:resource", "im:resource:upload"], Health::Lacking, "it can't send files"),
];

/// A card's Markdown has tags such as `<at id=all>`, so no angle bracket is left to start one.
const MARKUP: Markup = Markup {
    bold: "**",
    italic: "*",
    struck: "~~",
    has_languages: true,
    escape: |text| escape_marks(text, "&<*_~`[\\", |mark| format!("&#{};", u32::from(mark))),
    escape_code: |code| code.replace("<at", &format!("<{ZERO_WIDTH}at")),
    link: markdown_link,
};

pub struct Feishu {
    api: Api,
    config: ChannelConfig,
    /// With when to renew it.
    token: Mutex<Option<(String, Instant)>>,
    bot: OnceCell<Value>,
}

impl Feishu {
    pub fn new(api: Api, config: &ChannelConfig) -> Self {
        Self { api, config: config.clone(), token: Mutex::default(), bot: OnceCell::new() }
    }

    async fn request(&self, method: Method, path: &str) -> Result<RequestBuilder> {
        let mut kept = self.token.lock().await;
        let (token, _) = match kept.take().filter(|(_, due)| Instant::now() < *due) {
            Some(token) => kept.insert(token),
            None => kept.insert(self.new_token().await?),
        };
        Ok(self.api.request(method, &format!("/open-apis/{path}")).bearer_auth(token))
    }

    async fn new_token(&self) -> Result<(String, Instant)> {
        let request = self.api.request(Method::POST, "/open-apis/auth/v3/tenant_access_token/internal");
        let given =
            answer(request.json(&json!({"app_id": self.config.app_id, "app_secret": self.config.secret})))
                .await?;
        let token =
            given.body["tenant_access_token"].id().ok_or_else(|| given.failure(cause(&given), true))?;
        let lasts = Duration::from_secs(given.body["expire"].as_u64().unwrap_or(0).min(7200));
        Ok((token, Instant::now() + lasts.saturating_sub(RENEW_BEFORE)))
    }

    async fn call(&self, request: RequestBuilder) -> Result<Value> {
        let answer = answer(request).await?;
        match answer.body["code"].as_u64() {
            Some(0) => Ok(answer.body),
            Some(code) if STALE_TOKEN_CODES.contains(&code) => {
                self.token.lock().await.take();
                Err(answer.failure(cause(&answer), true))
            }
            code if answer.status == 429 || code.is_some_and(|code| RATE_CODES.contains(&code)) => {
                let wait = answer.wait_in("x-ogw-ratelimit-reset").or(answer.wait_in("retry-after"));
                Err(ServiceError::Temporary(cause(&answer), wait))
            }
            _ => Err(answer.failure(cause(&answer), answer.is_temporary())),
        }
    }

    async fn get(&self, path: &str) -> Result<Value> {
        self.call(self.request(Method::GET, path).await?).await
    }

    async fn bot(&self) -> Result<&Value> {
        self.bot.get_or_try_init(async || Ok(self.get("bot/v3/info").await?["bot"].take())).await
    }

    /// A repeat of `key` within an hour is dropped. A thread goes by its first message's id.
    async fn post(&self, to: Place<'_>, key: &str, kind: &str, content: Value) -> Result<Option<String>> {
        let mut message = json!({"msg_type": kind, "content": content.to_string(), "uuid": format!("{:.40}", Digest::of(key).as_str())});
        let path = match to.thread {
            Some(first) => {
                message["reply_in_thread"] = true.into();
                format!("im/v1/messages/{first}/reply")
            }
            None => {
                message["receive_id"] = to.chat.into();
                format!(
                    "im/v1/messages?receive_id_type={}",
                    if to.chat.starts_with("ou_") { "open_id" } else { "chat_id" }
                )
            }
        };
        Ok(self.call(self.request(Method::POST, &path).await?.json(&message)).await?["data"]["message_id"]
            .id())
    }
}

#[async_trait]
impl Transport for Feishu {
    /// A card may take 30 KB, with its buttons.
    fn limits(&self) -> Option<Limits> {
        Some(Limits {
            text: 20_000,
            text_with_buttons: 10_000,
            interval: Duration::from_millis(200),
            burst: 5,
            typing: Duration::MAX,
        })
    }

    /// In the request, where it is JSON within JSON.
    fn size(&self, text: &[Span]) -> usize {
        json!(json!(MARKUP.write(text)).to_string()).to_string().len()
    }

    async fn send(&self, to: Place<'_>, reply: &Reply) -> Result<Option<String>> {
        let spans = reply.content.spans();
        let text = plain_text(&spans);
        // A text message has tags and marks of its own, and unfurls its links.
        let has_marks = ["<", "://", "www.", "**", "~~", "]("].iter().any(|mark| text.contains(mark));
        if !has_marks && reply.content.buttons.is_empty() && spans.iter().all(|span| span.style.is_plain()) {
            return self.post(to, &reply.id, "text", json!({"text": text})).await;
        }
        // A press tells neither its thread nor whether its chat is direct.
        let button = |Button { label, command }: &Button| {
            let value =
                json!({"command": command, "thread": to.thread, "is_direct": reply.peer.starts_with("ou_")});
            json!({"tag": "button", "text": {"tag": "plain_text", "content": label}, "behaviors": [{"type": "callback", "value": value}]})
        };
        let words = json!({"tag": "markdown", "content": MARKUP.write(&spans)});
        let elements = Value::from_iter([words].into_iter().chain(reply.content.buttons.iter().map(button)));
        let card = json!({"schema": "2.0", "config": {"enable_forward": reply.content.buttons.is_empty()}, "body": {"elements": elements}});
        self.post(to, &reply.id, "interactive", card).await
    }

    async fn send_file(&self, to: Place<'_>, reply: &Reply, name: &str, bytes: Vec<u8>) -> Result<()> {
        let (kind, media_type, form) = match picture_type(&bytes) {
            Some(media_type) => ("image", media_type, Form::new().text("image_type", "message")),
            None => (
                "file",
                "application/octet-stream",
                Form::new().text("file_type", "stream").text("file_name", name.to_owned()),
            ),
        };
        let form = form.part(kind, file_part(name, media_type, bytes)?);
        let mut stored =
            self.call(self.request(Method::POST, &format!("im/v1/{kind}s")).await?.multipart(form)).await?;
        self.post(to, &reply.id, kind, stored["data"].take()).await.map(drop)
    }

    async fn open_thread(&self, to: Place<'_>, reply: &Reply, title: &str) -> Result<Option<String>> {
        let content = title.to_owned().into();
        self.send(to, &Reply { id: format!("{} thread", reply.id), content, ..reply.clone() }).await
    }

    async fn download(&self, reference: &str) -> Result<Vec<u8>> {
        download(self.request(Method::GET, reference).await?).await
    }

    /// Messages that were forwarded together come as one with the rest below it.
    async fn read_message(&self, _: &str, id: &str) -> Result<Option<String>> {
        let found = self.get(&format!("im/v1/messages/{id}")).await?;
        let texts = found["data"]["items"]
            .items()
            .iter()
            .map(|item| events::all_text(item["body"]["content"].text()));
        Ok(texts.filter(|text| !text.is_empty()).reduce(|all, text| format!("{all}\n{text}")))
    }

    /// So that the first mention need not wait for this within its three seconds.
    async fn listen(&self, _: &dyn Inbox) -> Result<()> {
        self.bot().await?;
        std::future::pending().await
    }

    async fn receive(&self, headers: &HeaderMap, body: &[u8], inbox: &dyn Inbox) -> Result<Value, PostError> {
        let key = &self.config.encrypt_key;
        let post = encryption::decrypt(key, body).ok_or(PostError::Unproven)?;
        // The check of an address is encrypted and not signed.
        if post["type"] == "url_verification" {
            return Ok(json!({"challenge": post["challenge"].text()}));
        }
        if !encryption::has_signed(key, headers, body) {
            return Err(PostError::Unproven);
        }
        let event = &post["event"];
        let message = match post["header"]["event_type"].text() {
            "im.message.receive_v1" if event["message"]["mentions"].items().is_empty() => {
                events::message(event, "")
            }
            "im.message.receive_v1" => events::message(event, self.bot().await?["open_id"].text()),
            "card.action.trigger" => events::press(event, post["header"]["event_id"].text()),
            _ => None,
        };
        if let Some(message) = message {
            inbox.accept(message, Vec::new()).await?;
        }
        Ok(json!({}))
    }

    async fn probe(&self) -> Result<Probe> {
        let mut probe = Probe::of(format!("Feishu knows it as {}", self.bot().await?["app_name"].text()));
        let Ok(listed) = self.get("application/v6/scopes").await else { return Ok(probe) };
        let granted = || listed["data"]["scopes"].items().iter().filter(|scope| scope["grant_status"] == 1);
        for (scopes, health, loss) in SCOPES {
            let has_one = granted().any(|scope| scopes.contains(&scope["scope_name"].text()));
            let fix = format!("add {} to the app's permissions, and release a new version", scopes[0]);
            probe.unless(has_one, health, &format!("it lacks the scope {}, so {loss}", scopes[0]), &fix);
        }
        Ok(probe)
    }
}

fn cause(answer: &Answer) -> String {
    format!("{} {}", answer.body["code"], answer.body["msg"])
}
