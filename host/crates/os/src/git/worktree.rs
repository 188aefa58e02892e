//! Git worktrees, each on a branch of its own, in a folder that the host owns.
//!
//! A grant keeps its paths in a worktree. Only the place where those paths are opened moves.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use bstr::ByteSlice;
use host_core::grant::Grant;
use host_core::text::{clip, one_line};
use host_core::types::{ErrorCode, Move, ToolError, WorktreeReport};
use host_linux::Flock;
use serde::{Deserialize, Serialize};

use super::{Checkout, Git, as_path, failed, fields};
use crate::built_folders::{is_cache, is_installed};

const MAX_SUMMARY_BYTES: usize = 4000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Worktree {
    pub path: PathBuf,
    pub branch: String,
    /// The commit that it started from.
    pub base: String,
    /// The folder that it was made from.
    top: PathBuf,
    /// The uncommitted changes that were left behind.
    unseen_changes: usize,
}

impl Worktree {
    /// Where a path of a grant's lies in the worktree.
    pub fn locate(&self, path: &Path) -> PathBuf {
        self.path.join(path.strip_prefix(&self.top).unwrap_or("outside the repository".as_ref()))
    }

    /// While this is held, the worktree is not removed.
    pub fn occupy(&self) -> Result<Flock, ToolError> {
        let gone = || {
            ErrorCode::NotFound.error(format!(
                "the worktree of {} has been removed, as it is once merged or if unchanged",
                self.branch
            ))
        };
        Flock::shared(&self.pointer()).ok().filter(|_| self.pointer().exists()).ok_or_else(gone)
    }

    /// For commands, since build tools would take one worktree's results for another's.
    pub fn cache(&self) -> PathBuf {
        self.path.with_extension("cache")
    }

    pub fn unseen_note(&self) -> Option<String> {
        let count = self.unseen_changes;
        (count > 0).then(|| format!("The worktree started from the last commit, so it lacks the uncommitted changes in {count} file(s)."))
    }

    /// For a worktree whose agent was ended while it waited.
    pub fn as_left(&self) -> Option<WorktreeReport> {
        let notes = vec!["It is kept as it was left, with nothing committed.".into()];
        let report = WorktreeReport {
            path: Some(self.path.clone()),
            branch: self.branch.clone(),
            changes: String::new(),
            notes,
        };
        self.pointer().exists().then_some(report)
    }

    /// Points a worktree and its repository at each other again, after both have moved. `git worktree repair` would
    /// follow the old paths, and so change the original of a project that was copied.
    pub fn relink(&self, moved: &Move) -> io::Result<()> {
        let pointer = match fs::read_to_string(self.pointer()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            pointer => pointer?,
        };
        let metadata = moved.apply(pointer.trim_start_matches("gitdir:").trim().as_ref());
        if !metadata.starts_with(&moved.to) && metadata.is_absolute() {
            return Err(io::Error::other("its repository has not moved with it"));
        }
        if metadata.is_absolute() {
            fs::write(metadata.join("gitdir"), format!("{}\n", self.pointer().display()))?;
            fs::write(self.pointer(), format!("gitdir: {}\n", metadata.display()))?;
        }
        Ok(())
    }

    pub fn is_whole(&self) -> bool {
        self.mark().exists()
    }

    /// Written last and removed first, so it tells a whole worktree from one that a crash cut off.
    fn mark(&self) -> PathBuf {
        self.path.with_extension("made")
    }

    pub(super) fn name(&self) -> Cow<'_, str> {
        self.path.file_name().unwrap_or_default().to_string_lossy()
    }

    fn pointer(&self) -> PathBuf {
        self.path.join(".git")
    }
}

impl Git {
    fn worktrees(&self) -> PathBuf {
        self.workspace.join(".host/worktrees")
    }

    /// Git's list of worktrees is not safe from two changes at once.
    fn lock_worktrees(&self) -> Result<Flock, ToolError> {
        let folder = self.worktrees();
        let prepared = fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(".gitignore"), "*\n"));
        prepared.and_then(|()| Flock::exclusive(&folder)).map_err(|error| failed(&folder, &error))
    }

    /// Checks what [`Self::make`] would do, and changes nothing. `name` belongs to one call of one run.
    pub fn plan_worktree(
        &self,
        from: Option<&Worktree>,
        name: &str,
        branch: Option<&str>,
        base: Option<&str>,
        grant: &Grant,
    ) -> Result<Worktree, ToolError> {
        let origin = self.checkout(from)?;
        let path = self.worktrees().join(name);
        let base = origin.commit(base.unwrap_or("HEAD"))?;
        let branch = match branch {
            Some(branch) => branch.into(),
            // A branch can't lie below another.
            None if origin.commit("refs/heads/host").is_ok() => format!("host-{name}"),
            None => format!("host/{name}"),
        };
        let is_valid = origin.run(["check-ref-format", &format!("refs/heads/{branch}")]).is_ok();
        if !is_valid || branch.starts_with('-') || ["HEAD", "@"].contains(&&*branch) {
            return Err(ErrorCode::InvalidArguments
                .error(format!("`{}` can't name a branch; write it like fix/login", one_line(&branch, 80))));
        }
        // A branch named like a tag or a remote's branch would be taken for it.
        if origin.commit(&branch).is_ok() && !path.exists() {
            return Err(ErrorCode::Conflict
                .error(format!("`{branch}` exists already; choose another `branch_name`, or leave it out")));
        }
        let folder = origin.pathspec(&grant.workspace);
        let listed =
            origin.run([OsStr::new("ls-tree"), "-d".as_ref(), base.as_ref(), "--".as_ref(), folder])?;
        if folder != "." && !listed.starts_with(b"040000") {
            return Err(ErrorCode::Failed
                .error("nothing in this workspace is committed, so a worktree would be empty"));
        }
        let unseen_changes = origin.status(&grant.workspace, grant)?.len();
        Ok(Worktree { path, branch, base, top: origin.top.into(), unseen_changes })
    }

    pub fn make_unless_whole(&self, worktree: &Worktree) -> Result<(), ToolError> {
        if worktree.is_whole() { Ok(()) } else { self.make(worktree) }
    }

    /// Plans a worktree that has been removed once more, from today's last commit.
    pub fn renew(
        &self,
        from: Option<&Worktree>,
        worktree: &Worktree,
        grant: &Grant,
    ) -> Result<Worktree, ToolError> {
        self.plan_worktree(from, &worktree.name(), Some(&worktree.branch), None, grant)
    }

    pub fn make(&self, worktree: &Worktree) -> Result<(), ToolError> {
        // A crash cut off its making or its removal, so it holds no work.
        if worktree.path.exists() {
            self.remove(worktree)?;
        }
        let _lock = self.lock_worktrees()?;
        let args = ["worktree", "add", "--quiet", "--no-track", "-b", &worktree.branch].map(OsStr::new);
        self.checkout(None)?
            .run(args.into_iter().chain([worktree.path.as_os_str(), worktree.base.as_ref()]))?;
        fs::write(worktree.mark(), "").map_err(|error| failed(&worktree.path, &error))
    }

    /// Commits what an agent has changed, and removes the worktree if it is unchanged.
    pub fn settle(&self, worktree: &Worktree, grant: &Grant, message: &str) -> WorktreeReport {
        let settled = || {
            let Ok(occupied) = worktree.occupy() else { return Ok((String::new(), None)) };
            let checkout = self.checkout(Some(worktree))?;
            let head = checkout.commit_changes(grant, message)?;
            drop(occupied);
            if head == worktree.base {
                return Ok((String::new(), self.remove_if_idle(worktree)?));
            }
            let summary = checkout.diff_of(&[&worktree.base, &head], "--stat=120", &grant.workspace, grant);
            let is_detached = checkout.commit(&format!("refs/heads/{}", worktree.branch)).ok() != Some(head);
            let note = is_detached.then_some("Its last commit is not on its branch.");
            Ok::<_, ToolError>((summary.unwrap_or_else(|error| error.message), note))
        };
        let (changes, note) = match settled() {
            Ok((changes, note)) => (changes, note.map(String::from)),
            Err(error) => (String::new(), Some(format!("It is kept as it is, since {}.", error.message))),
        };
        WorktreeReport {
            path: worktree.pointer().exists().then(|| worktree.path.clone()),
            branch: worktree.branch.clone(),
            changes: clip(changes.trim_end(), MAX_SUMMARY_BYTES, "").into(),
            notes: note.into_iter().chain(worktree.unseen_note()).collect(),
        }
    }

    /// Gives the reason, if it is kept.
    pub fn remove_if_idle(&self, worktree: &Worktree) -> Result<Option<&'static str>, ToolError> {
        let status = [
            "status",
            "--porcelain",
            "-z",
            "--ignored",
            "--untracked-files=normal",
            "--ignore-submodules=all",
        ];
        let is_rebuildable = |entry: &[u8]| {
            let path = worktree.path.join(as_path(&entry[3..]));
            let has = |mark: &str| path.join(mark).exists();
            is_cache(&path, has) || is_installed(&path, has)
        };
        if !worktree.pointer().exists() {
            return Ok(Some("Its folder is gone, and its branch is kept."));
        }
        let Some(_alone) = Flock::try_exclusive(&worktree.pointer()) else { return Ok(Some(IN_USE)) };
        if !fields(&self.checkout(Some(worktree))?.run(status)?).all(is_rebuildable) {
            return Ok(Some("It is kept, since it has files that are ignored or not committed."));
        }
        self.remove(worktree).map(|()| None)
    }

    /// Deletes the worktree and its branch, whatever they hold.
    pub fn discard(&self, worktree: &Worktree) -> Result<Option<&'static str>, ToolError> {
        match Flock::try_exclusive(&worktree.pointer()) {
            Some(_alone) => self.remove(worktree).map(|()| None),
            None => Ok(Some(IN_USE)),
        }
    }

    fn remove(&self, worktree: &Worktree) -> Result<(), ToolError> {
        let _lock = self.lock_worktrees()?;
        let main = self.checkout(None)?;
        let branch = format!("refs/heads/{}", worktree.branch);
        // A branch that has been moved elsewhere holds work that this worktree doesn't.
        let head = self.checkout(Some(worktree))?.commit("HEAD").unwrap_or_else(|_| worktree.base.clone());
        // The folder goes last, so that `make` finds whatever a crash leaves.
        let _ = (fs::remove_file(worktree.mark()), fs::remove_dir_all(worktree.cache()));
        main.attempt(["update-ref", "-d", &branch, &head], &[])?;
        let args = ["worktree", "remove", "--force", "--force"].map(OsStr::new);
        main.run(args.into_iter().chain([worktree.path.as_os_str()])).map(drop)
    }
}

const IN_USE: &str = "It is kept, since another agent is working in it.";

impl Checkout<'_> {
    /// Gives the new head.
    fn commit_changes(&self, grant: &Grant, message: &str) -> Result<String, ToolError> {
        let commit = self.plan_commit(std::slice::from_ref(&grant.workspace), grant)?;
        let is_merging = self.commit("MERGE_HEAD").is_ok();
        if is_merging {
            let checked = self.attempt(
                ["diff", "--no-ext-diff", "--no-textconv", "--check", &commit.parent, &commit.tree],
                &[],
            )?;
            if checked.stdout.contains_str("leftover conflict marker") {
                return Err(ErrorCode::Conflict.error("it still has conflict markers"));
            }
        }
        if commit.is_empty() && !is_merging { Ok(commit.parent) } else { self.make_commit(&commit, message) }
    }
}
