//! `host run -p` with something on its standard input.

use std::io::{PipeWriter, Write};

use crate::support::*;

/// The writer is the test's own, as that of a caller that leaves a pipe open.
fn with_open_pipe(project: &Project, turns: Turns) -> (Started, PipeWriter) {
    let (reader, writer) = std::io::pipe().unwrap();
    (Started::new(project.command(&["run", "agent.yaml", "-p", &prompt(turns)]).stdin(reader)), writer)
}

fn after(project: &Project, producer: &str, flags: &[&str]) -> Ran {
    let pipeline = format!("({producer}) | \"$0\" \"$@\"");
    let args = [&["run", "agent.yaml", "-p", "Review"], flags].concat();
    Started::new(&mut project.wrapped("sh", &["-c", &pipeline], &args)).wait()
}

#[test]
fn a_pipelines_output_follows_the_prompt_even_if_it_is_slow() {
    for producer in ["echo +one; echo +two", "sleep 4; echo +one; sleep 4; echo +two"] {
        let project = Project::new("");
        after(&project, producer, &[]).exits(0);
        assert_eq!(project.mock.last().user_texts(), ["Review\n\n+one\n+two"]);
    }
}

#[test]
fn a_pipeline_that_stays_silent_is_refused_unless_the_flag_says_to_wait() {
    let refused = Project::new("");
    let waited = Project::new("");
    std::thread::scope(|scope| {
        scope.spawn(|| after(&waited, "sleep 25; echo late", &["--stdin"]).exits(0));
        assert_has!(after(&refused, "sleep 25; echo late", &[]).exits(2).stderr, "add --stdin");
    });
    assert_eq!((refused.mock.count(), waited.mock.last().user_texts()), (0, vec!["Review\n\nlate".into()]));
}

#[test]
fn an_idle_pipe_does_not_hang_a_run() {
    let project = Project::new("");
    let (started, _writer) = with_open_pipe(&project, &[]);
    assert_has!(started.wait().exits(0).stderr, "the input pipe is open and idle");
}

#[test]
fn input_that_comes_too_late_is_no_success() {
    let project = Project::new("");
    let (started, mut writer) = with_open_pipe(&project, &[&[project.once("go"), say("Fine.")]]);
    wait_until("the run has started", || project.mock.count() == 1);
    writeln!(writer, "late").unwrap();
    project.file("go", "");
    assert_has!(started.wait().exits(1).stderr, "the model never saw it");
}

#[test]
fn a_task_whose_attachment_is_refused_reaches_no_model() {
    let project = Project::new("");
    project.file(".env", "KEY=1").file("../outside.txt", "mine");
    for file in [".env", "../outside.txt"] {
        assert_has!(
            project.host(&["run", "-p", "Sum up", "--attach", file]).exits(1).stderr,
            "can't be attached"
        );
    }
    assert!(project.mock.requests().is_empty());
}
