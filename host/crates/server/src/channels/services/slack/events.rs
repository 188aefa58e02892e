//! Slack's envelopes, as our messages.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::channels::message::is_command;
use crate::channels::message::{IncomingFile, Message};
use crate::channels::services::fields::Fields;

/// The rest are edits, and notices of Slack's own.
const SUBTYPES: [&str; 4] = ["", "file_share", "thread_broadcast", "me_message"];

static LINK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"<((?:https?|mailto|tel):[^|>]*)(?:\|([^>]*))?>").expect("it is a pattern"));

pub fn read(envelope: &Value, bot: &str) -> Option<Message> {
    let payload = &envelope["payload"];
    match envelope["type"].text() {
        "events_api" => message(&payload["event"], bot),
        "interactive" => press(payload),
        "slash_commands" => slash_command(payload),
        _ => None,
    }
}

pub fn unescape(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

/// A mention comes twice, as a `message` and as an `app_mention`, and both get the same id.
fn message(event: &Value, bot: &str) -> Option<Message> {
    let is_said = matches!(event["type"].text(), "message" | "app_mention")
        && SUBTYPES.contains(&event["subtype"].text());
    let sender = event["user"].id().filter(|user| is_said && event["bot_id"].is_null() && user != bot)?;
    let mut message = from(sender, event["channel"].id()?, event["channel_type"] == "im");
    message.id = format!("{}/{}", event["channel"].text(), event["ts"].text());
    message.thread = event["thread_ts"].id().filter(|thread| event["ts"] != *thread);

    let written = event["text"].text().trim();
    let handle = format!("<@{bot}>");
    message.mentioned =
        Some(event["type"] == "app_mention" || written.contains(&handle) || event["parent_user_id"] == bot);
    let own = written.strip_prefix(&handle).map(str::trim).filter(|rest| !rest.is_empty()).unwrap_or(written);
    // An address behind a label is one that its sender may never have seen.
    let shown = LINK.replace_all(own, |link: &Captures| {
        let label = link.get(2).map_or(&link[1], |label| label.as_str());
        let is_shown = link[1]
            .split_once(':')
            .is_some_and(|(_, rest)| [&link[1], rest.trim_start_matches('/')].contains(&label));
        message.others_words.extend((!is_shown).then(|| unescape(&link[1])));
        label.to_owned()
    });
    message.text = unescape(&shown);
    // Shared messages, and the previews of links.
    let attached = event["attachments"].items().iter().filter_map(|attachment| {
        attachment
            .lines(&["author_name", "pretext", "title", "text", "from_url"])
            .or(attachment["fallback"].id())
    });
    message.others_words.extend(attached.map(|text| unescape(&text)));
    for file in event["files"].items() {
        let reference = file["url_private_download"]
            .id()
            .or(file["url_private"].id())
            .filter(|_| file["is_external"] != true);
        match (file["mimetype"].text().split('/').next(), reference) {
            (Some("audio"), _) => message.unreadable.push("a voice message".into()),
            (Some("video"), _) => message.unreadable.push("a video".into()),
            (_, Some(reference)) => {
                message.files.push(IncomingFile { name: file["name"].text().into(), reference })
            }
            (_, None) => message.unreadable.push("a file that is stored elsewhere".into()),
        }
    }
    Some(message)
}

fn press(payload: &Value) -> Option<Message> {
    let action = &payload["actions"][0];
    let channel = payload["channel"]["id"].id()?;
    let id = format!("press/{channel}/{}", action["action_ts"].id().or(payload["trigger_id"].id())?);
    let shown = &payload["message"];
    let thread = payload["container"]["thread_ts"].id().or(shown["thread_ts"].id());
    // A message that has replies is its own thread's first, and stands outside it.
    let thread = thread.filter(|thread| shown["ts"] != *thread);
    let is_direct = channel.starts_with('D');
    Some(Message {
        id,
        thread,
        text: action["value"].id()?,
        is_press: true,
        ..from(payload["user"]["id"].id()?, channel, is_direct)
    })
}

/// Slack keeps a message that starts with a slash for itself, so an app may register `/stop`, or `/host` for all.
fn slash_command(payload: &Value) -> Option<Message> {
    let (command, words) = (payload["command"].text(), unescape(payload["text"].text()));
    let as_command = [format!("{command} {words}"), format!("/{}", words.trim_start_matches('/'))]
        .into_iter()
        .find(|text| is_command(text));
    let channel = payload["channel_id"].id()?;
    let is_direct = channel.starts_with('D');
    Some(Message {
        id: format!("command/{}", payload["trigger_id"].id()?),
        text: as_command.unwrap_or("/help".into()),
        // It may have been typed in a chat with someone else, which the bot can't write in.
        address: None,
        ..from(payload["user_id"].id()?, channel, is_direct)
    })
}

fn from(sender: String, channel: String, is_direct: bool) -> Message {
    let (peer, address) = if is_direct { (sender.clone(), Some(channel)) } else { (channel, None) };
    Message { peer, sender, address, ..Message::default() }
}
