//! Telegram's Bot API, by long polling. Senders and peers are its numeric ids, since a user name can change hands.

mod updates;

use std::time::Duration;

use async_trait::async_trait;
use governor::{DefaultDirectRateLimiter, DefaultKeyedRateLimiter, Quota, RateLimiter};
use host_runtime::Health;
use host_runtime::service::{Change, ChannelConfig};
use reqwest::multipart::Form;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::api::{Api, answer, download, file_part, picture_type, shortened, utf16_len};
use super::fields::Fields;
use crate::channels::reply::Reply;
use crate::channels::styled::{Span, plain_text};
use crate::channels::transport::{Inbox, Limits, Place, Probe, Result, ServiceError, Transport};

const OFFSET: &str = "telegram offset";
const POLL_SECONDS: u64 = 25;

pub struct Telegram {
    api: Api,
    token: String,
    needs_mentions: bool,
    bot_rate: DefaultDirectRateLimiter,
    group_rate: DefaultKeyedRateLimiter<String>,
}

impl Telegram {
    pub fn new(api: Api, config: &ChannelConfig) -> Self {
        let one_every = |ms| Quota::with_period(Duration::from_millis(ms)).expect("the period is not zero");
        Self {
            api,
            token: config.token.clone(),
            needs_mentions: config.require_mention != Some(false),
            // It takes 30 messages a second in all, and 20 a minute in a group.
            bot_rate: RateLimiter::direct(one_every(34)),
            group_rate: RateLimiter::keyed(one_every(3000)),
        }
    }

    fn request(&self, method: &str) -> RequestBuilder {
        self.api
            .request(Method::POST, &format!("/bot{}/{method}", self.token))
            .timeout(Duration::from_secs(POLL_SECONDS + 35))
    }

    async fn call(&self, method: &str, parameters: Value) -> Result<Value> {
        result_of(self.request(method).json(&parameters)).await
    }

    async fn take_turn(&self, chat: &str) {
        if chat.starts_with('-') {
            self.group_rate.retain_recent();
            self.group_rate.until_key_ready(&chat.into()).await;
        }
        self.bot_rate.until_ready().await;
    }

    /// Telegram forgets an update once a later offset is asked for, so that is stored with the message.
    async fn take_updates(&self, inbox: &dyn Inbox, bot: &Value) -> Result<()> {
        let key = format!("{}/{}", inbox.channel(), bot["id"]);
        let offset: i64 = inbox.store().get(OFFSET, &key).await?.unwrap_or(0);
        let request = json!({"offset": offset, "timeout": POLL_SECONDS, "allowed_updates": ["message", "callback_query"]});
        for update in self.call("getUpdates", request).await?.items() {
            let mut changes =
                vec![Change::keep(OFFSET, &key, &update["update_id"].as_i64().map_or(offset, |id| id + 1))];
            changes.extend(
                updates::migration(&update["message"])
                    .into_iter()
                    .flat_map(|(old, new)| inbox.moved(&old, &new)),
            );
            let press = &update["callback_query"];
            match updates::message(&update["message"], bot).or_else(|| updates::press(press)) {
                Some(message) => _ = inbox.accept(message, changes).await?,
                None => inbox.store().record(changes),
            }
            if !press.is_null() {
                // It only ends the button's spinner.
                let _ = self.call("answerCallbackQuery", json!({"callback_query_id": press["id"]})).await;
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Transport for Telegram {
    fn limits(&self) -> Option<Limits> {
        Some(Limits {
            text: 4096,
            text_with_buttons: 4096,
            interval: Duration::from_secs(1),
            burst: 1,
            typing: Duration::from_secs(4),
        })
    }

    fn size(&self, text: &[Span]) -> usize {
        text.iter().map(|span| utf16_len(&span.text)).sum()
    }

    /// Styles go beside the text and not in it, so that a model's text stays text.
    async fn send(&self, to: Place<'_>, reply: &Reply) -> Result<Option<String>> {
        let spans = reply.content.spans();
        let mut message = addressed(to);
        message["text"] = plain_text(&spans).into();
        // To make a preview, Telegram would fetch any address that a model writes.
        message["link_preview_options"] = json!({"is_disabled": true});
        let buttons =
            reply.content.buttons.iter().map(
                |button| json!([{"text": shortened(&button.label, 64), "callback_data": button.command}]),
            );
        if buttons.len() > 0 {
            message["reply_markup"] = json!({"inline_keyboard": Value::from_iter(buttons)});
        }
        let mut styled = message.clone();
        styled["entities"] = entities(&spans).into();
        self.take_turn(to.chat).await;
        let sent = match self.call("sendMessage", styled).await {
            // It refuses some addresses, such as localhost's, and the words matter more than their styles.
            Err(ServiceError::Permanent(_)) if spans.iter().any(|span| span.style.link.is_some()) => {
                self.call("sendMessage", message).await
            }
            sent => sent,
        };
        Ok(sent?["message_id"].id())
    }

    async fn send_file(&self, to: Place<'_>, _: &Reply, name: &str, bytes: Vec<u8>) -> Result<()> {
        // As a photo it would be compressed, and a document that is a picture has a preview too.
        let file = file_part(name, picture_type(&bytes).unwrap_or("application/octet-stream"), bytes)?;
        let mut form = Form::new().text("chat_id", to.chat.to_owned());
        if let Some(topic) = to.thread {
            form = form.text("message_thread_id", topic.to_owned());
        }
        self.take_turn(to.chat).await;
        result_of(self.request("sendDocument").multipart(form.part("document", file))).await.map(drop)
    }

    async fn open_thread(&self, to: Place<'_>, _: &Reply, title: &str) -> Result<Option<String>> {
        Ok(self.call("createForumTopic", json!({"chat_id": to.chat, "name": title})).await?["message_thread_id"].id())
    }

    async fn show_typing(&self, at: Place<'_>) -> Result<()> {
        let mut action = addressed(at);
        action["action"] = "typing".into();
        self.call("sendChatAction", action).await.map(drop)
    }

    async fn download(&self, reference: &str) -> Result<Vec<u8>> {
        let file = self.call("getFile", json!({"file_id": reference})).await?;
        download(
            self.api.request(Method::GET, &format!("/file/bot{}/{}", self.token, file["file_path"].text())),
        )
        .await
    }

    async fn listen(&self, inbox: &dyn Inbox) -> Result<()> {
        let bot = self.call("getMe", json!({})).await?;
        loop {
            self.take_updates(inbox, &bot).await?;
        }
    }

    async fn probe(&self) -> Result<Probe> {
        let bot = self.call("getMe", json!({})).await?;
        let mut probe = Probe::of(format!("Telegram knows it as @{}", bot["username"].text()));
        let withheld = if self.needs_mentions { "mentions" } else { "all but commands and replies" };
        probe.unless(
            bot["can_read_all_group_messages"] == true || bot["can_join_groups"] == false,
            Health::Lacking,
            &format!("its privacy mode is on, so in groups Telegram withholds {withheld}"),
            "send /setprivacy to @BotFather and choose Disable, then add the bot to its groups again",
        );
        let has_webhook = self
            .call("getWebhookInfo", json!({}))
            .await
            .is_ok_and(|webhook| !webhook["url"].text().is_empty());
        probe.unless(
            !has_webhook,
            Health::Broken,
            "it has a webhook, so it can't be polled",
            "call its deleteWebhook, or use another bot",
        );
        Ok(probe)
    }
}

async fn result_of(request: RequestBuilder) -> Result<Value> {
    let mut answer = answer(request).await?;
    if answer.body["ok"] == true {
        return Ok(answer.body["result"].take());
    }
    let parameters = &answer.body["parameters"];
    let cause = &answer.body["description"];
    Err(match (parameters["migrate_to_chat_id"].id(), parameters["retry_after"].as_u64()) {
        (Some(chat), _) => ServiceError::Moved(chat),
        (_, Some(seconds)) => ServiceError::Temporary(cause.to_string(), Some(Duration::from_secs(seconds))),
        _ => answer.failure(cause, !matches!(answer.status, 400 | 403 | 413)),
    })
}

fn addressed(to: Place) -> Value {
    let mut parameters = json!({"chat_id": to.chat});
    if let Some(topic) = to.thread.and_then(|thread| thread.parse::<i64>().ok()) {
        parameters["message_thread_id"] = topic.into();
    }
    parameters
}

fn entities(spans: &[Span]) -> Vec<Value> {
    let mut all = Vec::new();
    let mut offset = 0;
    for Span { text, style } in spans {
        let length = utf16_len(text);
        let entity = |kind: &str| json!({"type": kind, "offset": offset, "length": length});
        let with = |kind, key: &str, value: &String| {
            let mut entity = entity(kind);
            entity[key] = value.as_str().into();
            entity
        };
        // Code can have no other style.
        let is_code = style.is_code && style.link.is_none();
        let marks =
            [(style.is_bold, "bold"), (style.is_italic, "italic"), (style.is_struck, "strikethrough")];
        all.extend(marks.into_iter().filter(|(is_set, _)| *is_set && !is_code).map(|(_, kind)| entity(kind)));
        all.extend(is_code.then(|| entity("code")));
        all.extend(
            style.link.iter().filter(|url| url.starts_with("http")).map(|url| with("text_link", "url", url)),
        );
        all.extend(style.block.iter().map(|language| with("pre", "language", language)));
        offset += length;
    }
    all
}
