//! Telegram's updates, as our messages.

use serde_json::Value;

use crate::channels::message::{IncomingFile, Message, Quote};
use crate::channels::services::fields::Fields;

const NOT_THEIR_WORDS: [&str; 3] = ["forward_origin", "forward_date", "via_bot"];
const UNREADABLE: [(&str, &str); 11] = [
    ("voice", "a voice message"),
    ("audio", "audio"),
    ("video", "a video"),
    ("video_note", "a video"),
    ("animation", "an animation"),
    ("sticker", "a sticker"),
    ("location", "a location"),
    ("contact", "a contact"),
    ("poll", "a poll"),
    ("story", "a story"),
    ("checklist", "a checklist"),
];

/// `None` for what has no person behind it.
pub fn message(update: &Value, bot: &Value) -> Option<Message> {
    let mut message = from(update, &update["from"])?;
    message.id = format!("{}/{}/{}", bot["id"], update["chat"]["id"], update["message_id"]);
    let text = words(update);
    let handle = format!("@{}", bot["username"].as_str()?).to_ascii_lowercase();
    let named_at = text.to_ascii_lowercase().match_indices(&handle).map(|(at, _)| at).find(|at| {
        !text[at + handle.len()..].starts_with(|next: char| next.is_alphanumeric() || next == '_')
    });
    // A stranger's words must not pass for the sender's, least of all as a command.
    if NOT_THEIR_WORDS.iter().any(|field| !update[field].is_null()) {
        message.others_words.extend(Some(text.to_owned()).filter(|text| !text.is_empty()));
    } else {
        message.mentioned = Some(named_at.is_some());
        // In a group, a command is written /stop@name or @name /stop.
        let is_in_first_word =
            |at: &usize| *at == 0 || text.starts_with('/') && !text[..*at].contains(char::is_whitespace);
        let without = named_at
            .filter(is_in_first_word)
            .map(|at| format!("{}{}", &text[..at], &text[at + handle.len()..]));
        message.text =
            without.filter(|rest| !rest.trim().is_empty()).as_deref().unwrap_or(text).trim().into();
    }
    let entities = update["entities"].items().iter().chain(update["caption_entities"].items());
    message.others_words.extend(entities.filter_map(|entity| entity["url"].id()));

    // Each message in a topic replies to the one that opened it.
    let answered =
        Some(&update["reply_to_message"]).filter(|answered| answered["forum_topic_created"].is_null());
    let excerpt = update["quote"]["text"].id();
    match answered.and_then(|answered| Some((answered, answered["message_id"].id()?))) {
        Some((answered, id)) => {
            message.mentioned = Some(message.mentioned == Some(true) || answered["from"]["id"] == bot["id"]);
            message.replies_to = Some(Quote { id, text: excerpt.or(Some(words(answered).into())) });
            message.files.extend(file(answered).filter(|_| answered["from"]["id"] != bot["id"]));
        }
        None => message.others_words.extend(excerpt),
    }
    message.files.extend(file(update));
    let unreadable = UNREADABLE.iter().find(|(field, _)| !update[field].is_null());
    message.unreadable.extend(unreadable.map(|(_, what)| (*what).into()));
    Some(message)
}

pub fn press(query: &Value) -> Option<Message> {
    let message = from(&query["message"], &query["from"])?;
    Some(Message {
        id: format!("press/{}", query["id"].id()?),
        text: query["data"].id()?,
        is_press: true,
        ..message
    })
}

/// A group's old id and its new one.
pub fn migration(update: &Value) -> Option<(String, String)> {
    let chat = update["chat"]["id"].id()?;
    match update["migrate_to_chat_id"].id() {
        Some(new) => Some((chat, new)),
        None => Some((update["migrate_from_chat_id"].id()?, chat)),
    }
}

fn from(update: &Value, person: &Value) -> Option<Message> {
    Some(Message {
        // A private chat has its person's id.
        peer: update["chat"]["id"].id()?,
        sender: person["id"].id().filter(|_| person["is_bot"] == false)?,
        thread: update["message_thread_id"].id().filter(|_| update["is_topic_message"] == true),
        ..Message::default()
    })
}

fn words(update: &Value) -> &str {
    update["text"].as_str().unwrap_or(update["caption"].text())
}

fn file(update: &Value) -> Option<IncomingFile> {
    // The largest size of a photo comes last. An animation is a document too.
    let file = update["photo"]
        .items()
        .last()
        .or(Some(&update["document"]).filter(|_| update["animation"].is_null()))?;
    Some(IncomingFile {
        name: file["file_name"].id().unwrap_or("photo".into()),
        reference: file["file_id"].id()?,
    })
}
