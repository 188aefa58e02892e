//! A channel over HTTP. Both ways are signed as the Standard Webhooks specification says.

use async_trait::async_trait;
use axum::http::HeaderMap;
use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use host_runtime::service::ChannelConfig;
use jiff::Timestamp;
use reqwest::Method;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::Sha256;

use super::api::{Api, answer};
use crate::channels::message::{MAX_ID_BYTES, Message, Receipt};
use crate::channels::reply::Reply;
use crate::channels::transport::{Inbox, Limits, Place, PostError, Probe, Result, Transport};
use crate::headers::header_text;

/// An older message could be a replay.
const TOLERANCE_SECONDS: u64 = 300;

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Message")]
pub struct WebhookMessage {
    /// A second message with this id is not taken.
    id: String,
    /// The conversation: a group, or the sender alone.
    peer: String,
    sender: String,
    text: String,
    thread: Option<String>,
    /// In a group, whether it addresses the agent.
    mentioned: Option<bool>,
}

pub struct Webhook {
    api: Api,
    url: String,
    key: Hmac<Sha256>,
}

impl Webhook {
    pub fn new(api: Api, ChannelConfig { secret, url, .. }: &ChannelConfig) -> Self {
        let decoded = secret.strip_prefix("whsec_").and_then(|encoded| BASE64_STANDARD.decode(encoded).ok());
        let key = Hmac::new_from_slice(decoded.as_deref().unwrap_or(secret.as_bytes()));
        Self { api, url: url.clone().unwrap_or_default(), key: key.expect("HMAC takes a key of any length") }
    }

    fn mac(&self, id: &str, timestamp: &str, body: &[u8]) -> Hmac<Sha256> {
        self.key.clone().chain_update(format!("{id}.{timestamp}.")).chain_update(body)
    }

    fn has_signed(&self, headers: &HeaderMap, body: &[u8]) -> bool {
        let [id, timestamp, signatures] = ["webhook-id", "webhook-timestamp", "webhook-signature"]
            .map(|name| header_text(headers, name).unwrap_or_default());
        let is_fresh = timestamp
            .parse()
            .is_ok_and(|sent: i64| sent.abs_diff(Timestamp::now().as_second()) <= TOLERANCE_SECONDS);
        let mac = self.mac(id, timestamp, body);
        let mut signatures = signatures
            .split(' ')
            .filter_map(|signed| BASE64_STANDARD.decode(signed.strip_prefix("v1,")?).ok());
        is_fresh && signatures.any(|signature| mac.clone().verify_slice(&signature).is_ok())
    }

    async fn post(&self, reply: &Reply, file: Option<Value>) -> Result<()> {
        let Reply { id, channel, peer, thread, agent, run_id, created_ms, content, .. } = reply;
        let mut body = json!({
            "id": id, "channel": channel, "peer": peer, "thread": thread, "agent": agent, "run_id": run_id,
            "text": content.text, "created_ms": created_ms,
        });
        if !content.buttons.is_empty() {
            body["buttons"] = json!(content.buttons);
        }
        if let Some(file) = file {
            body["file"] = file;
        }
        let body = body.to_string();
        let timestamp = Timestamp::now().as_second().to_string();
        let signature = self.mac(id, &timestamp, body.as_bytes()).finalize().into_bytes();
        let request = self
            .api
            .request_to(Method::POST, &self.url)
            .header("content-type", "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature)));
        let answer = answer(request.body(body)).await?;
        match answer.status {
            200..300 => Ok(()),
            status => Err(answer.failure("it was not taken", !matches!(status, 400 | 410 | 413 | 422))),
        }
    }
}

#[async_trait]
impl Transport for Webhook {
    fn limits(&self) -> Option<Limits> {
        None
    }

    async fn send(&self, _: Place<'_>, reply: &Reply) -> Result<Option<String>> {
        self.post(reply, None).await.map(|()| None)
    }

    async fn send_file(&self, _: Place<'_>, reply: &Reply, name: &str, bytes: Vec<u8>) -> Result<()> {
        self.post(reply, Some(json!({"name": name, "content": BASE64_STANDARD.encode(bytes)}))).await
    }

    async fn receive(&self, headers: &HeaderMap, body: &[u8], inbox: &dyn Inbox) -> Result<Value, PostError> {
        if !self.has_signed(headers, body) {
            return Err(PostError::Unproven);
        }
        let WebhookMessage { id, peer, sender, text, thread, mentioned } = serde_json::from_slice(body)?;
        let message = Message { id, peer, sender, text, thread, mentioned, ..Message::default() };
        if message.is_empty() || !message.has_usable_ids() {
            let fix = format!(
                "`text` must have text, and `id`, `peer`, `sender` and `thread` 1 to {MAX_ID_BYTES} bytes"
            );
            return Err(PostError::Unreadable(fix));
        }
        Ok(json!(Receipt { status: inbox.accept(message, Vec::new()).await?.name() }))
    }

    /// Any request would be taken for a reply.
    async fn probe(&self) -> Result<Probe> {
        Ok(Probe::of("a webhook, whose `url` is not tried".into()))
    }
}
