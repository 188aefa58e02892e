//! MCP against the official SDKs, in both directions and in the old and the newest revisions, and OAuth.

use std::net::{TcpListener, TcpStream};
use std::process::Command;

use crate::mcp::project;
use crate::support::*;

const REVISIONS: [&str; 2] = ["legacy", "2026-07-28"];

fn free_port() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string()
}

/// Starts a server that listens on the port that is its last argument.
fn listening(project: &Project, program: &str, args: &[&str]) -> Started {
    let mut server = Started::new(
        Command::new(program).args(args).current_dir(&project.root).env("PATH", path_with_tools()),
    );
    wait_until("it listens", || {
        assert!(!server.has_ended(), "{}", server.output());
        TcpStream::connect(format!("127.0.0.1:{}", args.last().unwrap())).is_ok()
    });
    server
}

fn remote(port: &str) -> Project {
    let servers = json!({"shop": {"type": "http", "url": format!("http://127.0.0.1:{port}/mcp")}});
    project(servers, &format!("mcp: {{allow: [mcp]}}\npermissions: {{network: ['127.0.0.1:{port}']}}"))
}

fn shop(tool: &str, arguments: Value) -> Value {
    call(&format!("mcp__shop__{tool}"), arguments)
}

#[track_caller]
fn assert_shop_works(project: &Project) {
    let calls = [
        shop("double", json!({"number": "21"})),
        shop("list_resources", json!({})),
        shop("read_resource", json!({"uri": "shop://hours"})),
        shop("order", json!({"item": "pears"})),
    ];
    assert_has!(project.run(&[&calls]).exits(3).stderr, "The MCP server `shop` says: How many?");
    assert_has!(project.resume(&["--answer", "some"]).exits(3).stderr, "`some` is not a number");
    let results = project.resume(&["--answer", "2"]).results();
    assert_eq!([&results[0], &results[2], &results[3]], ["42", "nine to five", "3 pears"]);
    assert_has!(results[1], "shop://hours");
    assert_has!(project.mock.last().system(), "Prices are in cents.");
}

#[test]
fn the_python_sdks_server_works_over_stdio_and_http() {
    let python = checkout("target/tools/bin/python3").canonicalize().unwrap();
    let local = project(
        json!({"shop": {"command": checkout("target/tools/bin/python3"), "args": ["shop.py"]}}),
        "mcp: {allow: [mcp]}",
    );
    local.patch(
        "agent.yaml",
        &[("mounts: [", &format!("mounts: [{:?}, ", python.ancestors().nth(2).unwrap()))],
    );
    assert_shop_works(local.file("shop.py", include_str!("../peers/mcp_server.py")));

    let mut terminal = local.terminal(&["run", "-p", &prompt(&[&[shop("order", json!({"item": "figs"}))]])]);
    terminal.exp_string("Your answer:").unwrap();
    terminal.send_line("4").unwrap();
    assert_has!(terminal.exp_eof().unwrap(), "5 figs");

    let port = free_port();
    let _server = listening(&local, "python3", &["shop.py", &port]);
    assert_shop_works(&remote(&port));
}

#[test]
fn the_typescript_sdks_server_works_over_stdio_and_http_also_with_only_the_newest_revision() {
    for revisions in ["all", "newest"] {
        let local = project(
            json!({"shop": {"command": "node", "args": ["shop.mjs", revisions]}}),
            "mcp: {allow: [mcp]}",
        );
        local.link("node_modules", checkout("target/tools/lib/node_modules"));
        assert_shop_works(local.file("shop.mjs", include_str!("../peers/mcp_server.mjs")));

        let port = free_port();
        let _server = listening(&local, "node", &["shop.mjs", revisions, &port]);
        assert_shop_works(&remote(&port));
    }
}

#[test]
fn the_python_sdk_delegates_through_host_mcp_with_progress_questions_and_cancellation() {
    for revision in REVISIONS {
        let project = Project::new("subagents: {allow: [explore, general-purpose]}");
        let prompts = json!({
            "read": prompt(&[&[read("f")]]),
            "ask": prompt(&[&[ask("Colour?"), write("g", "x")]]),
            "write": prompt(&[&[write("h", "x")]]),
            "relay": prompt(&[&[write("i", "x")]]),
            "hang": prompt(&[&[hang()]]),
        });
        let args = [
            "../mcp_client.py",
            env!("CARGO_BIN_EXE_host"),
            env!("CARGO_TARGET_TMPDIR"),
            revision,
            &prompts.to_string(),
        ];
        let seen = project.file("f", "words").peer("mcp_client.py").program("python3", &args);
        let expected = json!({
            "tools": ["explore", "general-purpose", "resume"],
            "read": r#"["1\twords\n"]"#,
            "progress": ["explore has started", "step 1", "calls read_file", "step 2"],
            "resumed": ["waiting", "waiting", "completed"],
            "approved": r#"["Wrote 1 bytes to h."]"#,
            "relayed": r#"["Wrote 1 bytes to i."]"#,
            "asked": ["lead > general-purpose asks: Colour?", "lead > general-purpose wants to create g"],
            "elicited": r#"["teal","Wrote 1 bytes to g."]"#,
        });
        assert_eq!(serde_json::from_str::<Value>(&seen).unwrap(), expected, "{revision}");
        assert_eq!(project.json(&["runs", "list", "--store", "mcp.db"])[0]["status"], "cancelled");
        let audit = project.host(&["runs", "audit", "--store", "mcp.db"]).stdout;
        assert_eq!(audit.matches("relayed by the MCP client").count(), 2);
    }
}

#[test]
fn the_typescript_sdk_delegates_through_host_mcp_and_hears_that_a_silent_call_is_alive() {
    for revision in REVISIONS {
        let project = Project::new("subagents: {allow: [general-purpose]}");
        let task = prompt(&[&[project.once("alive"), ask("Colour?"), write("g", "x")]]);
        let seen = project.node(
            "mcp_client.mjs",
            &[env!("CARGO_BIN_EXE_host"), env!("CARGO_TARGET_TMPDIR"), revision, &task],
        );
        assert_eq!(seen["tools"], json!(["general-purpose"]));
        assert_eq!(seen["asked"].as_array().unwrap().len(), 2);
        assert_has!(seen["text"].as_str().unwrap(), "teal", "what they said: Not there");
    }
}

#[test]
fn a_login_gets_tokens_that_are_renewed_and_that_no_agent_sees() {
    let port = free_port();
    let project = remote(&port);
    project.patch(
        "agent.yaml",
        &[("permissions: {", "tools: {builtin: [file.list]}\npermissions: {workspace: .., ")],
    );
    let _server =
        listening(project.peer("oauth_server.mjs"), "node", &["../oauth_server.mjs", &free_port(), &port]);
    assert_has!(project.run(&[]).exits(0).stderr, "must run `host mcp login shop`");
    assert_has!(project.host(&["mcp", "login", "shap"]).exits(2).stderr, "did you mean `shop`?");

    let login = Started::new(&mut project.command(&["mcp", "login", "shop"]));
    wait_until("it gives an address", || login.output().contains("paste here"));
    project.program("node", &["../oauth_server.mjs", "browse", login.output().lines().next().unwrap()]);
    login.wait().exits(0);

    let whoami = || shop("whoami", json!({}));
    let listing = call("list_files", json!({"path": "home/.local/state/host"}));
    let results = project.results(&[whoami(), shop("expire", json!({})), whoami(), whoami(), listing]);
    assert_eq!([&results[0], &results[2], &results[3]], ["user-1 with [redacted]"; 3]);
    assert_has!(results[4], "hidden");

    assert_has!(project.host(&["mcp", "logout", "shop"]).exits(0).stderr, "Logged out");
    assert_has!(project.run(&[]).exits(0).stderr, "needs a login");
}
