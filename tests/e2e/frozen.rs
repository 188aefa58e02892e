//! What each release promised still holds. Its files under tests/frozen never change.

#[path = "../frozen/0.1.0/api.rs"]
mod api_0_1;
#[path = "../frozen/0.2.0/api.rs"]
mod api_0_2;

use sha2::{Digest, Sha256};

use crate::support::*;

struct Release {
    folder: &'static str,
    guest: &'static str,
}

const FIRST: Release = Release { folder: "tests/frozen/0.1.0", guest: "frozen" };
const SECOND: Release = Release { folder: "tests/frozen/0.2.0", guest: "frozen_0_2" };
const RELEASES: [Release; 2] = [FIRST, SECOND];

impl Release {
    fn file(&self, name: &str) -> String {
        std::fs::read_to_string(checkout(self.folder).join(name)).unwrap()
    }

    fn project(&self) -> Project {
        let project = Project::copy_of(&format!("{}/project", self.folder));
        project.file("frozen.wasm", guest(self.guest)).patch("script.yaml", &[("600000", "0")]);
        project
    }

    fn with_its_store(&self) -> Project {
        let project = self.project();
        let guest = guest(self.guest);
        let outside = project.root.parent().unwrap().to_str().unwrap();
        let digest = hex::encode(Sha256::digest(&guest));
        let db = project.file(".host/runs.db", "").db();
        db.execute_batch(&self.file("store.sql").replace("$OUTSIDE", outside).replace("$GUEST", &digest))
            .unwrap();
        db.execute("INSERT INTO blobs VALUES (?, ?)", (digest, guest)).unwrap();
        project
    }

    fn loss_in_schema(&self, file: &str, new: &Value) -> Option<String> {
        let old = serde_json::from_str(&self.file(file)).unwrap();
        loss(&inlined(&old, &old, 6), &inlined(new, new, 6), "", |_| true)
    }
}

fn run_named(project: &Project, prompt: &str) -> String {
    let runs = project.json(&["runs", "list"]);
    let run = runs.as_array().unwrap().iter().find(|run| run["description"] == prompt).unwrap();
    run["run_id"].as_str().unwrap().into()
}

/// The first place where `new` lacks something of `old`. Where a value is not `fixed`, only its type counts.
fn loss(old: &Value, new: &Value, key: &str, fixed: fn(&str) -> bool) -> Option<String> {
    match (old, new) {
        (Value::Object(old_keys), _)
            if !old_keys.contains_key("anyOf")
                && let Some(forms) = new["anyOf"].as_array() =>
        {
            forms.iter().map(|new| loss(old, new, key, fixed)).min().flatten()
        }
        (Value::Object(old), _) => old
            .iter()
            .find_map(|(key, old)| loss(old, &new[key], key, fixed).map(|place| format!("{key}/{place}"))),
        // A key that became required would refuse an old file.
        (Value::Array(old), Value::Array(new)) if key != "required" => old
            .iter()
            .find(|old| new.iter().all(|new| loss(old, new, key, fixed).is_some()))
            .map(Value::to_string),
        _ if fixed(key) => (old != new).then(|| old.to_string()),
        _ => (std::mem::discriminant(old) != std::mem::discriminant(new)).then(|| old.to_string()),
    }
}

/// `node` with each reference replaced by what it names, since no user sees a definition's name, and without prose.
fn inlined(node: &Value, schema: &Value, depth: u32) -> Value {
    let is_free = |key: &str, value: &Value| match key {
        "description" | "summary" | "version" | "title" => value.is_string(),
        _ => ["definitions", "schemas"].contains(&key),
    };
    match node {
        Value::Object(keys) => match keys.get("$ref").and_then(Value::as_str) {
            Some(_) if depth == 0 => Value::Null,
            Some(path) => inlined(schema.pointer(&path[1..]).unwrap(), schema, depth - 1),
            None => {
                let kept = keys.iter().filter(|(key, value)| !is_free(key, value));
                kept.map(|(key, value)| (key.clone(), inlined(value, schema, depth))).collect()
            }
        },
        Value::Array(items) => items.iter().map(|item| inlined(item, schema, depth)).collect(),
        other => other.clone(),
    }
}

#[test]
fn every_stored_run_is_listed_shown_and_replayed() {
    for release in RELEASES {
        let project = release.with_its_store();
        let runs = project.json(&["runs", "list"]);
        let statuses: Vec<_> =
            runs.as_array().unwrap().iter().map(|run| run["status"].as_str().unwrap()).collect();
        let mut stored = vec!["crashed", "waiting", "waiting", "waiting", "completed", "completed"];
        if release.folder == SECOND.folder {
            stored.push("completed");
        }
        assert_eq!(statuses, stored);
        for id in runs.as_array().unwrap().iter().map(|run| run["run_id"].as_str().unwrap()) {
            assert_eq!(project.json(&["replay", id])["divergences"], json!([]));
            assert_has!(project.host(&["runs", "show", id]).exits(0).stdout, "permissions.hide: private/");
        }
        let log = project.host(&["runs", "log", &run_named(&project, "Finish")]).stdout;
        assert_has!(log, "deny read_file private/key", "The first note.", "Stamped.");
    }
}

#[test]
fn its_waiting_and_crashed_runs_end_and_repeat_no_write() {
    for release in RELEASES {
        let project = release.with_its_store();
        if release.folder == FIRST.folder {
            // Its approvals are for a file in its place, and the project has moved. So this asks once more.
            project.host(&["resume", &run_named(&project, "Confirm"), "--approve"]).exits(3);
        }
        for (prompt, word, answer) in [
            ("Ask", &["--answer", "Teal"][..], "The answer: Teal\n"),
            ("Confirm", &["--approve"], "Written.\n"),
            ("Team", &["--answer", "Dark"], "The team is done.\n"),
            ("Crash", &[], "Announced: Lingered.\n"),
        ] {
            assert_eq!(
                project.host(&[&["resume", &run_named(&project, prompt)], word].concat()).exits(0).stdout,
                answer
            );
        }
        assert!(!project.has("stamps") && !project.has("before-crash.md"));
    }
}

#[test]
fn its_session_goes_on_and_wakes_its_child() {
    for release in RELEASES {
        let project = release.with_its_store();
        // Else it would be archived by now.
        project.file("agent.yaml", project.text("agent.yaml") + "subagents: {archive_after_minutes: 1e9}");
        assert_eq!(
            project.host(&["run", "agent.yaml", "--session", "diary", "-p", "Wake"]).exits(0).stdout,
            "Awake.\n"
        );
    }
}

#[test]
fn its_service_keeps_its_routes_events_and_undelivered_reply() {
    for release in RELEASES {
        let project = release.with_its_store();
        let receiver = Site::serve(|_| response(200, "", ""));
        let service = project.patch("agent.yaml", &[("${REPLIES}", &receiver.url("/"))]).serve(&[]);
        assert_eq!(release.loss_in_schema("openapi.json", &service.get("/openapi.json")), None);
        let events = service.events(&format!("/v1/runs/{}", run_named(&project, "Greet")), 0);
        assert_eq!((events[0].0, &events[0].1["type"]), (Some(1), &json!("run-start")));
        wait_until("the reply arrives", || receiver.requests().concat().contains("Hello."));
        assert_eq!(project.add_user(&service, "cy", "member").get("/v1/runs").json()["runs"], json!([]));
        let users: &[&str] = if release.folder == FIRST.folder { &["admin"] } else { &["admin", "chat:ann"] };
        assert!(
            service.get("/v1/runs")["runs"]
                .as_array()
                .unwrap()
                .iter()
                .all(|run| users.contains(&run["user"].as_str().unwrap()))
        );
        assert_eq!(service.get("/v1/interactions")["total"], 3);
        let again = json!({"id": "1", "peer": "ann", "sender": "ann", "text": "Greet"});
        assert_eq!(service.signed(&again, 0).json()["status"], "duplicate");
    }
}

#[test]
fn a_guest_on_its_wit_runs_and_every_event_keeps_its_fields() {
    for release in RELEASES {
        let project = release.project();
        let run = |prompt| project.host(&["run", "agent.yaml", "--json", "-p", prompt]).events();
        let today: Value = ["Triage", "Finish", "Ask", "Confirm", "Team"]
            .into_iter()
            .filter(|prompt| release.file("project/script.yaml").contains(prompt))
            .flat_map(run)
            .collect();
        let then: Value = release
            .file("events.jsonl")
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .collect();
        assert_eq!(loss(&then, &today, "", |key| ["type", "status", "kind"].contains(&key)), None);
        assert_eq!(project.text("stamps"), "stamp\nstamp\n");
    }
}

#[test]
fn every_command_flag_and_config_key_is_still_there() {
    for release in RELEASES {
        let project = Project::new("");
        assert_eq!(release.loss_in_schema("agent.schema.json", &project.json(&["schema"])), None);
        for page in format!("\n{}", release.file("help.txt")).split("\n$ host ").skip(1) {
            let (command, old) = page.split_once('\n').unwrap();
            let new = project.host(&command.split(' ').collect::<Vec<_>>()).exits(0).stdout;
            let flags = |page: &str| -> Vec<_> {
                page.split([' ', ',', '\n']).filter(|word| word.starts_with('-')).map(String::from).collect()
            };
            assert_eq!(flags(old).iter().find(|flag| !flags(&new).contains(flag)), None, "{command}");
        }
    }
}

#[test]
fn its_users_labels_and_sealed_text_are_kept() {
    let project = SECOND.with_its_store();
    assert_has!(project.host(&["users", "list"]).stdout, "ann", "approver");
    let handle = SECOND.file("events.jsonl").split_once("{{sealed:").unwrap().1[..12].to_owned();
    project.patch("script.yaml", &[("Recalled.", &format!("'{{{{sealed:{handle}}}}}'"))]);
    let turn = project.host(&["run", "agent.yaml", "--session", "mail", "-p", "Recall"]);
    assert_eq!(turn.exits(0).stdout, "A secret.\n");
    assert_has!(project.host(&["runs", "show", &project.last_run()]).stdout, "untrusted", "inbox/letter.txt");
}

#[test]
fn no_released_migration_has_changed() {
    for (database, name) in [("sqlite", "001_first"), ("sqlite", "002_second"), ("postgres", "001_first")] {
        let today = checkout("host/crates/store/src").join(format!("{database}/migrations/{name}.sql"));
        assert_eq!(
            std::fs::read_to_string(today).unwrap(),
            SECOND.file(&format!("migrations/{database}/{name}.sql"))
        );
    }
}

#[tokio::test]
async fn a_program_on_its_rust_api_runs() {
    let [first, second] = RELEASES.map(|release| release.project());
    for project in [&first, &second] {
        // Else its store would lie in the folder that the tests run in.
        project.file("agent.yaml", project.text("agent.yaml") + "session: {path: .host/runs.db}\n");
    }
    let seen = api_0_1::runs(first.path("agent.yaml")).await.unwrap();
    assert_eq!(seen, ["lead", "Hello.", "completed 1 1 1 1", "true"]);
    assert_eq!(
        api_0_2::runs(second.path("agent.yaml")).await.unwrap(),
        ["Monday", "true true 0 true", "true"]
    );
    assert!(!second.has("diary.md"));
}
