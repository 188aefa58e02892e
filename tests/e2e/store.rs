//! `host runs`, and stores that are shared, damaged or absent.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn show_and_log_give_the_tree_and_take_a_childs_id_too() {
    let project = Project::new(
        "model: {provider: openai, name: m, base_url: $URL, price: {input: 10, output: 100}}\nsubagents: {}",
    );
    let confined = call(
        "subagent",
        json!({"agent": "explore", "workspace": "d", "prompt": prompt(&[&[read("f"), read("../x")]])}),
    );
    let child = Report::of(&project.file("d/f", "text").results(&[confined])[0]).id;
    let shown = project.host(&["runs", "show", &project.last_run()]).exits(0).stdout;
    assert_has!(
        shown,
        "completed  2 steps",
        "440 tokens, $0.0080",
        format!("└─ explore  {child}  completed"),
        "220 tokens, $0.0040",
        "/ws/d\n"
    );
    assert_eq!(project.json(&["runs", "show", &child])["agent"], "explore");

    let log = project.host(&["runs", "log", &child, "--json"]).exits(0).events();
    let kinds: Vec<_> = log
        .iter()
        .map(|entry| entry["decision"].as_str().unwrap_or(entry["type"].as_str().unwrap()))
        .collect();
    assert_eq!(
        kinds.join(" "),
        "system user tool-call tool-call labels allow deny tool-result tool-result assistant"
    );
}

#[test]
fn kill_reaches_a_child_or_a_tree_in_another_process_and_follow_ends_with_it() {
    let project = Project::new("subagents: {}");
    let run = project.start(&[], &[&[delegate("explore", &[&[hang()]])], &[hang()]]);
    wait_until("the child works", || project.mock.count() == 2);
    let id = project.last_run();
    let follower = Started::new(&mut project.command(&["runs", "log", &id, "--follow"]));
    let child = || project.json(&["runs", "show", &id])["children"][0]["run_id"].clone();
    wait_until("the child is in the store", || child().is_string());
    project.host(&["runs", "kill", child().as_str().unwrap()]).exits(0);
    wait_until("the parent goes on", || project.mock.count() == 3);
    assert_eq!(Report::of(&project.mock.last().results()[0]).status, "cancelled");

    assert_eq!(project.json(&["runs", "kill", "all"]), json!({"killed": [id]}));
    run.wait().exits(130);
    assert_has!(follower.wait().exits(0).stdout, r#""status":"cancelled""#);
}

#[test]
fn a_waiting_child_or_run_can_be_killed() {
    let project = Project::new("subagents: {}");
    let asking = || delegate("general-purpose", &[&[ask("Well?")]]);
    let end = project.run_with(&["--json"], &[&[asking()], &[asking()]]).exits(3).end();
    project.host(&["runs", "kill", end["interactions"][0]["asker_run_id"].as_str().unwrap()]).exits(0);
    project.resume(&[]).exits(3);
    assert_eq!(Report::of(&project.mock.requests()[2].results()[0]).status, "cancelled");
    project.host(&["runs", "kill", &project.last_run()]).exits(0);
    assert_eq!(project.json(&["runs", "show", &project.last_run()])["interactions"], json!([]));
    assert_has!(project.resume(&["--answer", "x"]).exits(2).stderr, "has already ended (cancelled)");
}

#[test]
fn prune_frees_space_and_spares_what_can_be_resumed() {
    let project = Project::new("subagents: {}");
    project.run_with(&["--session", "s"], &[&[say("First turn.")]]).exits(0);
    project
        .file("f", (0..2000).map(|n| format!("line {n}\n")).collect::<String>())
        .results(&[delegate("explore", &[&[read("f")]])]);
    project.run_with(&["--session", "s"], &[&[delegate("general-purpose", &[&[ask("Well?")]])]]).exits(3);
    let size = || project.path(".host/runs.db").metadata().unwrap().len();
    let before = size();
    assert_eq!(project.json(&["runs", "prune", "--older-than", "1h"]), json!({"deleted": 0}));
    assert_eq!(project.json(&["runs", "prune"]), json!({"deleted": 1}));
    assert!(size() < before - 100_000);
    assert_eq!(child_results(&project.resume(&["--answer", "Yes."]).results()[0]), ["Yes."]);
    assert_has!(project.mock.last().body.to_string(), "First turn.");
}

#[test]
fn keys_reach_neither_the_store_nor_the_output_and_the_store_is_private() {
    let config = "model: {provider: openai, name: m, base_url: '$URL?token=${TOKEN}'}";
    let project = Project::with_model(config, |request| {
        Reply::error(401, "bad", &format!("{} at {}", request.headers["authorization"], request.path))
    });
    let mut command = project.command(&["run", "agent.yaml", "-p", "hi", "--json"]);
    let ran = Started::new(
        command
            .env("OPENAI_API_KEY", "sk-KEY-0123456789")
            .env("TOKEN", "URL-TOKEN-0123")
            .env("HOST_LOG", "trace"),
    )
    .wait()
    .exits(1);
    assert_has!(ran.stderr, "Bearer [redacted] at /v1/chat/completions?token=[redacted]");
    let stored = String::from_utf8_lossy(&fs::read(project.path(".host/runs.db")).unwrap()).into_owned();
    assert_has!(stored, "[redacted]");
    assert_lacks!(stored + &ran.stdout + &ran.stderr, "sk-KEY", "URL-TOKEN");
    assert_eq!(
        [".host", ".host/runs.db"]
            .map(|path| project.path(path).metadata().unwrap().permissions().mode() & 0o777),
        [0o700, 0o600]
    );
    assert_eq!(project.text(".host/.gitignore"), "*\n");
}

#[test]
fn without_a_store_a_run_works_and_says_that_it_cannot_wait() {
    let project = Project::new("session: {backend: none}\nsubagents: {}");
    assert_eq!(
        child_results(&project.file("f", "x").results(&[delegate("explore", &[&[read("f")]])])[0]),
        ["1\tx\n"]
    );
    let ran = project.run(&[&[delegate("general-purpose", &[&[write("g", "x")]])]]).exits(1);
    assert_has!(ran.stderr, "with `session.backend: none` a run can't wait");
    assert_lacks!(ran.stderr, "host resume");
    assert_has!(project.run_with(&["--session", "s"], &[]).exits(2).stderr, "--session needs a store");
    assert!(!project.has(".host") && !project.has("g"));
}

#[test]
fn a_damaged_foreign_or_newer_store_is_refused_and_left_as_it_is() {
    let project = Project::new("");
    let refused = |message: &str| {
        let before = fs::read(project.path(".host/runs.db")).unwrap();
        assert_has!(project.run(&[]).exits(1).stderr, "runs.db", message);
        assert!(fs::read(project.path(".host/runs.db")).unwrap() == before);
    };
    project.run(&[]).exits(0);
    let good = fs::read(project.path(".host/runs.db")).unwrap();
    project.db().pragma_update(None, "user_version", 999).unwrap();
    refused("has format 999");
    project.file(".host/runs.db", [&good[..4096], &vec![0xa5; good.len() - 4096]].concat());
    refused("It is damaged");
    project.file(".host/runs.db", "My notes, which are not a database.");
    refused("is not a store");
    project.file(".host/runs.db", "").db().execute_batch("CREATE TABLE theirs (x)").unwrap();
    refused("another program's file");
    assert_eq!(project.mock.count(), 1);
}

#[test]
fn a_locked_store_is_a_clear_error() {
    let project = Project::new("");
    project.run(&[]).exits(0);
    let holder = project.db();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_has!(project.run(&[]).exits(1).stderr, "database is locked. Close the program that holds it");
}

#[test]
fn no_write_happens_without_its_record() {
    let project = Project::new("tools: {builtin: [file.write]}\npermissions: {writes: allow}");
    project.run(&[]).exits(0);
    let trigger = "CREATE TRIGGER full BEFORE INSERT ON calls WHEN new.kind = 'write_file' BEGIN SELECT raise(ABORT, 'no room'); END";
    project.db().execute_batch(trigger).unwrap();
    assert_has!(project.run(&[&[write("f", "x")]]).exits(1).stderr, "can't be used: no room", "host resume");
    assert!(!project.has("f"));
    project.db().execute_batch("DROP TRIGGER full").unwrap();
    assert_eq!(project.resume(&[]).results(), ["Wrote 1 bytes to f."]);
}

#[test]
fn many_processes_share_a_store_that_they_create_at_the_same_moment() {
    let project = Project::new("subagents: {}");
    let runs: Vec<_> = (0..12).map(|_| project.start(&[], &[&[delegate("explore", &[])]])).collect();
    for run in runs {
        drop(run.wait().exits(0));
    }
    assert_eq!(project.json(&["runs", "list"]).as_array().unwrap().len(), 12);
}

#[test]
fn a_waiting_child_that_is_killed_beside_a_working_one_stays_dead() {
    let project = Project::new("subagents: {}\npermissions: {writes: allow}");
    let children = [
        delegate("general-purpose", &[&[ask("Well?")], &[write("f", "x")]]),
        delegate("explore", &[&[hang()]]),
    ];
    let run = project.start(&["--json"], &[&children]);
    wait_until("both children have called", || project.mock.count() == 3);
    let child =
        |index: usize| project.json(&["runs", "show", &project.last_run()])["children"][index].clone();
    wait_until("the first waits", || child(0)["status"] == "waiting");
    for index in 0..2 {
        project.host(&["runs", "kill", child(index)["run_id"].as_str().unwrap()]).exits(0);
    }
    let end = run.wait().exits(0).end();
    assert_eq!((&end["interactions"], end["text"].to_string().matches("cancelled").count()), (&json!([]), 4));
    assert!(!project.has("f"));
}

#[test]
fn kill_all_ends_halted_runs_and_prune_takes_sessions_only_when_told() {
    let project = Project::with_model("", |_| Reply::error(401, "bad", "No"));
    project.run_with(&["--session", "s"], &[]).exits(1);
    assert_eq!(project.json(&["runs", "kill", "all"]), json!({"killed": [project.last_run()]}));
    assert_eq!(project.json(&["runs", "prune"]), json!({"deleted": 0}));
    assert_eq!(project.json(&["runs", "prune", "--sessions"]), json!({"deleted": 1}));
}

#[test]
fn the_log_of_a_deleted_store_does_not_spoil_the_next() {
    let project = Project::new("");
    let run = project.start(&[], &[&[hang()]]);
    wait_until("it has begun", || project.mock.count() == 1);
    run.kill();
    assert!(project.has(".host/runs.db-wal"));
    std::fs::remove_file(project.path(".host/runs.db")).unwrap();
    project.run(&[]).exits(0);
    assert_eq!(project.count("runs"), 1);
}

#[tokio::test]
async fn a_path_in_place_of_a_runs_id_names_no_file() {
    let project = Project::new("");
    project.run(&[]).exits(0);
    let runs = host::Runs::open(Some(project.path(".host/runs.db"))).unwrap().unwrap();
    assert!(runs.leave_message(&"../runs.db".into(), "Hello").await.is_err());
    assert!(project.has(".host/runs.db"));
}
