//! Why a model call failed, which decides what happens next. Providers share no error codes, so most
//! of this reads their words.

use std::time::Duration;

use host_core::text::one_line;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::wait;

const QUOTA_SIGNS: &[&str] = &[
    "insufficient_quota",
    "billing_error",
    "billing_hard_limit",
    "billing_not_active",
    "credit balance is too low",
    "insufficient balance",
    "insufficient credits",
    "api usage limits",
    "usage_limit_reached",
    "spend limit",
    "spend_limit",
    "spending limit",
    "spending cap",
    "budget_exceeded",
    "budget has been exceeded",
    "key limit exceeded",
    // The id of one of Gemini's daily quotas. Its answer still advises a wait of seconds.
    "perdayper",
];

const OVERFLOW_SIGNS: &[&str] = &[
    "context_length_exceeded",
    "context length exceeded",
    "context_window_exceeded",
    "contextwindowexceeded",
    "exceed_context_size",
    "request_too_large",
    "maximum context",
    "max context",
    "maximum prompt length",
    "maximum input length",
    "maximum allowed input length",
    "maximum number of tokens",
    "prompt is too long",
    "prompt too long",
    "prompt exceeds max",
    "input is too long",
    "input too long",
    "range of input length",
    "exceed context limit",
    "exceeds the context",
    "context window exceeds",
    "exceeds the available context size",
    "exceeded model token limit",
    "exceed the configured limit",
    "model's context length",
    "greater than the context length",
    "reduce the length of the messages",
    "too many tokens",
];

const REFUSAL_SIGNS: &[&str] =
    &["content_filter", "content_policy", "policy_violation", "bio_policy", "invalid_prompt"];

/// Of reasoning that was sent back, as against the settings that ask for it.
const REASONING_SIGNS: &[&str] = &[
    "signature",
    "invalid_encrypted_content",
    "could not be decrypted",
    "type 'reasoning'",
    "'rs_",
    "reasoning_content",
    "reasoning_details",
    "thinking block",
    "`thinking` block",
    "redacted_thinking",
];

const IMAGE_SIGNS: &[&str] = &["image", "vision", "multimodal", "multi-modal"];
const BUSY_SIGNS: &[&str] =
    &["overloaded", "rate_limit", "rate limit", "too many requests", "resource_exhausted", "unavailable"];

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub failure: Failure,
    pub message: String,
    /// How long the provider asks to be left alone.
    pub wait: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    /// Worth another try.
    Transient,
    /// The provider is overloaded or limits the rate, so all its callers should wait.
    Busy,
    Unreachable,
    /// The progress deadline passed.
    Stalled,
    /// The request is larger than the model's window.
    Overflow,
    /// The provider won't take an image in the request.
    Image,
    /// The provider won't take the reasoning of an earlier turn, or misses it.
    Reasoning,
    /// The provider won't take something else in the request.
    Invalid,
    Unauthorized,
    /// The model or a filter declined to answer.
    Refused,
    /// A quota or spend limit. No call will work until a person acts, or much time passes.
    Exhausted,
    Fatal,
}

impl Failure {
    pub fn because(self, message: impl ToString) -> ModelError {
        ModelError { failure: self, message: message.to_string(), wait: None }
    }

    /// Whether another provider might answer the same request.
    pub fn is_outage(self) -> bool {
        matches!(self, Self::Transient | Self::Busy | Self::Unreachable | Self::Stalled)
    }
}

impl ModelError {
    pub(super) fn from_response(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let json = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body));
        let code = status.as_u16();
        let words = body.to_lowercase();
        let detail = detail(&json);
        let should_retry = headers.get("x-should-retry").and_then(|value| value.to_str().ok()?.parse().ok());
        let failure = match classify(code, &words, &detail.to_lowercase()) {
            Failure::Transient | Failure::Busy if should_retry == Some(false) => Failure::Fatal,
            Failure::Invalid | Failure::Fatal if should_retry == Some(true) => Failure::Transient,
            failure => failure,
        };
        let advice = match (failure, code) {
            (Failure::Unauthorized, _) => ". Check the API key",
            (Failure::Fatal, 300..=399 | 404) => ". Check the model's name, base_url and api_style",
            _ => "",
        };
        let message = format!("HTTP {code}: {}{advice}", one_line(&detail, 500));
        Self { failure, message, wait: wait::in_headers(headers).or_else(|| wait::in_body(&json)) }
    }

    /// An error that came inside a stream, after HTTP 200.
    pub(super) fn from_event(event: &Value) -> Self {
        let error = event.get("error").unwrap_or(event);
        let words = error.to_string().to_lowercase();
        let code = match error["code"].as_u64().and_then(|code| u16::try_from(code).ok()) {
            Some(code @ 400..600) => code,
            _ if shows(&words, BUSY_SIGNS) => 429,
            _ if shows(&words, &["invalid_request", "invalid_image"]) => 400,
            _ => 500,
        };
        let detail = detail(event);
        Self {
            failure: classify(code, &words, &detail.to_lowercase()),
            message: format!("the stream reported an error: {}", one_line(&detail, 500)),
            wait: wait::in_body(event),
        }
    }

    pub(super) fn refusal(reason: &str, said: &str) -> Self {
        let reason = if reason.is_empty() { String::new() } else { format!(" ({})", one_line(reason, 500)) };
        Failure::Refused
            .because(format!("the model refused to answer{reason}. {}", one_line(said, 500)).trim_end())
    }
}

/// `detail` is the message alone, since a `body` may echo the request and so name anything.
fn classify(code: u16, body: &str, detail: &str) -> Failure {
    match code {
        _ if code == 402 || shows(if code == 429 { body } else { detail }, QUOTA_SIGNS) => Failure::Exhausted,
        429 | 502..=504 | 529 => Failure::Busy,
        _ if code == 413 || shows(detail, OVERFLOW_SIGNS) => Failure::Overflow,
        401 | 403 => Failure::Unauthorized,
        // Local servers answer 500 to an image, and OpenRouter 404.
        404 | 500 if detail.contains("image input") => Failure::Image,
        400 | 415 | 422 if shows(detail, REASONING_SIGNS) => Failure::Reasoning,
        400 | 415 | 422 if shows(detail, IMAGE_SIGNS) => Failure::Image,
        _ if shows(detail, REFUSAL_SIGNS) => Failure::Refused,
        400 | 415 | 422 => Failure::Invalid,
        408 | 409 | 500.. => Failure::Transient,
        _ => Failure::Fatal,
    }
}

fn shows(words: &str, signs: &[&str]) -> bool {
    signs.iter().any(|sign| words.contains(sign))
}

fn detail(json: &Value) -> String {
    // Gemini wraps its error in a list.
    let json = json.get(0).unwrap_or(json);
    let error = json.get("error").unwrap_or(json);
    let mut message = error["message"]
        .as_str()
        .or(error.as_str())
        .map_or_else(|| without_input(error).to_string(), String::from);
    // OpenRouter's own message says only that the provider failed.
    let code = error["code"].as_str().or(error["type"].as_str());
    for more in [error["metadata"]["raw"].as_str(), error["param"].as_str(), code].into_iter().flatten() {
        if !message.contains(more) {
            message = format!("{message} ({more})");
        }
    }
    message
}

/// Servers that validate with pydantic echo the request under this key.
fn without_input(error: &Value) -> Value {
    match error {
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(key, _)| *key != "input");
            kept.map(|(key, value)| (key.clone(), without_input(value))).collect()
        }
        Value::Array(items) => items.iter().map(without_input).collect(),
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn failure(status: u16, message: &str) -> Failure {
        let body = json!({"error": {"message": message}}).to_string();
        ModelError::from_response(status.try_into().unwrap(), &HeaderMap::new(), &body).failure
    }

    #[test]
    fn an_overflow_is_known_in_each_providers_words() {
        for words in [
            "prompt is too long: 210000 tokens > 200000 maximum",
            "Your input exceeds the context window of this model.",
            "Input tokens exceed the configured limit of 272000 tokens.",
            "This model's maximum context length is 1048576 tokens.",
            "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
            "Input length 9100 exceeds the maximum allowed input length of 9000 tokens.",
            "prompt too long; exceeded max context length by 90 tokens",
            "Input is too long for requested model.",
            "This model's maximum prompt length is 131072 but the request contains 140000 tokens.",
            "Please reduce the length of the messages or completion.",
            "the request exceeds the available context size, try increasing it",
            "Your request exceeded model token limit: 262144",
        ] {
            assert_eq!(failure(400, words), Failure::Overflow, "{words}");
        }
    }

    #[test]
    fn the_status_and_the_words_together_tell_the_cause() {
        for (status, words, cause) in [
            (429, "Too many tokens, please wait before trying again.", Failure::Busy),
            (400, "You have reached your specified workspace API usage limits.", Failure::Exhausted),
            (429, "Your project has exceeded its monthly spending cap.", Failure::Exhausted),
            (400, "messages.1.content.0: Invalid `signature` in `thinking` block", Failure::Reasoning),
            (400, "\"thinking.type.disabled\" is not supported for this model.", Failure::Invalid),
            (400, "unknown variant `image_url`, expected `text`", Failure::Image),
            (404, "No endpoints found that support image input", Failure::Image),
            (404, "no model named qwen-image", Failure::Fatal),
            (500, "Internal error", Failure::Transient),
        ] {
            assert_eq!(failure(status, words), cause, "{words}");
        }
    }

    #[test]
    fn a_cause_is_found_past_the_part_that_is_shown() {
        let message = format!("{}prompt is too long", "The gateway tried another route. ".repeat(30));
        assert_eq!(failure(400, &message), Failure::Overflow);
        let error = ModelError::from_event(&json!({"error": {"message": message}}));
        assert_eq!(error.failure, Failure::Overflow);
        assert!(error.message.len() < 600, "{}", error.message);
    }

    #[test]
    fn an_echoed_prompt_tells_nothing() {
        let prompt = "Raise the spending limit, or send not too many tokens";
        for body in [
            json!({"detail": [{"msg": "Extra inputs are not permitted", "input": prompt}]}),
            json!({"error": {"message": "Unknown field"}, "request": prompt}),
        ] {
            let error = ModelError::from_response(
                StatusCode::UNPROCESSABLE_ENTITY,
                &HeaderMap::new(),
                &body.to_string(),
            );
            assert_eq!(error.failure, Failure::Invalid);
        }
    }

    #[test]
    fn an_error_in_a_stream_is_judged_like_one_with_a_status() {
        let failure = |error| ModelError::from_event(&json!({"error": error})).failure;
        assert_eq!(failure(json!({"type": "overloaded_error", "message": "Overloaded"})), Failure::Busy);
        assert_eq!(failure(json!({"code": 402, "message": "Pay"})), Failure::Exhausted);
        assert_eq!(failure(json!({"code": "bio_policy", "message": "No"})), Failure::Refused);
        assert_eq!(failure(json!({"code": "server_error", "message": "Oops"})), Failure::Transient);
    }
}
