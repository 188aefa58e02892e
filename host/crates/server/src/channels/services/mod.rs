//! One transport for each chat service, and what they have in common.

mod api;
mod discord;
mod feishu;
mod fields;
mod markup;
mod slack;
mod telegram;
mod webhook;
mod whatsapp;

use std::sync::Arc;

use api::Api;
use host_runtime::Error;
use host_runtime::service::{ChannelConfig, ChannelKind};
pub use webhook::WebhookMessage;

use super::transport::Transport;

/// It makes no request yet.
pub fn connect(config: &ChannelConfig) -> Result<Arc<dyn Transport>, Error> {
    let api = |usual| Api::new(config.url.as_deref().unwrap_or(usual));
    Ok(match config.kind {
        ChannelKind::Webhook => Arc::new(webhook::Webhook::new(api("")?, config)),
        ChannelKind::Telegram => Arc::new(telegram::Telegram::new(api("https://api.telegram.org")?, config)),
        ChannelKind::Whatsapp => {
            Arc::new(whatsapp::WhatsApp::new(api("https://graph.facebook.com")?, config))
        }
        ChannelKind::Discord => Arc::new(discord::Discord::new(api("https://discord.com")?, config)),
        ChannelKind::Feishu => Arc::new(feishu::Feishu::new(api("https://open.feishu.cn")?, config)),
        ChannelKind::Slack => Arc::new(slack::Slack::new(api("https://slack.com")?, config)),
    })
}
