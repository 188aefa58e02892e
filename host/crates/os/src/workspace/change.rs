//! Replacing a file: planned first, then applied all at once.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use host_core::grant::Permission;
use host_core::text::clip;
use host_core::types::{Digest, ErrorCode, ToolError};
use serde::{Deserialize, Serialize};

use super::history::{Content, FileEvent, Snapshot};
use super::replace::{Locked, Overtaken};
use super::{MAX_FILE_BYTES, Version, Versions, Workspace, failure, length_within};
use crate::git::Worktree;

const MAX_DIFF_BYTES: usize = 256 << 10;
/// What even an empty file takes of a disk.
const NEW_FILE_BYTES: usize = 4096;

/// A change that the grant allows, at once or once confirmed.
pub struct FileChange {
    pub permission: Permission,
    pub intent: FileIntent,
    /// The version that the agent knows afterwards, unless it has missed a change.
    pub seen: Option<Version>,
    workspace: Workspace,
    versions: Option<Arc<Versions>>,
    before: Option<Locked>,
    after: Vec<u8>,
}

/// What a change is made from.
#[derive(Clone, Copy, PartialEq)]
pub enum Basis {
    /// The file as it is now.
    Current,
    /// What its author remembers of the file.
    Memory,
}

/// Enough to tell later, from the file alone, whether a change happened.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct FileIntent {
    path: PathBuf,
    #[serde(rename = "copy", default, skip_serializing_if = "Option::is_none")]
    worktree: Option<Worktree>,
    before: Option<Digest>,
    after: Digest,
}

pub enum Settled {
    Happened,
    NotHappened,
    /// Something else has changed the file since.
    Unknown,
}

impl Workspace {
    /// Plans to replace `path` by what `rewrite` makes of its bytes, which are `None` for a new file.
    pub fn change(
        &self,
        path: &str,
        basis: Basis,
        versions: Option<&Arc<Versions>>,
        rewrite: impl FnOnce(Option<&[u8]>) -> Result<Vec<u8>, ToolError>,
    ) -> Result<FileChange, ToolError> {
        if let (Cow::Owned(special), inner) = self.route(path) {
            return special.change(inner, basis, versions, rewrite);
        }
        let target = self.resolve(path)?;
        let denied = |why: &dyn std::fmt::Display| {
            ErrorCode::Denied
                .error(format!("{path} may not be changed: {why}. Report the change that you would make"))
        };
        if self.grant.hides(&target, false) {
            return Err(denied(
                &"files of its name may hold secrets, and the operator has not listed it in permissions.unhide",
            ));
        }
        let permission =
            self.grant_for_changes().write_permission(&target).map_err(|refusal| denied(&refusal))?;
        if path.ends_with('/') {
            return Err(failure(path, &io::ErrorKind::IsADirectory.into()));
        }
        let before = self.lock(&target).map_err(|error| failure(path, &error))?;
        if basis == Basis::Current {
            self.note_file(&target);
        }
        let file = self.identify(&target);
        let current = before.as_ref().map(|old| Digest::of(&old.bytes));
        let expected = versions.filter(|_| basis == Basis::Memory).and_then(|seen| seen.expected(&file));
        let typed = target.with_file_name(Path::new(path).file_name().unwrap_or_default());
        let is_look_alike = || typed != target && self.look_alike(&typed).as_deref() == target.file_name();
        if basis == Basis::Memory && expected.is_none() && is_look_alike() {
            return Err(ErrorCode::Conflict.error(format!(
                "{path} reads the same as {}, which exists. Nothing was written: read that first, or choose another name",
                self.shown(&target)
            )));
        }
        // To make a file again that has been deleted loses nothing.
        if let Some(now) = current.as_ref().filter(|_| expected.is_some_and(|seen| seen != current)) {
            return Err(conflict(path, now));
        }
        let after = rewrite(before.as_ref().map(|old| &*old.bytes))?;
        if self.lays_out_git_folder(&target, &after) {
            return Err(denied(&"git would take its folder for a repository, and obey the config there"));
        }
        if after.len() as u64 > MAX_FILE_BYTES {
            return Err(ErrorCode::TooLarge
                .error(format!("{path} would pass {} MiB; split it", MAX_FILE_BYTES >> 20)));
        }
        let written = Digest::of(&after);
        let keeps_up = versions.is_some_and(|seen| seen.keeps_up(&file, &current, basis == Basis::Memory));
        Ok(FileChange {
            permission,
            seen: keeps_up.then(|| Version { file, content: Some(written.clone()) }),
            intent: FileIntent {
                path: target,
                worktree: self.root.worktree.clone(),
                before: current,
                after: written,
            },
            workspace: self.clone(),
            versions: versions.cloned(),
            before,
            after,
        })
    }

    /// First removes the bytes that wait under `staging_name`, so that a process which was only paused can't go on.
    pub fn settle(&self, intent: &FileIntent, staging_name: Option<&str>) -> Settled {
        let view = self
            .special_dir_holding(&intent.path)
            .unwrap_or_else(|| self.in_worktree(intent.worktree.clone()));
        match staging_name.map(|name| view.remove_staged(&intent.path, name)) {
            Some(Err(_)) => return Settled::Unknown,
            // If that fails, the next change says that the file is locked.
            Some(Ok(true)) if self.locks_late => drop(view.break_lock(&intent.path)),
            _ => {}
        }
        match view.grant.can_read(&intent.path, false).then(|| view.digest(&intent.path)) {
            Some(Ok(Some(digest))) if digest == intent.after => Settled::Happened,
            Some(Ok(digest)) if digest == intent.before => Settled::NotHappened,
            _ => Settled::Unknown,
        }
    }

    /// `None` if there is no such file.
    pub(super) fn digest(&self, path: &Path) -> io::Result<Option<Digest>> {
        match self.open_resolved(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            file => {
                let file = file?;
                length_within(&file, MAX_FILE_BYTES)?;
                Digest::of_reader(io::Read::take(file, MAX_FILE_BYTES)).map(Some)
            }
        }
    }
}

/// With the version, by which a plugin tells a file that goes on changing from one that it has not read again.
fn conflict(path: &str, now: &Digest) -> ToolError {
    ErrorCode::Conflict.error(format!(
        "{path} has changed since you read it, to version {}. Nothing was written: read it again from its start, \
         and make your change to that",
        &now.as_str()[..8]
    ))
}

impl FileChange {
    /// Such as "create docs/a.md". The path is the real one, from the root's workspace.
    pub fn summary(&self) -> String {
        let path = self.workspace.root.labelled(&self.intent.path);
        let worktree = self
            .intent
            .worktree
            .as_ref()
            .map(|worktree| format!(" on the branch {}", worktree.branch))
            .unwrap_or_default();
        format!("{} {path}{worktree}", if self.before.is_some() { "change" } else { "create" })
    }

    pub fn diff(&self) -> String {
        let before = self.before.as_ref().map_or(&[][..], |old| &old.bytes);
        if before.contains(&0) || self.after.contains(&0) {
            return format!("binary content: {} bytes become {}\n", before.len(), self.after.len());
        }
        let before = String::from_utf8_lossy(before);
        let after = String::from_utf8_lossy(&self.after);
        let diff =
            similar::TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&*before, &*after);
        clip(&diff.unified_diff().to_string(), MAX_DIFF_BYTES, "Approval covers them too.").into()
    }

    /// Whether something with more authority obeys the file.
    pub fn is_guarded(&self) -> bool {
        self.workspace.grant_for_changes().guards(&self.intent.path)
    }

    /// How much more of the disk it takes.
    pub fn growth(&self) -> u64 {
        let grown = |old: &Locked| self.after.len().saturating_sub(old.bytes.len());
        self.before.as_ref().map_or(NEW_FILE_BYTES + self.after.len(), grown) as u64
    }

    /// What `host runs undo` needs. Call it before [`Self::apply`]. This blocks.
    pub fn events(&self) -> Vec<FileEvent> {
        let Some(history) = self.workspace.history() else { return Vec::new() };
        let path = &self.intent.path;
        let before = history.keep(path);
        let mode = if let Some(Snapshot::File { mode, .. }) = before { mode } else { 0o644 };
        let after = history.keep_content(Content::of_file(self.after.clone(), mode));
        let new_folders = path.ancestors().skip(1).take_while(|folder| !folder.exists());
        let new_folders = new_folders.map(|folder| history.changed(folder, None, Some(Snapshot::Folder)));
        new_folders.chain([history.changed(path, before, Some(after))]).collect()
    }

    /// The new bytes wait under `staging_name` while `confirm` is asked.
    pub fn apply(
        &self,
        staging_name: &str,
        confirm: impl FnOnce() -> io::Result<()>,
    ) -> Result<(), ToolError> {
        let workspace = &self.workspace;
        let FileIntent { path, after, .. } = &self.intent;
        let failed = |error: io::Error| failure(&workspace.shown(path), &error);
        workspace.label([path.clone()])?;
        if let Err(Overtaken) = workspace
            .replace(path, self.before.as_ref(), &self.after, staging_name, confirm)
            .map_err(failed)?
        {
            let now = workspace.digest(path).map_err(failed)?;
            return Err(conflict(&workspace.shown(path), now.as_ref().unwrap_or(after)));
        }
        workspace.forget_guarded([path.clone()].into_iter());
        if let Some(versions) = &self.versions {
            let version = Version { file: workspace.identify(path), content: Some(after.clone()) };
            versions.note_write(version, self.seen.is_some());
        }
        Ok(())
    }
}
