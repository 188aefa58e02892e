//! `host run`, `resume` and `replay`.

use anyhow::Result;
use host::*;
use host_config::Source;
use host_core::text::count;

use super::Exit;
use super::input::{Input, Wait};
use super::options::{Always, Global, ResumeArgs, TaskArgs, TurnArgs};
use super::output::{note, print, print_json};
use super::watcher::Watcher;

pub async fn run(runner: &Runner, args: TaskArgs, turn: TurnArgs, global: &Global) -> Result<Exit> {
    let TaskArgs { prompt, stdin, attachments, output_schema } = args;
    if turn.session.is_some() && runner.runs()?.name().is_none() {
        return Err(Error::Request("--session needs a store, and `session.backend` is none".into()).into());
    }
    let output_schema =
        output_schema.map(|path| Source::read(&path)?.parse()).transpose().map_err(Error::from)?;
    let input =
        Input::read(if stdin || prompt.is_none() { Wait::ForTheEnd } else { Wait::WhileItFlows }).await?;
    let watcher = Watcher::new(global, turn.unattended)?;
    let skill = prompt.as_deref().map(|prompt| runner.expand_skill(prompt)).transpose()?.flatten();
    let mut task = watcher.task(skill.or(prompt).unwrap_or_default(), &turn);
    task.input = Some(input.text().into());
    task.output_schema = output_schema;
    for path in attachments {
        let missing = |error| Error::Request(format!("--attach {}: {error}", path.display()));
        task.attachments.push(path.canonicalize().map_err(missing)?.to_string_lossy().into());
    }
    let run = runner.run(task).await?;
    Ok(input.judge(watcher.finish(run, &runner.runs()?).await?))
}

pub async fn resume(runs: &Runs, args: ResumeArgs, global: &Global) -> Result<Exit> {
    let watcher = Watcher::new(global, args.unattended)?;
    let mut resume = Resume::default();
    let approval = match args.always {
        None => Answer::Approve,
        Some(Always::Session) => Answer::Always(RuleScope::Session),
        Some(Always::Project) => Answer::Always(RuleScope::Project),
    };
    let rejection = args.reject.then(|| Answer::rejection(args.reason.clone()));
    resume.reason = args.reason;
    resume.answer = args.answer.map(Answer::Text).or(args.approve.then_some(approval)).or(rejection);
    resume.interaction = args.interaction.as_deref().map(Into::into);
    resume.attendance = watcher.attendance;
    resume.env_file = args.env_file;
    resume.model = args.model;
    let id = args.run.as_str().into();
    match (runs.resume(&id, resume.clone()).await, resume.answer.take()) {
        (Err(Error::State(StateError::RunningElsewhere { .. })), Some(answer)) => {
            let mut response = Response::new(answer);
            response.reason = resume.reason;
            runs.decide(&runs.choose_interaction(&id, resume.interaction).await?, response).await?;
            note(&format!(
                "{id} has the answer, and goes on in its own process. Ctrl-C ends only this wait."
            ));
            watcher.wait_for(&id, runs).await
        }
        (run, _) => watcher.finish(run?, runs).await,
    }
}

pub async fn replay(runs: &Runs, id: &str, global: &Global) -> Result<Exit> {
    let replay = runs.replay(&id.into()).await?;
    if global.json {
        print_json(&replay)?;
    } else if replay.status == Status::Completed && replay.divergences.is_empty() {
        print(&replay.text)?;
    }
    for Divergence { agent, run_id, message, .. } in &replay.divergences {
        note(&format!("divergence in {agent} ({run_id}): {message}"));
    }
    let runs = count(replay.replayed as u64, "run");
    let divergences = count(replay.divergences.len() as u64, "divergence");
    note(&format!("replayed {runs} with {divergences}; the recorded status is {}", replay.status));
    Ok(if replay.divergences.is_empty() { Exit::Completed } else { Exit::Failed })
}
