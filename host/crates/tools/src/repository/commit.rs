//! `git_commit`.

use std::sync::Arc;
use std::time::Duration;

use host_core::grant::{CommandLine, CommandRules, Grant, Permission, Right};
use host_core::text::{clean, clip, one_line};
use host_core::types::{Content, DetailFormat, ErrorCode, ToolError};
use host_gate::{Approval, Authorization, Effect, EffectContext, Plan, Tool};
use host_os::command::{CommandRunner, Job};
use host_os::git::Commit;
use host_os::workspace::FileEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MAX_PATCH_BYTES;
use crate::exec::run_labelled;

const MAX_MESSAGE_BYTES: usize = 64 << 10;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GitCommit {
    /// A short subject, and after an empty line the reason for the change.
    message: String,
    /// The files and folders to commit. If omitted, every change that you may write, the person's too.
    paths: Option<Vec<String>>,
}

impl Effect for GitCommit {
    const RIGHT: Right = Right::new("git.commit", "git_commit", "group:git");
    const CHANGES_FILES: bool = true;
    type Output = Content;

    fn subject(&self) -> String {
        one_line(self.message.lines().next().unwrap_or_default(), 200)
    }

    fn plan(&self, context: &EffectContext) -> Result<Plan<Content>, ToolError> {
        let grant = context.grant();
        let message = clean(&self.message);
        if message.trim().is_empty() || message.len() > MAX_MESSAGE_BYTES || self.paths == Some(Vec::new()) {
            return Err(ErrorCode::InvalidArguments.error(
                "`message` must have text and fit in 64 KiB, and `paths` must name a file or be left out",
            ));
        }
        if grant.writes == Permission::Deny {
            return Err(
                ErrorCode::Denied.error("this is a write, and permissions.writes is deny; do without it")
            );
        }
        // No command can commit, so a rule against `git commit` is meant for this.
        let as_command =
            CommandLine { may_run: vec![format!("git commit -m {message}")], ..CommandLine::default() };
        let rules: Vec<_> =
            grant.commands.iter().map(|rules| CommandRules { only: None, ..rules.clone() }).collect();
        if let Some(cause) = as_command.denial(&rules) {
            return Err(ErrorCode::Denied.error(format!("{cause}; leave the commit to the person")));
        }
        let paths = self.paths.clone().unwrap_or(vec![".".into()]);
        let paths: Vec<_> =
            paths.iter().map(|path| context.workspace.resolve(path)).collect::<Result<_, _>>()?;
        let checkout = context.commands.git.checkout(context.agent_mode.worktree())?;
        if checkout.is_in_mid_operation() {
            return Err(ErrorCode::Conflict.error(
                "a merge or a rebase is under way here, so nothing was committed. In a worktree, it is committed when you end",
            ));
        }
        let commit = checkout.plan_commit(&paths, grant)?;
        context.workspace.note_repository("committed");
        if commit.is_empty() {
            // A crash may have come between a commit and its record.
            let id = checkout.last_commit_with(&message).ok_or_else(|| {
                ErrorCode::NotFound.error("there is no change to commit; git_read shows the status")
            })?;
            return Ok(Plan::Done(format!("Committed {id:.12}. Nothing is left to commit.").into()));
        }

        let hooks = commit.hooks.join(" and ");
        if !hooks.is_empty() && (grant.execute == Permission::Deny || context.commands.is_native()) {
            return Err(ErrorCode::Denied.error(format!(
                "git's {hooks} hook must pass, and there is no sandbox for you to run it in; leave the commit to the person"
            )));
        }
        let describe = |cause| {
            let after =
                if hooks.is_empty() { String::new() } else { format!("run git's {hooks} hook, and ") };
            let patch = checkout.patch_of(&commit, grant).unwrap_or_else(|error| error.message);
            let detail = format!(
                "{message}\n\n{}\n{}",
                commit.summary,
                clip(&patch, MAX_PATCH_BYTES, "Approval covers them too.")
            );
            let summary = format!("{after}commit: {}", self.subject());
            Ok(Approval::new(cause, summary, &(&commit.parent, &commit.tree, &message, &hooks))
                .showing(DetailFormat::Diff, detail))
        };
        let authorization = match grant.execute {
            _ if as_command.must_be_asked(&rules) => {
                Authorization::NeedsApproval(describe("permissions.commands asks for `git commit`")?)
            }
            Permission::Confirm if !hooks.is_empty() => {
                Authorization::NeedsApproval(describe("permissions.execute is confirm")?)
            }
            _ => Authorization::to_write(grant.writes, describe)?,
        };
        Ok(Plan::once_cleared(authorization, true, make(Arc::new(context.clone()), commit, message)))
    }
}

impl Tool for GitCommit {
    const RUNS_GIT: bool = true;
    const DESCRIPTION: &'static str = "Commits changes to the current branch, under the person's name. Look at the status \
        first, and name `paths` if it shows changes that are not yours.";

    fn is_usable(grant: &Grant, service: &CommandRunner) -> bool {
        super::can_change(grant, service)
    }
}

async fn make(context: Arc<EffectContext>, commit: Commit, message: String) -> Result<Content, ToolError> {
    for hook in &commit.hooks {
        run_hook(&context, hook, &commit, &message).await?;
    }
    let committing = tokio::task::spawn_blocking(move || {
        context.workspace.label_history()?;
        let id =
            context.commands.git.checkout(context.agent_mode.worktree())?.make_commit(&commit, &message)?;
        if context.agent_mode.worktree().is_none() {
            context.note_changes([FileEvent::Other(format!("the commit {id:.12}"))]);
        }
        Ok(format!("Committed {id:.12}.\n{}", clip(&commit.summary, 4000, "")).into())
    });
    committing.await.map_err(|error| ErrorCode::Failed.error(error))?
}

/// In the sandbox, with its changes dropped, since it may run what an agent wrote.
async fn run_hook(
    context: &EffectContext,
    hook: &str,
    commit: &Commit,
    message: &str,
) -> Result<(), ToolError> {
    let argument = if hook == "commit-msg" { "-- /tmp/message" } else { "" };
    let command = format!(
        r#"cat >/tmp/message && cp "$INDEX" /tmp/index && GIT_INDEX_FILE=/tmp/index git hook run {hook} {argument}"#
    );
    let commands = context.commands.clone();
    let scope = context.scope.clone();
    let layer = tokio::task::spawn_blocking(move || {
        commands.why_no_layer(&scope).is_none().then(|| commands.create_layer().ok())?
    });
    let job = Job {
        layer: layer.await.ok().flatten(),
        also: vec![commit.index()],
        env: vec![("INDEX".into(), commit.index().to_string_lossy().into())],
        stdin: format!("{}\n", message.trim()).into(),
        timeout: Duration::from_secs_f64(context.commands.settings.timeout_seconds),
        uses_workspace_programs: true,
        ..Job::new(command, context.scope.clone())
    };
    let output = run_labelled(context, job, None).await?;
    if output.exit_code != 0 {
        let cause = format!("git's {hook} hook did not pass in the sandbox, so nothing was committed");
        return Err(ErrorCode::Failed.error(format!("{cause}: {}", output.text())));
    }
    Ok(())
}
