//! `merge_worktree`.

use host_core::grant::{Grant, Right};
use host_core::text::{clip, one_line};
use host_core::types::{Content, DetailFormat, ToolError};
use host_gate::{Approval, Authorization, Effect, EffectContext, ModeUpdate, Plan, Tool};
use host_os::command::CommandRunner;
use host_os::workspace::FileEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MergeWorktree {
    /// The `child_run_id` of the sub-agent that worked there, or the worktree's branch.
    run: String,
}

impl Effect for MergeWorktree {
    const RIGHT: Right = Right::new("worktree", "merge_worktree", "group:git");
    const CHANGES_FILES: bool = true;
    type Output = Content;

    fn subject(&self) -> String {
        self.run.clone()
    }

    fn plan(&self, context: &EffectContext) -> Result<Plan<Content>, ToolError> {
        let source = context.agent_mode.find_kept(&self.run)?.clone();
        let service = context.commands.clone();
        context.workspace.note_repository("merged into");
        // A crash may have come between a merge and its record.
        if service.git.has_merged(&source, context.agent_mode.worktree())? {
            let text =
                format!("Merged {}. Nothing is left to merge, and the worktree is removed.", source.branch);
            if context.agent_mode.worktree().is_none() {
                context.note_changes([FileEvent::Other(format!(
                    "the merge of {}, which a crash parted from its record; `git reflog` has it",
                    source.branch
                ))]);
            }
            return Ok(Plan::Done(text.into()));
        }
        let merge = service.git.plan_merge(
            &source,
            context.agent_mode.worktree(),
            &context.workspace.grant_for_changes(),
        )?;
        if merge.has_conflicts() {
            let grant = context.workspace.grant().clone();
            // It changes only the worktree.
            let mark = move || Err(service.git.mark_conflicts(&merge, &grant));
            return Ok(Plan::update_mode(Authorization::WITHIN_GRANT, mark));
        }
        let guarded = one_line(&merge.guarded.join(", "), 200);
        let mut summary = format!("merge {}", source.branch);
        if !guarded.is_empty() {
            summary += &format!(", which changes {guarded}");
        }
        let authorization = Authorization::to_change(context.grant().writes, !guarded.is_empty(), |cause| {
            let patch = service.git.patch_of(&merge, context.grant()).unwrap_or_else(|error| error.message);
            let detail = format!(
                "{}\n{}",
                merge.summary,
                clip(&patch, super::MAX_PATCH_BYTES, "Approval covers them too.")
            );
            Ok(Approval::new(cause, summary, &merge.sides).showing(DetailFormat::Diff, detail))
        })?;
        let context = context.clone();
        Ok(Plan::update_mode(authorization, move || {
            let (merged, events) = context.workspace.watch(&merge.paths, || service.git.merge(&merge));
            let commits = events
                .first()
                .filter(|_| merged.is_ok())
                .map(|_| FileEvent::Other(format!("the commits of {}", source.branch)));
            context.note_changes(events.into_iter().chain(commits));
            let why_kept = merged?;
            let changes = if merge.summary.is_empty() { "It changed nothing.\n" } else { &merge.summary };
            let text = format!(
                "Merged {}.\n{changes}{}",
                source.branch,
                why_kept.unwrap_or("The worktree is removed.")
            );
            let update: ModeUpdate = Box::new(move |agent_mode| {
                agent_mode.kept.retain(|(_, kept)| why_kept.is_some() || *kept != source)
            });
            Ok((text.into(), update))
        }))
    }
}

impl Tool for MergeWorktree {
    const RUNS_GIT: bool = true;
    const DESCRIPTION: &'static str = "Merges the work in a worktree into the branch that you are on. On a conflict, \
        your files stay as they are, and you are told how to resolve it.";

    fn is_usable(grant: &Grant, service: &CommandRunner) -> bool {
        super::can_change(grant, service)
    }
}
