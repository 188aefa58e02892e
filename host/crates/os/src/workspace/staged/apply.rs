//! Moving a command's changes into the workspace. Each step can be repeated, so after a crash the rest follows.
//! What a step replaces stays in the layer, so after an error all can be taken back.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fs, io};

use cap_std::fs::{Dir, PermissionsExt};
use host_core::text::one_line;
use host_core::types::{ErrorCode, ToolError};
use host_linux::Flock;

use super::{ChangeSet, Class, Operation, Step, names};
use crate::built_folders::is_cache;
use crate::git::Git;
use crate::workspace::history::{FileEvent, MAX_FILE_BYTES};

/// Of one command's ignored files. More that are overwritten are most likely a build's.
const MAX_OVERWRITTEN_KEPT: usize = 200;
const MAX_DELETED_KEPT: usize = 20_000;
/// They must leave the history room for source files.
const MAX_IGNORED_BYTES_KEPT: u64 = 256 << 20;

impl ChangeSet {
    /// Keeps out git, and other processes' commands. This blocks.
    pub fn lock(&self, git: &Git) -> Result<[Flock; 2], ToolError> {
        let lock = || {
            Ok([Flock::shared(git.lock_of(self.workspace.root.worktree.as_ref()))?, self.layer.take_turn()?])
        };
        lock().map_err(|error: io::Error| {
            ErrorCode::Failed.error(format!("the workspace can't be locked: {error}"))
        })
    }

    /// What `host runs undo` needs. Call it before [`Self::apply`]. This blocks.
    pub fn events(&self) -> Vec<FileEvent> {
        let Some(history) = self.workspace.history() else { return Vec::new() };
        let (at_risk, lost) = self.ignored_data_at_risk();
        let (sources, output): (Vec<_>, Vec<_>) =
            self.steps.iter().partition(|step| step.class == Class::Source || at_risk.contains(step.path()));
        let mut events = Vec::new();
        // A path that was a file and is now a folder, or the reverse, has two steps.
        for path in BTreeSet::from_iter(sources.into_iter().map(Step::path)) {
            // Below a folder that takes a link's place, the lower path would lead through that link.
            let old = self.lower().join(path);
            let is_direct = old.parent().is_some_and(|folder| host_config::real_path(folder) == folder);
            let before = if is_direct { history.keep(&old) } else { None };
            let new = self.layer.file("upper").join(path);
            let is_direct = new.parent().is_some_and(|folder| host_config::real_path(folder) == folder);
            let after = if is_direct { history.keep(&new) } else { None };
            events.push(history.changed(&self.top.join(path), before, after));
        }
        if !output.is_empty() {
            let loss = if lost > 0 {
                format!("; of those, {lost} deleted or overwritten files were not kept")
            } else {
                String::new()
            };
            events.push(FileEvent::Other(format!("files that git ignores: {}{loss}", names(output))));
        }
        events
    }

    /// The ignored files that it deletes or overwrites, such as a database. Git has no copy of those either.
    /// Also gives how many more there are, past the limits.
    fn ignored_data_at_risk(&self) -> (BTreeSet<&Path>, usize) {
        let lower = self.lower();
        let mut caches = BTreeMap::new();
        let mut is_cache = |folder: &Path| {
            let is_tagged = || is_cache(folder, |mark| lower.join(folder).join(mark).exists());
            *caches.entry(folder.to_owned()).or_insert_with(is_tagged)
        };
        let (mut kept, mut lost) = (BTreeSet::new(), 0);
        let (mut overwritten_room, mut deleted_room) = (MAX_OVERWRITTEN_KEPT, MAX_DELETED_KEPT);
        let mut bytes = 0;
        let ignored = self.steps.iter().filter(|step| step.class == Class::Output);
        for step in ignored.filter(|step| !step.path().ancestors().any(&mut is_cache)) {
            let Ok(old) = lower.join(step.path()).symlink_metadata() else { continue };
            let is_deleted = matches!(step.operation, Operation::Remove | Operation::RemoveFolder);
            let room = if is_deleted { &mut deleted_room } else { &mut overwritten_room };
            // Of a larger one the history keeps only the name.
            let size = if old.len() > MAX_FILE_BYTES { 0 } else { old.len() };
            if *room > 0 && bytes + size <= MAX_IGNORED_BYTES_KEPT {
                *room -= 1;
                bytes += size;
                kept.insert(step.path());
            } else {
                lost += usize::from(!old.is_dir());
            }
        }
        (kept, lost)
    }

    /// Leaves its agent's labels on what it writes. Call it before [`Self::apply`]. This blocks.
    pub fn label(&self) -> Result<(), ToolError> {
        let written = self
            .steps
            .iter()
            .filter(|step| matches!(step.operation, Operation::Put | Operation::MakeFolder { .. }));
        self.workspace.label(written.map(|step| self.top.join(&step.path)))
    }

    /// Calls `after_step` between the steps. This blocks.
    pub fn apply(&self, after_step: impl Fn()) -> Result<(), ToolError> {
        let opened = fs::create_dir_all(self.layer.file("replaced"))
            .and_then(|()| Dir::open_ambient_dir(self.layer.file("."), cap_std::ambient_authority()));
        let layer = opened
            .map_err(|error| ErrorCode::Failed.error(format!("its changes can't be applied: {error}")))?;
        for (index, step) in self.steps.iter().enumerate() {
            if let Err(error) = self.apply_step(&layer, index, step) {
                for (index, step) in self.steps[..=index].iter().enumerate().rev() {
                    let _ = self.revert_step(&layer, index, step);
                }
                let name = one_line(&step.path().to_string_lossy(), 200);
                return Err(ErrorCode::Failed.error(format!("{name} can't be changed: {error}")));
            }
            after_step();
        }
        let sources = self.steps.iter().filter(|step| step.class == Class::Source);
        for folder in BTreeSet::from_iter(sources.filter_map(|step| step.path().parent())) {
            let _ = self
                .workspace
                .open_folder(&self.top.join(folder))
                .and_then(|folder| folder.open(".")?.sync_all());
        }
        self.workspace.forget_guarded(
            self.steps
                .iter()
                .filter(|step| step.class != Class::Dependency)
                .map(|step| self.top.join(&step.path)),
        );
        Ok(())
    }

    fn apply_step(&self, layer: &Dir, index: usize, step: &Step) -> io::Result<()> {
        let target = self.top.join(&step.path);
        let (parent, name) = self.workspace.split(&target)?;
        let replaced = format!("replaced/{index}");
        let folder = match self.workspace.open_folder(parent) {
            // An earlier attempt has removed it, and may have put a file in its place.
            Err(_) if matches!(step.operation, Operation::Remove | Operation::RemoveFolder) => return Ok(()),
            folder => folder?,
        };
        let is_folder = folder.symlink_metadata(name).ok().map(|found| found.is_dir());
        match (step.operation, is_folder) {
            (Operation::Remove, Some(false)) => folder.rename(name, layer, replaced),
            (Operation::RemoveFolder, Some(true)) => folder.remove_dir(name),
            (Operation::Remove | Operation::RemoveFolder, _) | (Operation::MakeFolder { .. }, Some(true)) => {
                Ok(())
            }
            (Operation::MakeFolder { mode }, _) => {
                folder.create_dir(name)?;
                folder.set_permissions(name, PermissionsExt::from_mode(mode))
            }
            (Operation::Put, _) if self.upper(step).symlink_metadata().is_err() => Ok(()),
            (Operation::Put, _) => {
                // By a second name, so that the file is never missing.
                if is_folder == Some(false) && layer.symlink_metadata(&replaced).is_err() {
                    folder
                        .hard_link(name, layer, &replaced)
                        .or_else(|_| folder.rename(name, layer, &replaced))?;
                }
                layer.rename(Path::new("upper").join(&step.path), &folder, name)
            }
        }
    }

    fn revert_step(&self, layer: &Dir, index: usize, step: &Step) -> io::Result<()> {
        let target = self.top.join(&step.path);
        let (parent, name) = self.workspace.split(&target)?;
        let folder = self.workspace.open_folder(parent)?;
        match step.operation {
            Operation::RemoveFolder => return folder.create_dir(name),
            Operation::MakeFolder { .. } => return folder.remove_dir(name),
            Operation::Put if self.upper(step).symlink_metadata().is_err() => {
                folder.rename(name, layer, Path::new("upper").join(&step.path))?;
            }
            Operation::Put | Operation::Remove => {}
        }
        layer.rename(format!("replaced/{index}"), &folder, name)
    }
}
