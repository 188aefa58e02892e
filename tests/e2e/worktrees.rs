//! Worktrees, and merging them.

use crate::support::*;

const CONFIG: &str = "tools: {builtin: ['*']}\nsubagents: {max_concurrent: 8, max_depth: 2}\npermissions: {writes: allow, execute: allow}";

fn repository() -> Project {
    let project = Project::new(CONFIG);
    project.file("a", "one\n").file("src/b", "one\n").commit();
    project
}

fn isolated(branch: &str, calls: &[Value]) -> Value {
    with(delegate("general-purpose", &[calls]), json!({"isolation": "worktree", "branch_name": branch}))
}

fn merge(run: &str) -> Value {
    call("merge_worktree", json!({"run": run}))
}

fn branches(project: &Project) -> String {
    project.git(&["branch", "--format=%(refname:short)"]).trim().replace('\n', " ")
}

#[test]
fn a_child_changes_its_copy_and_never_the_main_tree() {
    let project = repository();
    let work = [read("a"), write("a", "two\n"), sh("echo new > src/c; cat a; git status --short")];
    let results =
        project.file("a", "uncommitted\n").results(&[isolated("fix", &work), isolated("idle", &[read("a")])]);
    let seen = child_results(&results[0]);
    let report = &Report::of(&results[0]).whole["worktree"];
    assert_eq!([&seen[0], &seen[2]], ["1\tone\n", "exit code 0\ntwo\n M a\n?? src/c\n"]);
    assert_has!(
        report.to_string(),
        r#""branch":"fix""#,
        "2 files changed",
        "lacks the uncommitted changes in 1 file"
    );
    assert_eq!(
        project.text(&format!("{}/a", report["path"].as_str().unwrap())),
        project.git(&["show", "fix:a"])
    );
    assert_eq!(
        (project.text("a"), project.git(&["status", "--porcelain"])),
        ("uncommitted\n".into(), " M a\n".into())
    );
    assert_eq!(
        (&Report::of(&results[1]).whole["worktree"]["path"], branches(&project)),
        (&Value::Null, "fix main".into())
    );
}

#[test]
fn eight_worktrees_are_made_at_once_and_all_merge() {
    let project = repository();
    let names = ["p", "q", "r", "s", "t", "u", "v", "w"];
    project.run(&[&names.map(|name| isolated(name, &[write(name, name)])), &names.map(merge)]).exits(0);
    assert_eq!(names.map(|name| project.text(name)), names);
    assert_eq!((branches(&project), project.git(&["status", "--porcelain"])), ("main".into(), "".into()));
    assert_eq!(std::fs::read_dir(project.path(".host/worktrees")).unwrap().count(), 1);
}

#[test]
fn a_reviewer_and_a_second_coder_work_on_the_same_copy_in_later_turns() {
    let project = repository();
    let turn = |calls: &[Value]| project.run_with(&["--session", "s"], &[calls]).results().pop().unwrap();
    let first = Report::of(&turn(&[isolated("fix", &[write("a", "two\n")])])).id;
    let from = |agent, calls: &[Value]| turn(&[with(delegate(agent, &[calls]), json!({"from_run": first}))]);
    assert_has!(
        child_results(&from("code-reviewer", &[call("git_read", json!({"view": "diff"}))]))[0],
        "-one\n+two"
    );
    let second = Report::of(&from("coder", &[edit("a", "two", "three")])).id;
    assert_has!(project.results(&[merge(&second)])[0], "Error[NOT_FOUND]");
    assert_has!(turn(&[merge(&second)]), "Merged fix");
    assert_eq!(project.text("a"), "three\n");
}

#[test]
fn a_merge_that_conflicts_or_meets_uncommitted_work_changes_nothing() {
    let project = repository();
    let coders = [
        isolated("x", &[write("a", "x\n")]),
        isolated("y", &[write("a", "y\n"), write("new", "")]),
        isolated("z", &[write("src/b", "z\n"), write("new", "")]),
    ];
    let results = project.file("src/b", "mine\n").run(&[&coders, &["x", "y", "z"].map(merge)]).results();
    assert_has!(results[4], "Error[CONFLICT]: y conflicts in a");
    assert_has!(results[5], "Error[CONFLICT]", "uncommitted changes in src/b");
    assert_eq!(
        [project.text("a"), project.text("src/b"), project.git(&["status", "--porcelain"])],
        ["x\n", "mine\n", " M src/b\n"]
    );
    assert_eq!(branches(&project), "main y z");
}

#[test]
fn a_merge_is_held_to_its_callers_grant() {
    let project = repository();
    project
        .run_with(&["--session", "s"], &[&[isolated("fix", &[write("a", "two\n"), write("src/b", "two\n")])]])
        .exits(0);
    for (limit, cause) in [
        ("writable: [src]", "a, and it is outside permissions.writable"),
        ("hide: [/a]", "a path that is hidden"),
    ] {
        project.configure(&CONFIG.replace("execute: allow", limit));
        assert_has!(project.run_with(&["--session", "s"], &[&[merge("fix")]]).results().concat(), cause);
    }
    project.configure(&CONFIG.replace("writes: allow", "writes: confirm"));
    assert_has!(
        project.run_with(&["--session", "s"], &[&[merge("fix")]]).exits(3).stderr,
        "wants to merge fix",
        "+two"
    );
    assert_eq!(project.text("src/b"), "one\n");
    project.resume(&["--approve"]).exits(0);
    assert_eq!(project.text("src/b"), "two\n");
}

#[test]
fn the_grant_moves_onto_the_copy() {
    let project = Project::new(&CONFIG.replace("execute: allow", "execute: allow, hide: [customers/]"));
    let tries = [
        read("customers/c"),
        write("agent.yaml", ""),
        write(".git", "gitdir: /tmp"),
        sh("cat customers/c; git show HEAD:customers/c; echo x > .git; rm .git agent.yaml; ls -R .host"),
    ];
    let results = project.file("customers/c", "SECRET").commit().results(&[isolated("fix", &tries)]);
    for result in child_results(&results[0])[..3].iter() {
        assert_has!(result, "Error[DENIED]");
    }
    assert_lacks!(results[0], "SECRET");
    assert_eq!(branches(&project), "main");
}

#[test]
fn the_hosts_git_runs_no_hook_monitor_or_driver() {
    let project = repository();
    let trap = project.path("../trap").display().to_string();
    project.script("../trap", r#"touch "$0.sprung"; cat"#);
    for hook in ["post-checkout", "pre-commit", "post-merge", "reference-transaction", "post-index-change"] {
        project.link(&format!(".git/hooks/{hook}"), &trap);
    }
    for key in [
        "core.fsmonitor",
        "filter.x.clean",
        "filter.x.smudge",
        "diff.x.textconv",
        "diff.x.command",
        "diff.external",
        "merge.x.driver",
    ] {
        project.git(&["config", key, &trap]);
    }
    let nested = format!("git init -q n; cd n; git config core.fsmonitor {trap}; touch f");
    let work = [
        write(".gitattributes", "* filter=x diff=x merge=x"),
        write("a", "two\n"),
        sh(&nested),
        call("git_read", json!({"view": "diff"})),
    ];
    assert_has!(project.run(&[&[isolated("fix", &work)], &[merge("fix")]]).results()[1], "Merged fix");
    assert!(!project.has("../trap.sprung"));
}

#[test]
fn what_a_package_manager_installed_keeps_no_worktree() {
    let project = repository();
    project.file(".gitignore", "env\nnode_modules\n").commit();
    let work = [write("a", "two\n"), write("env/pyvenv.cfg", ""), write("node_modules/m/index.js", "")];
    assert_has!(project.run(&[&[isolated("fix", &work)], &[merge("fix")]]).results()[1], "Merged fix");
    assert_eq!((project.git(&["worktree", "list"]).lines().count(), &*project.text("a")), (1, "two\n"));
}

#[test]
fn a_worktree_with_an_ignored_file_or_a_detached_commit_is_kept_and_reported() {
    let project = repository();
    project.file(".gitignore", "*.log\n").commit();
    let report = &project.results(&[isolated("logs", &[write("out.log", "")])])[0];
    assert_has!(report, ".host/worktrees/", "files that are ignored or not committed");

    project.run(&[&[isolated("moved", &[ask("Go on?")])]]).exits(3);
    let listing = project.git(&["branch", "--list", "moved", "--format=%(worktreepath)"]);
    for args in [&["checkout", "-q", "--detach"][..], &["commit", "-qm", "Apart", "--allow-empty"]] {
        project.git(&[&["-C", listing.trim()], args].concat());
    }
    assert_has!(project.resume(&["--answer", "yes"]).results()[0], listing.trim(), "not on its branch");
}

#[test]
fn a_worktree_that_a_descendant_still_uses_is_kept_and_reported() {
    let project = repository();
    let child = delegate("code-reviewer", &[&[sh("until [ -e $SCRATCH/go ]; do sleep 0.05; done")]]);
    let leave = call("exit_worktree", json!({"cleanup": "delete"}));
    // The question holds the parent until its child is at work.
    let task =
        prompt(&[&[call("enter_worktree", json!({"branch_name": "w"}))], &[child, ask("Begun?"), leave]]);
    let mut terminal = project.terminal(&["run", "agent.yaml", "-p", &task]);
    terminal.exp_string("Your answer:").unwrap();
    wait_until("the child is at work", || project.decisions().concat().contains("allow exec_command"));
    terminal.send_line("yes").unwrap();
    let has_left = "SELECT count(*) FROM calls WHERE kind = 'exit_worktree' AND result IS NOT NULL";
    wait_until("the parent has left", || project.db().query_row(has_left, [], |row| row.get(0)).unwrap());
    std::fs::write(project.scratch().join("go"), "").unwrap();
    assert_has!(terminal.exp_eof().unwrap(), "another agent is working in it", "exit code 0");
}

#[test]
fn where_isolation_cannot_be_had_the_delegation_fails_and_nothing_is_edited() {
    let edit = [write("a", "edited")];
    let project =
        Project::new(&CONFIG.replace("max_depth: 2", "dirs: [team], allow: [general-purpose, apart]"));
    project.file("team/apart.md", "---\nname: apart\nisolation: worktree\n---\n").file("a", "one");
    let results = project.results(&[isolated("fix", &edit), delegate("apart", &[&edit])]);
    for result in results.iter() {
        assert_has!(result, "not in a git repository");
    }
    project.git(&["init", "--quiet"]);
    assert_has!(project.results(&[isolated("fix", &edit)])[0], "no commit yet");
    let taken = project.commit().git(&["branch", "--show-current"]);
    let results = project.results(&[
        isolated(taken.trim(), &edit),
        isolated("--force", &edit),
        isolated("a..b", &edit),
    ]);
    assert_has!(
        results.concat(),
        "exists already",
        "`--force` can't name a branch",
        "`a..b` can't name a branch"
    );
    project.file(".host/worktrees", "in the way");
    assert_has!(project.results(&[isolated("fix", &edit)])[0], r#""status":"failed""#, "it has no worktree");
    project.configure(&CONFIG.replace("writes: allow", "writes: deny"));
    assert_has!(project.results(&[isolated("fix", &edit)])[0], "permissions.writes is deny");
    assert_eq!(project.text("a"), "one");
}

#[test]
fn an_agent_stays_in_the_worktree_that_it_entered_across_a_resume_and_a_turn() {
    let project = repository();
    let turn = |turns: Turns| project.run_with(&["--session", "s"], turns);
    turn(&[&[call("enter_worktree", json!({"branch_name": "mine"}))]]).exits(0);
    turn(&[&[ask("Go on?"), write("a", "two\n"), delegate("coder", &[&[write("c", "")]])]]).exits(3);
    project.resume(&["--answer", "yes"]).exits(0);
    assert!(project.text("a") == "one\n" && !project.has("c"));
    let results = turn(&[&[call("exit_worktree", json!({})), read("a"), merge("mine"), read("a")]]).results();
    assert_eq!([&results[results.len() - 3], &results[results.len() - 1]], ["1\tone\n", "1\ttwo\n"]);
    assert!(project.has("c"));
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only debug builds have crash points")]
fn a_kill_at_any_point_of_a_worktrees_life_loses_no_work() {
    let crashes = (0..).take_while(|boundary: &u32| {
        let project = repository();
        let task = prompt(&[&[isolated("fix", &[edit("a", "one", "+one")])], &[merge("fix")]]);
        let ran = Started::new(
            project.command(&["run", "agent.yaml", "-p", &task]).env("HOST_CRASH_AT", boundary.to_string()),
        )
        .wait();
        if let Some(run) = project.json(&["runs", "list"]).get(0) {
            if run["status"] == "crashed" {
                assert_has!(project.resume(&[]).results()[1], "Merged fix.");
            }
            assert_eq!(
                (project.text("a"), branches(&project)),
                ("+one\n".into(), "main".into()),
                "boundary {boundary}"
            );
        }
        ran.code.is_none()
    });
    assert!(crashes.count() > 10);
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only debug builds have crash points")]
fn a_kill_as_an_unchanged_worktree_is_removed_fails_nobody_and_leaves_nothing() {
    let visit =
        [call("enter_worktree", json!({})), call("exit_worktree", json!({})), isolated("idle", &[read("a")])];
    let crashes = (0..).take_while(|boundary: &u32| {
        let project = repository();
        let mut command = project.command(&["run", "agent.yaml", "-p", &prompt(&[&visit])]);
        let ran = Started::new(command.env("HOST_CRASH_AT", boundary.to_string())).wait();
        if project.json(&["runs", "list"])[0]["status"] == "crashed" {
            let results = project.resume(&[]).results();
            assert_has!(results[1], "back in the main tree");
            assert_eq!(child_results(&results[2]), ["1\tone\n"], "boundary {boundary}");
            assert_eq!(branches(&project), "main", "boundary {boundary}");
        }
        ran.code.is_none()
    });
    assert!(crashes.count() > 10);
}

#[test]
fn a_conflict_gives_its_hunks_and_is_resolved_in_the_worktree() {
    let project = repository();
    let turn = |turns: Turns| project.run_with(&["--session", "s"], turns).results().pop().unwrap();
    let again = |calls: &[Value]| with(delegate("coder", &[calls]), json!({"from_run": "fix"}));
    turn(&[&[isolated("fix", &[write("a", "theirs\n")])]]);
    project.file("a", "ours\n").file("src/b", "two\n").commit();
    assert_has!(turn(&[&[merge("fix")]]), "Error[CONFLICT]", "+<<<<<<<", "+theirs", "from_run: fix");
    assert_has!(turn(&[&[again(&[write("c", "")])], &[merge("fix")]]), "has conflict markers");
    assert_eq!(project.text("a"), "ours\n");

    assert_has!(turn(&[&[again(&[write("a", "both\n")])], &[merge("fix")]]), "Merged fix");
    assert_eq!([project.text("a"), project.text("src/b")], ["both\n", "two\n"]);
    assert_eq!(project.git(&["status", "--porcelain"]), "");
    assert_lacks!(project.git(&["log", "--patch"]), "<<<<<<<");
}

#[test]
fn a_worktree_whose_folder_is_gone_is_merged_from_its_branch_or_not_at_all() {
    let project = repository();
    let turn = |calls: &[Value]| project.run_with(&["--session", "s"], &[calls]).results();
    turn(&[isolated("kept", &[write("a", "two\n")]), isolated("lost", &[write("c", "")])]);
    std::fs::remove_dir_all(project.path(".host/worktrees")).unwrap();
    project.git(&["update-ref", "-d", "refs/heads/lost"]);
    let results = turn(&[merge("kept"), merge("lost")]);
    let [.., kept, lost] = &results[..] else { panic!("{results:?}") };
    assert_has!(kept, "Merged kept");
    assert_has!(lost, "Error[NOT_FOUND]");
    assert!(project.text("a") == "two\n" && !project.has("c"));
}

#[test]
fn a_required_filter_keeps_plain_text_out_of_history_and_the_merge_says_so() {
    let project = repository();
    project.file(".gitattributes", "*.vault filter=crypt\n").commit();
    for (key, value) in [("clean", "tr a-z n-za-m"), ("required", "true")] {
        project.git(&["config", &format!("filter.crypt.{key}"), value]);
    }
    let results =
        project.run(&[&[isolated("fix", &[write("n.vault", "plainword")])], &[merge("fix")]]).results();
    for result in &results {
        assert_has!(result, "n.vault needs git's filter `crypt`");
    }
    assert_lacks!(project.git(&["log", "--all", "--patch"]), "plainword");
}

#[test]
fn a_worktrees_commit_is_the_users_and_branches_may_be_remote_or_named_host() {
    let project = repository();
    for args in [
        ["config", "user.name", "Owner"],
        ["config", "user.email", "owner@example.com"],
        ["branch", "host", "HEAD"],
    ] {
        project.git(&args);
    }
    project.git(&["update-ref", "refs/remotes/origin/release", "HEAD"]);
    project.file("a", "two\n").commit();
    let work = with(
        delegate("coder", &[&[write("c", "")]]),
        json!({"isolation": "worktree", "description": "Add c"}),
    );
    let range = call("git_read", json!({"view": "diff", "base": "release..main"}));
    let results =
        project.results(&[work, range, call("enter_worktree", json!({"base_branch": "release"})), read("a")]);
    let branch = Report::of(&results[0]).whole["worktree"]["branch"].as_str().unwrap().to_owned();
    assert_has!(
        project.git(&["log", "-1", "--format=%an: %B", &branch]),
        "Owner: Add c\n\n",
        "Wrote 0 bytes to c"
    );
    assert_has!(results[1], "-one\n+two");
    assert_eq!(results[3], "1\tone\n");
}
