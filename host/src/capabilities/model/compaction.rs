//! Shortening a conversation that nears its model's window.

use std::fmt::Write;

use super::{Head, History, Item, Message, Turn, context_window};
use crate::config::ModelSpec;
use crate::text::clip;
use crate::types::FROM_THE_HOST;

/// The plan to replace a conversation's older messages by a summary.
pub struct Compaction {
    /// What to send the model to get the summary.
    pub request: History,
    kept: usize,
    task: String,
}

impl Compaction {
    /// Who asks for the summary, as a script sees it.
    pub const AGENT: &str = "compaction";

    pub fn is_due(history: &History, spec: &ModelSpec) -> bool {
        context_window(spec).is_some_and(|window| history.context_tokens() > window / 5 * 4)
    }

    /// `None` when there is nothing old enough to give up.
    pub fn plan(history: &History, spec: &ModelSpec) -> Option<Self> {
        // After an overflow, all that is known is that the window is smaller than the request.
        let window = context_window(spec).unwrap_or(u64::MAX).min(history.estimated_tokens());
        let messages = history.messages();
        let mut sizes = messages.iter().rev().scan(0, |sum, message| {
            *sum += message.estimated_tokens();
            Some(*sum)
        });
        let fitting = sizes.by_ref().take_while(|&sum| sum <= window / 5).count().max(1);
        // Results never start the kept part: they stay with their calls.
        let starts = |&at: &usize| !matches!(messages[at], Message::Results(_));
        let earliest = messages.len().checked_sub(fitting)?;
        let cut = (earliest..messages.len()).find(starts).or_else(|| (0..earliest).rfind(starts))?;
        let (old, kept) = messages.split_at(cut);
        if !old.iter().any(|message| matches!(message, Message::Assistant(_))) {
            return None;
        }

        // Half the window, at four bytes a token.
        let room = (window as usize).saturating_mul(2);
        let mut request = History::default();
        request.push(Item::Head(
            Head { system: include_str!("compaction.md").into(), ..Default::default() }.into(),
        ));
        request.push(Item::Message(Message::User(record(old, room).into())));
        let has_task =
            kept.iter().any(|message| matches!(message, Message::User(said) if said.text == history.request));
        let task = if has_task { String::new() } else { clip(&history.request, room / 4, "").into() };
        Some(Self { request, kept: kept.len(), task })
    }

    pub fn summary(&self, turn: &Turn) -> Item {
        let mut text =
            format!("[The conversation so far was compacted. This is its summary.]\n\n{}", turn.text());
        if !self.task.is_empty() {
            let _ =
                write!(text, "\n\n[The user's latest request, which you are working on:]\n\n{}", self.task);
        }
        Item::Summary { text, kept: self.kept }
    }
}

/// `messages` as text within `room` bytes. The longest entries are cut first.
fn record(messages: &[Message], room: usize) -> String {
    let mut entries = Vec::new();
    for message in messages {
        match message {
            Message::User(content) if content.text.starts_with(FROM_THE_HOST) => {
                entries.push(content.text.clone())
            }
            Message::User(content) => entries.push(format!("User: {}", content.text)),
            Message::Results(results) => {
                entries.extend(results.iter().map(|result| format!("Tool result: {}", result.text())))
            }
            Message::Assistant(turn) => {
                entries.extend(
                    Some(turn.text()).filter(|text| !text.is_empty()).map(|text| format!("Agent: {text}")),
                );
                entries.extend(
                    turn.calls().map(|call| format!("Agent called {} {}", call.name, call.arguments)),
                );
            }
        }
    }
    let mut each = room;
    while each > 200 && entries.iter().map(|entry| entry.len().min(each)).sum::<usize>() > room {
        each = each / 4 * 3;
    }
    let clipped: Vec<_> = entries.iter().map(|entry| clip(entry, each, "")).collect();
    format!("Summarise this record.\n\n{}", clip(&clipped.join("\n\n"), room, ""))
}
