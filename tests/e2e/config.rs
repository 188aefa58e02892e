//! agent.yaml, subagents.yaml, the flags, and `host check`.

use std::fs::File;

use crate::support::*;

#[test]
fn a_mistake_gives_exit_2_with_its_file_line_and_fix() {
    let cases = [
        ("permisions: {}", "agent.yaml:3: unknown key `permisions`; did you mean `permissions`?"),
        ("permissions:\n  write: deny", "agent.yaml:4: unknown key `write`; did you mean `writes`?"),
        (
            "permissions:\n  writes: ask",
            "agent.yaml:4: unknown value `ask`; use one of: allow, confirm, deny",
        ),
        ("permissions:\n  workspace: nowhere", "nowhere is not a folder; create it"),
        ("permissions:\n  hide: secret", "agent.yaml:4: write a list here"),
        ("permissions:\n  hide: [../up]", "agent.yaml:4: `../up` would hide nothing"),
        ("permissions:\n  hide: ['data\\private']", "part folders with `/`"),
        ("permissions:\n  writable: ['*.md']", "agent.yaml:4: `writable` takes folders and files"),
        ("permissions:\n  network: ['https://docs.rs']", "is not a host: write it like docs.rs"),
        ("model: gpt-4o", "agent.yaml:2: `gpt-4o` is not a model; write PROVIDER/NAME"),
        ("model: opnai/gpt", "agent.yaml:2: unknown provider `opnai`; did you mean `openai`?"),
        ("model:\n  provider: openai\n  nmae: x", "agent.yaml:4: unknown key `nmae`; did you mean `name`?"),
        ("model: anthropic/claude", "agent.yaml:2: anthropic/claude needs a key: export ANTHROPIC_API_KEY"),
        ("model: {provider: openai, name: m, base_url: '${NOPE}/v1'}", "agent.yaml:2: ${NOPE} is not set"),
        ("model: {provider: openai, name: m, base_url: 'localhost:1'}", "is not an http(s) URL"),
        ("model: script/absent.yaml", "absent.yaml: can't be read"),
        (
            "tools:\n  builtin: [file.raed]",
            "agent.yaml:4: unknown tool `file.raed`; did you mean `file.read`?",
        ),
        ("tools:\n  subagent: absent.yaml", "agent.yaml:4: absent.yaml: can't be read"),
        (
            "subagents:\n  allow: [explorer]",
            "agent.yaml:4: there is no sub-agent named `explorer`; did you mean `explore`?",
        ),
        ("subagents:\n  dirs: [absent]", "agent.yaml:4: absent: it is not a folder"),
        ("subagents:\n  max_concurrent: 0", "agent.yaml:4:"),
        ("limits:\n  max_steps: many", "agent.yaml:4: write a whole number"),
        ("limits:\n  timeout_seconds: -1", "write a number above 0"),
        ("limits:\n  max_cost: 1", "agent.yaml:4: limits.max_cost can't be kept without a price"),
        ("plugin: explore", "agent.yaml:3: only a child runs a `plugin`"),
        ("system: a\nsystem: b", "agent.yaml:4:"),
        ("system: Use this: carefully", "Put quotes around a value"),
        (
            "permissions:\n  hide:\n    - *.pem",
            "agent.yaml:5: put quotes around a value that starts with `*`",
        ),
        ("limits: {max_steps: 0}", "write 1 or more here"),
        ("permissions:\n  writes:\u{a0}deny", "no-break space"),
        ("system: [unclosed", "agent.yaml:"),
    ];
    let project = Project::new("");
    for (config, message) in cases {
        assert_has!(project.configure(config).run(&[]).exits(2).stderr, message);
    }
    assert_has!(project.file("agent.yaml", "").run(&[]).exits(2).stderr, "give the agent a `name`");
    assert_has!(project.file("agent.yaml", "name: a").run(&[]).exits(2).stderr, "add a `model`");
    assert_has!(project.host(&["check", "absent.yaml"]).exits(2).stderr, "absent.yaml: can't be read");
    assert_eq!(project.mock.count(), 0);
    assert!(!project.has(".host"));
}

#[test]
fn a_config_loads_however_it_was_saved() {
    let project = Project::new("system: |\n  Grüße, 世界.\n  Second line.\npermissions:\nsubagents:");
    let clean = project.text("agent.yaml");
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [
        format!("\u{feff}{clean}").into(),
        clean.replace('\n', "\r\n").into(),
        format!("---\n{clean}").into(),
        clean.replace('\n', "\r").into(),
        utf16,
    ] {
        project.file("agent.yaml", saved).run(&[]).exits(0);
        assert_eq!(project.mock.last().system(), "Grüße, 世界.\nSecond line.");
        assert_eq!(project.mock.last().tools()[0], "subagent");
    }
    project.file("agent.yaml", b"name: lead\nsystem: Gr\xfc\xdfe\n");
    assert_has!(project.run(&[]).exits(2).stderr, "agent.yaml:2: this is not UTF-8 text");
}

#[test]
fn files_past_the_limits_are_refused() {
    let project = Project::new("");
    let bomb: String =
        (1..12).map(|n| format!("k{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    project.configure(&format!("#{}", "x".repeat(1 << 20)));
    assert_has!(project.run(&[]).exits(2).stderr, "larger than the limit of 1 MiB");
    project.configure(&format!("#{}", "x".repeat((1 << 20) - 200))).run(&[]).exits(0);
    for config in [format!("context: {}", "[".repeat(10_000)), format!("k0: &a0 x\n{bomb}")] {
        assert_has!(project.configure(&config).run(&[]).exits(2).stderr, "agent.yaml:");
    }
}

#[test]
fn a_childs_error_waits_until_it_is_chosen_and_hits_only_it() {
    let project = Project::new("tools: {subagent: subagents.yaml}");
    project
        .child("good", "")
        .child("typo", "limit: {}")
        .child("gone", "")
        .child("text", "plugin: ./agent.yaml");
    project.child("core", "plugin: core.wasm").file("core.wasm", b"\0asm\x01\0\0\0");
    project.child("empty", "plugin: empty.wasm").file("empty.wasm", b"\0asm\x0d\0\x01\0");
    project
        .child("cut", "plugin: cut.wasm")
        .file("cut.wasm", &guest("rogue")[..5000])
        .child("unknown", "plugin: explor");
    std::fs::remove_file(project.path("gone.yaml")).unwrap();
    assert_lacks!(project.run(&[&[delegate("good", &[])]]).exits(0).stderr, "typo", "warning");

    let expected = [
        ("typo", "typo.yaml:2: unknown key `limit`; did you mean `limits`?"),
        ("gone", "subagents.yaml:4:"),
        ("text", "text.yaml:2: the plugin ./agent.yaml can't be used: it is not WebAssembly"),
        ("core", "it is a core module, not a component"),
        ("empty", "it exports [], with no function"),
        ("cut", "it is damaged or cut off"),
        ("unknown", "did you mean `explore`?"),
    ];
    let calls: Vec<_> =
        expected.iter().map(|(name, _)| *name).chain(["good"]).map(|name| delegate(name, &[])).collect();
    let results = project.results(&calls);
    let check = project.host(&["check", "agent.yaml"]).exits(2);
    for ((name, message), result) in expected.iter().zip_eq(&results[..expected.len()]) {
        assert_has!(result, "Error[FAILED]", *message);
        assert_has!(check.stderr, format!("`{name}` could never start"), *message);
    }
    assert_eq!(Report::of(results.last().unwrap()).status, "completed");
}

#[test]
fn only_the_root_names_endpoints_keys_and_services() {
    let project = Project::new("tools: {subagent: subagents.yaml}");
    let configs = [
        "model: {name: m, base_url: 'http://127.0.0.1:9'}",
        "model: {name: m, api_key_env: HOME}",
        "models: {a: openai/b}",
        "session: {path: x.db}",
        "command: {mode: native}",
        "mcp: {path: x}",
        "model: script/notes.yaml",
    ];
    for config in configs {
        assert_has!(
            project.child("c", config).results(&[delegate("c", &[])])[0],
            "c.yaml:2: only the root's file may"
        );
    }
}

#[test]
fn a_childs_file_cannot_load_hidden_or_outside_files_as_agents() {
    let project = Project::new(
        "tools: {subagent: subagents.yaml}\nsubagents: {max_depth: 2}\npermissions: {hide: [private/]}",
    );
    let note = "---\nname: note\ndescription: SECRET\n---\nSECRET";
    project.file("private/note.md", note).file("../elsewhere/note.md", note).file(".env", "SECRET: 1");
    for config in
        ["subagents: {dirs: [private]}", "subagents: {dirs: [../elsewhere]}", "tools: {subagent: .env}"]
    {
        assert_has!(
            project.child("c", config).results(&[delegate("c", &[])])[0],
            "may name only visible paths"
        );
    }
    project
        .child("c", "subagents: {dirs: [.]}\ncontext: [private/note.md, ../elsewhere/note.md]")
        .results(&[delegate("c", &[])]);
    for request in project.mock.requests().iter() {
        assert_lacks!(request.body.to_string(), "SECRET");
    }
}

#[test]
fn check_shows_each_effective_grant_with_the_key_that_limits_it() {
    let project = Project::new(
        "tools: {subagent: subagents.yaml}\npermissions:\n  writes: deny\n  network: ['*.example.com']",
    );
    project.file("docs/a.md", "").child("c", "plugin: explore\npermissions:\n  writes: allow\n  workspace: docs\n  network: [a.example.com, docs.rs]");
    let child = &project.json(&["check", "agent.yaml"])["subagents"][0];
    let facet = |key: &str| {
        let facet = child["grant"].as_array().unwrap().iter().find(|facet| facet["key"] == key).unwrap();
        (facet["value"].clone(), facet["limited_by"].as_str().unwrap())
    };
    assert_eq!(child["name"], "c");
    assert_eq!(facet("permissions.writes"), (json!("deny"), "agent.yaml:5 permissions.writes"));
    assert_eq!(
        facet("permissions.workspace"),
        (json!(project.path("docs")), "c.yaml:5 permissions.workspace")
    );
    assert_eq!(facet("permissions.network"), (json!(["a.example.com"]), "c.yaml:6 permissions.network"));
    assert_eq!(facet("limits.max_steps"), (json!(200), "agent.yaml limits.max_steps (default)"));
    assert_has!(
        project.host(&["check", "agent.yaml"]).exits(0).stdout,
        "c (default)",
        "← agent.yaml:5 permissions.writes"
    );
    assert_eq!(project.mock.count(), 0);
    assert!(!project.has(".host"));
}

#[test]
fn check_notes_when_every_built_in_is_offered() {
    let report = Project::new("subagents: {}").json(&["check", "agent.yaml"]);
    assert_has!(report["warnings"][0].as_str().unwrap(), "every built-in");
    let default =
        report["subagents"].as_array().unwrap().iter().find(|agent| agent["default"] == true).unwrap();
    assert_eq!(default["name"], "general-purpose");
}

#[test]
fn an_env_file_fills_in_variables_and_is_hidden() {
    let project = Project::new(
        "model: {provider: openai, name: m, base_url: '${URL}', api_key_env: MY_KEY}\ntools: {builtin: [file.read]}",
    );
    project.file(
        "settings",
        format!("\u{feff}# keys\r\nexport URL={}\r\nMY_KEY=\"from-the-file\"\r\n", project.mock.url),
    );
    assert_has!(
        project.run_with(&["--env-file", "settings"], &[&[read("settings")]]).results()[0],
        "Error[DENIED]"
    );
    assert_eq!(project.mock.last().headers["authorization"], "Bearer from-the-file");

    Started::new(
        project
            .command(&["run", "agent.yaml", "-p", "hi", "--env-file", "settings"])
            .env("MY_KEY", "exported"),
    )
    .wait()
    .exits(0);
    assert_eq!(project.mock.last().headers["authorization"], "Bearer exported");

    let refused = project
        .file("settings", "A=1\nMY_KEY sk-secret\n")
        .run_with(&["--env-file", "settings"], &[])
        .exits(2);
    assert_has!(refused.stderr, "settings:2: write each line as NAME=value");
    assert_lacks!(refused.stderr, "sk-secret");
}

#[test]
fn the_model_flag_replaces_every_agents_model() {
    let project = Project::new("tools: {subagent: subagents.yaml}");
    project.child("c", "model: openai/small");
    let models = |flags: &[&str]| {
        let before = project.mock.count();
        project.run_with(flags, &[&[delegate("c", &[])]]).exits(0);
        project.mock.requests()[before..]
            .iter()
            .map(|request| request.body["model"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(models(&[]), ["mock", "small", "mock"]);
    assert_eq!(models(&["--model", "openai/org/other"]), ["org/other"; 3]);
}

#[test]
fn piped_input_is_the_prompt() {
    let project = Project::new("");
    let piped = |text: &str| {
        project.file("input", text);
        Started::new(
            project.command(&["run", "agent.yaml"]).stdin(File::open(project.path("input")).unwrap()),
        )
        .wait()
    };
    piped("\u{feff}Wie spät\nist es?\n").exits(0);
    assert_eq!(project.mock.last().user_texts(), ["Wie spät\nist es?"]);
    assert_has!(piped(" \n").exits(2).stderr, "the prompt is empty");
    assert_has!(piped(&"x".repeat(9 << 20)).exits(2).stderr, "over 8 MiB");
}

#[test]
fn the_store_is_the_flags_then_the_variables_then_the_configs() {
    let project = Project::new("session: {path: c/runs.db}");
    let run = |flags: &[&str]| {
        Started::new(
            project.command(&["run", "agent.yaml", "-p", "hi"]).args(flags).env("HOST_STORE", "b.db"),
        )
        .wait()
    };
    run(&["--store", "a.db"]).exits(0);
    assert_eq!(["a.db", "b.db", "c"].map(|path| project.has(path)), [true, false, false]);
    run(&[]).exits(0);
    assert_eq!(["b.db", "c"].map(|path| project.has(path)), [true, false]);
    project.run(&[]).exits(0);
    assert_eq!(project.json(&["runs", "list"]).as_array().unwrap().len(), 1);
    assert_eq!(["c/runs.db", ".host"].map(|path| project.has(path)), [true, false]);
}

#[test]
fn context_files_join_the_prompt_where_they_exist() {
    let project = Project::new("system: Lead.");
    project.file("AGENTS.md", "Use tabs.").run(&[]).exits(0);
    assert_eq!(project.mock.last().system(), "Lead.\n\n# Notes from AGENTS.md\n\nUse tabs.");
    project.configure("context: [absent.md, memory.md]").file("memory.md", "Remember.").run(&[]).exits(0);
    assert_eq!(project.mock.last().system(), "# Notes from memory.md\n\nRemember.");
}

#[test]
fn a_setting_that_could_not_do_what_it_seems_to_is_pointed_out() {
    for (config, code, said) in [
        ("subagents: {allow: []}", 0, "`allow` is empty"),
        ("subagents: {allow: [plan], tools: {deny: [write_fle]}}", 0, "did you mean `write_file`"),
        ("tools: {builtin: [browser]}", 0, "delegate to the `browser` sub-agent"),
        (
            "hooks: [{event: run.end, handler: {command: ./hooks/tell --all}}]",
            0,
            "there is no `./hooks/tell`",
        ),
        ("permissions: {network: ['docs.rs,crates.io']}", 2, "is not a host"),
        ("permissions: {network: ['${MY_HOST}']}", 2, "is not a host"),
    ] {
        assert_has!(Project::new(config).host(&["check", "agent.yaml"]).exits(code).stderr, said);
    }
}

#[test]
fn a_slip_in_a_file_that_names_a_store_leads_to_no_other() {
    let project = Project::new("session: {path: c/runs.db}\nlimts: {}");
    assert_has!(project.host(&["users", "add", "ann"]).exits(2).stderr, "limts");
    std::fs::write(project.path("agent.yaml"), b"# Caf\xe9\nsession: {path: c/runs.db}").unwrap();
    assert_has!(project.host(&["users", "add", "ann"]).exits(2).stderr, "save the file as UTF-8");
    assert!(!project.has(".host"));
}
