//! The `subagent` tool, and the limits on a tree.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use crate::support::*;

#[test]
fn a_child_has_its_own_conversation_id_and_usage_in_every_api_style() {
    for style in STYLES {
        let model =
            format!("model: {{provider: openai, name: m, base_url: $URL, api_style: {}}}", style.name());
        let project = Project::new(&format!("{model}\nsystem: PARENT-ONLY\nsubagents: {{}}"));
        let ran = project
            .file("f", "text")
            .run_with(&["--json"], &[&[say("PARENT-ONLY"), delegate("explore", &[&[read("f")]])]])
            .exits(0);
        let requests = project.mock.requests();
        assert_eq!(requests[1].user_texts(), [prompt(&[&[read("f")]])]);
        assert_lacks!(requests[2].body.to_string(), "PARENT-ONLY");

        let report = Report::of(&requests[3].results()[0]);
        let usage = json!({"input_tokens": 200, "output_tokens": 20});
        let expected = json!({"status": "completed", "agent_selector": "explore", "child_run_id": report.id, "usage": usage, "child_text": "[\"1\\ttext\\n\"]"});
        assert_eq!(report.whole, expected);
        assert_ne!(ran.end()["run_id"], report.id);
        assert_eq!(ran.end()["usage"]["input_tokens"], 400);
    }
}

#[test]
fn json_events_name_their_run_and_a_childs_name_its_call() {
    let project = Project::new("subagents: {}");
    let events = project
        .file("f", "x")
        .run_with(&["--json"], &[&[delegate("explore", &[&[read("f")]])]])
        .exits(0)
        .events();
    let root = &events[0]["run_id"];
    let mut kinds = Vec::new();
    for event in &events {
        let kind = event["type"].as_str().unwrap();
        let is_childs = kind.starts_with("sub-agent-");
        assert_eq!(
            (
                event["run_id"].as_str().unwrap() != root,
                event["tool_call_id"] == "c0",
                event["parent_run_id"] == *root
            ),
            (is_childs, is_childs, is_childs)
        );
        kinds.push(kind);
    }
    kinds.dedup();
    let expected = "run-start step-start step-end tool-start sub-agent-start sub-agent-chunk sub-agent-delta sub-agent-chunk sub-agent-end \
        tool-end step-start text-delta step-end run-end";
    assert_eq!(kinds.join(" "), expected);
}

#[test]
fn the_tool_lists_each_allowed_agent_and_names_are_exact_but_for_two_aliases() {
    let project = Project::new("subagents: {allow: [plan, explore]}");
    let unnamed = call("subagent", json!({"prompt": "hi"}));
    let results = project.results(&[
        unnamed,
        order("Explore", "hi"),
        order("Plan", "hi"),
        order("EXPLORE", "hi"),
        order("general-purpose", "hi"),
    ]);
    assert_eq!(
        results[..3]
            .iter()
            .map(|result| Report::of(result).whole["agent_selector"].clone())
            .collect::<Vec<_>>(),
        ["plan", "explore", "plan"]
    );
    for result in &results[3..] {
        assert_has!(result, "Error[NOT_FOUND]", "plan, explore");
    }

    let tool = project.mock.last().tool("subagent").clone();
    assert_eq!(tool["parameters"]["properties"]["agent"]["enum"], json!(["plan", "explore"]));
    assert_has!(
        tool["parameters"]["properties"]["agent"]["description"].as_str().unwrap(),
        "- explore: Searches and reads",
        "- plan: Studies"
    );
    assert_has!(
        tool["description"].as_str().unwrap(),
        "Don't delegate one read",
        "independent",
        "the goal, the material"
    );
}

#[test]
fn the_default_is_the_configs_then_the_catalogs() {
    let project = Project::new("");
    project
        .child("a", "")
        .child("b", "")
        .child("c", "")
        .file("subagents.yaml", project.text("subagents.yaml") + "default: b");
    for (settings, expected) in
        [("{}", "b"), ("{default: c}", "c"), ("{allow: [c, a]}", "c"), ("{default: explore}", "explore")]
    {
        project.configure(&format!("tools: {{subagent: subagents.yaml}}\nsubagents: {settings}"));
        assert_eq!(
            Report::of(&project.results(&[call("subagent", json!({"prompt": "hi"}))])[0]).whole["agent_selector"],
            expected
        );
    }
}

#[test]
fn an_argument_that_cannot_be_honoured_fails_the_delegation() {
    let project = Project::new("subagents: {}");
    let results = project.results(&[
        call("subagent", json!({"prompt": "hi", "isolation": "nowhere"})),
        call("subagent", json!({"prompt": " "})),
    ]);
    for result in results.iter() {
        assert_has!(result, "Error[INVALID_ARGUMENTS]");
    }
    assert_eq!(project.mock.count(), 2);
}

#[test]
fn calls_in_one_turn_run_four_at_once_and_the_rest_queue() {
    // Each child is held until its whole group of four has arrived.
    let state = Arc::new((Mutex::new((0usize, 0usize, 0usize)), Condvar::new()));
    let theirs = state.clone();
    let project = Project::with_model("subagents: {}", move |request| {
        if request.user_texts() == ["child"] {
            let mut guard = theirs.0.lock().unwrap();
            let (arrived, open, peak) = &mut *guard;
            *arrived += 1;
            *peak = (*open + 1).max(*peak);
            *open += 1;
            let group_end = arrived.next_multiple_of(4);
            theirs.1.notify_all();
            drop(theirs.1.wait_while(guard, |(arrived, ..)| *arrived < group_end));
            std::thread::sleep(Duration::from_millis(100));
            theirs.0.lock().unwrap().1 -= 1;
        }
        puppet(request)
    });
    assert_eq!(project.results(&[0; 12].map(|_| order("explore", "child"))).len(), 12);
    assert_eq!(*state.0.lock().unwrap(), (12, 0, 4));
}

#[test]
fn more_children_than_the_instance_pool_holds_run_at_once() {
    let barrier = std::sync::Barrier::new(100);
    let project = Project::with_model("subagents: {max_concurrent: 100, max_total: 100}", move |request| {
        if request.user_texts() == ["child"] {
            barrier.wait();
        }
        puppet(request)
    });
    let results = project.results(&[0; 100].map(|_| order("explore", "child")));
    assert_eq!(results.iter().filter(|result| Report::of(result).status == "completed").count(), 100);
}

#[test]
fn depth_is_limited_and_a_waiting_parent_holds_no_slot() {
    let project = Project::new("subagents: {}");
    let nested = |turns: Turns| delegate("general-purpose", turns);
    assert_has!(
        child_results(&project.results(&[nested(&[&[nested(&[])]])])[0])[0],
        "Error[DENIED]: `subagent` is not among"
    );

    project.configure("subagents: {max_depth: 2, max_concurrent: 1}");
    for result in project.results(&[0; 3].map(|_| nested(&[&[nested(&[&[nested(&[])]])]]))) {
        assert_has!(child_results(&child_results(&result)[0])[0], "Error[DENIED]: `subagent` is not among");
    }
}

#[test]
fn a_model_that_always_spawns_two_more_is_stopped_by_the_trees_cap() {
    let project = Project::with_model("subagents: {max_depth: 50, max_total: 10}", |request| {
        match request.results().is_empty() {
            true => Reply::calls(
                request,
                "",
                &[("a", "subagent", r#"{"prompt":"go"}"#), ("b", "subagent", r#"{"prompt":"go"}"#)],
            ),
            false => Reply::text(request, "done"),
        }
    });
    let events = project.run_with(&["--json"], &[]).exits(0).events();
    assert_eq!(events.iter().filter(|event| event["type"] == "sub-agent-start").count(), 10);
    assert_eq!(
        project.decisions().iter().filter(|made| made.contains("subagents.max_total (10)")).count(),
        12
    );
}

#[test]
fn a_child_out_of_steps_or_time_reports_that_with_what_it_had() {
    let project = Project::new("tools: {subagent: subagents.yaml}");
    project.child("short", "limits: {max_steps: 2}").child("fine", "").file("f", "x");
    let step: &[Value] = &[say("status: completed. Half done."), read("f")];
    let [short, slow, fine] = with_enough_time(|seconds| {
        let results = project.child("slow", &format!("limits: {{timeout_seconds: {seconds}}}")).results(&[
            delegate("short", &[step, step, step]),
            delegate("slow", &[step, &[hang()]]),
            delegate("fine", &[]),
        ]);
        Some([0, 1, 2].map(|index| Report::of(&results[index]))).filter(|[_, slow, _]| !slow.text.is_empty())
    });
    assert_eq!([&short.status, &slow.status, &fine.status], ["budget_exhausted", "timeout", "completed"]);
    assert_eq!([&short.text, &slow.text], ["status: completed. Half done."; 2]);
    assert_eq!([&short.whole["usage"]["input_tokens"], &slow.whole["usage"]["input_tokens"]], [200, 100]);
}

#[test]
fn the_operator_can_raise_a_manifests_steps_but_not_past_the_parents() {
    let project = Project::new("tools: {subagent: subagents.yaml}\nlimits: {max_steps: 25}");
    project
        .child("stock", "plugin: extractor")
        .child("raised", "plugin: extractor\nlimits: {max_steps: 22}")
        .child("greedy", "limits: {max_steps: 99}");
    let step: &[Value] = &[read("absent")];
    let results = project.results(&["stock", "raised", "greedy"].map(|name| delegate(name, &[step; 30])));
    results
        .iter()
        .zip_eq([10, 22, 25])
        .for_each(|(result, steps)| assert_has!(result, format!("all of its {steps} steps")));
}

#[test]
fn with_no_final_text_the_result_is_the_last_tool_output_cleaned() {
    let project = Project::new("subagents: {}");
    let results = project
        .file("f", "\u{1b}[31mred\u{7}\n")
        .results(&[delegate("explore", &[&[read("f")], &[say(" ")]])]);
    assert_eq!(Report::of(&results[0]).text, "1\tred");
}

#[test]
fn tokens_and_cost_count_the_whole_subtree() {
    let priced = "model: {provider: openai, name: m, base_url: $URL, price: {input: 1000, output: 10000}}";
    for limit in ["max_tokens: 35000", "max_cost: 35"] {
        let config = format!("{priced}\ntools: {{subagent: subagents.yaml}}\nlimits: {{{limit}}}");
        let project = Project::with_model(&config, |request| puppet(request).with_input(10_000));
        project.child(
            "c",
            "model: {name: free, price: {input: 0, output: 0}}\nlimits: {max_tokens: 999999, max_cost: 9999}",
        );
        let step: &[Value] = &[read("absent")];
        let end = project.run_with(&["--json"], &[&[delegate("c", &[step; 9])]]).exits(1).end();
        assert_eq!(end["status"], "budget_exhausted");
        assert_has!(end["error"].as_str().unwrap(), limit.split(':').next().unwrap());
        assert_eq!(project.mock.count(), 3);
    }
}

#[test]
fn the_roots_own_limits_end_the_run_with_exit_1() {
    let project = Project::new("limits: {max_steps: 1}");
    let ran = project.run(&[&[read("f")]]).exits(1);
    assert_eq!(ran.stdout, "");
    assert_has!(ran.stderr, "budget_exhausted: it used all of its 1 steps");
    project.configure("limits: {timeout_seconds: 0.5}");
    assert_eq!(project.run_with(&["--json"], &[&[hang()]]).exits(1).end()["status"], "timeout");
}

#[test]
fn ctrl_c_cancels_the_whole_tree() {
    let project =
        Project::new("tools: {subagent: subagents.yaml}\nsubagents: {max_depth: 2, max_concurrent: 2}");
    project.rogue("").child("c", "");
    let run = project.start(
        &["--json"],
        &[&[order("rogue", "spin"), delegate("c", &[&[0; 2].map(|_| delegate("c", &[&[hang()]]))])]],
    );
    wait_until("a grandchild works", || run.output().matches("sub-agent-start").count() == 3);
    assert_eq!(run.interrupt().exits(130).end()["status"], "cancelled");
    let tree = project.json(&["runs", "show", &project.last_run()]).to_string();
    assert_eq!(tree.matches(r#""status":"cancelled""#).count(), tree.matches(r#""status":"#).count());
    assert!(tree.matches(r#""status":"#).count() >= 4);
}

#[test]
fn time_in_the_queue_behind_strangers_does_not_count() {
    let project =
        Project::new("tools: {subagent: subagents.yaml}\nsubagents: {max_depth: 2, max_concurrent: 1}");
    project.child("mid", "").child("slow", "limits: {timeout_seconds: 3}").child("c", "");
    // The first call loads the plugin, so that `mid` need not.
    let results = project
        .run(&[
            &[delegate("c", &[])],
            &[delegate("mid", &[&[delegate("c", &[])]]), delegate("slow", &[&[hang()]])],
        ])
        .results();
    assert_eq!([1, 2].map(|index| Report::of(&results[index]).status), ["completed", "timeout"]);
    // One child works at a time, so their times add up to no more than the root's.
    let root = project.json(&["runs", "show", &project.last_run()]);
    let elapsed = |run: &Value| run["elapsed_ms"].as_u64().unwrap();
    assert!(
        root["children"].as_array().unwrap().iter().map(elapsed).sum::<u64>() <= elapsed(&root),
        "{root}"
    );
}

#[test]
fn built_ins_have_room_for_real_work_and_one_key_sets_it() {
    let step = [call("list_files", json!({}))];
    let steps = [&step[..]; 40];
    let report = |config: &str| Report::of(&Project::new(config).results(&[delegate("coder", &steps)])[0]);
    assert_eq!(report("subagents: {}").status, "completed");
    assert_has!(
        report("subagents: {max_steps: 3}").error,
        "its 3 steps; subagents.max_steps in the root's file"
    );
    assert_has!(
        report("subagents: {}\nlimits: {max_steps: 3}").error,
        "limits.max_steps in an ancestor's file"
    );
    assert_has!(
        Project::new("subagents: {max_steps: 500, allow: [guide]}").host(&["check"]).stdout,
        "      max_steps       500"
    );
}

#[test]
fn a_child_cannot_give_a_listed_model_its_parents_price_of_nothing() {
    let free = "price: {input: 0, output: 0}";
    let config = format!(
        "model: {{provider: openai, name: m, base_url: $URL, {free}}}\ntools: {{subagent: subagents.yaml}}\nlimits: {{max_cost: 100}}"
    );
    let project = Project::with_model(&config, |request| puppet(request).with_input(10_000));
    project.child("c", &format!("model: {{name: gpt-4o, {free}}}"));
    let end = project.run_with(&["--json"], &[&[delegate("c", &[])]]).exits(0).end();
    assert!(end["usage"]["cost"].as_f64().unwrap() >= 0.025, "{end}");
}

#[tokio::test]
async fn a_task_for_one_subagent_gets_all_of_a_long_answer() {
    let answer = "word ".repeat(20_000) + "end";
    let said = answer.clone();
    let config = "subagents: {}\nsession: {path: .host/runs.db}";
    let project = Project::with_model(config, move |request| Reply::text(request, &said));
    let mut task = host::Task::new("Write");
    task.subagent = Some("explore".into());
    let runner = host::Runner::builder(project.path("agent.yaml")).build().unwrap();
    assert_eq!(runner.run(task).await.unwrap().outcome().await.text.len(), answer.len());
}
