//! Chat channels: webhooks, routing and broadcast groups. The services have a suite of their own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU32, Ordering};

use crate::support::*;

/// Answers with all that it was told, unless its system prompt says to fail.
fn echo(request: &Request) -> Reply {
    if request.system().contains("BROKEN") {
        return Reply::error(400, "invalid_request_error", "out of order");
    }
    Reply::text(request, &request.user_texts().join(" | "))
}

fn add_agents(project: &Project, agents: &[(&str, &str)]) {
    for (name, system) in agents {
        let model = format!("{{provider: openai, name: mock, base_url: {}}}", project.mock.url);
        project
            .file(&format!("{name}/agent.yaml"), format!("name: {name}\nmodel: {model}\nsystem: {system}\n"));
        project.file(&format!("{name}/AGENTS.md"), format!("Notes of {name}."));
    }
}

#[test]
fn only_a_signed_fresh_new_message_from_an_allowed_sender_reaches_a_model() {
    let receiver = receiver();
    let project = Project::with_model(&channel(&receiver), echo);
    let service = project.serve(&[]);
    let message = json!({"id": "0", "peer": "ann", "sender": "ann", "text": "x"});
    assert_has!(service.post("/v1/channels/chat/messages", message.clone()).refusal(401), "signature");
    service.signed(&message, 400).refusal(401);
    assert_eq!(
        service.tell("Unheard", json!({"sender": "eve", "peer": "team", "mentioned": true})),
        "sender_not_allowed"
    );
    assert_eq!(service.tell("/stop", json!({"sender": "eve"})), "sender_not_allowed");
    assert_eq!(service.tell("Overheard", json!({"sender": "bo", "peer": "team"})), "not_mentioned");
    assert_eq!(project.mock.count(), 0);

    for status in ["accepted", "duplicate"] {
        assert_eq!(
            service.tell("Hello", json!({"id": "1", "peer": "team", "mentioned": true, "thread": "t"})),
            status
        );
    }
    assert_has!(text_of(&receiver, 1), "Overheard", "Hello");
    assert_lacks!(text_of(&receiver, 1), "Unheard");
    assert_eq!(replies(&receiver, 1)[0]["thread"], "t");
    service.tell("One", json!({}));
    assert_eq!(text_of(&receiver, 2), "One");
    service.tell("Two", json!({}));
    assert_eq!((text_of(&receiver, 3), project.mock.count()), ("One | Two".into(), 3));
}

#[test]
fn a_reply_is_signed_and_tried_again_under_the_same_id() {
    let attempts = AtomicU32::new(0);
    let receiver = Site::serve(move |_| {
        response(if attempts.fetch_add(1, Ordering::SeqCst) < 2 { 503 } else { 200 }, "", "")
    });
    let project = Project::with_model(&channel(&receiver), echo);
    let service = project.serve(&[]);
    service.tell("Hello", json!({}));
    let sent = replies(&receiver, 3);
    assert!(sent.iter().all(|reply| *reply == sent[0]));
    for request in receiver.requests() {
        let header = |name: &str| request.lines().find_map(|line| line.strip_prefix(name)).unwrap();
        let expected = signature(
            sent[0]["id"].as_str().unwrap(),
            header("webhook-timestamp: "),
            request.split_once("\n\n").unwrap().1,
        );
        assert_eq!(header("webhook-signature: "), expected);
    }
}

#[test]
fn after_kills_every_accepted_message_is_answered_under_one_delivery_id() {
    let receiver = receiver();
    let config = channel(&receiver) + "messages: {queue: {mode: followup, debounce_ms: 0, cap: 50}}";
    let project = Project::with_model(&config, |request| {
        std::thread::sleep(std::time::Duration::from_millis(60));
        Reply::text(request, request.user_texts().last().unwrap())
    });
    for round in 0..6 {
        let service = project.serve(&[]);
        let before = project.mock.count();
        for (number, sender) in ["ann", "bo", "ann", "ann"].into_iter().enumerate() {
            assert_eq!(
                service.tell(&format!("{round}.{number}"), json!({"peer": sender, "sender": sender})),
                "accepted"
            );
        }
        wait_until("it has gone some way", || project.mock.count() >= before + round % 4);
        service.process.kill();
    }
    let _service = project.serve(&[]);
    let mut ids = BTreeMap::<String, BTreeSet<String>>::new();
    wait_until("all are answered", || {
        // A kill can cut a request short.
        for reply in receiver
            .requests()
            .iter()
            .filter(|request| request.ends_with('}'))
            .map(|request| body_of(request))
        {
            ids.entry(reply["text"].to_string()).or_default().insert(reply["id"].to_string());
        }
        ids.len() >= 24
    });
    assert!(ids.len() == 24 && ids.values().all(|ids| ids.len() == 1), "{ids:?}");
}

#[test]
fn questions_approvals_and_commands_work_through_the_channel() {
    let receiver = receiver();
    let project = Project::new(&(channel(&receiver) + "subagents: {allow: [general-purpose]}"));
    let service = project.serve(&[]);
    let mut count = 0;
    let mut exchange = |text: &str| {
        service.tell(text, json!({}));
        count += 1;
        text_of(&receiver, count)
    };
    assert_has!(
        exchange(&prompt(&[&[delegate("general-purpose", &[&[ask("Colour?")], &[write("g", "new\n")]])]])),
        "asks: Colour?"
    );
    assert_has!(exchange("Red"), "+new", "/approve ask_");
    assert_eq!(service.tell("/approve", json!({"sender": "eve"})), "sender_not_allowed");
    assert_has!(exchange("/status"), "+new");
    assert!(!project.has("g"));
    assert_has!(exchange("/approve"), "Red");
    assert_eq!(project.text("g"), "new\n");
    assert_has!(exchange("/approve"), "Nothing waits");
    assert_has!(
        exchange(&prompt(&[&[delegate("general-purpose", &[&[write("h", "x")]])]])),
        "wants to create h"
    );
    assert_has!(exchange("/reject Not that name"), "what they said: Not that name");
    assert_has!(exchange("/subagents"), "completed general-purpose");
    assert_has!(exchange("/queue collect"), "collect");
    assert_has!(exchange("/queue sideways"), "sideways");
}

#[test]
fn a_peer_whose_conversation_was_pruned_is_still_answered() {
    let receiver = receiver();
    let project = Project::with_model(&channel(&receiver), echo);
    let service = project.serve(&[]);
    service.tell("One", json!({}));
    assert_eq!(text_of(&receiver, 1), "One");
    service.tell("Among us", json!({"peer": "group", "mentioned": false}));
    service.process.interrupt().exits(0);
    assert_eq!(project.count("records WHERE body LIKE '%Among us%'"), 1);
    assert_eq!(project.json(&["runs", "prune", "--sessions"])["deleted"], 1);
    assert_eq!(project.count("records WHERE body LIKE '%Among us%'"), 0);
    let service = project.serve(&[]);
    service.tell("Two", json!({}));
    assert_eq!(text_of(&receiver, 2), "Two");
}

#[test]
fn an_announcement_returns_to_its_peer_and_a_thread_talks_to_its_child() {
    let receiver = receiver();
    let project = Project::new(&(channel(&receiver) + "subagents: {allow: [explore]}"));
    let service = project.serve(&[]);
    let child =
        with(delegate("explore", &[&[project.once("go"), say("Found it.")]]), json!({"thread": true}));
    service.tell(&prompt(&[&[child], &[say("Started.")]]), json!({}));
    assert_eq!(text_of(&receiver, 1), "Started.");
    project.file("go", "");
    let sent = replies(&receiver, 3);
    assert_eq!(
        json!([sent[1]["text"], sent[2]["peer"], sent[2]["thread"]]),
        json!(["Found it.", "ann", null])
    );

    let thread = &sent[1]["thread"];
    let calls = project.mock.count();
    service.tell(&prompt(&[&[say("Once more.")]]), json!({"thread": thread}));
    let reply = &replies(&receiver, 4)[3];
    assert_eq!(
        (&reply["text"], &reply["thread"], project.mock.count()),
        (&json!("Once more."), thread, calls + 1)
    );
    assert_has!(project.mock.last().body.to_string(), "Found it.");
    assert_has!(project.decisions().concat(), "allow send_message", "a person wrote in its thread");
    service.tell(&prompt(&[&[say("Back.")]]), json!({}));
    assert_eq!(text_of(&receiver, 5), "Back.");
    assert_has!(project.mock.last().body.to_string(), "Started.");
}

#[test]
fn a_broadcast_runs_each_agent_apart_and_one_failure_stops_no_other() {
    for strategy in ["parallel", "sequential"] {
        let receiver = receiver();
        let routing = format!(
            "agents: {{a: {{path: a/agent.yaml}}, b: {{path: b/agent.yaml}}, c: {{path: c/agent.yaml, default: true}}}}\n\
             bindings: [{{peer: bo, agent: lead}}]\nbroadcast: {{strategy: {strategy}, team: [b, a, c]}}"
        );
        let project = Project::with_model(&(channel(&receiver) + &routing), echo);
        add_agents(&project, &[("a", "BROKEN"), ("b", "Fine"), ("c", "Fine")]);
        let checked = project.host(&["check", "agent.yaml"]).exits(0).stdout;
        assert_has!(
            checked,
            "peer team: b, a, c  ← broadcast has `team`",
            "peer bo: lead  ← binding 1",
            "peer *: c  ← it is the default"
        );

        let service = project.serve(&[]);
        service.tell("Before", json!({"peer": "team"}));
        service.tell("Hello", json!({"peer": "team", "mentioned": true}));
        let mut sent = replies(&receiver, 3);
        if strategy == "parallel" {
            sent.sort_by_key(|reply| "bac".find(reply["agent"].as_str().unwrap()));
        }
        assert_eq!(sent.iter().map(|reply| &reply["agent"]).collect::<Vec<_>>(), ["b", "a", "c"]);
        assert_has!(sent[1]["text"].to_string(), "failed", "out of order");
        assert_has!(sent[0]["text"].to_string(), "Before", "Hello");
        assert_eq!(sent[0]["text"], sent[2]["text"]);
        assert!(
            project.mock.requests().iter().all(|request| request.system().matches("Notes of").count() == 1)
        );

        for (number, (sender, agent)) in [("bo", "lead"), ("ann", "c")].into_iter().enumerate() {
            service.tell("Alone", json!({"peer": sender, "sender": sender}));
            let reply = &replies(&receiver, 4 + number)[3 + number];
            assert_eq!([&reply["agent"], &reply["text"]], [agent, "Alone"]);
        }
        assert_eq!(project.mock.count(), 5);
    }
}

#[test]
fn a_mistake_in_the_routing_names_its_line_and_the_fix() {
    let project = Project::new("");
    for (config, cause) in [
        ("bindings: [{agent: led}]", "`lead`"),
        ("bindings: [{channel: chat, agent: lead}]", "no channel `chat`"),
        ("broadcast: {team: [lead, lead]}", "each once"),
        ("channels: {chat: {secret: x, url: y}}", "allow_from"),
        ("channels: {chat: {secret: x, allow_from: [a]}}", "`url`"),
    ] {
        assert_has!(
            project.configure(config).host(&["check", "agent.yaml"]).exits(2).stderr,
            "agent.yaml:3:",
            cause
        );
    }
    project.configure(
        "channels: {bot: {type: telegram, token: x, allow_from: [12345]}}\nbroadcast: {-100123: [lead]}",
    );
    assert_has!(project.host(&["check", "agent.yaml"]).exits(0).stdout, "peer -100123: lead  ← broadcast");
}

#[test]
fn each_answer_goes_to_the_thread_that_asked_in_every_queue_mode() {
    for mode in ["steer", "followup", "collect"] {
        let receiver = receiver();
        let project = Project::new(&format!(
            "{}messages: {{queue: {{mode: {mode}, debounce_ms: 0}}}}",
            channel(&receiver)
        ));
        let service = project.serve(&[]);
        service.tell(&prompt(&[&[project.once("go"), say("for A")]]), json!({"thread": "A"}));
        wait_until("it is being answered", || project.mock.count() == 1);
        service.tell(&prompt(&[&[say("for B")]]), json!({"thread": "B"}));
        service.tell("/status", json!({"thread": "C"}));
        assert_eq!(replies(&receiver, 1)[0]["thread"], "C");
        project.file("go", "");
        let got: Vec<_> =
            replies(&receiver, 3)[1..].iter().map(|reply| json!([reply["thread"], reply["text"]])).collect();
        assert_eq!(got, [json!(["A", "for A"]), json!(["B", "for B"])], "{mode}");
    }
}
