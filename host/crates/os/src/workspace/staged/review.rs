//! Judging a command's changes against the grant, and showing them to a person.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use host_core::grant::{Grant, WriteRefusal, is_git_metadata};
use host_core::text::{clip, one_line};
use host_core::types::{ErrorCode, ToolError};
use host_linux::open_regular;

use super::{ChangeSet, Class, Operation, Step, names};
use crate::built_folders::{holds_dependencies, is_cache};
use crate::git::Git;
use crate::harmless::Harmless;
use crate::workspace::history::{Content, unified_diff};

const MAX_DIFF_BYTES: usize = 256 << 10;
const MAX_SHOWN_FILE_BYTES: u64 = 4 << 20;
const BLOCK_BYTES: u64 = 4096;

/// What the gate must know of changes that the grant allows.
pub struct Review {
    /// The files among them that always need approval, if there are any.
    pub guarded: Option<String>,
    /// How much more of the disk they take, without ignored output.
    pub growth: u64,
}

impl ChangeSet {
    pub(super) fn classify(&mut self, git: &Git) {
        let Ok(checkout) = git.checkout(self.workspace.root.worktree.as_ref()) else { return };
        let folders =
            self.steps.iter().flat_map(|step| step.path().ancestors().skip(usize::from(!step.is_folder())));
        let folders: BTreeSet<_> = folders.filter(|folder| *folder != Path::new("")).collect();
        let grant = &self.workspace.grant;
        let is_built = |folder: &&Path| {
            let path = self.top.join(folder);
            let has = |mark: &str| {
                [self.layer.file("upper"), self.lower()]
                    .iter()
                    .any(|top| top.join(folder).join(mark).is_file())
            };
            (holds_dependencies(folder, has) || has("CACHEDIR.TAG"))
                && !grant.guards(&path)
                && !grant.hides(&path, true)
        };
        let mut candidates: Vec<_> = folders.into_iter().filter(is_built).map(Path::to_owned).collect();
        let as_folder = |folder: &Path| self.top.join(folder).join("");
        let ignored = checkout.ignored_among(candidates.iter().map(|folder| as_folder(folder)));
        candidates.retain(|folder| ignored.contains(&self.top.join(folder)));
        let dependencies = BTreeSet::from_iter(candidates);
        let is_dependency = |step: &Step| step.path().ancestors().any(|above| dependencies.contains(above));

        let others = self.steps.iter().filter(|step| !is_dependency(step));
        let others = others
            .map(|step| if step.is_folder() { as_folder(step.path()) } else { self.top.join(&step.path) });
        let ignored = checkout.ignored_among(others);
        for step in &mut self.steps {
            if is_dependency(step) {
                step.class = Class::Dependency;
            } else if ignored.contains(&self.top.join(&step.path)) {
                step.class = Class::Output;
            }
        }
    }

    /// Takes out the ignored output and the caches outside `writable`, so that a test run is not refused for them.
    /// False if nothing is left.
    pub fn drop_unwritable_output(&mut self) -> bool {
        let writable = &self.workspace.grant.writable;
        let upper = self.layer.file("upper");
        let is_cache = |folder: &Path| is_cache(folder, |mark| upper.join(folder).join(mark).exists());
        self.steps.retain(|step| {
            let path = self.top.join(&step.path);
            writable.covers(&path)
                || writable.iter().any(|inner| inner.starts_with(&path))
                || step.class == Class::Source && !step.path().ancestors().any(is_cache)
        });
        !self.steps.is_empty()
    }

    /// Fails unless the grant allows every change, and nothing else has changed the same files. This blocks.
    pub fn review(&self) -> Result<Review, ToolError> {
        let grant = self.workspace.grant_for_changes();
        let mut in_git_folder = HashMap::new();
        for step in &self.steps {
            let path = self.top.join(&step.path);
            let is_in_git_folder = *in_git_folder
                .entry(step.path().parent())
                .or_insert_with(|| self.workspace.lays_out_git_folder(&path, b""));
            let refusal = match is_in_git_folder || is_git_metadata(step.path()) {
                true => Some("git would take its folder for a repository, and obey the config there".into()),
                false => self.refusal(step, &path, &grant),
            };
            if let Some(why) = refusal {
                let name = one_line(&step.path().to_string_lossy(), 200);
                return Err(
                    ErrorCode::Denied.error(format!("the command changed {name}, which it may not: {why}"))
                );
            }
        }
        self.check_conflicts()?;

        let guarded: Vec<_> = self.steps.iter().filter(|step| self.is_guarded(step, &grant)).collect();
        let size = |file: PathBuf| file.symlink_metadata().map(|found| found.len());
        let sources = self.steps.iter().filter(|step| step.class == Class::Source);
        let growth =
            sources.map(|step| match (size(self.upper(step)), size(self.lower().join(&step.path))) {
                (Ok(new), Ok(old)) => new.saturating_sub(old),
                (new, _) => new.map_or(0, |bytes| bytes + BLOCK_BYTES),
            });
        Ok(Review { guarded: (!guarded.is_empty()).then(|| names(guarded)), growth: growth.sum() })
    }

    fn is_guarded(&self, step: &Step, grant: &Grant) -> bool {
        step.class != Class::Dependency && !step.is_folder() && grant.guards(&self.top.join(&step.path))
    }

    fn refusal(&self, step: &Step, path: &Path, grant: &Grant) -> Option<String> {
        let is_public = || {
            Harmless::by_name(path) == Some(Harmless::Certificate)
                && open_regular(&self.upper(step)).is_ok_and(|file| Harmless::Certificate.describes(file))
        };
        let mut rules = grant.hide.iter().filter(|hide| hide.covers(path, step.is_folder()));
        let is_hidden = rules.any(|hide| {
            !hide.rule.is_for_secrets()
                || step.class != Class::Dependency && !(grant.hides_only_by_name(path) && is_public())
        });
        if is_hidden || !path.starts_with(&grant.workspace) || self.workspace.is_of_a_store(path) {
            return Some("that name is hidden by the operator".into());
        }
        let makes_folder = matches!(step.operation, Operation::MakeFolder { .. });
        match grant.write_permission(path) {
            Err(WriteRefusal::NotWritable)
                if makes_folder && grant.writable.iter().any(|inner| inner.starts_with(path)) =>
            {
                None
            }
            Err(refusal) => Some(refusal.to_string()),
            Ok(_) if grant.pins(path) && self.redirects(step) => {
                Some("it holds a protected file, or bounds an agent".into())
            }
            Ok(_) => None,
        }
    }

    /// Whether paths that lead through this step's could then lead elsewhere.
    fn redirects(&self, step: &Step) -> bool {
        step.operation == Operation::RemoveFolder
            || self.upper(step).is_symlink()
            || self.lower().join(&step.path).is_symlink()
    }

    /// Ignored output may be written by several commands at once, and the last one's stays.
    pub fn check_conflicts(&self) -> Result<(), ToolError> {
        let lower = self.lower();
        let has_changed = |step: &&Step| match lower.join(&step.path).symlink_metadata() {
            Ok(found) => self.layer.predates(&found) && !(found.is_dir() && step.is_folder()),
            Err(_) => false,
        };
        let changed: Vec<_> =
            self.steps.iter().filter(|step| step.class == Class::Source).filter(has_changed).collect();
        if changed.is_empty() {
            return Ok(());
        }
        Err(ErrorCode::Conflict.error(format!(
            "something else changed {} after the command began; run it again",
            names(changed)
        )))
    }

    /// It completes "the agent wants to".
    pub fn summary(&self) -> String {
        let branch = self
            .workspace
            .root
            .worktree
            .as_ref()
            .map(|worktree| format!(" on the branch {}", worktree.branch));
        format!("keep a command's changes to {}{}", names(&self.steps), branch.unwrap_or_default())
    }

    /// Each file's diff, with the guarded ones first, and a count of what git ignores. This blocks.
    pub fn diff(&self) -> String {
        let grant = self.workspace.grant_for_changes();
        let files = self.steps.iter().filter(|step| !step.is_folder());
        let (mut shown, output): (Vec<_>, Vec<_>) =
            files.partition(|step| step.class == Class::Source || self.is_guarded(step, &grant));
        shown.sort_by_cached_key(|step| (!self.is_guarded(step, &grant), step.path()));

        let mut counts = BTreeMap::<_, [usize; 3]>::new();
        let lower = self.lower();
        for step in output {
            let [all, deleted, overwritten] =
                counts.entry(step.path().iter().next().unwrap_or_default()).or_default();
            *all += 1;
            *deleted += usize::from(step.operation == Operation::Remove);
            *overwritten += usize::from(step.operation == Operation::Put && lower.join(&step.path).is_file());
        }
        let mut text = String::new();
        for (name, [all, deleted, overwritten]) in counts {
            text += &format!("{}: {all} file(s) that git ignores", one_line(&name.to_string_lossy(), 200));
            for (count, fate) in [(deleted, "deleted"), (overwritten, "overwritten")] {
                text.extend((count > 0).then(|| format!(", {count} {fate}")));
            }
            text.push('\n');
        }
        for (index, step) in shown.iter().enumerate() {
            if text.len() > MAX_DIFF_BYTES {
                return format!(
                    "{}\nAlso changed: {}",
                    clip(&text, MAX_DIFF_BYTES, "Approval covers them too."),
                    names(shown[index..].iter().copied())
                );
            }
            let before = Content::read(&self.lower().join(&step.path), MAX_SHOWN_FILE_BYTES);
            let after = Content::read(&self.upper(step), MAX_SHOWN_FILE_BYTES)
                .filter(|_| step.operation == Operation::Put);
            text += &unified_diff(&step.path().to_string_lossy(), before.as_ref(), after.as_ref());
        }
        clip(&text, MAX_DIFF_BYTES, "Approval covers them too.").into()
    }
}
