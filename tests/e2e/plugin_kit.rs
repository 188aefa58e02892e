//! What a plugin declares: its settings, its hosts and its children's tools. And what it can ask of the host by type.

use crate::support::*;

const ROOT: &str =
    "tools: {subagent: subagents.yaml}\nsubagents: {allow: [keeper, explore, general-purpose], max_depth: 2}";

fn with_keeper(root: &str, child: &str) -> Project {
    let project = Project::new(&format!("{ROOT}\n{root}"));
    project.file("keeper.wasm", guest("keeper")).child("keeper", &format!("plugin: keeper.wasm\n{child}"));
    project
}

fn answer(result: &str) -> Value {
    serde_json::from_str(&Report::of(result).text).unwrap_or_else(|_| panic!("{result}"))
}

#[test]
fn check_holds_settings_to_the_plugins_schema() {
    for (child, fault) in [
        ("settings: {limit: many}", "keeper.yaml:3: `settings` do not fit"),
        ("settings: {greting: Hi}", "unknown setting `greting`; did you mean `greeting`?"),
        ("settings: [a]", "keeper.yaml:3"),
    ] {
        assert_has!(with_keeper("", child).host(&["check", "agent.yaml"]).exits(2).stderr, fault);
    }
    let project = with_keeper("", "");
    project.child("keeper", "plugin: explore\nsettings: {a: 1}");
    assert_has!(project.host(&["check", "agent.yaml"]).exits(2).stderr, "takes no `settings`");
}

#[test]
fn run_and_tools_read_settings_and_a_resumed_run_keeps_its_own() {
    let project = with_keeper("", "settings: {greeting: Hello}");
    let tool = call("settings", json!({"subject": ""}));
    project.run(&[&[order("keeper", "greet"), delegate("keeper", &[&[tool]])]]).exits(3);
    project.child("keeper", "plugin: keeper.wasm\nsettings: {greeting: Changed}");
    let results = project.resume(&["--answer", "Ann"]).results();
    assert_eq!(answer(&results[0]), json!(["Hello", "Ann", "Hello"]));
    assert_eq!(child_results(&results[1]), [r#"{"greeting":"Hello","limit":null}"#]);
    project.host(&["replay", &project.last_run()]).exits(0);
    let alone = project.host(&[
        "plugin",
        "call",
        "keeper.wasm",
        "settings",
        r#"{"subject": ""}"#,
        "--settings",
        r#"{"limit": 2}"#,
    ]);
    assert_has!(alone.exits(0).stdout, r#""limit":2"#);
}

#[test]
fn a_manifest_narrows_its_hosts_and_its_childrens_tools_and_grants_nothing() {
    let site = Site::serve(|_| page("A page"));
    let by_name = site.url("/").replace("127.0.0.1", "localhost");
    let project = with_keeper("permissions: {writes: allow, network: [127.0.0.1, localhost]}", "");
    let get = |tool: &str, url: &str| call(tool, json!({"subject": url}));
    let calls = |tool| [get(tool, &site.url("/")), get(tool, &by_name), get(tool, "https://a.example.com/")];
    let held_to_its_hosts = |results: Vec<String>| {
        assert_eq!(results[0], "A page");
        assert!(results[1..].iter().all(|result| result.starts_with("Error[DENIED]")), "{results:?}");
    };
    held_to_its_hosts(child_results(&project.results(&[delegate("keeper", &[&calls("get")])])[0]));
    assert_has!(
        project.host(&["check", "agent.yaml"]).exits(0).stderr,
        "uses a.example.com, which permissions.network leaves out"
    );

    let task = format!("delegate {}", prompt(&[&[read("f"), write("g", "x"), sh("echo x > g")]]));
    let seen = answer(&project.file("f", "fine").results(&[order("keeper", &task)])[0]);
    let seen: Vec<String> = serde_json::from_str(seen.as_str().unwrap()).unwrap();
    assert_eq!(seen[0], "1\tfine\n");
    assert!(
        seen[1..].iter().all(|result| result.starts_with("Error[DENIED]")) && !project.has("g"),
        "{seen:?}"
    );

    project.configure("tools: {plugins: [{plugin: keeper.wasm, capabilities: [web.fetch]}]}\npermissions: {network: [127.0.0.1, localhost]}");
    held_to_its_hosts(project.results(&calls("keeper__get")));
    assert_eq!(site.requests().len(), 2);
}

#[test]
fn check_says_when_max_depth_takes_delegation_away() {
    let project = with_keeper("", "");
    assert_lacks!(project.host(&["check", "agent.yaml"]).exits(0).stderr, "max_depth");
    project.patch("agent.yaml", &[(", max_depth: 2", "")]);
    let warnings = project.host(&["check", "agent.yaml"]).exits(0).stderr;
    assert_eq!(warnings.matches("it can't delegate, since subagents.max_depth").count(), 1, "{warnings}");
}

#[test]
fn children_and_replies_come_back_typed_and_one_failure_loses_no_other() {
    let project = with_keeper("", "");
    let saying = |text: &str| prompt(&[&[say(text)]]);
    let tasks = format!("delegate-all {}|{}", saying(r#"{"is_good": true}"#), saying("Fine"));
    let fenced = format!("judge {}", saying("```json\n{\"is_good\": false}\n```"));
    let results = project.results(&[
        order("keeper", &tasks),
        order("keeper", &fenced),
        order("keeper", &format!("judge {}", saying("No"))),
    ]);
    assert_eq!(answer(&results[0])[0], json!({"is_good": true}));
    assert_has!(answer(&results[0])[1].to_string(), "explore did not complete (failed)");
    assert_eq!(answer(&results[1]), json!({"is_good": false}));
    assert_has!(Report::of(&results[2]).error, "the model's reply does not fit");
}

#[test]
fn an_answer_that_was_cut_is_an_error_to_the_plugin_that_asked_for_it() {
    let project = with_keeper("", "");
    project.file("long", format!("{}\n", "word ".repeat(100)).repeat(60));
    let task = format!("delegate {}", prompt(&[&[read("long")], &[read("long")], &[read("long")]]));
    assert_has!(Report::of(&project.results(&[order("keeper", &task)])[0]).error, "answer is too large");
}

#[test]
fn the_budget_that_is_left_falls_and_repeats_on_resume() {
    let project = with_keeper("limits: {max_tokens: 500000}", "limits: {max_steps: 7}");
    project.run(&[&[order("keeper", "budget")]]).exits(3);
    let left = answer(&project.resume(&["--answer", "Yes"]).results()[0]);
    assert_eq!([&left[0][0], &left[1][0], &left[1][2]], [7, 6, 63]);
    assert!(left[1][1].as_u64() < left[0][1].as_u64() && left[0][1].as_u64() < Some(500_000), "{left}");
}

#[test]
fn a_case_has_stubs_settings_children_and_a_later_run() {
    let project = Project::new("");
    let stub = "http: [{url: 'https://a.example.com/x', json: {n: 1}}]";
    let get =
        |path: &str| format!("tool: get, arguments: {{subject: 'https://a.example.com/{path}'}}, {stub}");
    let count = "tool: count, arguments: {subject: calls}";
    let cases = [
        format!("{}, expect: {{answer_json: {{n: 1}}, requests: ['GET https://a.example.com/x']}}", get("x")),
        format!("{count}, expect: {{answer: '1'}}, then: {{name: again, {count}, expect: {{answer: '2'}}}}"),
        "prompt: greet, settings: {greeting: Hi}, answers: [Ann], expect: {answer_json: [Hi, Ann, Hi]}".into(),
        "prompt: delegate x, children: [{agent: general-purpose, turns: [{text: Done}]}], expect: {answer_json: Done}".into(),
        format!("{}, expect: {{}}", get("y")),
        format!("{}, expect: {{requests: []}}", get("x")),
        format!("{count}, expect: {{}}, then: {{name: again, {count}, expect: {{answer: '1'}}}}"),
    ];
    project
        .file("plugin.wasm", guest("keeper"))
        .file("tests.yaml", cases.map(|case| format!("- {{name: case, {case}}}\n")).concat());
    let verdicts: Vec<Value> =
        serde_json::from_str(&project.host(&["plugin", "test", "--json"]).exits(1).stdout).unwrap();
    let failures = verdicts.iter().map(|verdict| verdict["failures"].to_string()).collect_vec();
    assert_eq!(failures[..4], ["[]"; 4]);
    assert_has!(failures[4], "no stub answers GET https://a.example.com/y");
    assert_has!(failures[5], "the requests are");
    assert_has!(failures[6], "again: the answer lacks");
}
