//! `host runs diff` and `undo`.

use crate::support::*;

fn repository() -> Project {
    let project =
        Project::new("tools: {builtin: ['*']}\nsubagents: {}\npermissions: {writes: allow, execute: allow}");
    project.file(".gitignore", "out\n").file("a", "one\n").file("b", "one\n").file("dir/c", "one\n");
    project.script("tool", "true").link("link", "a").commit();
    project
}

#[test]
fn changes_by_tools_commands_children_and_merges_are_shown_and_taken_back() {
    let project = repository();
    let isolated = with(
        delegate("coder", &[&[write("merged/m", "MERGED\n")]]),
        json!({"isolation": "worktree", "branch_name": "w"}),
    );
    let command =
        sh("echo THREE > a; rm -r dir tool; ln -sfn b link; printf '\\0' > binary; mkdir out; touch out/o");
    let turns: Turns = &[
        &[isolated, write("a", "TWO\n"), write("new/deep/n", "NEW\n"), write("@scratch/s", "SCRATCH")],
        &[
            call("merge_worktree", json!({"run": "w"})),
            command,
            delegate("coder", &[&[edit("b", "one", "CHILD")]]),
        ],
    ];
    let child = Report::of(&project.run(turns).results().pop().unwrap()).id;
    let run = project.last_run();
    let diff = project.host(&["runs", "diff", &run]).exits(0);
    assert_has!(
        diff.stdout,
        "-one\n+THREE\n",
        "+NEW",
        "+MERGED",
        "+CHILD",
        "--- a/dir/c",
        "+[a link to b]",
        "[binary content"
    );
    assert_lacks!(diff.stdout, "TWO", "SCRATCH");
    assert_eq!(project.json(&["runs", "diff", &child])["files"].as_array().unwrap().len(), 1);

    let undone = project.host(&["runs", "undo", &run]).exits(0);
    assert_has!(undone.stderr, "Not undone: the commits of w", "Not undone: files that git ignores: out");
    project.git(&["reset", "--quiet", "HEAD~"]);
    assert_eq!(project.git(&["status", "--porcelain"]), "");
    assert!(!project.has("new") && !project.has("merged"));
    assert_has!(project.host(&["runs", "undo", &run]).exits(0).stderr, "No file was left");
}

#[test]
fn ignored_data_that_a_command_destroys_is_named_in_the_question_and_restored() {
    let project = repository();
    project.patch("agent.yaml", &[("writes: allow", "writes: confirm")]);
    project.file(".gitignore", "data/\n*.db\nbuilt/\n").file("data/rows", "rows").file("app.db", "tables");
    project.file("built/CACHEDIR.TAG", "").file("built/o", "old");
    let clean = with(sh("rm -r data; echo > app.db; echo new > built/o"), json!({"write": true}));
    assert_has!(
        project.run(&[&[clean]]).exits(3).stderr,
        "data: 1 file(s) that git ignores, 1 deleted",
        "app.db: 1 file(s) that git ignores, 1 overwritten"
    );
    project.resume(&["--approve"]).exits(0);
    assert_has!(project.host(&["runs", "undo", &project.last_run()]).exits(0).stderr, "git ignores: built");
    assert_eq!(
        ["data/rows", "app.db", "built/o"].map(|path| project.text(path)),
        ["rows", "tables", "new\n"]
    );
}

#[test]
fn a_file_that_something_else_has_changed_is_spared() {
    let project = repository();
    let calls = [
        write("a", "two\n"),
        edit("b", "one", "two"),
        write("dir/c", ""),
        write("new/n", ""),
        ask("Go on?"),
        edit("b", "two", "three"),
    ];
    project.run(&[&calls]).exits(3);
    project.file("b", "two\nmine\n").resume(&["--answer", "yes"]).exits(0);
    project.file("a", "mine\n").file("new/mine", "");
    let undone = project.host(&["runs", "undo", &project.last_run()]).exits(1).stdout;
    assert_has!(
        undone,
        "spared a: something else has changed it",
        "spared b",
        "restored dir/c",
        "restored new/n"
    );
    assert_eq!(
        ["a", "b", "dir/c", "new/mine"].map(|path| project.text(path)),
        ["mine\n", "three\nmine\n", "one\n", ""]
    );
}

#[test]
fn a_run_that_is_at_work_is_not_undone() {
    let project = repository();
    let run = project.start(&[], &[&[write("a", "two\n")], &[hang()]]);
    wait_until("it has written", || project.text("a") == "two\n");
    assert_has!(project.host(&["runs", "undo", &project.last_run()]).exits(2).stderr, "is running");
    run.interrupt();
    project.host(&["runs", "undo", &project.last_run()]).exits(0);
    assert_eq!(project.text("a"), "one\n");
}

#[test]
fn a_piped_chat_undoes_an_earlier_turn_and_an_empty_pipe_is_pointed_out() {
    let project = repository();
    let piped = |input: &str, args: &[&str]| {
        let shell = ["-c", "printf \"$0\" | \"$@\"", input];
        Started::new(&mut project.wrapped("/bin/sh", &shell, args)).wait().exits(0)
    };
    let task = prompt(&[&[edit("a", "one", "two")]]);
    assert_has!(piped("", &["run", "--session", "s", "-p", &task]).stderr, "the piped input is empty");
    assert_eq!(project.text("a"), "two\n");
    piped("/undo\n", &["chat", "--session", "s"]);
    assert_eq!(project.text("a"), "one\n");
}

#[test]
fn at_a_terminal_prune_deletes_nothing_without_an_age() {
    let project = repository();
    project.run(&[&[edit("a", "one", "two")]]).exits(0);
    project.terminal(&["runs", "prune"]).exp_string("add --older-than").unwrap();
    assert_eq!(project.count("runs"), 1);
}

#[test]
fn a_saved_diff_applies_with_its_line_ends_and_hides_no_character() {
    let project = repository();
    project.file("dos", "one\r\ntwo\r\n").commit();
    project.run(&[&[edit("dos", "two", "2")]]).exits(0);
    project.file("../patch", project.host(&["runs", "diff", &project.last_run()]).stdout);
    project.git(&["apply", "--reverse", "../patch"]);
    assert_eq!(project.text("dos"), "one\r\ntwo\r\n");
    project.run(&[&[write("a", "\u{202e}one\n")]]).exits(0);
    assert_has!(project.host(&["runs", "diff", &project.last_run()]).stdout, r"+\u{202e}one");
}

#[test]
fn output_stays_ignored_beside_a_change_in_a_submodule() {
    let project = repository();
    let head = project.git(&["rev-parse", "HEAD"]);
    project.file("sub/kept", "").git(&[
        "update-index",
        "--add",
        "--cacheinfo",
        &format!("160000,{},sub", head.trim()),
    ]);
    project.run(&[&[sh("echo built > out; echo source > sub/new")]]).exits(0);
    let diff = project.host(&["runs", "diff", &project.last_run()]).stdout;
    assert_has!(diff, "+source");
    assert_lacks!(diff, "+built");
}

#[test]
fn a_folder_of_ignored_data_is_restored_whole_and_what_is_not_kept_is_counted() {
    let project = repository();
    project.file(".gitignore", "data/\nout/\n");
    for number in 0..250 {
        project.file(&format!("data/{number}"), "rows").file(&format!("out/{number}"), "old");
    }
    project.results(&[sh("rm -r data; for file in out/*; do echo new > $file; done")]);
    let undone = project.host(&["runs", "undo", &project.last_run()]).exits(0);
    assert_eq!(std::fs::read_dir(project.path("data")).unwrap().count(), 250);
    assert_has!(undone.stderr, "out/", "50 deleted or overwritten files were not kept");
}
