//! Feishu's events, as our messages.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::channels::message::{IncomingFile, Message, Quote};
use crate::channels::services::fields::Fields;

static MENTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("@_(?:user_[0-9]+|all)").expect("it is a pattern"));

/// `None` for what has no person behind it.
pub fn message(event: &Value, bot: &str) -> Option<Message> {
    let posted = &event["message"];
    let sender =
        event["sender"]["sender_id"]["open_id"].id().filter(|_| event["sender"]["sender_type"] == "user")?;
    let (id, chat) = (posted["message_id"].id()?, posted["chat_id"].id()?);
    let (peer, address) =
        if posted["chat_type"] == "p2p" { (sender.clone(), Some(chat)) } else { (chat, None) };
    // In a group of topics, each message that replies to none starts a thread.
    let thread = posted["thread_id"].id().map(|_| posted["root_id"].id().unwrap_or(id.clone()));
    let answered = posted["parent_id"].id().filter(|parent| Some(parent) != thread.as_ref());
    let replies_to = answered.map(|id| Quote { id, text: None });
    let mut message = Message { id, peer, sender, address, thread, replies_to, ..Message::default() };

    let content: Value = serde_json::from_str(posted["content"].text()).unwrap_or_default();
    match posted["message_type"].text() {
        "text" => message.text = content["text"].text().into(),
        "post" => read_post(&content, &mut message),
        "image" | "file" => add_file(&content, &mut message),
        // Its parts are fetched as a quote is.
        "merge_forward" => message.replies_to = Some(Quote { id: message.id.clone(), text: None }),
        "interactive" => message.others_words.push(all_text(posted["content"].text())),
        "audio" => message.unreadable.push("a voice message".into()),
        "media" => message.unreadable.push("a video".into()),
        "sticker" => message.unreadable.push("a sticker".into()),
        _ => message.unreadable.push("that kind of message".into()),
    }

    // The text has a key such as `@_user_1` for each.
    let mentions = posted["mentions"].items();
    let is_bot = |mention: &&Value| mention["id"]["open_id"] == bot;
    let mention_of = |key: &str| mentions.iter().find(|mention| mention["key"] == key);
    message.mentioned = Some(mentions.iter().any(|mention| is_bot(&mention)));
    let written = message.text.trim();
    let call = MENTION
        .find(written)
        .filter(|key| key.start() == 0 && mention_of(key.as_str()).filter(is_bot).is_some());
    let own =
        call.map(|key| written[key.end()..].trim()).filter(|rest| !rest.is_empty()).unwrap_or(&message.text);
    let named = |key: &Captures| {
        mention_of(&key[0]).map_or(key[0].into(), |mention| format!("@{}", mention["name"].text()))
    };
    message.text = MENTION.replace_all(own, named).into();
    Some(message)
}

pub fn press(event: &Value, id: &str) -> Option<Message> {
    let value = &event["action"]["value"];
    let sender = event["operator"]["open_id"].id()?;
    let peer =
        if value["is_direct"] == true { sender.clone() } else { event["context"]["open_chat_id"].id()? };
    let text = value["command"].id()?;
    Some(Message {
        id: id.into(),
        peer,
        sender,
        thread: value["thread"].id(),
        text,
        is_press: true,
        ..Message::default()
    })
}

/// The words of any kind of message.
pub fn all_text(content: &str) -> String {
    fn gather(value: &Value, words: &mut Vec<String>) {
        words.extend(value.lines(&["title", "text", "content", "href", "file_name"]));
        let inner =
            value.items().iter().chain(value.as_object().into_iter().flat_map(|fields| fields.values()));
        inner.for_each(|value| gather(value, words));
    }
    let mut words = Vec::new();
    gather(&serde_json::from_str(content).unwrap_or_default(), &mut words);
    words.join("\n")
}

fn read_post(post: &Value, message: &mut Message) {
    let mut lines = Vec::from_iter(post["title"].id());
    for elements in post["content"].items() {
        let mut line = String::new();
        for element in elements.items() {
            match element["tag"].text() {
                "at" => line += element["user_id"].text(),
                "img" => add_file(element, message),
                "media" => message.unreadable.push("a video".into()),
                _ => line += element["text"].text(),
            }
            // An address behind a label is one that its sender may never have seen.
            message.others_words.extend(element["href"].id().filter(|address| element["text"] != *address));
        }
        lines.push(line);
    }
    message.text = lines.join("\n");
}

fn add_file(content: &Value, message: &mut Message) {
    let kind = if content["file_key"].is_string() { "file" } else { "image" };
    let key = content[format!("{kind}_key")].text();
    // They go into a path that is fetched with the app's token.
    let is_plain = |id: &str| id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if !is_plain(key) || !is_plain(&message.id) {
        return message.unreadable.push("a file with such a key".into());
    }
    let reference = format!("im/v1/messages/{}/resources/{key}?type={kind}", message.id);
    message.files.push(IncomingFile { name: content["file_name"].id().unwrap_or(kind.into()), reference });
}
