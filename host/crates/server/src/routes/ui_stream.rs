//! A run's events as the chunks of the AI SDK's UI message stream.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::app::ChatStream;
use crate::feed::{Frame, Position};

/// By its id, each tool call that the client has no result for, with the approval that it has asked for.
pub type OpenCalls = BTreeMap<String, Option<String>>;

pub struct UiStream {
    start: Value,
    may_approve: bool,
    last_event: u32,
    calls: OpenCalls,
    step: Step,
    /// For the ids of text parts.
    parts: u32,
    /// The `run-end`, while it is the latest event. A run may yet go on, with an answer from elsewhere.
    end: Option<Value>,
    out: Vec<Value>,
}

/// What the client has of the current step.
#[derive(Default)]
struct Step {
    open: Option<Kind>,
    text_bytes: usize,
    reasoning_bytes: usize,
    /// These outlast a retry. `None` once there can be none.
    data: Option<Vec<Value>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Text,
    Reasoning,
}

impl Kind {
    fn chunk(self, phase: &str) -> String {
        format!("{}-{phase}", if self == Self::Text { "text" } else { "reasoning" })
    }
}

impl UiStream {
    /// For a new message. Its id is the same when the stream is resumed, so that the client replaces it.
    pub fn new(stream: &ChatStream) -> Self {
        let mut ui = Self::continuing(stream, OpenCalls::new());
        ui.start["messageId"] = format!("{}-{}", stream.run, stream.after).into();
        ui
    }

    pub fn continuing(stream: &ChatStream, calls: OpenCalls) -> Self {
        Self {
            start: json!({"type": "start", "messageMetadata": {"run_id": stream.run}}),
            may_approve: stream.may_approve,
            last_event: stream.after,
            calls,
            step: Step::default(),
            parts: 0,
            end: None,
            out: Vec::new(),
        }
    }

    pub fn start(&mut self) -> Value {
        self.start.take()
    }

    /// `None` stands for the end of the events.
    pub fn chunks(&mut self, frame: Option<Frame>) -> Vec<Value> {
        match frame {
            Some(Frame { position, body }) => {
                if let Position::Stored(number) = position {
                    self.last_event = number;
                }
                self.end = None;
                self.event(serde_json::from_str(&body).unwrap_or_default());
            }
            None => self.finish(),
        }
        std::mem::take(&mut self.out)
    }

    fn event(&mut self, event: Value) {
        let text = |key: &str| event[key].as_str().unwrap_or_default();
        match text("type") {
            "step-start" => self.start_step(),
            "text-delta" => self.say(Kind::Text, text("text")),
            "thinking-delta" => self.say(Kind::Reasoning, text("text")),
            "retry" => self.void_step(),
            // A listener that was late, or slow, has missed the last deltas.
            "step-end" => {
                self.say(
                    Kind::Reasoning,
                    text("thinking").get(self.step.reasoning_bytes..).unwrap_or_default(),
                );
                self.say(Kind::Text, text("text").get(self.step.text_bytes..).unwrap_or_default());
                self.end_part();
                self.step.data = None;
            }
            "tool-start" => {
                let input = serde_json::from_str(text("arguments")).unwrap_or(event["arguments"].clone());
                // A resumed run starts its open calls again.
                if !self.calls.contains_key(text("call_id")) {
                    self.start_call(text("call_id"), text("tool"), input);
                }
            }
            "tool-end" if event["error"].is_null() => self.end_call(
                text("call_id"),
                json!({"type": "tool-output-available", "output": event["output"]}),
            ),
            "tool-end" => self
                .end_call(text("call_id"), json!({"type": "tool-output-error", "errorText": event["error"]})),
            "interaction" => {
                let asked = &event["interaction"];
                self.data(json!({"type": "data-interaction", "id": asked["id"], "data": asked}));
            }
            "answered" => self.answered(text("interaction_id"), event["rejected"] == true),
            "run-end" => self.end = Some(event),
            // Deltas are many, so they don't stay in the message.
            "sub-agent-delta" => {
                self.out.push(json!({"type": "data-sub-agent-delta", "data": event, "transient": true}))
            }
            kind if kind.starts_with("sub-agent-") => {
                let is_delta = event["chunk"]["type"] == "thinking-delta";
                let chunk = json!({"type": format!("data-{kind}"), "data": event, "transient": is_delta});
                if is_delta { self.out.push(chunk) } else { self.data(chunk) }
            }
            _ => {}
        }
    }

    fn start_step(&mut self) {
        self.end_part();
        self.step = Step { data: Some(Vec::new()), ..Step::default() };
        self.out.push(json!({"type": "start-step"}));
    }

    fn void_step(&mut self) {
        if self.step.text_bytes + self.step.reasoning_bytes > 0 {
            self.out.push(json!({"type": "reset-step"}));
            self.out.extend(self.step.data.iter().flatten().cloned());
            self.step = Step { data: self.step.data.take(), ..Step::default() };
        }
    }

    fn say(&mut self, kind: Kind, text: &str) {
        if text.is_empty() {
            return;
        }
        if self.step.open != Some(kind) {
            self.end_part();
            self.parts += 1;
            self.step.open = Some(kind);
            self.out.push(json!({"type": kind.chunk("start"), "id": self.parts.to_string()}));
        }
        *(if kind == Kind::Text { &mut self.step.text_bytes } else { &mut self.step.reasoning_bytes }) +=
            text.len();
        self.out.push(json!({"type": kind.chunk("delta"), "id": self.parts.to_string(), "delta": text}));
    }

    fn end_part(&mut self) {
        self.out.extend(
            self.step
                .open
                .take()
                .map(|kind| json!({"type": kind.chunk("end"), "id": self.parts.to_string()})),
        );
    }

    fn data(&mut self, chunk: Value) {
        self.step.data.iter_mut().for_each(|data| data.push(chunk.clone()));
        self.out.push(chunk);
    }

    fn start_call(&mut self, id: &str, tool: &str, input: Value) {
        self.calls.insert(id.into(), None);
        self.out.push(json!({
            "type": "tool-input-available", "toolCallId": id, "toolName": tool, "input": input, "dynamic": true, "providerExecuted": true,
        }));
    }

    fn end_call(&mut self, id: &str, mut chunk: Value) {
        if self.calls.remove(id).is_some() {
            chunk["toolCallId"] = id.into();
            self.out.push(chunk);
        }
    }

    fn answered(&mut self, interaction: &str, is_rejected: bool) {
        let asking = self.calls.iter().find(|(_, approval)| approval.as_deref() == Some(interaction));
        let Some(call) = asking.map(|(call, _)| call.clone()) else { return };
        if is_rejected {
            self.end_call(&call, json!({"type": "tool-output-denied"}));
        } else if call == interaction {
            self.end_call(&call, json!({"type": "tool-output-available", "output": "approved"}));
        }
    }

    fn finish(&mut self) {
        self.end_part();
        let Some(end) = self.end.take() else {
            return self.out.push(json!({"type": "error", "errorText": "the stream was cut off; resume it"}));
        };
        if end["resumable"] != true {
            for call in self.calls.keys().cloned().collect::<Vec<_>>() {
                self.end_call(
                    &call,
                    json!({"type": "tool-output-error", "errorText": "the turn ended before this call did"}),
                );
            }
        }
        self.ask(end["interactions"].as_array().map_or(&[], Vec::as_slice), &end["run_id"]);
        self.out.extend(end["error"].as_str().map(|error| json!({"type": "error", "errorText": error})));
        let metadata = json!({"status": end["status"], "usage": end["usage"], "output": end["output"], "last_event": self.last_event});
        self.out.push(json!({"type": "finish", "messageMetadata": metadata}));
    }

    /// The SDK sends its responses once every call in the last step has one. So unless the root asks for its only
    /// open call, each approval is a call of its own, in a new step.
    fn ask(&mut self, open: &[Value], root: &Value) {
        let is_approval = |asked: &&Value| asked["kind"] != "question";
        let own_call = match (open, Vec::from_iter(self.calls.keys()).as_slice()) {
            ([only], [call])
                if is_approval(&only) && only["asker_run_id"] == *root && !call.starts_with("ask_") =>
            {
                Some((*call).clone())
            }
            _ => None,
        };
        if own_call.is_none() && !open.is_empty() {
            self.start_step();
        }
        for asked in open {
            let id = asked["id"].as_str().unwrap_or_default();
            self.out.push(json!({"type": "data-interaction", "id": id, "data": asked}));
            if !is_approval(&asked) {
                self.say(Kind::Text, asked["question"].as_str().unwrap_or_default());
                self.end_part();
            } else if self.may_approve && self.calls.values().flatten().all(|shown| shown != id) {
                if own_call.is_none() {
                    self.start_call(id, "approval", asked.clone());
                }
                let call = own_call.as_deref().unwrap_or(id);
                self.out.push(json!({"type": "tool-approval-request", "approvalId": id, "toolCallId": call, "reason": asked["question"]}));
            }
        }
    }
}
