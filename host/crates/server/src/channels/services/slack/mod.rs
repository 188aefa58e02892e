//! Slack's Web API, and Socket Mode for what comes in.

mod events;

use std::time::Duration;

use async_trait::async_trait;
use host_runtime::Health;
use host_runtime::service::ChannelConfig;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::api::{Answer, Api, Frame, answer, download, lost, shortened, utf16_len};
use super::fields::Fields;
use super::markup::Markup;
use crate::channels::reply::{Button, Reply};
use crate::channels::styled::Span;
use crate::channels::transport::{Inbox, Limits, Place, Probe, Result, Transport};
use crate::headers::header_text;

const DOMAINS: [&str; 2] = ["slack.com", "slack-gov.com"];
/// A connection that has said nothing for this long is pinged, and then given up.
const SILENCE: Duration = Duration::from_secs(15);
/// Slack's own faults, and those of a token, which the operator can mend.
const TEMPORARY_ERRORS: [&str; 9] = [
    "ratelimited",
    "rate_limited",
    "internal_error",
    "fatal_error",
    "service_unavailable",
    "request_timeout",
    "invalid_auth",
    "token_expired",
    "token_revoked",
];
/// Each with how bad its lack is, and what is then lost.
const SCOPES: [(&str, Health, &str); 6] = [
    ("chat:write", Health::Broken, "it can't answer"),
    ("im:history", Health::Lacking, "direct messages don't arrive"),
    ("app_mentions:read", Health::Lacking, "mentions don't arrive"),
    ("channels:history", Health::Lacking, "in a channel, only mentions arrive"),
    ("files:read", Health::Lacking, "it can't read files"),
    ("files:write", Health::Lacking, "it can't send files"),
];

/// Every mention is written in angle brackets, so none survives.
const MARKUP: Markup = Markup {
    bold: "*",
    italic: "_",
    struck: "~",
    has_languages: false,
    escape,
    escape_code: escape,
    link: |label, url| format!("<{}|{label}>", escape(&url.replace('|', "%7C"))),
};

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

pub struct Slack {
    api: Api,
    token: String,
    app_token: String,
}

impl Slack {
    pub fn new(api: Api, config: &ChannelConfig) -> Self {
        Self { api, token: config.token.clone(), app_token: config.app_token.clone() }
    }

    fn request(&self, method: &str, token: &str) -> RequestBuilder {
        self.api.request(Method::POST, &format!("/api/{method}")).bearer_auth(token)
    }

    /// Only some methods take JSON, and the rest a form.
    async fn call(&self, method: &str, form: &[(&str, &str)]) -> Result<Answer> {
        checked(self.request(method, &self.token).form(form)).await
    }

    async fn post(&self, method: &str, body: Value) -> Result<Value> {
        let request =
            self.request(method, &self.token).header("content-type", "application/json; charset=utf-8");
        Ok(checked(request.body(body.to_string())).await?.body)
    }

    async fn post_message(&self, to: Place<'_>, text: String, buttons: &[Button]) -> Result<Option<String>> {
        let mut message =
            json!({"channel": to.chat, "text": text, "unfurl_links": false, "unfurl_media": false});
        if let Some(thread) = to.thread {
            message["thread_ts"] = thread.into();
        }
        if !buttons.is_empty() {
            let button = |Button { label, command }: &Button| {
                let label = json!({"type": "plain_text", "text": shortened(label, 75), "emoji": false});
                json!({"type": "button", "text": label, "action_id": command, "value": command})
            };
            message["blocks"] = json!([
                // Else it would turn a bare @channel into a mention.
                {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": true}},
                {"type": "actions", "elements": Value::from_iter(buttons.iter().map(button))},
            ]);
        }
        Ok(self.post("chat.postMessage", message).await?["ts"].id())
    }

    async fn socket_address(&self) -> Result<String> {
        Ok(
            checked(self.request("apps.connections.open", &self.app_token).form(&[("", ""); 0])).await?.body
                ["url"]
                .text()
                .into(),
        )
    }
}

#[async_trait]
impl Transport for Slack {
    fn limits(&self) -> Option<Limits> {
        Some(Limits {
            text: 4000,
            text_with_buttons: 3000,
            interval: Duration::from_secs(1),
            burst: 3,
            typing: Duration::from_secs(100),
        })
    }

    fn size(&self, text: &[Span]) -> usize {
        utf16_len(&MARKUP.write(text))
    }

    async fn send(&self, to: Place<'_>, reply: &Reply) -> Result<Option<String>> {
        self.post_message(to, MARKUP.write(&reply.content.spans()), &reply.content.buttons).await
    }

    async fn send_file(&self, to: Place<'_>, _: &Reply, name: &str, bytes: Vec<u8>) -> Result<()> {
        let length = bytes.len().to_string();
        let upload =
            self.call("files.getUploadURLExternal", &[("filename", name), ("length", &length)]).await?.body;
        let stored =
            answer(self.api.file_request(Method::POST, upload["upload_url"].text(), &DOMAINS)?.body(bytes))
                .await?;
        if stored.status != 200 {
            return Err(stored.failure("the upload has failed", stored.is_temporary()));
        }
        let files = json!([{"id": upload["file_id"], "title": name}]).to_string();
        let form = [("files", files.as_str()), ("channel_id", to.chat)]
            .into_iter()
            .chain(to.thread.map(|thread| ("thread_ts", thread)));
        self.call("files.completeUploadExternal", &Vec::from_iter(form)).await.map(drop)
    }

    /// A thread is the replies to one message.
    async fn open_thread(&self, to: Place<'_>, _: &Reply, title: &str) -> Result<Option<String>> {
        self.post_message(to, escape(title), &[]).await
    }

    /// Slack has it only in a thread.
    async fn show_typing(&self, at: Place<'_>) -> Result<()> {
        let Some(thread) = at.thread else { return Ok(()) };
        let status = json!({"channel_id": at.chat, "thread_ts": thread, "status": "is working…"});
        self.post("assistant.threads.setStatus", status).await.map(drop)
    }

    async fn download(&self, reference: &str) -> Result<Vec<u8>> {
        download(self.api.file_request(Method::GET, reference, &DOMAINS)?.bearer_auth(&self.token)).await
    }

    async fn read_message(&self, chat: &str, id: &str) -> Result<Option<String>> {
        let thread =
            self.call("conversations.replies", &[("channel", chat), ("ts", id), ("limit", "1")]).await?;
        Ok(thread.body["messages"][0]["text"].as_str().map(events::unescape))
    }

    /// An envelope is acknowledged once it is stored. Slack sends it again if that takes three seconds.
    async fn listen(&self, inbox: &dyn Inbox) -> Result<()> {
        let bot = self.call("auth.test", &[]).await?.body;
        let mut socket = self.api.socket(&self.socket_address().await?).await?;
        let mut has_pinged = false;
        loop {
            let Ok(frame) = tokio::time::timeout(SILENCE, socket.next()).await else {
                if std::mem::replace(&mut has_pinged, true) {
                    return Err(lost("Slack did not answer a ping"));
                }
                socket.ping().await?;
                continue;
            };
            has_pinged = false;
            let envelope = match frame? {
                Frame::Json(envelope) if envelope["type"] == "disconnect" => return Ok(()),
                Frame::Json(envelope) if envelope["envelope_id"].is_string() => envelope,
                Frame::Closed(_) => return Err(lost("Slack has closed it")),
                _ => continue,
            };
            if let Some(message) = events::read(&envelope, bot["user_id"].text()) {
                inbox.accept(message, Vec::new()).await?;
            }
            socket.send(json!({"envelope_id": envelope["envelope_id"]})).await?;
        }
    }

    async fn probe(&self) -> Result<Probe> {
        let Answer { headers, body: bot, .. } = self.call("auth.test", &[]).await?;
        let mut probe =
            Probe::of(format!("Slack knows it as @{} in {}", bot["user"].text(), bot["team"].text()));
        let granted = header_text(&headers, "x-oauth-scopes");
        for (scope, health, loss) in SCOPES {
            let has_it = granted.is_none_or(|granted| granted.split(',').any(|own| own.trim() == scope));
            let fix = format!("add {scope} to the bot's scopes, and install the app again");
            probe.unless(has_it, health, &format!("it lacks the scope {scope}, so {loss}"), &fix);
        }
        if let Err(cause) = self.socket_address().await {
            let fix =
                "turn Socket Mode on, and give an app-level token with connections:write as `app_token`";
            probe.unless(false, Health::Broken, &format!("it can't use Socket Mode ({cause})"), fix);
        }
        Ok(probe)
    }
}

async fn checked(request: RequestBuilder) -> Result<Answer> {
    let answer = answer(request).await?;
    if answer.body["ok"] == true {
        return Ok(answer);
    }
    let cause = answer.body.lines(&["error", "needed"]).unwrap_or_default().replace('\n', " ");
    Err(answer.failure(&cause, answer.is_temporary() || TEMPORARY_ERRORS.contains(&&*cause)))
}
