//! `--session` and `host chat`.

use crate::models::{config, thinking_turn};
use crate::support::*;

#[test]
fn a_session_continues_one_conversation() {
    let project = Project::new("");
    for (session, text) in [("a", "one"), ("b", "other"), ("a", "two")] {
        project.host(&["run", "agent.yaml", "--session", session, "-p", text]).exits(0);
    }
    assert_eq!(project.mock.last().user_texts(), ["one", "two"]);
    assert_eq!(project.mock.last().messages().len(), 4);
    project.host(&["replay", &project.last_run()]).exits(0);
}

#[test]
fn after_a_cancel_amid_calls_every_call_has_exactly_one_result() {
    for style in STYLES {
        let project = Project::new(&(config(style, "") + "\nsubagents: {}"));
        let run = project
            .file("f", "text")
            .start(&["--session", "s"], &[&[delegate("explore", &[&[hang()]]), read("f")]]);
        wait_until("the child works", || project.mock.count() == 2 && project.decisions().len() == 2);
        run.interrupt().exits(130);
        project.run_with(&["--session", "s"], &[]).exits(0);
        let results = project.mock.last().results();
        assert_eq!(
            (results.len(), Report::of(&results[0]).status, &results[1]),
            (2, "cancelled".into(), &"1\ttext\n".into())
        );
    }
}

#[test]
fn a_session_with_a_waiting_run_takes_no_new_turn_until_that_is_settled() {
    let project = Project::new("tools: {builtin: [human.ask]}");
    project.run_with(&["--session", "s"], &[&[ask("Well?")]]).exits(3);
    assert_has!(
        project.run_with(&["--session", "s"], &[]).exits(2).stderr,
        "has an unfinished run",
        "host resume",
        "host runs kill"
    );
    project.host(&["runs", "kill", &project.last_run()]).exits(0);
    project.run_with(&["--session", "s"], &[]).exits(0);
    assert_has!(project.mock.last().results()[0], "this call was stopped before it finished");
}

#[test]
fn a_changed_config_applies_to_the_next_turn_and_drops_thinking_that_it_voids() {
    let project = Project::with_model(&config(Style::Messages, ""), |request| match request.number {
        0 => thinking_turn(request, "list_files", "{}").0,
        _ => puppet(request),
    });
    for _ in 0..2 {
        drop(project.run_with(&["--session", "s"], &[]).exits(0));
    }
    assert_has!(project.mock.last().body.to_string(), "redacted_thinking");
    project
        .configure(&(config(Style::Messages, "") + "\nsystem: New."))
        .run_with(&["--session", "s"], &[])
        .exits(0);
    assert_eq!(project.mock.last().system(), "New.");
    assert_lacks!(project.mock.last().body.to_string(), "thinking");
}

#[test]
fn chat_streams_answers_keeps_history_and_survives_ctrl_c() {
    let project = Project::with_model("", |request| match request.exchange().0.as_str() {
        "ramble" => Reply::Forever("data: {\"choices\":[{\"delta\":{\"content\":\"and on \"}}]}\n\n"),
        said => Reply::text(request, &said.to_uppercase()),
    });
    let mut terminal = project.terminal(&["run", "agent.yaml"]);
    let mut exchange = |typed: &str, expected: &str| {
        if typed != "\u{3}" {
            terminal.exp_string("> ").unwrap();
        }
        terminal.send(typed).and_then(|_| terminal.flush()).unwrap();
        terminal.exp_string(expected).unwrap();
    };
    exchange("hello\r", "HELLO");
    exchange("ramble\r", "and on and on");
    exchange("\u{3}", "cancelled");
    exchange("\u{1b}[A\u{1b}[A again\r", "HELLO AGAIN");
    exchange("/usage\r", "3 turns: 2");
    exchange("/help\r", "Ctrl-C stops the current turn");
    exchange("\u{4}", "");
    terminal.exp_eof().unwrap();
    assert_eq!(project.mock.last().user_texts(), ["hello", "ramble", "hello again"]);
}

#[test]
fn a_runs_id_continues_its_conversation() {
    let project = Project::new("");
    project.host(&["run", "agent.yaml", "-p", "one"]).exits(0);
    for text in ["two", "three"] {
        project.host(&["run", "agent.yaml", "--session", &project.last_run(), "-p", text]).exits(0);
    }
    assert_eq!(project.mock.last().user_texts(), ["one", "two", "three"]);
}

/// Types a line, and waits for what it should bring.
pub fn enter(terminal: &mut rexpect::session::PtySession, line: &str, expected: &str) {
    terminal.send(&format!("{line}\r")).and_then(|_| terminal.flush()).unwrap();
    terminal.exp_string(expected).unwrap();
}

#[test]
fn what_is_typed_during_a_turn_obeys_the_queue_mode() {
    let cases: [(_, _, &[&str]); 4] = [
        ("steer", "before its next step", &["one", "two"]),
        ("followup debounce:0ms", "Queued", &["one", "two"]),
        ("collect debounce:10ms cap:25 drop:summarize", "Queued", &["one\n\ntwo"]),
        ("followup debounce:0ms cap:1 drop:new", "ueue", &["one"]),
    ];
    for (settings, receipt, read) in cases {
        let project = Project::new("tools: {builtin: [file.list]}");
        let mut terminal = project.terminal(&["chat", "agent.yaml"]);
        let first = prompt(&[&[project.once("go"), call("list_files", json!({}))]]);
        terminal.exp_string("> ").unwrap();
        enter(&mut terminal, &format!("/queue {settings}"), "queue: ");
        enter(&mut terminal, &first, "");
        wait_until("the turn runs", || project.mock.count() == 1);
        enter(&mut terminal, "one", receipt);
        enter(&mut terminal, "two", if read == ["one"] { "Dropped from the queue: two" } else { receipt });
        enter(&mut terminal, "/queue reset", "queue: steer");
        project.file("go", "");
        enter(&mut terminal, "/exit", "");
        terminal.exp_eof().unwrap();
        assert_eq!(project.mock.last().user_texts()[1..], *read, "{settings}");
        assert_eq!(project.mock.count(), if settings == "steer" { 2 } else { 2 + read.len() }, "{settings}");
    }
}

#[test]
fn interrupt_stops_the_turn_and_takes_the_new_message() {
    let project = Project::new("messages: {queue: {mode: interrupt}}");
    let mut terminal = project.terminal(&["chat", "agent.yaml"]);
    terminal.exp_string("> ").unwrap();
    enter(&mut terminal, &prompt(&[&[hang()]]), "");
    wait_until("the turn runs", || project.mock.count() == 1);
    enter(&mut terminal, "this instead", "cancelled");
    enter(&mut terminal, "/queue fast", "steer");
    enter(&mut terminal, "/exit", "");
    terminal.exp_eof().unwrap();
    assert_eq!(project.mock.last().exchange().0, "this instead");
}

#[test]
fn chat_spawns_lists_reads_and_kills_sub_agents() {
    let project = Project::new("subagents: {}");
    let mut terminal = project.terminal(&["chat", "agent.yaml"]);
    terminal.exp_string("> ").unwrap();
    enter(&mut terminal, "/subagents spawn nobody Look", "explore");
    enter(&mut terminal, &format!("/subagents spawn explore {}", prompt(&[&[read("f")], &[hang()]])), "");
    wait_until("the child hangs and the root is idle", || project.mock.count() == 3);
    enter(&mut terminal, "/subagents list", "running");
    enter(&mut terminal, "/subagents log 1", "NOT_FOUND");
    enter(&mut terminal, "/subagents kill all", "killed 1 sub-agent");
    enter(&mut terminal, "/exit", "");
    terminal.exp_eof().unwrap();
    assert_eq!(project.mock.last().letters().last().unwrap()["status"], "cancelled");
}

#[test]
fn ctrl_c_ends_a_piped_chat_and_one_that_the_person_has_left() {
    let project = Project::new("");
    project.file("lines", prompt(&[&[hang()]]) + "\nThe next\n");
    let piped =
        Started::new(&mut project.wrapped("/bin/sh", &["-c", "exec \"$0\" \"$@\" < lines"], &["chat"]));
    wait_until("the turn runs", || project.mock.count() == 1);
    piped.interrupt().exits(130);

    let mut terminal = project.terminal(&["chat"]);
    terminal.exp_string("> ").unwrap();
    enter(&mut terminal, &prompt(&[&[hang()]]), "");
    wait_until("the turn runs", || project.mock.count() == 2);
    enter(&mut terminal, "/exit", "");
    wait_until("it is cancelled", || {
        let _ = terminal.send_control('c');
        project.json(&["runs", "list"])[0]["status"] == "cancelled"
    });
    assert_eq!(project.mock.count(), 2);
}
