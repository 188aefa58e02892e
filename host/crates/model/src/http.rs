//! One model call over HTTP, with the repairs that cost nothing: a fresh key, or a request without a refused field.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use host_config::{ApiStyle, ModelSpec};
use host_core::types::Activity;
use reqwest::{Method, Response};
use serde_json::{Value, json};
use tokio::time::timeout;
use url::Url;

use crate::connections::{Connections, Server, root_cause};
use crate::endpoint::Endpoint;
use crate::settings::{Reasoning, Settings};
use crate::wire::{self, Extent, Format};
use crate::{Failure, History, Meter, ModelError, Report, Turn, stream};

const DEFAULT_PROGRESS_SECONDS: f64 = 300.0;
/// Claude's cache lasts five minutes from the start of the last request.
const DEFAULT_CACHE_REFRESH_SECONDS: u32 = 270;
const MAX_ERROR_BYTES: usize = 64 << 10;
/// A gateway's list of models is the largest answer that is not streamed.
const MAX_JSON_BYTES: usize = 16 << 20;

pub struct Remote {
    pub endpoint: Endpoint,
    pub server: Arc<Server>,
    connections: Arc<Connections>,
    progress_timeout: Duration,
    warned_of_cut_prompt: AtomicBool,
}

impl Remote {
    pub fn new(spec: &ModelSpec, endpoint: Endpoint, connections: &Arc<Connections>) -> Self {
        Self {
            server: connections.server(&endpoint.url, &spec.name),
            endpoint,
            connections: connections.clone(),
            progress_timeout: Duration::from_secs_f64(
                spec.timeout.map_or(DEFAULT_PROGRESS_SECONDS, |seconds| seconds.get()),
            ),
            warned_of_cut_prompt: false.into(),
        }
    }

    pub async fn complete(
        &self,
        spec: &ModelSpec,
        history: &mut History,
        cap: Option<u32>,
        meter: &mut Meter,
        report: Report<'_>,
    ) -> Result<Turn, ModelError> {
        let style = self.endpoint.style;
        let mut quirks = self.server.quirks.lock().clone();
        let mut has_learned = false;
        let response = loop {
            let format = quirks.fit_format(Format::of(spec, style));
            let cap = cap.map(|cap| cap.min(quirks.max_output.unwrap_or(u32::MAX)));
            let mut fields = wire::fields(format, spec, Settings::new(spec, style, cap), history);
            quirks.fit_fields(&mut fields);
            let body = wire::request(format, spec, fields.clone(), history, Extent::All);
            let error = match self.send(Method::POST, &self.endpoint.url, body.into()).await {
                Ok(response) => break response,
                Err(error) => error,
            };
            let Some(change) = quirks.learn(&error, format, &fields) else { return Err(error) };
            has_learned = true;
            report(Activity::Warning { message: format!("{spec} is called again {change}, after {error}") });
        };
        // Kept only once it has helped, since the error may have had another cause.
        if has_learned {
            *self.server.quirks.lock() = quirks;
        }
        let turn = stream::read(response, wire::assembler(style), self.progress_timeout, meter, report).await;
        self.check_prompt_size(history.estimated_tokens(), meter.usage().input_tokens, report);
        turn.map_err(|error| ModelError { message: self.redact(&error.message), ..error })
    }

    /// Ollama and others drop the start of a long prompt without a word.
    fn check_prompt_size(&self, sent: u64, counted: u64, report: Report) {
        if sent > 4000
            && (1..sent / 3).contains(&counted)
            && !self.warned_of_cut_prompt.swap(true, Ordering::Relaxed)
        {
            let message = format!(
                "about {sent} tokens were sent and the server counted {counted}, so it seems to have cut the prompt. \
                 Raise its context size, and set the model's `context_window` to match"
            );
            report(Activity::Warning { message });
        }
    }

    pub fn cache_refresh_interval(&self, spec: &ModelSpec) -> Option<Duration> {
        let style = self.endpoint.style;
        // A request for no output can't have a budget for thinking, and one without it misses the cache.
        let can_repeat = match (style, Settings::new(spec, style, None).reasoning) {
            (ApiStyle::Messages, reasoning) => !matches!(reasoning, Reasoning::Budget(_)),
            (_, reasoning) => matches!(reasoning, Reasoning::Unset | Reasoning::Off | Reasoning::On),
        };
        let seconds = spec.cache_refresh_seconds.unwrap_or(DEFAULT_CACHE_REFRESH_SECONDS);
        let is_useful = can_repeat && seconds > 0 && Format::of(spec, style).marks_cache;
        is_useful.then_some(Duration::from_secs(seconds.into()))
    }

    pub async fn refresh_cache(
        &self,
        spec: &ModelSpec,
        history: &mut History,
        meter: &mut Meter,
    ) -> Result<(), ModelError> {
        let style = self.endpoint.style;
        let quirks = self.server.quirks.lock().clone();
        let least_output = match style {
            ApiStyle::Messages => 0,
            ApiStyle::ChatCompletions => 1,
            ApiStyle::Responses => 16,
        };
        let format = quirks.fit_format(Format::of(spec, style));
        let mut fields = wire::fields(format, spec, Settings::new(spec, style, Some(least_output)), history);
        quirks.fit_fields(&mut fields);
        wire::merge(&mut fields, &json!({"stream": null, "stream_options": null}));
        let body = wire::request(format, spec, fields, history, Extent::AsLastSent);
        let answer = self.json(Method::POST, &self.endpoint.url, body.into()).await?;
        meter.report(wire::usage(style, &answer["usage"]));
        Ok(())
    }

    pub async fn json(&self, method: Method, url: &Url, body: Bytes) -> Result<Value, ModelError> {
        let response = self.send(method, url, body).await?;
        let body =
            timeout(self.progress_timeout, read_start(response, MAX_JSON_BYTES)).await.unwrap_or_default();
        serde_json::from_slice(&body).map_err(|_| Failure::Fatal.because("its answer is not JSON"))
    }

    /// A key from a command may have expired, so one that is refused is fetched again, once.
    async fn send(&self, method: Method, url: &Url, body: Bytes) -> Result<Response, ModelError> {
        if let Some(cause) = &self.endpoint.missing_key {
            return Err(Failure::Fatal.because(cause));
        }
        let Some(command) = &self.endpoint.key_command else {
            return self.send_once(method, url, body, None).await;
        };
        let fetch = async |refused| {
            let key = self.connections.keys.key(command, refused).await;
            key.map_err(|cause| Failure::Unauthorized.because(cause))
        };
        let key = fetch(None).await?;
        match self.send_once(method.clone(), url, body.clone(), Some(&key)).await {
            Err(error) if error.failure == Failure::Unauthorized => {
                self.send_once(method, url, body, Some(&fetch(Some(key)).await?)).await
            }
            result => result,
        }
    }

    async fn send_once(
        &self,
        method: Method,
        url: &Url,
        body: Bytes,
        key: Option<&str>,
    ) -> Result<Response, ModelError> {
        let headers = self.endpoint.headers(key).map_err(|cause| Failure::Unauthorized.because(cause))?;
        let request = self.connections.client(url)?.request(method, url.clone()).headers(headers).body(body);
        let sent = timeout(self.progress_timeout, request.send())
            .await
            .map_err(|_| stream::stalled(self.progress_timeout))?;
        let response = sent.map_err(|error| {
            let failure = if error.is_connect() { Failure::Unreachable } else { Failure::Transient };
            let server = url.origin().ascii_serialization();
            failure.because(
                self.redact(&format!("{server} can't be reached: {}", root_cause(&error.without_url()))),
            )
        })?;

        let status = response.status();
        let kind = response.headers().get("content-type");
        let is_page = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
        if status.is_success() && !is_page {
            return Ok(response);
        }
        let headers = response.headers().clone();
        let body =
            timeout(self.progress_timeout, read_start(response, MAX_ERROR_BYTES)).await.unwrap_or_default();
        // Redacted before it is shortened, so that no part of a key is left.
        Err(ModelError::from_response(status, &headers, &self.redact(&String::from_utf8_lossy(&body))))
    }

    /// Servers do echo keys.
    fn redact(&self, text: &str) -> String {
        self.connections.keys.redact(&self.endpoint.secrets.redact(text))
    }
}

async fn read_start(mut response: Response, max_bytes: usize) -> Vec<u8> {
    let mut body = Vec::new();
    while body.len() < max_bytes
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend(chunk);
    }
    body
}
