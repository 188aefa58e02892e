//! The messages in WhatsApp's posts, as ours.

use serde_json::Value;

use crate::channels::message::{IncomingFile, Message, Quote};
use crate::channels::services::fields::Fields;

/// `None` for what nobody expects an answer to.
pub fn message(posted: &Value, own_number: &str) -> Option<Message> {
    // A person who has a user name may show no number.
    let sender = posted["from"].id().or_else(|| posted["from_user_id"].id())?;
    let peer = posted["group_id"].id().unwrap_or(sender.clone());
    let mut message = Message { id: posted["id"].id()?, peer, sender, ..Message::default() };
    let kind = posted["type"].text();
    let content = &posted[kind];
    let mut text = content["body"].as_str().unwrap_or(content["caption"].text());
    match kind {
        "text" => {}
        "interactive" => {
            let command = content[content["type"].text()]["id"].id()?;
            return Some(Message { text: command, is_press: true, ..message });
        }
        "button" => text = content["text"].text(),
        "image" | "document" => {
            let name = content["filename"].id().unwrap_or(kind.into());
            message.files.push(IncomingFile { name, reference: content["id"].id()? });
        }
        "reaction" | "system" | "request_welcome" | "revoke" | "edit" => return None,
        "audio" => message.unreadable.push("a voice message".into()),
        "video" | "sticker" | "location" => message.unreadable.push(format!("a {kind}")),
        _ => message.unreadable.push("that kind of message".into()),
    }

    let context = &posted["context"];
    let own_number: String = own_number.chars().filter(char::is_ascii_digit).collect();
    if context["forwarded"] == true || context["frequently_forwarded"] == true {
        message.others_words.extend(Some(text.to_owned()).filter(|text| !text.is_empty()));
    } else {
        let handle = format!("@{own_number}");
        let is_named =
            text.split(|sign: char| sign != '@' && !sign.is_ascii_digit()).any(|word| word == handle);
        message.mentioned = Some(!own_number.is_empty() && (is_named || context["from"] == own_number));
        message.text = text.strip_prefix(&format!("{handle} ")).unwrap_or(text).into();
    }
    message.replies_to = context["id"].id().map(|id| Quote { id, text: None });
    message.others_words.extend(posted["referral"].lines(&["headline", "body", "source_url"]));
    Some(message)
}
