//! WhatsApp's Cloud API. Meta posts what comes in, signed with the app's secret.

mod posts;

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use axum::http::HeaderMap;
use hmac::{Hmac, KeyInit, Mac};
use host_core::types::Digest;
use host_runtime::Health;
use host_runtime::service::ChannelConfig;
use parking_lot::Mutex;
use reqwest::multipart::Form;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use sha2::Sha256;

use super::api::{Api, answer, download, file_part, picture_type, shortened, utf16_len};
use super::fields::Fields;
use super::markup::Markup;
use crate::channels::reply::{Button, Reply};
use crate::channels::styled::Span;
use crate::channels::transport::{Inbox, Limits, Place, PostError, Probe, Result, Transport};
use crate::headers::header_text;

const VERSION: &str = "v26.0";
const PERMISSION: &str = "whatsapp_business_messaging";
/// Limits on rates, Meta's own faults, and a token that has expired, which the operator can mend.
const TEMPORARY_CODES: [u64; 11] = [0, 1, 2, 4, 190, 80007, 130429, 131000, 131016, 131056, 131057];
const MAX_PICTURE_BYTES: usize = 5_000_000;
const MAX_BUTTONS: usize = 3;
const MAX_ROWS: usize = 10;
const MAX_LABEL: usize = 20;

/// It has no way to escape a mark, and none of them does more than style.
const MARKUP: Markup = Markup {
    bold: "*",
    italic: "_",
    struck: "~",
    has_languages: false,
    escape: str::to_owned,
    escape_code: str::to_owned,
    link: |label, url| format!("{label} ({url})"),
};
const MAX_KNOWN_SENDERS: usize = 10_000;

pub struct WhatsApp {
    api: Api,
    config: ChannelConfig,
    /// By direct chat. Typing is shown in answer to a message.
    last_messages: Mutex<HashMap<String, String>>,
}

impl WhatsApp {
    pub fn new(api: Api, config: &ChannelConfig) -> Self {
        Self { api, config: config.clone(), last_messages: Mutex::default() }
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.api.request(method, &format!("/{VERSION}/{path}")).bearer_auth(&self.config.token)
    }

    fn to_number(&self, edge: &str) -> RequestBuilder {
        self.request(Method::POST, &format!("{}/{edge}", self.config.phone_number_id))
    }

    async fn post(&self, chat: &str, kind: &str, content: Value) -> Result<Option<String>> {
        let (key, recipient_type) = match Recipient::of(chat) {
            Recipient::Phone => ("to", "individual"),
            Recipient::User => ("recipient", "individual"),
            Recipient::Group => ("to", "group"),
        };
        let message = json!({"messaging_product": "whatsapp", "recipient_type": recipient_type, key: chat, "type": kind, kind: content});
        Ok(result_of(self.to_number("messages").json(&message)).await?["messages"][0]["id"].id())
    }

    fn has_signed(&self, headers: &HeaderMap, body: &[u8]) -> Option<()> {
        let signature =
            hex::decode(header_text(headers, "x-hub-signature-256")?.strip_prefix("sha256=")?).ok()?;
        Hmac::<Sha256>::new_from_slice(self.config.secret.as_bytes())
            .ok()?
            .chain_update(body)
            .verify_slice(&signature)
            .ok()
    }
}

#[async_trait]
impl Transport for WhatsApp {
    fn limits(&self) -> Option<Limits> {
        Some(Limits {
            text: 4096,
            text_with_buttons: 1024,
            interval: Duration::from_secs(6),
            burst: 45,
            typing: Duration::from_secs(24),
        })
    }

    fn size(&self, text: &[Span]) -> usize {
        utf16_len(&MARKUP.write(text))
    }

    async fn send(&self, to: Place<'_>, reply: &Reply) -> Result<Option<String>> {
        let text = MARKUP.write(&reply.content.spans());
        match interactive(&text, &reply.content.buttons)
            .filter(|_| Recipient::of(to.chat) != Recipient::Group)
        {
            Some(interactive) => self.post(to.chat, "interactive", interactive).await,
            None => self.post(to.chat, "text", json!({"body": text, "preview_url": false})).await,
        }
    }

    async fn send_file(&self, to: Place<'_>, _: &Reply, name: &str, bytes: Vec<u8>) -> Result<()> {
        let picture = picture_type(&bytes).filter(|_| bytes.len() <= MAX_PICTURE_BYTES);
        // It takes only a few types, and any text as plain text.
        let media_type =
            infer::get(&bytes).filter(|_| str::from_utf8(&bytes).is_err() || bytes.starts_with(b"%PDF"));
        let media_type = media_type.map_or("text/plain", |kind| kind.mime_type());
        let form = Form::new().text("messaging_product", "whatsapp").text("type", media_type);
        let media = result_of(
            self.to_number("media").multipart(form.part("file", file_part(name, media_type, bytes)?)),
        )
        .await?;
        let sent = match picture {
            Some(_) => self.post(to.chat, "image", json!({"id": media["id"]})).await,
            None => self.post(to.chat, "document", json!({"id": media["id"], "filename": name})).await,
        };
        sent.map(drop)
    }

    async fn show_typing(&self, at: Place<'_>) -> Result<()> {
        let Some(id) = self.last_messages.lock().get(at.chat).cloned() else { return Ok(()) };
        let typing = json!({"messaging_product": "whatsapp", "status": "read", "message_id": id, "typing_indicator": {"type": "text"}});
        result_of(self.to_number("messages").json(&typing)).await.map(drop)
    }

    /// A file's address lasts five minutes, so it is asked for each time.
    async fn download(&self, reference: &str) -> Result<Vec<u8>> {
        let media = result_of(self.request(Method::GET, reference)).await?;
        let request = self.api.file_request(
            Method::GET,
            media["url"].text(),
            &["fbsbx.com", "fbcdn.net", "whatsapp.net"],
        )?;
        download(request.bearer_auth(&self.config.token).header("user-agent", "host")).await
    }

    async fn receive(&self, headers: &HeaderMap, body: &[u8], inbox: &dyn Inbox) -> Result<Value, PostError> {
        self.has_signed(headers, body).ok_or(PostError::Unproven)?;
        let post: Value = serde_json::from_slice(body)?;
        let changes = post["entry"]
            .items()
            .iter()
            .flat_map(|entry| entry["changes"].items())
            .map(|change| &change["value"]);
        // One app's posts are for all of its numbers.
        for change in changes.filter(|change| {
            change["metadata"]["phone_number_id"].id().as_ref() == Some(&self.config.phone_number_id)
        }) {
            for error in change["statuses"].items().iter().flat_map(|status| status["errors"].items()) {
                tracing::error!(channel = inbox.channel(), code = %error["code"], cause = error["title"].text(), "WhatsApp has not delivered a reply");
            }
            let own_number = change["metadata"]["display_phone_number"].text();
            for message in
                change["messages"].items().iter().filter_map(|message| posts::message(message, own_number))
            {
                if message.is_direct() && inbox.admits(&message.sender) {
                    let mut last_messages = self.last_messages.lock();
                    if last_messages.len() == MAX_KNOWN_SENDERS {
                        last_messages.clear();
                    }
                    last_messages.insert(message.peer.clone(), message.id.clone());
                }
                inbox.accept(message, Vec::new()).await?;
            }
        }
        Ok(json!({"status": "accepted"}))
    }

    /// By digest, so that the time taken tells nothing.
    fn has_verify_token(&self, token: &str) -> bool {
        Digest::of(token) == Digest::of(&self.config.verify_token)
    }

    async fn probe(&self) -> Result<Probe> {
        let number = result_of(self.request(Method::GET, &self.config.phone_number_id)).await?;
        let mut probe = Probe::of(format!("WhatsApp knows it as {}", number["display_phone_number"].text()));
        let token =
            result_of(self.request(Method::GET, "debug_token").query(&[("input_token", &self.config.token)]))
                .await;
        if let Ok(token) = token.as_ref().map(|token| &token["data"]) {
            let fix = format!("make a system user's token that never expires, with {PERMISSION}");
            let may_send =
                token["scopes"].as_array().is_none_or(|scopes| scopes.contains(&PERMISSION.into()));
            probe.unless(may_send, Health::Broken, &format!("its token lacks {PERMISSION}"), &fix);
            let end = token["expires_at"]
                .as_i64()
                .filter(|end| *end > 0)
                .and_then(|end| jiff::Timestamp::from_second(end).ok());
            probe.unless(
                end.is_none(),
                Health::Lacking,
                &format!("its token expires at {}", end.unwrap_or_default()),
                &fix,
            );
        }
        Ok(probe)
    }
}

#[derive(PartialEq)]
enum Recipient {
    Phone,
    /// One who has a user name and shows no number, such as `US.1349`.
    User,
    Group,
}

impl Recipient {
    fn of(id: &str) -> Self {
        match id.trim_start_matches('+').bytes().all(|byte| byte.is_ascii_digit()) {
            true => Self::Phone,
            false if id.find('.') == Some(2) => Self::User,
            false => Self::Group,
        }
    }
}

/// Buttons, or a list where they would be too many or too short. `None` for none, and for more than a list holds.
fn interactive(text: &str, buttons: &[Button]) -> Option<Value> {
    let fits = |(index, button): (usize, &Button)| {
        utf16_len(&button.label) <= MAX_LABEL
            && buttons[..index].iter().all(|other| other.label != button.label)
    };
    let (kind, action) = match buttons.len() {
        1..=MAX_BUTTONS if buttons.iter().enumerate().all(fits) => {
            let button = |button: &Button| json!({"type": "reply", "reply": {"id": button.command, "title": button.label}});
            ("button", json!({"buttons": Value::from_iter(buttons.iter().map(button))}))
        }
        1..=MAX_ROWS => {
            let row = |(number, button): (u32, &Button)| {
                let title = shortened(&format!("{number}. {}", button.label), 24);
                json!({"id": button.command, "title": title, "description": shortened(&button.label, 72)})
            };
            (
                "list",
                json!({"button": "Choose", "sections": [{"rows": Value::from_iter((1..).zip(buttons).map(row))}]}),
            )
        }
        _ => return None,
    };
    Some(json!({"type": kind, "body": {"text": text}, "action": action}))
}

async fn result_of(request: RequestBuilder) -> Result<Value> {
    let answer = answer(request).await?;
    if answer.status == 200 {
        return Ok(answer.body);
    }
    let error = &answer.body["error"];
    let is_temporary =
        answer.is_temporary() || error["code"].as_u64().is_some_and(|code| TEMPORARY_CODES.contains(&code));
    Err(answer.failure(format_args!("{} {}", error["code"], error["message"]), is_temporary))
}
