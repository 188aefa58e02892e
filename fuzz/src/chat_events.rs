//! A bot's or a stranger's words never pass for the sender's, and only a button is a press.

use serde_json::{Value, json};

use crate::channels::message::Message;
use crate::channels::services::{discord, feishu, slack, telegram, whatsapp};

/// An event, and a text for each `"$"` in it, since changed JSON seldom parses.
pub fn check(input: &[u8]) {
    let Some([event, text]) = crate::sections(input) else { return };
    let content = json!({"text": text, "file_key": text}).to_string();
    let filled =
        event.replace(r#""$""#, &json!(text).to_string()).replace(r#""$$""#, &json!(content).to_string());
    let Ok(event) = serde_json::from_str::<Value>(&filled) else { return };
    let is_said = |message: &Message| !message.is_press && message.text.len() <= filled.len().pow(2);

    if let Some(message) = telegram::message(&event, &json!({"id": 1, "username": "Bot"})) {
        assert!(is_said(&message) && event["from"]["is_bot"] == false);
        assert!(event["forward_origin"].is_null() || message.text.is_empty());
    }
    if let Some(message) = discord::message(&event, "1") {
        assert!(is_said(&message) && event["author"]["bot"] != true);
    }
    if let Some(message) = feishu::message(&event, "ou_bot") {
        assert!(is_said(&message) && event["sender"]["sender_type"] == "user");
        for file in message.files {
            let url = url::Url::parse(&format!("https://feishu.test/{}", file.reference)).unwrap();
            assert_eq!((url.path_segments().unwrap().count(), url.query_pairs().count()), (6, 1));
        }
    }
    if let Some(message) = slack::read(&event, "B") {
        assert_eq!(message.is_press, event["type"] == "interactive");
        assert!(event["type"] != "events_api" || message.sender != "B");
    }
    if let Some(message) = whatsapp::message(&event, "+1 555") {
        assert_eq!(message.is_press, event["type"] == "interactive");
        assert!(event["context"]["forwarded"] != true || message.is_press || message.text.is_empty());
    }
    let presses = [telegram::press(&event), discord::press(&event), feishu::press(&event, "id")];
    assert!(presses.iter().flatten().all(|press| press.is_press && !press.has_more()));
}
