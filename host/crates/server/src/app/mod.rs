//! What routes can reach. The service itself is private to this module, so a route gets at runs only through the
//! caller's [`Scope`].

mod auth;
mod chat;
mod listeners;
pub mod middleware;
mod run;
mod scope;
mod start;

use std::sync::Arc;

pub use auth::Auth;
use axum::http::HeaderMap;
pub use chat::{ChatMessage, ChatStream};
use listeners::Listeners;
pub use scope::Scope;
use serde_json::Value;
pub use start::IdempotencyKey;

use crate::channels::Channels;
use crate::error::{ApiError, ApiResult};
use crate::manager::RunManager;

pub struct App {
    manager: Arc<RunManager>,
    channels: Arc<Channels>,
    auth: Auth,
    listeners: Arc<Listeners>,
    /// Held while a run with an idempotency key starts, so that a retry finds it. Keys share them by hash.
    keyed_starts: [tokio::sync::Mutex<()>; 32],
}

impl App {
    pub fn new(manager: Arc<RunManager>, channels: Arc<Channels>, auth: Auth) -> Self {
        Self {
            listeners: Listeners::new(manager.clone()),
            manager,
            channels,
            auth,
            keyed_starts: Default::default(),
        }
    }

    pub fn health(&self) -> ApiResult<()> {
        match (self.manager.permits.is_closed(), self.manager.store().has_failed()) {
            (true, _) => Err(ApiError::unavailable("the server is stopping")),
            (_, true) => Err(ApiError::unavailable("the store has failed, and the server is stopping")),
            _ => Ok(()),
        }
    }

    /// A channel's message has its own proof, and its answer tells nothing of any run.
    pub async fn receive(&self, channel: &str, headers: &HeaderMap, body: &[u8]) -> ApiResult<Value> {
        self.channels.receive(channel, headers, body).await
    }

    pub fn confirm_address(&self, channel: &str, token: &str) -> ApiResult<()> {
        self.channels.confirm_address(channel, token)
    }
}
