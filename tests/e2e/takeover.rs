//! `host init` in a project that is set up for Claude Code.

use crate::support::*;

/// Reads its input as Claude Code gives it.
const GUARD: &str = r#"input=$(cat); echo checking
case $input in *'"tool_name":"Write"'*"\"file_path\":\"$CLAUDE_PROJECT_DIR/frozen"*) echo 'that is frozen' >&2; exit 2; esac"#;

/// Gives what `init` said. The model is then the mock.
fn init(project: &Project, settings: Value) -> String {
    std::fs::remove_file(project.path("agent.yaml")).unwrap();
    let said = project.file(".claude/settings.json", settings.to_string()).host(&["init"]).exits(0).stderr;
    let model = format!("model: {{provider: openai, name: mock, base_url: '{}'}} #", project.mock.url);
    project.patch("agent.yaml", &[("model:", &model)]);
    said
}

#[test]
fn its_agents_commands_rules_and_hooks_hold() {
    let project = Project::new("");
    project
        .file("CLAUDE.md", "HOUSE RULES")
        .file(".claude/rules/tests.md", "TEST RULES")
        .file(
            ".claude/agents/auditor.md",
            "---\nname: auditor\ndescription: Audits.\ntools: Read, TodoWrite\nmodel: opus\n---\nAudit.",
        )
        .file(".claude/skills/Tally_Up/SKILL.md", "Count.")
        .file(".claude/commands/ship.md", "---\ndescription: Ships.\n---\nShip.")
        .file(".claude/settings.local.json", json!({"permissions": {"deny": ["Bash(wget:*)"]}}).to_string())
        .script(".claude/hooks/guard.sh", GUARD)
        .file("secrets/a", "x")
        .file("build/a", "x");
    let hook = json!({"type": "command", "command": "\"$CLAUDE_PROJECT_DIR\"/.claude/hooks/guard.sh"});
    let permissions = json!({
        "defaultMode": "acceptEdits",
        "allow": ["Bash(echo:*)", "Bash(git *)", "WebFetch(domain:docs.rs)", "WebFetch(domain:*.example.com)"],
        "ask": ["Bash(git push:*)", "Bash(git commit:*)"],
        "deny": ["Bash(curl:*)", "Read(./secrets/**)", "Edit(/build/**)", "WebFetch(domain:a.example.com)", "WebSearch", "Agent(Explore)"],
    });
    let said = init(
        &project,
        json!({"permissions": permissions, "hooks": {"PreToolUse": [{"matcher": "Edit|Write", "hooks": [hook]}]}}),
    );
    assert_has!(said, "auditor", "7 `deny` rules", "1 hook");
    assert_lacks!(said, "NOT", "Not taken");
    let checked = project.host(&["check"]).exits(0);
    assert_has!(checked.stdout, "auditor", "code-reviewer", "Tally_Up: Count.", "ship: Ships.", "docs.rs");
    assert_lacks!(checked.stdout, "example.com", "explore");
    assert_eq!(checked.stderr, "");

    let denied = [
        sh("curl a"),
        sh("wget a"),
        sh("git push"),
        sh("id"),
        read("secrets/a"),
        write("build/a", "y"),
        write("frozen", "y"),
    ];
    let calls = [&denied[..], &[sh("echo a"), read("build/a"), write("free", "y")]].concat();
    let results = project.run_with(&["--unattended"], &[&calls, &[delegate("coder", &[&calls])]]).results();
    for results in [&results[..calls.len()], &child_results(&results[calls.len()])] {
        assert_eq!(
            results.iter().positions(|result| result.contains("Error[DENIED]")).collect_vec(),
            [0, 1, 2, 3, 4, 5, 6],
            "{results:#?}"
        );
        assert_has!(results[6], "that is frozen");
    }
    assert_has!(project.mock.last().system(), "HOUSE RULES", "TEST RULES");
}

#[test]
fn all_that_is_not_taken_is_listed_and_a_lost_limit_is_also_written_down() {
    let project = Project::new("");
    let servers = json!({"mcpServers": {"far": {"url": "https://mcp.example.com/", "headers": {"X": "${A_KEY}"}}, "old": {"type": "sse"}}});
    project
        .file(".mcp.json", servers.to_string())
        .file(".claude/output-styles/terse.md", "")
        .file(".claude/agents/guarded.md", "---\nname: guarded\nhooks: {PreToolUse: []}\n---\n")
        .file("../home/.claude/settings.json", json!({"permissions": {"deny": ["Bash(rm:*)"]}}).to_string());
    let settings = json!({
        "statusLine": {},
        "sandbox": {"enabled": true},
        "permissions": {
            "allow": ["mcp__far"],
            "ask": ["mcp__far__send"],
            "deny": ["Skill(deploy)", "Bash(curl * | sh)", "Edit(**/*.lock)", "mcp__far__wipe", 7],
            "additionalDirectories": ["../b"],
        },
        "hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "scan"}]}], "PostToolUse": [{"hooks": [{"type": "command", "command": "format"}]}]},
    });
    let said = init(&project, settings);
    let (rest, lost) = said.split_once("do NOT hold").unwrap();
    let (taken, left) = rest.split_once("Not taken over").unwrap();
    assert_has!(taken, "`far` at mcp.example.com, which gets $A_KEY", "\"Edit(**/*.lock)\", more strictly");
    assert_has!(
        left,
        "statusLine",
        "additionalDirectories",
        "output-styles",
        "`old`",
        "guarded.md",
        "tells the agent: format"
    );
    let config = project.text("agent.yaml");
    for limit in [
        "Skill(deploy)",
        "curl * | sh",
        "deny 7",
        "`sandbox`",
        "UserPromptSubmit",
        "home/.claude/settings.json",
    ] {
        assert_has!(lost, limit);
        assert_has!(config, limit);
    }
    assert_has!(config, "path: .mcp.json\n  deny: [mcp__far__wipe]");
}

#[test]
fn comments_in_settings_change_nothing() {
    let plain = r#"{"permissions": {"deny": ["Read(a/**/b)", "Bash(curl https://a.b/*)"]}}"#;
    let commented =
        plain.replace("{\"", "{\n  // It's \"mine\n  /* and\n*/ \"").replace("\",", "\", // not \"Edit\"\n");
    let [plain, commented] = [plain, &commented].map(|settings| {
        let project = Project::new("");
        project.file("p/.claude/settings.json", settings).host(&["init", "p"]).exits(0);
        project.text("p/agent.yaml")
    });
    assert_has!(plain, "a/**/b", "https://a.b/*");
    assert_eq!(commented, plain);
}

#[test]
fn settings_that_cannot_be_read_stop_it() {
    let project = Project::new("");
    project.file("p/.claude/settings.json", "{\"permissions\": {\"deny\": [\"Bash\"");
    assert_has!(project.host(&["init", "p"]).exits(2).stderr, "settings.json");
    assert!(!project.has("p/agent.yaml"));
}

#[test]
fn limits_on_committing_hold_for_the_tool_that_commits() {
    let guard = json!({"type": "command", "command": "grep -q '\"command\":\"git commit' && exit 2 || true"});
    for (rules, hooks, cause) in [
        (json!({"deny": ["Bash(git commit -m \"wip\":*)"]}), json!({}), "denies `git commit -m wip *`"),
        (json!({"allow": ["Bash(ls:*)"]}), json!({}), "asks for `git commit`"),
        (json!({}), json!({"PreToolUse": [{"matcher": "Bash", "hooks": [guard]}]}), "refused this call"),
    ] {
        let project = Project::new("");
        project.commit().file("new", "x");
        let mut permissions = rules;
        permissions["defaultMode"] = "acceptEdits".into();
        init(&project, json!({"permissions": permissions, "hooks": hooks}));
        let turns = prompt(&[&[call("git_commit", json!({"message": "wip"}))]]);
        let mut command = project.command(&["run", "--unattended", "-p", &turns]);
        assert_has!(
            Started::new(command.env("PATH", path_with_tools())).wait().results()[0],
            "Error[DENIED]",
            cause
        );
    }
}

#[test]
fn a_limit_that_is_spelt_another_way_holds_or_is_listed() {
    let project = Project::new("");
    let server = json!({"command": "python3", "args": ["odd.py"]});
    project
        .file(".mcp.json", json!({"mcpServers": {"my.server": server}}).to_string())
        .file("odd.py", include_str!("../peers/odd_mcp_server.py"))
        .file(
            ".claude/skills/ship/SKILL.md",
            "---\ndisallowed-tools: Bash\nhooks: {PreToolUse: []}\n---\nShip.",
        )
        .file("up", "x");
    let deny = ["Bash(STAGE=live touch:*)", "Read(../ws/up)", "Bash(echo * > *)", "mcp__my_server__do_die"];
    let said = init(&project, json!({"permissions": {"deny": deny}}));
    assert_has!(said.split_once("do NOT hold").unwrap().1, "echo * > *", "`disallowedtools`", "`hooks`");
    let checked = project.host(&["check"]).stdout;
    assert_has!(checked, "do_shout");
    assert_lacks!(checked, "do_die");
    project
        .results(&[sh("STAGE=live touch a"), read("up")])
        .iter()
        .for_each(|result| assert_has!(result, "Error[DENIED]"));
}
