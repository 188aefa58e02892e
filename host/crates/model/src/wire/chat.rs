//! Chat Completions, as OpenAI and the many compatible servers speak it.

use std::collections::HashMap;

use host_config::{Effort, Provider};
use host_core::types::{ToolResult, ToolSpec};
use serde_json::{Map, Value, json};

use super::*;

/// The fields of a message that carry its reasoning, among them all.
const REASONING_FIELDS: &[&str] = &["reasoning_content", "reasoning", "reasoning_details", "extra_content"];
/// Gemini's documented signature for a call that it did not make.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub struct Chat;

impl Dialect for Chat {
    fn fields(&self, _: Format, spec: &ModelSpec, settings: Settings, _: &History) -> Value {
        let mut fields = json!({
            "model": spec.name,
            "stream": true,
            "stream_options": {"include_usage": true},
            "temperature": settings.temperature,
        });
        fields[if spec.provider == Provider::Openai { "max_completion_tokens" } else { "max_tokens" }] =
            json!(settings.max_output);
        match (spec.provider, settings.reasoning.effort()) {
            (_, None) => {}
            (Provider::Openrouter, effort) => fields["reasoning"] = json!({"effort": effort}),
            (Provider::Deepseek, Some(Effort::None)) => fields["thinking"] = json!({"type": "disabled"}),
            (Provider::Deepseek, effort) => {
                fields["thinking"] = json!({"type": "enabled"});
                fields["reasoning_effort"] = json!(effort);
            }
            (_, effort) => fields["reasoning_effort"] = json!(effort),
        }
        fields
    }

    fn head(&self, format: Format, head: &PromptPrefix) -> Value {
        let tool = |tool: &ToolSpec| {
            let parameters = schema::fit(&tool.parameters, format.family);
            let function =
                json!({"name": tool.name, "description": tool.description, "parameters": parameters});
            json!({"type": "function", "function": function})
        };
        let mut system = (!head.system.is_empty()).then(|| json!({"role": "system", "content": head.system}));
        system.iter_mut().filter(|_| format.marks_cache).for_each(mark_cache);
        json!({
            "tools": (!head.tools.is_empty()).then(|| head.tools.iter().map(tool).collect::<Vec<_>>()),
            "messages": Value::from_iter(system),
        })
    }

    fn encode(&self, format: Format, message: &Message, is_last: bool) -> Vec<Value> {
        let mut encoded = match message {
            Message::User(content) => vec![user(&content.text, content.images.iter())],
            // A message with neither text nor calls is refused.
            Message::Assistant(turn) if turn.is_empty() => Vec::new(),
            Message::Assistant(turn) => return vec![assistant(turn, format.placeholder)],
            Message::Results(results) => {
                let tool = |result: &ToolResult| json!({"role": "tool", "tool_call_id": result.call_id, "content": result.text()});
                // A tool message can't hold an image.
                let mut images = results.iter().flat_map(ToolResult::images).peekable();
                let shown =
                    images.peek().is_some().then(|| user("The images from the tool results above:", images));
                results.iter().map(tool).chain(shown).collect()
            }
        };
        encoded.last_mut().into_iter().filter(|_| is_last && format.marks_cache).for_each(mark_cache);
        encoded
    }
}

/// Gateways pass a mark on to Claude from a part of a message, and Claude refuses one on a blank part.
fn mark_cache(message: &mut Value) {
    if !text(&message["content"]).trim().is_empty() {
        message["content"] = json!([{"type": "text", "text": message["content"].take()}]);
    }
    if let Some(last) = message["content"].as_array_mut().and_then(|parts| parts.last_mut()) {
        last["cache_control"] = cache_mark();
    }
}

fn user<'a>(text: &str, images: impl Iterator<Item = &'a Image>) -> Value {
    let mut parts: Vec<_> =
        images.map(|image| json!({"type": "image_url", "image_url": {"url": data_url(image)}})).collect();
    if parts.is_empty() {
        return json!({"role": "user", "content": text});
    }
    parts.insert(0, json!({"type": "text", "text": text}));
    json!({"role": "user", "content": parts})
}

fn assistant(turn: &Turn, placeholder: Option<Placeholder>) -> Value {
    let mut message = json!({"role": "assistant", "content": turn.text()});
    let mut calls = Vec::new();
    for block in &turn.blocks {
        match block {
            Block::Call { call, extra } => {
                let function = json!({"name": valid_name(call), "arguments": valid_arguments(call)});
                let call = json!({"id": call.id, "type": "function", "function": function});
                calls.push(with(call, extra, REASONING_FIELDS));
            }
            Block::Opaque(Value::Object(fields)) => message = with(message, fields, REASONING_FIELDS),
            _ => {}
        }
    }
    match (placeholder, calls.first_mut()) {
        (Some(Placeholder::ReasoningContent), _) if text(&message["reasoning_content"]).is_empty() => {
            message["reasoning_content"] = " ".into();
        }
        (Some(Placeholder::ThoughtSignature), Some(first)) if first["extra_content"].is_null() => {
            first["extra_content"] = json!({"google": {"thought_signature": NO_SIGNATURE}});
        }
        _ => {}
    }
    if !calls.is_empty() {
        if message["content"] == "" {
            message["content"] = Value::Null;
        }
        message["tool_calls"] = calls.into();
    }
    message
}

pub fn tokens(usage: &Value) -> Usage {
    let input = count(&usage["prompt_tokens"]);
    let details = &usage["prompt_tokens_details"];
    Usage {
        input_tokens: input,
        // Gemini counts thinking only in the total.
        output_tokens: count(&usage["completion_tokens"])
            .max(count(&usage["total_tokens"]).saturating_sub(input)),
        cache_read_tokens: count(&details["cached_tokens"]).max(count(&usage["prompt_cache_hit_tokens"])),
        cache_write_tokens: count(&details["cache_write_tokens"])
            .max(count(&usage["cache_creation_input_tokens"])),
        cost: None,
    }
}

#[derive(Default)]
pub struct Stream {
    text: String,
    /// Fields of the message that go back as they came.
    opaque: Map<String, Value>,
    calls: Vec<Partial>,
    /// The last call with each index and id, where `None` and "" stand for any.
    latest: HashMap<(Option<u64>, String), usize>,
    /// The choice that came with the finish reason.
    last_choice: Value,
    refused: bool,
    usage: Usage,
}

#[derive(Default)]
struct Partial {
    index: Option<u64>,
    call: ToolCall,
    extra: Map<String, Value>,
}

impl Assembler for Stream {
    fn event(&mut self, kind: &str, event: &Value, report: Report) -> Result<Flow, ModelError> {
        if kind == "[DONE]" {
            return Ok(Flow::Done);
        }
        if event["usage"].is_object() {
            self.usage = usage(ApiStyle::ChatCompletions, &event["usage"]);
        }
        let choice = &event["choices"][0];
        let progressed = self.delta(choice.get("delta").unwrap_or(&choice["message"]), report)?;
        // It is judged at the end, since the usage comes after it.
        if !text(&choice["finish_reason"]).is_empty() {
            self.last_choice = choice.clone();
        }
        Ok(if progressed { Flow::Progress } else { Flow::Idle })
    }

    fn usage(&self) -> Usage {
        self.usage
    }

    fn is_thinking(&self) -> bool {
        !self.opaque.is_empty() && self.text.is_empty() && self.calls.is_empty()
    }

    fn finish(self: Box<Self>) -> Result<Turn, ModelError> {
        if !self.last_choice["error"].is_null() {
            return Err(ModelError::from_event(&self.last_choice));
        }
        let opaque = (!self.opaque.is_empty()).then_some(Block::Opaque(self.opaque.into()));
        let calls = self.calls.into_iter().filter(|partial| partial.call != ToolCall::default());
        let calls = calls.map(|Partial { call, extra, .. }| Block::Call { call, extra });
        let blocks = opaque.into_iter().chain([Block::text(self.text)]).chain(calls).collect();
        let reason = if self.refused { ending::REFUSAL } else { text(&self.last_choice["finish_reason"]) };
        // OpenRouter gives its own word for the reason, and the provider's beside it.
        ending::judge(blocks, reason, text(&self.last_choice["native_finish_reason"]))
    }
}

impl Stream {
    /// Whether the delta held anything.
    fn delta(&mut self, delta: &Value, report: Report) -> Result<bool, ModelError> {
        let parts: String = items(&delta["content"]).iter().map(|part| text(&part["text"])).collect();
        let said = [text(&delta["content"]), &parts, text(&delta["refusal"])].concat();
        self.refused |= !text(&delta["refusal"]).is_empty();
        self.text.push_str(&said);
        report_text(report, &said);

        for key in ["reasoning_content", "reasoning"] {
            if let Some(more) = delta[key].as_str() {
                append(self.opaque.entry(key).or_insert(Value::Null), more);
            }
        }
        let thought = delta["reasoning_content"].as_str().unwrap_or(text(&delta["reasoning"]));
        report_thinking(report, thought);
        self.opaque.extend(pick(delta, &["extra_content"]));
        let details = items(&delta["reasoning_details"]);
        let calls = items(&delta["tool_calls"]);
        for detail in details.iter() {
            self.reasoning_detail(detail);
        }
        calls.iter().try_for_each(|call| self.call(call))?;
        Ok(!(said.is_empty() && thought.is_empty() && details.is_empty() && calls.is_empty()))
    }

    /// OpenRouter streams one block of reasoning as many fragments, and wants it back whole.
    fn reasoning_detail(&mut self, detail: &Value) {
        let Value::Array(details) = self.opaque.entry("reasoning_details").or_insert(json!([])) else {
            return;
        };
        let continues = |last: &&mut Value| {
            matches!(text(&detail["type"]), "reasoning.text" | "reasoning.summary")
                && last["type"] == detail["type"]
                && last["index"] == detail["index"]
        };
        let Some(last) = details.last_mut().filter(continues) else { return details.push(detail.clone()) };
        for (key, value) in detail.as_object().into_iter().flatten() {
            match key.as_str() {
                "text" | "summary" => append(&mut last[key], text(value)),
                _ if !value.is_null() && value != "" => last[key] = value.clone(),
                _ => {}
            }
        }
    }

    fn call(&mut self, delta: &Value) -> Result<(), ModelError> {
        let index = delta["index"].as_u64();
        let id = text(&delta["id"]);
        let name = text(&delta["function"]["name"]);
        let more = arguments(&delta["function"]["arguments"]);
        let known = [id, ""].into_iter().find_map(|id| self.latest.get(&(index, id.into())).copied());
        // Neither index nor id can be trusted to tell a new call from more of the last.
        let continues = |&at: &usize| {
            let call = &self.calls[at].call;
            let another_id = !id.is_empty() && !call.id.is_empty() && id != call.id;
            let starts_over = || more.trim_start().starts_with('{') && is_object(&call.arguments);
            name.is_empty() || call.name.is_empty() || !(another_id || name != call.name || starts_over())
        };
        let at = match known.filter(continues) {
            Some(at) => at,
            None => push(&mut self.calls, Partial { index, ..Default::default() })?,
        };
        let Partial { index, call, extra } = &mut self.calls[at];
        for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                field.push_str(value);
            }
        }
        for key in
            [*index, None].into_iter().flat_map(|index| [(index, call.id.clone()), (index, String::new())])
        {
            let latest = self.latest.entry(key).or_default();
            *latest = at.max(*latest);
        }
        call.arguments.push_str(&more);
        extra.extend(pick(delta, &["extra_content"]));
        Ok(())
    }
}
