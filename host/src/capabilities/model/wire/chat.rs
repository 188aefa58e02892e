//! Chat Completions, as OpenAI and the many compatible servers speak it.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::*;
use crate::config::{Effort, Provider};
use crate::types::{ToolResult, ToolSpec, Usage};

pub struct Chat;

impl Dialect for Chat {
    fn envelope(&self, spec: &ModelSpec, head: &Head) -> Value {
        let tool = |tool: &ToolSpec| json!({"type": "function", "function": tool});
        let effort = spec.thinking.map(|thinking| thinking.effort());
        let mut body = json!({
            "model": spec.name,
            "stream": true,
            "stream_options": {"include_usage": true},
            "temperature": spec.temperature,
            "tools": (!head.tools.is_empty()).then(|| head.tools.iter().map(tool).collect::<Vec<_>>()),
        });
        body[if spec.provider == Provider::Openai { "max_completion_tokens" } else { "max_tokens" }] =
            json!(spec.max_tokens);
        match (spec.provider, effort) {
            (_, None) => {}
            (Provider::Openrouter, effort) => body["reasoning"] = json!({"effort": effort}),
            (Provider::Deepseek, Some(Effort::None)) => body["thinking"] = json!({"type": "disabled"}),
            (Provider::Deepseek, effort) => {
                body["thinking"] = json!({"type": "enabled"});
                body["reasoning_effort"] = json!(effort);
            }
            (_, effort) => body["reasoning_effort"] = json!(effort),
        }
        // Other models cache by themselves.
        if spec.provider == Provider::Openrouter && spec.name.starts_with("anthropic/") {
            body["cache_control"] = json!({"type": "ephemeral"});
        }
        let system = (!head.system.is_empty()).then(|| json!({"role": "system", "content": head.system}));
        body["messages"] = Value::from_iter(system);
        body
    }

    fn encode(&self, message: &Message, _: bool) -> Vec<Value> {
        match message {
            Message::User(content) => vec![user(&content.text, content.images.iter())],
            Message::Assistant(turn) => vec![assistant(turn)],
            Message::Results(results) => {
                let tool = |result: &ToolResult| json!({"role": "tool", "tool_call_id": result.call_id, "content": result.text()});
                // A tool message can't hold an image.
                let mut images = results.iter().flat_map(ToolResult::images).peekable();
                let shown =
                    images.peek().is_some().then(|| user("The images from the tool results above:", images));
                results.iter().map(tool).chain(shown).collect()
            }
        }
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

fn assistant(turn: &Turn) -> Value {
    let mut message = json!({"role": "assistant", "content": turn.text()});
    let mut calls = Vec::new();
    for block in &turn.blocks {
        match block {
            Block::Call { call, extra } => {
                let function = json!({"name": valid_name(call), "arguments": valid_arguments(call)});
                calls.push(with(json!({"id": call.id, "type": "function", "function": function}), extra));
            }
            Block::Opaque(Value::Object(fields)) => message = with(message, fields),
            _ => {}
        }
    }
    if !calls.is_empty() {
        if message["content"] == "" {
            message["content"] = Value::Null;
        }
        message["tool_calls"] = calls.into();
    }
    message
}

#[derive(Default)]
pub struct Stream {
    text: String,
    /// Fields of the message that go back as they came.
    opaque: Map<String, Value>,
    calls: Vec<Partial>,
    /// The last call with each index and id, where `None` and "" stand for any.
    latest: HashMap<(Option<u64>, String), usize>,
    finish: Option<Finish>,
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
            self.finish.get_or_insert_default();
            return Ok(Flow::Done);
        }
        if let usage @ Value::Object(_) = &event["usage"] {
            let (input, details) = (count(&usage["prompt_tokens"]), &usage["prompt_tokens_details"]);
            self.usage = Usage {
                input_tokens: input,
                // Gemini counts thinking only in the total.
                output_tokens: count(&usage["completion_tokens"])
                    .max(count(&usage["total_tokens"]).saturating_sub(input)),
                cache_read_tokens: count(&details["cached_tokens"])
                    .max(count(&usage["prompt_cache_hit_tokens"])),
                cache_write_tokens: count(&details["cache_write_tokens"]),
                cost: None,
            };
        }
        let choice = &event["choices"][0];
        let progressed = self.delta(choice.get("delta").unwrap_or(&choice["message"]), report)?;
        self.finish = match text(&choice["finish_reason"]) {
            "" => self.finish,
            "length" | "max_tokens" => Some(Finish::TokenCap),
            "content_filter" => Some(Finish::Refused),
            "error" | "insufficient_system_resource" => return Err(ModelError::from_event(choice)),
            _ => Some(Finish::Done),
        };
        Ok(if progressed { Flow::Progress } else { Flow::Idle })
    }

    fn finish(self: Box<Self>) -> Option<Turn> {
        let finish = self.finish.map(|finish| if self.refused { Finish::Refused } else { finish })?;
        let opaque = (!self.opaque.is_empty()).then_some(Block::Opaque(self.opaque.into()));
        let calls = self.calls.into_iter().filter(|partial| partial.call != ToolCall::default());
        let calls = calls.map(|Partial { call, extra, .. }| Block::Call { call, extra });
        Some(Turn {
            blocks: opaque.into_iter().chain([Block::text(self.text)]).chain(calls).collect(),
            finish,
            usage: self.usage,
        })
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
        let (details, calls) = (items(&delta["reasoning_details"]), items(&delta["tool_calls"]));
        details.iter().for_each(|detail| self.reasoning_detail(detail));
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
        let (index, id) = (delta["index"].as_u64(), text(&delta["id"]));
        let (name, more) = (text(&delta["function"]["name"]), arguments(&delta["function"]["arguments"]));
        let known = [id, ""].into_iter().find_map(|id| self.latest.get(&(index, id.into())).copied());
        // Neither index nor id can be trusted to tell a new call from more of the last.
        let continues = |&at: &usize| {
            let call = &self.calls[at].call;
            let another_id = !id.is_empty() && !call.id.is_empty() && id != call.id;
            let starts_over = more.trim_start().starts_with('{') && is_object(&call.arguments);
            name.is_empty() || call.name.is_empty() || !(another_id || name != call.name || starts_over)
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
