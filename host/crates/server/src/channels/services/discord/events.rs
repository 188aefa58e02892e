//! Discord's events, as our messages.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::channels::message::{IncomingFile, Message, Quote};
use crate::channels::services::fields::Fields;

/// An ordinary message, and a reply. The rest are notices of Discord's own.
const MESSAGE_TYPES: [u64; 2] = [0, 19];
const COMPONENT_INTERACTION: u64 = 3;

static MASKED_LINK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[([^\[\]]+)\]\(<?(https?://[^\s()<>]+)>?\)").expect("it is a pattern"));

/// `None` for what has no person behind it.
pub fn message(event: &Value, bot: &str) -> Option<Message> {
    if !MESSAGE_TYPES.contains(&event["type"].as_u64().unwrap_or(0)) || !event["webhook_id"].is_null() {
        return None;
    }
    let mut message = from(event, &event["author"])?;
    let written = event["content"].text().trim();
    let rest =
        [format!("<@{bot}>"), format!("<@!{bot}>")].iter().find_map(|handle| written.strip_prefix(handle));
    let own = rest.map(str::trim).filter(|rest| !rest.is_empty()).unwrap_or(written);
    message.text = MASKED_LINK.replace_all(own, "$1").into();
    message.others_words.extend(MASKED_LINK.captures_iter(own).map(|link| link[2].into()));
    message.others_words.extend(embeds(event));

    let answered = &event["referenced_message"];
    let is_named = event["mentions"].items().iter().any(|user| user["id"] == bot);
    message.mentioned = Some(is_named || answered["author"]["id"] == bot);
    message.replies_to = answered["id"].id().map(|id| Quote { id, text: Some(all_text(answered)) });
    let forwarded = || event["message_snapshots"].items().iter().map(|snapshot| &snapshot["message"]);
    message.others_words.extend(forwarded().map(all_text).filter(|text| !text.is_empty()));

    let holders = [event]
        .into_iter()
        .chain(forwarded())
        .chain(Some(answered).filter(|answered| answered["author"]["id"] != bot));
    for file in holders.flat_map(|holder| holder["attachments"].items()) {
        match file["content_type"].text().split('/').next() {
            Some("audio") => message.unreadable.push("a voice message".into()),
            Some("video") => message.unreadable.push("a video".into()),
            _ => message.files.push(IncomingFile {
                name: file["filename"].text().into(),
                reference: file["url"].text().into(),
            }),
        }
    }
    message.unreadable.extend(event["sticker_items"].items().first().map(|_| "a sticker".into()));
    message.unreadable.extend(event["poll"].is_object().then(|| "a poll".into()));
    Some(message)
}

pub fn press(event: &Value) -> Option<Message> {
    let person = if event["member"].is_object() { &event["member"]["user"] } else { &event["user"] };
    let text = event["data"]["custom_id"].id().filter(|_| event["type"] == COMPONENT_INTERACTION)?;
    Some(Message { text, is_press: true, ..from(event, person)? })
}

pub fn all_text(message: &Value) -> String {
    message["content"].id().into_iter().chain(embeds(message)).collect::<Vec<_>>().join("\n")
}

fn embeds(message: &Value) -> impl Iterator<Item = String> {
    message["embeds"].items().iter().filter_map(|embed| embed.lines(&["title", "description", "url"]))
}

/// Only a direct chat is in no guild.
fn from(event: &Value, person: &Value) -> Option<Message> {
    let sender = person["id"].id().filter(|_| person["bot"] != true)?;
    let channel = event["channel_id"].id().or_else(|| event["channel"]["id"].id())?;
    let (peer, address) =
        if event["guild_id"].is_null() { (sender.clone(), Some(channel)) } else { (channel, None) };
    Some(Message { id: event["id"].id()?, peer, sender, address, ..Message::default() })
}
