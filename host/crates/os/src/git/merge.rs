//! Merging a worktree's commits. The result is made and judged apart from any files, and then the
//! target moves forward to it in one step.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use bstr::ByteSlice;
use host_core::grant::Grant;
use host_core::text::{clip, one_line};
use host_core::types::{ErrorCode, ToolError};
use host_linux::free_bytes;

use super::{Checkout, Git, STATUS, Worktree, as_path, failed, fields};

const SUBMODULE_MODE: &[u8] = b"160000";
const LINK_MODE: &[u8] = b"120000";
const MAX_CONFLICTS_SHOWN: usize = 20;
const BLOCK_BYTES: u64 = 4096;
/// For folders, refs and the store.
const SPARE_BYTES: u64 = 1 << 20;

pub struct Merge {
    /// The target's head, and the worktree's.
    pub sides: [String; 2],
    tree: String,
    pub summary: String,
    /// The guarded files that it changes.
    pub guarded: Vec<String>,
    /// All that it changes, as grants know them.
    pub paths: Vec<PathBuf>,
    /// The files that conflict. If there are any, `tree` has their markers.
    conflicts: Vec<PathBuf>,
    source: Worktree,
    target: Option<Worktree>,
}

impl Merge {
    pub fn has_conflicts(&self) -> bool {
        !self.conflicts.is_empty()
    }
}

fn reflog_action(source: &Worktree) -> String {
    format!("merge {} ({})", source.branch, source.name())
}

impl Git {
    /// Whether `source` was merged into `target` and then removed. Git's reflog tells.
    pub fn has_merged(&self, source: &Worktree, target: Option<&Worktree>) -> Result<bool, ToolError> {
        let into = self.checkout(target)?;
        let entries = into.line(["reflog", "--format=%gs", "--max-count=1000"]).unwrap_or_default();
        Ok(!source.is_whole() && entries.lines().any(|entry| entry.starts_with(&reflog_action(source))))
    }

    /// Fails unless it would change only what `grant` may.
    pub fn plan_merge(
        &self,
        source: &Worktree,
        target: Option<&Worktree>,
        grant: &Grant,
    ) -> Result<Merge, ToolError> {
        let into = self.checkout(target)?;
        let ours = into.commit("HEAD")?;
        let theirs = match source.occupy() {
            Ok(_occupied) => self.checkout(Some(source))?.committed_head(source, grant)?,
            // Its folder has been deleted, and its branch has the work.
            Err(gone) => into.commit(&format!("refs/heads/{}", source.branch)).map_err(|_| gone)?,
        };
        let merged = into.attempt(
            ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", &ours, &theirs],
            &[],
        )?;
        let output = match merged.code {
            Some(1) if !merged.stdout.is_empty() => merged.stdout,
            Some(129) => {
                return Err(
                    ErrorCode::Failed.error("merging needs git 2.38 or later; the operator can upgrade it")
                );
            }
            _ => merged.output()?,
        };
        let tree = fields(&output).next().unwrap_or_default().to_str_lossy().into_owned();
        let conflicts: Vec<_> = fields(&output).skip(1).map(|name| as_path(name).to_owned()).collect();
        let guarded =
            if conflicts.is_empty() { into.check_changes(&ours, &tree, grant)? } else { Vec::new() };
        let names = into.run(["diff-tree", "-r", "-t", "-z", "--no-renames", "--name-only", &ours, &tree])?;
        let paths = fields(&names)
            .map(|name| into.top.join(as_path(name)))
            .filter(|path| path.starts_with(&grant.workspace) && *path != grant.workspace)
            .collect();
        let summary = into.diff_of(&[&ours, &tree], "--stat=120", &grant.workspace, grant);
        let summary = clip(&summary.unwrap_or_else(|_| "many files".into()), 4000, "").into();
        Ok(Merge {
            sides: [ours, theirs],
            tree,
            summary,
            guarded,
            paths,
            conflicts,
            source: source.clone(),
            target: target.cloned(),
        })
    }

    pub fn patch_of(&self, merge: &Merge, grant: &Grant) -> Result<String, ToolError> {
        self.checkout(None)?.diff_of(&[&merge.sides[0], &merge.tree], "--patch", &grant.workspace, grant)
    }

    /// For a merge that conflicts: begins the opposite merge in its worktree, and gives the error with the hunks.
    pub fn mark_conflicts(&self, merge: &Merge, grant: &Grant) -> ToolError {
        let mark = || {
            let _occupied = merge.source.occupy()?;
            let source = self.checkout(Some(&merge.source))?;
            let _lock = source.lock()?;
            let [ours, theirs] = &merge.sides;
            let mark = source.own_file("MERGE_HEAD")?;
            std::fs::write(&mark, format!("{ours}\n")).map_err(|error| failed(&mark, &error))?;
            source
                .run(["read-tree", "-m", "-u", theirs, &merge.tree])
                .inspect_err(|_| drop(source.run(["merge", "--quit"])))
        };
        let branch = &merge.source.branch;
        let advice = match mark() {
            Ok(_) => format!(
                "Your files are unchanged. The worktree now has both sides between conflict markers: have a sub-agent \
                 resolve them with `from_run: {branch}`, and merge again"
            ),
            Err(_) => {
                "Nothing was changed. Have the work done again in a new worktree, or report this".into()
            }
        };
        let Ok(into) = self.checkout(merge.target.as_ref()) else { return ErrorCode::Conflict.error(advice) };
        let paths = into.list(merge.conflicts.iter().map(|name| name.as_os_str().as_bytes()), grant);
        let hunks = merge.conflicts.iter().take(MAX_CONFLICTS_SHOWN).filter_map(|name| {
            into.diff_of(&[&merge.sides[0], &merge.tree], "--patch", &into.top.join(name), grant).ok()
        });
        let hunks: String = hunks.collect();
        ErrorCode::Conflict
            .error(format!("{branch} conflicts in {paths}. {advice}.\n{}", clip(&hunks, 8000, "")))
    }

    /// Gives the reason, if the merged worktree is kept.
    pub fn merge(&self, merge: &Merge) -> Result<Option<&'static str>, ToolError> {
        let into = self.checkout(merge.target.as_ref())?;
        let [ours, theirs] = &merge.sides;
        let lock = into.lock()?;
        if into.commit("HEAD")? != *ours {
            return Err(ErrorCode::Conflict
                .error("a commit was made meanwhile, and nothing was changed; merge again"));
        }
        let contains = |later, earlier| into.run(["merge-base", "--is-ancestor", earlier, later]).is_ok();
        let commit = match (contains(ours, theirs), contains(theirs, ours)) {
            (true, _) => ours.clone(),
            (_, true) => theirs.clone(),
            _ => into.commit_tree(&merge.tree, &[ours, theirs], &format!("Merge {}", merge.source.branch))?,
        };
        into.require_space(ours, &commit)?;
        let flags =
            ["--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures", "--no-squash"];
        let mut command = into.command()?;
        command
            .env("GIT_REFLOG_ACTION", reflog_action(&merge.source))
            .args(["merge", "--quiet"])
            .args(flags)
            .arg(&commit);
        into.execute(&mut command, &[])?.output()?;
        drop(lock);
        Ok(self.remove_if_idle(&merge.source).unwrap_or(Some("It is kept, since it could not be removed.")))
    }
}

impl Checkout<'_> {
    /// Fails if a merge of that commit would leave some of the work in `worktree` behind.
    fn committed_head(&self, worktree: &Worktree, grant: &Grant) -> Result<String, ToolError> {
        let _lock = self.lock()?;
        let left = self.changed_files(std::slice::from_ref(&grant.workspace), grant)?;
        self.refuse_filtered(&left, grant)?;
        if !left.is_empty() || self.is_in_mid_operation() {
            return Err(ErrorCode::Conflict.error(format!(
                "{0} has conflict markers or changes that are not committed, so nothing was merged: {1}. Have a \
                 sub-agent finish them with `from_run: {0}`",
                worktree.branch,
                self.list(fields(&left), grant)
            )));
        }
        self.commit("HEAD")
    }

    /// Git writes file by file, so a full disk would leave a merge half done.
    fn require_space(&self, from: &str, to: &str) -> Result<(), ToolError> {
        let changes = self.line(["diff-tree", "-r", "--no-renames", "--diff-filter=d", from, to])?;
        let ids: String =
            changes.lines().filter_map(|line| Some(format!("{}\n", line.split(' ').nth(3)?))).collect();
        let sizes = self.attempt(["cat-file", "--batch-check=%(objectsize)"], ids.as_bytes())?.output()?;
        let files: u64 =
            sizes.to_str_lossy().lines().map(|size| size.parse().unwrap_or(0) + BLOCK_BYTES).sum();
        let index = self.own_file("index")?;
        let needed = files + index.metadata().map_or(0, |index| index.len()) + SPARE_BYTES;
        if free_bytes(self.folder).is_ok_and(|free| free < needed) {
            return Err(ErrorCode::Failed.error(format!(
                "the merge needs {} MiB of free disk, so nothing was changed; the person must free some",
                needed.div_ceil(1 << 20)
            )));
        }
        Ok(())
    }

    /// Gives the guarded files among them.
    fn check_changes(&self, ours: &str, tree: &str, grant: &Grant) -> Result<Vec<String>, ToolError> {
        let changes =
            self.run(["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", ours, tree])?;
        let changes: Vec<_> = fields(&changes).collect();
        let mut guarded = Vec::new();
        for [modes, name] in changes.as_chunks().0 {
            let target = self.top.join(as_path(name));
            let is_link = modes.split_str(" ").nth(1) == Some(LINK_MODE);
            let why = match (self.shown(name, grant), grant.write_permission(&target)) {
                (None, _) => "a path that is hidden or outside your workspace".into(),
                (Some(path), Err(refusal)) => format!("{path}, and {refusal}"),
                (Some(path), _)
                    if modes.split_str(" ").take(2).any(|mode| mode.ends_with(SUBMODULE_MODE)) =>
                {
                    format!("the submodule {path}")
                }
                (Some(path), _) if is_link && grant.pins(&target) => {
                    format!("{path}, which bounds an agent, to a link")
                }
                (Some(path), _) => {
                    guarded.extend(grant.guards(&target).then_some(path));
                    continue;
                }
            };
            return Err(ErrorCode::Denied
                .error(format!("the merge would change {why}. Nothing was changed; report this")));
        }

        let _lock = self.lock()?;
        let changed: HashSet<_> = changes.iter().skip(1).step_by(2).copied().collect();
        self.refuse_filtered(
            &changed.iter().flat_map(|&name| [name, b"\0"]).collect::<Vec<_>>().concat(),
            grant,
        )?;
        let status = self.run(STATUS)?;
        let overlap: Vec<_> =
            fields(&status).map(|entry| &entry[3..]).filter(|name| changed.contains(name)).collect();
        if overlap.is_empty() {
            return Ok(guarded);
        }
        let advice = "Nothing was changed. The person must commit or stash them first";
        Err(ErrorCode::Conflict
            .error(format!("there are uncommitted changes in {}. {advice}", self.list(overlap, grant))))
    }

    fn list<'a>(&self, names: impl IntoIterator<Item = &'a [u8]>, grant: &Grant) -> String {
        let names = names
            .into_iter()
            .map(|name| self.shown(name, grant).unwrap_or("a path that you can't see".into()));
        one_line(&names.collect::<Vec<_>>().join(", "), 1000)
    }
}
