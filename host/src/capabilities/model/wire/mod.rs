//! The three wire formats. Servers that call themselves compatible omit and bend fields, so
//! events are read as loose JSON, and only here.

mod chat;
mod messages;
mod responses;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::{Block, Failure, Finish, Head, History, Message, ModelError, Report, Turn};
use crate::config::{ApiStyle, ModelSpec};
use crate::types::{Activity, Image, ToolCall, json};

/// Finding a late delta's block may be a scan, so their number is bounded.
const MAX_BLOCKS: usize = 20_000;

/// How requests are written in one API.
trait Dialect {
    /// The request, whose last field is the list of messages, holding at most the system prompt.
    fn envelope(&self, spec: &ModelSpec, head: &Head) -> Value;

    /// `is_last` marks the end of the prefix that a cache should keep.
    fn encode(&self, message: &Message, is_last: bool) -> Vec<Value>;
}

/// Builds one turn from the events of one API.
pub trait Assembler: Send {
    fn event(&mut self, kind: &str, event: &Value, report: Report) -> Result<Flow, ModelError>;

    /// `None` if the stream never said that it was complete.
    fn finish(self: Box<Self>) -> Option<Turn>;
}

pub enum Flow {
    /// A ping, or an event with nothing in it. It does not put off the deadline.
    Idle,
    Progress,
    Done,
}

/// The JSON of all but the last message, each after a comma. It is kept, so that each is serialised once.
#[derive(Default)]
pub struct Encoded {
    bytes: Vec<u8>,
    messages: usize,
}

pub fn request(style: ApiStyle, spec: &ModelSpec, history: &mut History) -> Vec<u8> {
    let dialect: &dyn Dialect = match style {
        ApiStyle::ChatCompletions => &chat::Chat,
        ApiStyle::Responses => &responses::Responses,
        ApiStyle::Messages => &messages::Messages,
    };
    let append = |bytes: &mut Vec<u8>, message, is_last| {
        for value in dialect.encode(message, is_last) {
            bytes.push(b',');
            let _ = serde_json::to_writer(&mut *bytes, &value);
        }
    };

    let mut encoded = std::mem::take(&mut history.encoded);
    let envelope = history.head().envelope.get_or_init(|| {
        let mut envelope = dialect.envelope(spec, history.head());
        if let Value::Object(fields) = &mut envelope {
            fields.retain(|_, value| !value.is_null());
        }
        let whole = json(&envelope);
        whole[..whole.len() - "]}".len()].into()
    });
    let settled = history.messages().len().saturating_sub(1);
    history.messages()[encoded.messages..settled]
        .iter()
        .for_each(|message| append(&mut encoded.bytes, message, false));
    encoded.messages = settled;

    let mut last = Vec::new();
    history.messages()[settled..].iter().for_each(|message| append(&mut last, message, true));
    let mut body = [envelope, &encoded.bytes, &last, &b"]}"[..]].concat();
    if body[envelope.len() - 1..].starts_with(b"[,") {
        body.remove(envelope.len());
    }
    history.encoded = encoded;
    body
}

pub fn assembler(style: ApiStyle) -> Box<dyn Assembler> {
    match style {
        ApiStyle::ChatCompletions => Box::<chat::Stream>::default(),
        ApiStyle::Responses => Box::<responses::Stream>::default(),
        ApiStyle::Messages => Box::<messages::Stream>::default(),
    }
}

pub fn feed(
    assembler: &mut dyn Assembler,
    name: Option<&str>,
    data: &str,
    report: Report,
) -> Result<Flow, ModelError> {
    let data = data.trim();
    match serde_json::from_str::<Value>(data) {
        Ok(event) if name == Some("error") || event["type"] == "error" || !event["error"].is_null() => {
            Err(ModelError::from_event(&event))
        }
        Ok(event) => assembler.event(event["type"].as_str().or(name).unwrap_or_default(), &event, report),
        Err(_) if data == "[DONE]" => assembler.event(data, &Value::Null, report),
        // To pass over a damaged event would lose part of the turn unseen.
        Err(_) if data.starts_with('{') || name == Some("error") => Err(ModelError::from_event(&data.into())),
        Err(_) => Ok(Flow::Idle),
    }
}

pub fn finish(assembler: Box<dyn Assembler>) -> Result<Turn, ModelError> {
    let incomplete =
        "the stream ended before its last event. If it always does, check base_url and api_style";
    let mut turn = assembler.finish().ok_or_else(|| Failure::Transient.because(incomplete))?;
    turn.blocks.retain(|block| !matches!(block, Block::Text { text, .. } if text.is_empty()));
    // Cut off before its first byte, a call would pass for one without arguments.
    if let (Finish::TokenCap, Some(Block::Call { call, .. })) = (turn.finish, turn.blocks.last_mut()) {
        call.truncated = !is_object(&call.arguments);
    }
    Ok(turn)
}

fn is_object(json: &str) -> bool {
    json.trim_start().starts_with('{') && serde_json::from_str::<IgnoredAny>(json).is_ok()
}

/// Providers refuse a history with a malformed call, though their own model wrote it.
fn valid_arguments(call: &ToolCall) -> &str {
    if is_object(&call.arguments) { &call.arguments } else { "{}" }
}

fn valid_name(call: &ToolCall) -> &str {
    if crate::text::is_identifier(&call.name) { &call.name } else { "invalid_tool_name" }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Arguments come as a string of JSON or, from some servers, as the JSON itself.
fn arguments(value: &Value) -> String {
    match value {
        Value::Null | Value::String(_) => text(value).into(),
        json => json.to_string(),
    }
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn pick(value: &Value, keys: &[&str]) -> Map<String, Value> {
    keys.iter().filter(|&&key| !value[key].is_null()).map(|&key| (key.into(), value[key].clone())).collect()
}

fn with(mut object: Value, extra: &Map<String, Value>) -> Value {
    for (key, value) in extra {
        object[key] = value.clone();
    }
    object
}

/// Adds to a string field, which starts empty.
fn append(field: &mut Value, more: &str) {
    match field {
        Value::String(text) => text.push_str(more),
        other => *other = more.into(),
    }
}

fn push<T>(blocks: &mut Vec<T>, block: T) -> Result<usize, ModelError> {
    if blocks.len() == MAX_BLOCKS {
        return Err(Failure::Fatal.because(format!("one turn has more than {MAX_BLOCKS} parts")));
    }
    blocks.push(block);
    Ok(blocks.len() - 1)
}

fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, BASE64_STANDARD.encode(&image.data))
}

fn report_text(report: Report, text: &str) {
    if !text.is_empty() {
        report(Activity::TextDelta { text: text.into() });
    }
}

fn report_thinking(report: Report, text: &str) {
    if !text.is_empty() {
        report(Activity::ThinkingDelta { text: text.into() });
    }
}
