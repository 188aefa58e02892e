//! A program against what release 0.2.0 added to the Rust API. It must compile as it is.

use std::path::{Path, PathBuf};

use host::*;

pub async fn runs(config: PathBuf) -> Result<Vec<String>, Error> {
    let runner = Runner::builder(config).max_cost(None).build()?;
    let runs = runner.runs()?;
    let _token: String = runs.add_user("bo", Role::Approver).await?;
    let mut task = Task::new("Finish");
    (task.input, task.page_context, task.output_schema, task.tool) = (None, None, None, None);
    (task.attachments, task.uploads, task.user) =
        (Vec::<String>::new(), Vec::<Attachment>::new(), UserId::default());
    let run = runner.run(task).await?;
    let id = run.id().clone();
    let Outcome { output, denied, .. } = run.outcome().await;

    let Changes { .. } = runs.changes(&id).await?;
    let ChangedFiles { .. } = runs.changed_files(&id).await?;
    let content = runs.file_content(&id, "diary.md").await?.unwrap_or_default();
    let has_diff = runs.file_diff(&id, "diary.md").await?.is_some();
    let Undo { .. } = runs.undo(&id).await?;
    let users: Vec<User> = runs.users().await?;
    let code =
        runs.resume(&id, Resume::default()).await.err().filter(|error| matches!(error, Error::State(_)));
    Ok(vec![
        String::from_utf8_lossy(&content).into(),
        format!(
            "{has_diff} {} {} {}",
            output.is_none(),
            denied.len(),
            code.is_some_and(|error| !error.code().is_empty())
        ),
        users.iter().any(|user| user.name.as_str() == "bo" && user.role == Role::Approver).to_string(),
    ])
}

#[expect(dead_code, reason = "only its types are checked")]
async fn the_rest(runner: Runner, runs: Runs, id: RunId, control: Control) -> Result<(), Error> {
    let _: (&str, Option<&str>, String, &Path) =
        (runner.name(), runner.description(), runner.model(), runner.workspace());
    let _: (Vec<SkillReport>, Option<String>) = (runner.skills()?, runner.expand_skill("/name")?);
    let _: Vec<Labels> = runner.file_labels()?.into_values().collect();
    let _: (usize, usize) = (runner.clear_file_labels("path".as_ref())?, runner.plugin_tools().await?.len());
    let login: Login = runner.log_in("server").await?;
    login.finish(&login.callback().await?).await?;
    let _: (&str, bool) = (login.address(), runner.log_out("server")?);

    let _: (bool, bool) = (control.steer("text").await?, control.has_ended());
    runs.leave_message(&id, "text").await?;
    let _: (Option<Outcome>, Vec<LogEntry>) = (runs.outcome(&id).await?, runs.log_page(&id, 0).await?);
    let open: Vec<Interaction> = runs.open_interactions(&id).await?;
    let _: (Option<InteractionInfo>, Response) =
        (runs.interaction(&open[0].id).await?, Response::new(Answer::Approve));
    let rules: Vec<ProjectRule> = runs.rules().await?;
    runs.remove_rule(&rules[0]).await?;
    runs.link_sender("name", "chat:1").await?;
    runs.unlink_sender("chat:1").await?;
    runs.remove_user("name").await?;
    let _: (f64, Vec<Spending>) =
        (runs.spent_today(&UserId::default()).await?, runs.spending(None, 7).await?);
    let _: (Vec<WorkerInfo>, usize) =
        (runs.workers().await?, runs.copy_to(&Runs::open_or_create(None)?).await?);

    let mut session = runner.session("name", Task::default()).await?;
    let _: (Vec<Turn>, Vec<RunInfo>) = (session.turns().await?, session.children().await?);
    session.set_model("provider/name").await?;
    let _: (Run, Undo) = (session.compact("focus").await?, session.undo(&id).await?);
    session.restart("other").await?;

    Standalone::new("plugin.wasm").allow_subagents(true).settings(None).check_settings().await
}
