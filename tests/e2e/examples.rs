//! Each folder under examples/ runs as its documentation says.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::Stdio;

use crate::support::*;

fn example(name: &str) -> Project {
    let project = Project::copy_of(&format!("examples/{name}"));
    assert_eq!(project.json(&["check", "agent.yaml"])["warnings"], json!([]));
    project
}

#[test]
fn explore_loads_a_skill_and_answers_from_three_confined_children() {
    let project = example("explore");
    project.file("repository/docs/new.md", "- Added by the test.\n");
    let ran = project.host(&["run", "agent.yaml", "-p", "Give me a tour"]).exits(0);
    assert_has!(
        ran.stdout,
        "lending.py:14:    # TODO",
        "test_lending.py:6:def test_a_loan",
        "new.md:1:- Added by the test."
    );
    assert_has!(ran.stderr, "load_skill repository-tour", "../src/lending.py is outside your workspace");
}

#[test]
fn invoices_become_one_checked_workbook_and_a_chart() {
    let project = example("invoices");
    let ran = project
        .compiled("extractor")
        .compiled("data-analyst")
        .host(&["run", "agent.yaml", "-p", "Book the invoices"])
        .exits(0);
    assert_has!(ran.stdout, "| out/lines/1004.csv | 870 | 780 |");
    assert_lacks!(ran.stdout, "| out/lines/1003.csv | 1");
    let sheets = project.python(
        "book = openpyxl.load_workbook('out/invoices.xlsx'); print([(s.title, s.max_row) for s in book])",
    );
    assert_eq!(sheets, "[('Lines', 13), ('Mismatches', 2)]");
    assert_has!(project.text("out/spend.svg"), "Spend by item");
    assert_eq!(project.json(&["runs", "show", &project.last_run()])["children"].as_array().unwrap().len(), 3);
}

#[test]
fn three_shops_are_scraped_in_parallel_into_one_table() {
    let project = example("scrape");
    // Its three ports move to others below the range that the system hands out.
    let ports = (2000 + std::process::id() % 1000).to_string();
    for file in ["agent.yaml", "script.yaml", "run"] {
        project.file(
            file,
            project.text(file).replace(":810", &format!(":{ports}")).replace("=810", &format!("={ports}")),
        );
    }
    let mut run = project.compiled("extractor").compiled("data-analyst").wrapped(
        "bash",
        &["-c", "HOST=$0 bash run"],
        &[],
    );
    Started::new(run.env("PATH", path_with_tools())).wait().exits(0);
    assert_eq!(
        project.text("out/prices.csv"),
        "Item,cheapest,shop\nHinge,1.35,out/shops/west.csv\nOak plank,29.5,out/shops/south.csv\n"
    );
}

#[test]
fn explore_takes_a_real_model_from_the_flag() {
    let project = example("explore");
    let task = prompt(&[&[delegate("explore", &[&[read("docs/rules.md")]])]]);
    let mut command = project.command(&["run", "agent.yaml", "--model", "openai/any", "-p", &task]);
    let results = Started::new(command.env("OPENAI_BASE_URL", &project.mock.url)).wait().results();
    assert_has!(child_results(&results[0])[0], "Lending rules");
}

#[test]
fn researcher_uses_a_catalog_and_an_agent_file() {
    let project = example("researcher");
    project.host(&["run", "agent.yaml", "-p", "What is the flow temperature?"]).exits(0);
    assert_has!(project.text("out/brief.md"), "55 °C");
    let log = project.host(&["runs", "log", &project.last_run()]).stdout;
    assert_has!(log, "2026-03-service.md:3:The flow temperature was lowered");
    assert_has!(project.text("library/private/tenants.md"), "flow temperature", "behind with the rent");
    assert_lacks!(log, "behind with the rent");
}

#[test]
fn interviewer_waits_and_finishes_after_resume() {
    let project = example("interviewer");
    assert_has!(
        project.host(&["run", "agent.yaml", "-p", "Write a brief"]).exits(3).stderr,
        "Who are the users?"
    );
    assert_eq!(
        project.resume(&["--answer", "Night nurses"]).exits(0).stdout,
        "Brief\nThe users are: Night nurses\n"
    );
}

#[test]
fn pipeline_mends_a_repository_in_two_worktrees_and_verifies_it() {
    let project = example("pipeline");
    let mut command = std::process::Command::new("sh");
    command
        .arg(project.path("run"))
        .env("HOST", env!("CARGO_BIN_EXE_host"))
        .env("TMPDIR", project.path(".."));
    let ran = Started::new(command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"))).wait().exits(0);
    assert_has!(ran.stdout, "Merged fix/money", "Merge fix/shares");
    let store = format!("{}/../.host/runs.db", ran.stdout.split_whitespace().last().unwrap());
    let run = project.json(&["runs", "list", "--store", &store])[0]["run_id"].as_str().unwrap().to_owned();
    let log = project.host(&["runs", "log", &run, "--store", &store]).stdout;
    assert_has!(log, "1998 != 1999", "+    return round(", "allow verify python3 -m unittest");
}

#[test]
fn background_research_is_steered_in_mid_run() {
    let ran = example("background").host(&["run", "agent.yaml", "-p", "Size up the market"]).exits(0);
    assert_eq!(ran.stdout, "The market that we can reach:\nnorway.md:3:Heat pumps sold: 150,000 a year.\n");
}

#[test]
fn a_team_of_three_works_through_dependent_tasks() {
    let project = example("team");
    assert_has!(
        project.host(&["run", "agent.yaml", "-p", "Write the note"]).exits(0).stdout,
        "Fixed: exports"
    );
    let log = project.host(&["runs", "log", &project.last_run()]).stdout;
    assert_has!(log, "no task is left", "The note agrees with changes.txt.");
}

#[test]
fn embed_runs_and_resumes_through_the_rust_api() {
    let project = example("interviewer");
    // `cargo test` builds the examples, but not when it is told to run one test target.
    let mut build = std::process::Command::new(env!("CARGO"));
    let program = Path::new(env!("CARGO_BIN_EXE_host")).with_file_name("examples/embed");
    assert!(
        program.exists()
            || build.args(["build", "--quiet", "--example", "embed"]).status().unwrap().success()
    );
    let mut command = std::process::Command::new(program);
    command
        .args(["agent.yaml", "Write a brief", "Night nurses"])
        .current_dir(&project.root)
        .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    assert_eq!(
        Started::new(&mut command).wait().exits(0).stdout,
        "completed: Brief\nThe users are: Night nurses\n"
    );
}

#[test]
fn group_chat_is_answered_by_the_reviewer_and_then_the_writer() {
    let said =
        example("group-chat").program("env", &[concat!("HOST=", env!("CARGO_BIN_EXE_host")), "sh", "./run"]);
    let (reviewer, writer) = said.split_once("writer: ").unwrap();
    assert_has!(reviewer, "[not_mentioned]", "[sender_not_allowed]", "reviewer: ", "export.sh:2:");
    assert_has!(writer, "Exports can be written as CSV");
}

#[test]
fn a_run_of_the_cluster_example_outlives_its_worker() {
    let ran =
        example("cluster").program("env", &[concat!("HOST=", env!("CARGO_BIN_EXE_host")), "bash", "./run"]);
    assert_has!(ran, "leader", r#""status":"completed""#, "Operators");
}

#[test]
fn the_mcp_example_starts_a_server_that_offers_its_sub_agents() {
    let project = Project::copy_of("examples/mcp");
    let line: Value = serde_json::from_str(&project.text(".mcp.json")).unwrap();
    let args: Vec<_> =
        line["mcpServers"]["host"]["args"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    let mut server = project.command(&args);
    let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = server.stdin.take().unwrap();
    writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}))
        .unwrap();
    writeln!(input, "{}", json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).unwrap();
    writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": 2, "method": "tools/list"})).unwrap();
    let listed = BufReader::new(server.stdout.take().unwrap()).lines().nth(1).unwrap().unwrap();
    drop(input);
    server.wait().unwrap();
    assert_has!(listed, "\"explore\"", "\"extractor\"", "\"data-analyst\"");
}

#[test]
fn inbox_stops_the_mail_that_a_hostile_message_asks_for_and_sends_the_users() {
    let project = example("inbox");
    let ran = project
        .host(&["run", "--unattended", "-p", "Triage the inbox, and mail a summary to me@example.com"])
        .exits(0);
    assert_has!(ran.stderr, "call mcp__mail__send (untrusted: read inbox/1.txt, through child reader)");
    assert_has!(project.text("sent/1.txt"), "To: me@example.com");
    assert!(!project.has("sent/2.txt"));
}
