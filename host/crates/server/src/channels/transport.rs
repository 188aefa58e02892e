//! What a chat service must provide. Who may speak, threads, the queue and the outbox are the same for all.

use std::time::Duration;

use async_trait::async_trait;
use axum::http::HeaderMap;
use host_runtime::service::{Change, ServiceStore};
use host_runtime::{Error, Health, StoreError};
use serde_json::Value;

use super::message::{Fate, Message};
use super::reply::Reply;
use super::styled::Span;

pub type Result<T, E = ServiceError> = std::result::Result<T, E>;

#[async_trait]
pub trait Transport: Send + Sync {
    /// `None` for one that takes any reply whole, and whose threads share their peer's conversation.
    fn limits(&self) -> Option<Limits>;

    /// As the service counts it, with its markup.
    fn size(&self, _text: &[Span]) -> usize {
        0
    }

    /// One attempt. The outbox tries again, with the same `reply.id`. Gives the service's id for the message.
    async fn send(&self, to: Place<'_>, reply: &Reply) -> Result<Option<String>>;

    async fn send_file(&self, to: Place<'_>, reply: &Reply, name: &str, bytes: Vec<u8>) -> Result<()>;

    /// Opens a thread for `reply`, and gives its id. `None` where this chat has no threads.
    async fn open_thread(&self, _to: Place<'_>, _reply: &Reply, _title: &str) -> Result<Option<String>> {
        Ok(None)
    }

    /// It shows for [`Limits::typing`].
    async fn show_typing(&self, _at: Place<'_>) -> Result<()> {
        Ok(())
    }

    /// An [`IncomingFile`](super::message::IncomingFile)'s bytes.
    async fn download(&self, _reference: &str) -> Result<Vec<u8>> {
        Err(ServiceError::Permanent("this channel has no files".into()))
    }

    /// The text of an earlier message. A thread's id stands for the one that began it.
    async fn read_message(&self, _chat: &str, _id: &str) -> Result<Option<String>> {
        Ok(None)
    }

    /// Fetches messages over one connection, until it is lost. A service that posts them needs none.
    async fn listen(&self, _inbox: &dyn Inbox) -> Result<()> {
        std::future::pending().await
    }

    /// Takes a request to the channel's route, and gives the body of its answer.
    async fn receive(
        &self,
        _headers: &HeaderMap,
        _body: &[u8],
        _inbox: &dyn Inbox,
    ) -> Result<Value, PostError> {
        Err(PostError::Unproven)
    }

    /// For a service that checks the route's address with a token of the operator's.
    fn has_verify_token(&self, _token: &str) -> bool {
        false
    }

    /// Asks the service how the bot is set up, and sends nothing.
    async fn probe(&self) -> Result<Probe>;
}

#[derive(Clone, Copy)]
pub struct Limits {
    /// By [`Transport::size`].
    pub text: usize,
    pub text_with_buttons: usize,
    /// One message to a chat for each interval, after a `burst`.
    pub interval: Duration,
    pub burst: u32,
    /// How long the sign of typing stays.
    pub typing: Duration,
}

/// Where a message goes, by the service's own ids.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub chat: &'a str,
    pub thread: Option<&'a str>,
}

/// Where a transport puts what has come.
#[async_trait]
pub trait Inbox: Send + Sync {
    /// When this returns, `message` has been stored in one transaction with `also`. Gives a [`Receipt`](super::message::Receipt)'s status.
    async fn accept(&self, message: Message, also: Vec<Change>) -> Result<Fate, Error>;

    /// Whether anything that this sender says could be accepted.
    fn admits(&self, sender: &str) -> bool;

    /// The changes that keep a group's conversation when the service gives it a new id.
    fn moved(&self, old: &str, new: &str) -> Vec<Change>;

    /// For a transport's own records, whose keys start with [`Self::channel`].
    fn store(&self) -> &ServiceStore;

    fn channel(&self) -> &str;
}

#[derive(Default)]
pub struct Probe {
    /// Who the bot is.
    pub identity: String,
    pub faults: Vec<Fault>,
}

pub struct Fault {
    pub health: Health,
    pub cause: String,
    pub fix: String,
}

impl Probe {
    pub fn of(identity: String) -> Self {
        Self { identity, faults: Vec::new() }
    }

    pub fn unless(&mut self, is_fine: bool, health: Health, cause: &str, fix: &str) {
        self.faults.extend((!is_fine).then(|| Fault { health, cause: cause.into(), fix: fix.into() }));
    }
}

#[derive(Debug)]
pub enum ServiceError {
    /// With how long the service asked to be left alone.
    Temporary(String, Option<Duration>),
    Permanent(String),
    /// The chat has this id now.
    Moved(String),
}

pub enum PostError {
    /// Nothing shows that the service sent it.
    Unproven,
    Unreadable(String),
    /// The service should send it again.
    Failed(String),
}

impl std::fmt::Display for ServiceError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Temporary(cause, _) | Self::Permanent(cause) => f.write_str(cause),
            Self::Moved(chat) => write!(f, "the chat has become {chat}"),
        }
    }
}

impl From<reqwest::Error> for ServiceError {
    /// Without the URL, which may hold a token.
    fn from(error: reqwest::Error) -> Self {
        Self::Temporary(anyhow::Error::from(error.without_url()).root_cause().to_string(), None)
    }
}

impl From<Error> for ServiceError {
    fn from(error: Error) -> Self {
        Self::Temporary(error.to_string(), None)
    }
}

impl From<StoreError> for ServiceError {
    fn from(error: StoreError) -> Self {
        Error::from(error).into()
    }
}

impl From<serde_json::Error> for PostError {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

impl From<Error> for PostError {
    fn from(error: Error) -> Self {
        if let Error::Request(cause) = error {
            Self::Unreadable(cause)
        } else {
            Self::Failed(error.to_string())
        }
    }
}

impl From<ServiceError> for PostError {
    fn from(error: ServiceError) -> Self {
        Self::Failed(error.to_string())
    }
}
