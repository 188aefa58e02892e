//! HTTP and WebSockets to one service, and reading its JSON.

use std::time::Duration;

use axum::http::HeaderMap;
use futures_util::{SinkExt, StreamExt};
use host_runtime::Error;
use reqwest::multipart::Part;
use reqwest::{Client, Method, RequestBuilder};
use reqwest_websocket::{Message, Upgrade, WebSocket};
use serde_json::Value;
use url::Url;

use crate::channels::transport::{Result, ServiceError};
use crate::headers::header_text;

const TIMEOUT: Duration = Duration::from_secs(30);
const FILE_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_FILE_BYTES: usize = 20 << 20;

pub struct Api {
    client: Client,
    /// With no slash at its end.
    base: String,
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    /// Null unless it is JSON.
    pub body: Value,
}

impl Api {
    pub fn new(base: &str) -> Result<Self, Error> {
        // A redirect would take the token along. A WebSocket needs HTTP/1.
        let mut client = Client::builder().redirect(reqwest::redirect::Policy::none()).http1_only();
        if !base.starts_with("https") {
            client = client.tls_certs_only([]);
        }
        let client =
            client.connect_timeout(TIMEOUT).build().map_err(|error| Error::Other(error.to_string()))?;
        Ok(Self { client, base: base.trim_end_matches('/').into() })
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.request_to(method, &format!("{}{path}", self.base))
    }

    pub fn request_to(&self, method: Method, url: &str) -> RequestBuilder {
        self.client.request(method, url).timeout(TIMEOUT)
    }

    /// For an address that came in a message. It must be on one of the service's `domains`, or where its API is.
    pub fn file_request(&self, method: Method, url: &str, domains: &[&str]) -> Result<RequestBuilder> {
        let is_own = |url: &Url| {
            let host = url.host_str().unwrap_or_default();
            let is_in = |domain: &&str| {
                host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
            };
            url.scheme() == "https" && domains.iter().any(is_in)
                || Url::parse(&self.base)
                    .is_ok_and(|base| (base.scheme(), base.host()) == (url.scheme(), url.host()))
        };
        let url = Url::parse(url).ok().filter(is_own);
        let url = url.ok_or_else(|| ServiceError::Permanent("it is not stored with this service".into()))?;
        Ok(self.client.request(method, url).timeout(FILE_TIMEOUT))
    }

    pub async fn socket(&self, url: &str) -> Result<Socket> {
        let opening = async { self.client.get(url).upgrade().send().await?.into_websocket().await };
        let opened =
            tokio::time::timeout(TIMEOUT, opening).await.map_err(|_| lost("it did not open in time"))?;
        Ok(Socket(opened?))
    }
}

pub async fn answer(request: RequestBuilder) -> Result<Answer> {
    let response = request.send().await?;
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    Ok(Answer { status, headers, body: serde_json::from_slice(&response.bytes().await?).unwrap_or_default() })
}

pub async fn download(request: RequestBuilder) -> Result<Vec<u8>> {
    let mut response = request.timeout(FILE_TIMEOUT).send().await?;
    match response.status().as_u16() {
        200 => {}
        status @ (429 | 500..) => return Err(ServiceError::Temporary(format!("HTTP {status}"), None)),
        status => return Err(ServiceError::Permanent(format!("the service answered HTTP {status}"))),
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        bytes.extend(chunk);
        if bytes.len().max(response.content_length().unwrap_or(0) as usize) > MAX_FILE_BYTES {
            return Err(ServiceError::Permanent(format!("it is over {} MiB", MAX_FILE_BYTES >> 20)));
        }
    }
    Ok(bytes)
}

/// Some services refuse one that has no type.
pub fn file_part(name: &str, media_type: &str, bytes: Vec<u8>) -> Result<Part> {
    Ok(Part::bytes(bytes).file_name(name.to_owned()).mime_str(media_type)?)
}

/// For the two kinds that every service shows as a picture.
pub fn picture_type(bytes: &[u8]) -> Option<&'static str> {
    infer::get(bytes).map(|kind| kind.mime_type()).filter(|kind| matches!(*kind, "image/png" | "image/jpeg"))
}

impl Answer {
    /// From a header that gives seconds.
    pub fn wait_in(&self, name: &str) -> Option<Duration> {
        Duration::try_from_secs_f64(header_text(&self.headers, name)?.parse().ok()?).ok()
    }

    /// Whether its status says that another attempt may go better. After a 401, the operator can mend the token.
    pub fn is_temporary(&self) -> bool {
        matches!(self.status, 401 | 408 | 429 | 500..)
    }

    pub fn failure(&self, cause: impl std::fmt::Display, is_temporary: bool) -> ServiceError {
        let cause = format!("HTTP {}: {cause}", self.status);
        if is_temporary {
            ServiceError::Temporary(cause, self.wait_in("retry-after"))
        } else {
            ServiceError::Permanent(cause)
        }
    }
}

pub struct Socket(WebSocket);

pub enum Frame {
    Json(Value),
    /// With its code, if it has one.
    Closed(Option<u16>),
    Other,
}

impl Socket {
    /// It is safe to cancel.
    pub async fn next(&mut self) -> Result<Frame> {
        Ok(match self.0.next().await.transpose()? {
            Some(Message::Text(text)) => serde_json::from_str(&text).map_or(Frame::Other, Frame::Json),
            Some(Message::Close { code, .. }) => Frame::Closed(Some(code.into())),
            Some(_) => Frame::Other,
            None => Frame::Closed(None),
        })
    }

    pub async fn send(&mut self, value: Value) -> Result<()> {
        Ok(self.0.send(Message::Text(value.to_string())).await?)
    }

    pub async fn ping(&mut self) -> Result<()> {
        Ok(self.0.send(Message::Ping(Default::default())).await?)
    }
}

pub fn lost(cause: impl Into<String>) -> ServiceError {
    ServiceError::Temporary(cause.into(), None)
}

impl From<reqwest_websocket::Error> for ServiceError {
    fn from(error: reqwest_websocket::Error) -> Self {
        match error {
            reqwest_websocket::Error::Reqwest(error) => error.into(),
            other => lost(anyhow::Error::from(other).root_cause().to_string()),
        }
    }
}

/// Within `units` of UTF-16, which is the strictest way that a service counts.
pub fn shortened(text: &str, units: usize) -> String {
    if utf16_len(text) <= units {
        return text.into();
    }
    let mut used = 1;
    let fits = |character: &char| {
        used += character.len_utf16();
        used <= units
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

pub fn utf16_len(text: &str) -> usize {
    text.encode_utf16().count()
}
