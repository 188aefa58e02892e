//! A program against the Rust API of release 0.1.0. It must compile as it is.

use std::path::PathBuf;
use std::time::Duration;

use host::*;

pub async fn runs(config: PathBuf) -> Result<Vec<String>, Error> {
    let runner: Runner =
        Runner::builder(config).model(None).env_file(None).store(None).verify(None).build()?;
    let mut task = Task::new("Greet");
    (task.session, task.skills, task.subagent, task.attendance) =
        (None, Vec::new(), None, Attendance::Unattended);
    let mut run: Run = runner.run(task).await?;
    let (id, control): (RunId, Control) = (run.id().clone(), run.control());
    let mut seen = Vec::new();
    while let Some(event) = run.next_event().await {
        match (&event.kind, event.activity(), &event.child) {
            (EventKind::RunStart { agent, .. }, ..) => seen.push(agent.clone()),
            (EventKind::Interaction { interaction, .. }, ..) => {
                control.answer(&interaction.id, Answer::Reject)?
            }
            (_, Some(Activity::TextDelta { text, .. }), None) => seen.push(text::clean(text)),
            (_, _, Some(ChildLink { .. })) => control.cancel(),
            _ => control.leave(),
        }
    }
    let Outcome { status, usage, .. } = run.outcome().await;
    let runs: Runs = runner.runs()?;
    let RunTree { info: RunInfo { steps, .. }, .. } = runs.show(&id).await?;
    let Replay { replayed, .. } = runs.replay(&id).await?;
    let entries: Vec<LogEntry> = runs.log(&id, 0).await?;
    let has_prompt =
        entries.iter().any(|entry| matches!(&entry.kind, LogKind::User { text, .. } if text == "Greet"));
    let is_over = !runs.kill(&id).await? && runs.resume(&id, Resume::default()).await.is_err();
    let (listed, pruned) =
        (runs.list(RunFilter::default()).await?.len(), runs.prune(Duration::ZERO, false).await?);
    seen.push(format!("{status} {steps} {replayed} {listed} {pruned}"));
    seen.push((has_prompt && is_over && usage.tokens() > 0).to_string());
    Ok(seen)
}

#[expect(dead_code, reason = "only its types are checked")]
async fn the_rest(runner: Runner) -> Result<(), Error> {
    let CheckReport { root: AgentReport { .. }, .. } = runner.check().await?;
    let Diagnosis { .. } = runner.diagnose().await?;
    let _: Vec<Subagent> = runner.subagents().await?;

    let mut session: Session = runner.session("name", Task::default()).await?;
    session.settings().mode = QueueMode::Collect;
    let Receipt { .. } = session.send(Inbound::new("text")).await?;
    session.due().await;
    let _: (Run, Option<Run>) = (session.start_turn().await?, session.spawn("agent", "task").await?);

    let plugin =
        Standalone::new(Standalone::pull("oci://…").await?).workspace(".").allow_writes(true).network([])?;
    let Inspection { .. } = plugin.inspect(Some(&runner)).await?;
    let ToolOutcome { .. } = plugin.clone().call("tool", "{}").await?;
    let _: Builder = plugin.allow_commands(true).runner("provider/name");

    Server::bind(runner, ServerSettings::default()).await?.run(async {}).await
}
