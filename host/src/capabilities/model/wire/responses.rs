//! OpenAI's Responses API, used without server-side state.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::*;
use crate::types::{Digest, ToolResult, ToolSpec, Usage};

pub struct Responses;

impl Dialect for Responses {
    fn envelope(&self, spec: &ModelSpec, head: &Head) -> Value {
        let tool = |tool: &ToolSpec| {
            // Strict mode, the default here, would make every optional argument required.
            json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters, "strict": false})
        };
        json!({
            "model": spec.name,
            "stream": true,
            "store": false,
            "include": ["reasoning.encrypted_content"],
            "prompt_cache_key": Digest::of(&head.system).as_str()[..32],
            "temperature": spec.temperature,
            "max_output_tokens": spec.max_tokens,
            "reasoning": spec.thinking.map(|thinking| json!({"effort": thinking.effort()})),
            "instructions": (!head.system.is_empty()).then_some(&head.system),
            "tools": (!head.tools.is_empty()).then(|| head.tools.iter().map(tool).collect::<Vec<_>>()),
            "input": [],
        })
    }

    fn encode(&self, message: &Message, _: bool) -> Vec<Value> {
        let output = |result: &ToolResult| json!({"type": "function_call_output", "call_id": result.call_id, "output": content(&result.text(), result.images())});
        match message {
            Message::User(said) => {
                vec![json!({"type": "message", "role": "user", "content": content(&said.text, &said.images)})]
            }
            Message::Results(results) => results.iter().map(output).collect(),
            Message::Assistant(turn) => {
                // Reasoning with nothing after it is refused.
                let end = turn
                    .blocks
                    .iter()
                    .rposition(|block| !matches!(block, Block::Opaque(_)))
                    .map_or(0, |last| last + 1);
                turn.blocks[..end].iter().map(item).collect()
            }
        }
    }
}

fn content(text: &str, images: &[Image]) -> Value {
    if images.is_empty() {
        return text.into();
    }
    let images = images
        .iter()
        .map(|image| json!({"type": "input_image", "image_url": data_url(image), "detail": "auto"}));
    [json!({"type": "input_text", "text": text})].into_iter().chain(images).collect()
}

fn item(block: &Block) -> Value {
    match block {
        Block::Text { text, extra } => {
            let parts = json!([{"type": "output_text", "text": text, "annotations": []}]);
            with(json!({"type": "message", "role": "assistant", "content": parts}), extra)
        }
        Block::Call { call, .. } => {
            json!({"type": "function_call", "call_id": call.id, "name": valid_name(call), "arguments": valid_arguments(call)})
        }
        Block::Opaque(item) => item.clone(),
    }
}

#[derive(Default)]
pub struct Stream {
    /// Whole items, from `output_item.done`. Only there is reasoning complete.
    items: Vec<Value>,
    streamed_text: String,
    end: Option<(Finish, Usage)>,
}

impl Assembler for Stream {
    fn event(&mut self, kind: &str, event: &Value, report: Report) -> Result<Flow, ModelError> {
        let (response, delta) = (&event["response"], text(&event["delta"]));
        match kind {
            "response.output_text.delta" | "response.refusal.delta" => {
                self.streamed_text.push_str(delta);
                report_text(report, delta);
            }
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                report_thinking(report, delta)
            }
            "response.output_item.done" => drop(push(&mut self.items, event["item"].clone())?),
            "response.output_item.added" | "response.function_call_arguments.delta" => {}
            "response.failed" => return Err(ModelError::from_event(response)),
            "response.completed" | "response.incomplete" => return self.end(response).map(|()| Flow::Done),
            _ => return Ok(Flow::Idle),
        }
        Ok(Flow::Progress)
    }

    fn finish(self: Box<Self>) -> Option<Turn> {
        let (finish, usage) = self.end?;
        let refused =
            self.items.iter().flat_map(|item| items(&item["content"])).any(|part| part["type"] == "refusal");
        let mut turn = Turn { blocks: self.items.into_iter().filter_map(block).collect(), finish, usage };
        if turn.text().is_empty() && !self.streamed_text.is_empty() {
            let at = turn.blocks.iter().take_while(|block| matches!(block, Block::Opaque(_))).count();
            turn.blocks.insert(at, Block::text(self.streamed_text));
        }
        turn.finish = if refused { Finish::Refused } else { finish };
        Some(turn)
    }
}

impl Stream {
    fn end(&mut self, response: &Value) -> Result<(), ModelError> {
        // Some servers list an item only here, as all do for one that the token cap cut off.
        let mut calls: HashSet<_> = self.items.iter().map(|item| item["call_id"].clone()).collect();
        for item in items(&response["output"]).iter().skip(self.items.len()) {
            if calls.insert(item["call_id"].clone()) || item["type"] != "function_call" {
                push(&mut self.items, item.clone())?;
            }
        }
        let finish = match text(&response["incomplete_details"]["reason"]) {
            "content_filter" => Finish::Refused,
            "" if response["status"] != "incomplete" => Finish::Done,
            _ => Finish::TokenCap,
        };
        let (usage, details) = (&response["usage"], &response["usage"]["input_tokens_details"]);
        let usage = Usage {
            input_tokens: count(&usage["input_tokens"]),
            output_tokens: count(&usage["output_tokens"]),
            cache_read_tokens: count(&details["cached_tokens"]),
            cache_write_tokens: count(&details["cache_write_tokens"]),
            cost: None,
        };
        self.end = Some((finish, usage));
        Ok(())
    }
}

fn block(item: Value) -> Option<Block> {
    match text(&item["type"]) {
        "message" => {
            let parts = items(&item["content"])
                .iter()
                .map(|part| part["text"].as_str().unwrap_or(text(&part["refusal"])));
            Some(Block::Text { text: parts.collect(), extra: pick(&item, &["phase"]) })
        }
        "function_call" => {
            let (id, name) = (text(&item["call_id"]).into(), text(&item["name"]).into());
            let call = ToolCall { id, name, arguments: arguments(&item["arguments"]), truncated: false };
            Some(Block::Call { call, extra: Default::default() })
        }
        "reasoning" => Some(Block::Opaque(item)),
        _ => None,
    }
}
