//! `/v1/chat`, driven by the AI SDK's own chat class.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::*;

const CHILDREN: &str =
    "subagents: {allow: [general-purpose]}\ntools: {builtin: [file.read, file.write, subagent]}";

/// The chat's messages after each step.
fn drive(project: &Project, service: &Service, steps: Value) -> Vec<Vec<Value>> {
    let seen = project.node("ai_client.mjs", &[&service.url, TOKEN, &steps.to_string()]);
    let messages = |step: &Value| {
        assert_eq!(step["error"], Value::Null);
        step["messages"].as_array().unwrap().clone()
    };
    seen.as_array().unwrap().iter().map(messages).collect()
}

/// The `field` of each part of that kind.
fn parts(message: &Value, kind: &str, field: &str) -> Value {
    message["parts"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|part| part["type"] == kind)
        .map(|part| part[field].clone())
        .collect()
}

fn delta(key: &str, text: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {key: text}}]})
}

#[test]
fn a_chat_shows_its_children_and_a_message_answers_a_question() {
    let project = Project::new(CHILDREN);
    let first = prompt(&[&[say("Looking."), delegate("general-purpose", &[&[ask("Colour?")]])]]);
    let messages =
        drive(&project, &project.serve(&[]), json!([["send", first], ["send", "Red"]])).pop().unwrap();
    assert_eq!(parts(&messages[1], "text", "text"), json!(["Looking.", "Colour?"]));
    assert_eq!(parts(&messages[1], "dynamic-tool", "toolName"), json!(["subagent"]));
    assert_eq!(parts(&messages[1], "data-sub-agent-start", "data")[0]["agent"], "general-purpose");
    assert_eq!(parts(&messages[1], "data-interaction", "data").as_array().unwrap().len(), 1);
    assert_has!(parts(&messages[3], "text", "text").to_string(), "Red");
    assert_eq!(
        [&messages[1]["metadata"]["status"], &messages[3]["metadata"]["status"]],
        ["waiting", "completed"]
    );
}

#[test]
fn regenerating_and_editing_take_later_turns_out_of_the_conversation() {
    let project =
        Project::with_model(CHILDREN, |request| Reply::text(request, &request.user_texts().join("+")));
    let service = project.serve(&[]);
    let file = json!([{"type": "file", "mediaType": "text/plain", "filename": "a.txt", "url": "data:text/plain;base64,dGVhbA=="}]);
    let steps = json!([
        ["send", "a"],
        ["send", "b"],
        ["regenerate"],
        ["send", "c"],
        ["edit", 2, "B"],
        ["send", "d"],
        ["edit", 0, "A"],
        ["send", "e", file]
    ]);
    let answers: Vec<_> = drive(&project, &service, steps)
        .iter()
        .map(|messages| parts(messages.last().unwrap(), "text", "text")[0].take())
        .collect();
    assert_eq!(answers[..7], ["a", "a+b", "a+b", "a+b+c", "a+B", "a+B+d", "A"]);
    assert_has!(answers[7].to_string(), "A+e+", "teal");
    let runs = service.get("/v1/runs?session=chat");
    assert_eq!(runs["runs"].as_array().unwrap().iter().filter(|run| run["superseded"] == true).count(), 6);
}

#[test]
fn the_roots_call_and_its_childrens_are_approved_and_denied_as_tool_calls() {
    let project = Project::new(CHILDREN);
    let children = ["b", "c"].map(|name| delegate("general-purpose", &[&[write(name, "x")]]));
    let task = prompt(&[&[write("a", "x")], &[write("never", "x")], &children]);
    let [yes, no] = [json!({"approved": true}), json!({"approved": false, "reason": "Not that one"})];
    let seen = drive(
        &project,
        &project.serve(&[]),
        json!([["send", task], ["respond", yes], ["respond", no], ["respond", yes, no]]),
    );
    assert_eq!(parts(&seen[0][1], "dynamic-tool", "state"), json!(["approval-requested"]));
    let [_, message] = &seen[3][..] else { panic!("{seen:?}") };
    assert_eq!(
        parts(message, "dynamic-tool", "toolName"),
        json!(["write_file", "write_file", "subagent", "subagent", "approval", "approval"])
    );
    let [done, denied] = ["output-available", "output-denied"];
    assert_eq!(parts(message, "dynamic-tool", "state"), json!([done, denied, done, done, done, denied]));
    assert_has!(parts(message, "text", "text").to_string(), "Not that one");
    assert!(project.has("a") && !project.has("never") && project.has("b") != project.has("c"));
}

#[test]
fn stopping_ends_the_turn_and_the_next_message_need_not_wait_for_that() {
    let project = Project::new(CHILDREN);
    let service = project.serve(&[]);
    let endless = prompt(&[&[say("Started."), read("agent.yaml")], &[hang()]]);
    let seen = drive(
        &project,
        &service,
        json!([
            ["stop", endless, "Started."],
            ["send", prompt(&[&[say("Next.")]])],
            ["stop", endless, "Started."]
        ]),
    );
    assert_eq!(parts(&seen[1][3], "text", "text"), json!(["Next."]));
    for stopped in [&seen[2][1], &seen[2][5]] {
        assert_eq!(
            service.settled(&format!("/v1/runs/{}", stopped["metadata"]["run_id"].as_str().unwrap()))["status"],
            "cancelled"
        );
    }

    let message = json!({"role": "user", "parts": [{"type": "text", "text": endless}]});
    let _stream = service.open(
        "POST /v1/chat",
        &[],
        &json!({"id": "other", "background": true, "messages": [message]}).to_string(),
    );
    wait_until("it is stopped by its route", || {
        service.post("/v1/chat/other/stop", json!({})).json()["run_id"].is_string()
    });
}

#[test]
fn a_reloaded_page_resumes_the_turn_and_has_each_word_once() {
    let project = Project::new(CHILDREN);
    let task = prompt(&[&[say("Started."), read("agent.yaml")], &[project.once("go"), say("Ended.")]]);
    let seen = drive(&project, &project.serve(&[]), json!([["reload", task, "Started.", "go"], ["resume"]]));
    let [_, message] = &seen[1][..] else { panic!("{seen:?}") };
    assert_eq!(parts(message, "text", "text"), json!(["Started.", "Ended."]));
    assert_eq!(parts(message, "dynamic-tool", "state"), json!(["output-available"]));
}

#[test]
fn reasoning_is_shown_and_nothing_is_left_of_an_attempt_that_failed() {
    let has_failed = AtomicBool::new(false);
    let project = Project::with_model("", move |request| match has_failed.swap(true, Ordering::SeqCst) {
        false => Reply::Events(vec![
            delta("reasoning_content", "Void."),
            delta("content", "Void too."),
            PING.into(),
        ]),
        true => Reply::text(request, "Whole.")
            .edit(|events| events.insert(0, delta("reasoning_content", "Thought."))),
    });
    let message = &drive(&project, &project.serve(&[]), json!([["send", "Hello"]]))[0][1];
    assert_eq!(
        json!([parts(message, "reasoning", "text"), parts(message, "text", "text")]),
        json!([["Thought."], ["Whole."]])
    );
    assert_eq!(project.mock.count(), 2);
}

#[test]
fn neither_an_old_answer_nor_a_file_is_taken_for_the_answer_to_a_question() {
    let project = Project::new("tools: {builtin: [human.ask]}");
    let first = prompt(&[&[ask("Colour?")], &[ask("Delete it?")]]);
    let file = json!([{"type": "file", "mediaType": "text/plain", "filename": "a.txt", "url": "data:text/plain;base64,dGVhbA=="}]);
    let steps = json!([["send", first], ["send", "Yes"], ["regenerate"], ["send", "This", file]]);
    let service = project.serve(&[]);
    let seen = project.node("ai_client.mjs", &[&service.url, TOKEN, &steps.to_string()]);
    assert_has!(seen[2]["error"].to_string(), "ALREADY_ANSWERED");
    assert_has!(seen[3]["error"].to_string(), "answer in words");
    assert_eq!(service.open_interaction(1)["question"], "Delete it?");
}
