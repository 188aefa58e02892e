//! How labels pass through a view: a read takes its file's, and a write leaves its agent's.
//!
//! A label is set before its file changes, and looked up after the file is opened. So no reader gets the content without it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use host_config::{FlowMode, without_dots};
use host_core::flow::{AgentLabels, Labels};
use host_core::grant::{PathSet, inner};
use host_core::types::{ErrorCode, ToolError};

use super::Workspace;
use super::special_dirs::SCRATCH;
use crate::file_labels::FileLabels;
use crate::label_log::{self, LabelLog, Labelled};

#[derive(Clone)]
pub(super) struct Labelling {
    files: Arc<FileLabels>,
    agent: Arc<AgentLabels>,
    reads_instructions: bool,
}

/// How much of a path a reader gets.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    File,
    /// With all below it.
    Tree,
    /// With all that was ever below it, too.
    History,
}

impl Workspace {
    /// The same view, for the agent that has these labels.
    pub fn labelling(self, files: &Arc<FileLabels>, agent: &Arc<AgentLabels>) -> Self {
        let labelling = Labelling { files: files.clone(), agent: agent.clone(), reads_instructions: false };
        Self { labelling: (files.settings.mode != FlowMode::Off).then_some(labelling), ..self }
    }

    /// For context files and skills, which are not private.
    pub fn for_instructions(&self) -> Self {
        let labelling = self.labelling.clone().map(|own| Labelling { reads_instructions: true, ..own });
        Self { labelling, ..self.clone() }
    }

    /// The agent is shown the content or the name of the resolved `path`.
    pub fn note_file(&self, path: &Path) {
        self.note(path, Extent::File, "read");
    }

    /// The same for a folder's name, which the writer of any file in it may have chosen.
    pub fn note_folder_name(&self, path: &Path) {
        self.note(path, Extent::Tree, "listed");
    }

    /// The agent may learn of anything at or below `path`. `how` completes "it has", as in `ran a command on`.
    pub fn note_tree(&self, path: &Path, how: &str) {
        self.note(path, Extent::Tree, how);
    }

    /// The same for all that git can show.
    pub fn note_repository(&self, how: &str) {
        let Some(Labelling { files, agent, .. }) = &self.labelling else { return };
        let has_history = self.root.path.ancestors().any(|folder| folder.join(".git").exists());
        self.note(&self.grant.workspace, if has_history { Extent::History } else { Extent::Tree }, how);
        agent.note(&self.left_by_writers(files.logs(), &files.history(), Extent::File));
    }

    /// The same for all that a command can read.
    pub fn note_everything(&self, how: &str) {
        self.note_repository(how);
        self.special_dirs.iter().for_each(|special| self.note_tree(&special.scratch, how));
    }

    /// For a command that has `command.cache`, which it can both read and write. This blocks.
    pub fn share_cache(&self) -> Result<(), ToolError> {
        let Some(Labelling { files, agent, .. }) = &self.labelling else { return Ok(()) };
        agent.note(&self.left_by_writers(files.logs(), &files.cache(), Extent::File));
        self.label([files.cache()])
    }

    /// A link among `flow.untrusted_paths` is an outsider's, wherever it leads.
    pub(super) fn note_way(&self, written: &str) {
        let Some(Labelling { files, agent, .. }) = &self.labelling else { return };
        let way = without_dots(&self.folder.join(written));
        if files.settings.untrusted_paths.covers(&way) {
            agent.note(&Labels::untrusted(&format!("read {}", self.named(&way))));
        }
    }

    /// To search a file tells something of it, even where nothing matches.
    pub fn note_searched(&self, path: &Path) {
        let Some(Labelling { files, agent, .. }) = &self.labelling else { return };
        if path.starts_with(&files.workspace) && !files.settings.public_paths.covers(path) {
            agent.note(&Labels::private("searched the workspace"));
        }
    }

    fn note(&self, path: &Path, extent: Extent, how: &str) {
        let Some(Labelling { files, agent, reads_instructions }) = &self.labelling else { return };
        if let Some(special) = self.special_dir_holding(path) {
            return special.note(path, extent, how);
        }
        let mut labels = self.left_by_writers(self.logs(files), path, extent);
        if self.root.label.is_none() {
            let origin = |path| format!("{how} {}", self.named(path));
            let untrusted = &files.settings.untrusted_paths;
            let within = untrusted.iter().filter(|within| extent != Extent::File && within.starts_with(path));
            let mut seen =
                untrusted.covers(path).then_some(path).into_iter().chain(within.map(PathBuf::as_path));
            if let Some(seen) = seen.find(|seen| *seen == path || self.shows_any_of(seen, extent)) {
                labels.join(&Labels::untrusted(&origin(seen)));
            }
            if !files.settings.public_paths.covers(path) {
                labels.join(&Labels::private(&origin(path)));
            }
        }
        agent.note(&if *reads_instructions { labels.only_untrusted() } else { labels });
    }

    fn left_by_writers(&self, logs: &[Arc<LabelLog>], path: &Path, extent: Extent) -> Labels {
        let mut found = Labels::NONE;
        let mut look = |labelled: &Labelled| {
            let within = label_log::below(labelled, path).filter(|_| extent != Extent::File);
            for (entry, labels) in label_log::at(labelled, path).chain(within) {
                if found.is_untrusted() && found.is_private() {
                    break;
                }
                let is_seen = || {
                    extent == Extent::File || self.shows_any_of(inner(entry, path).unwrap_or(path), extent)
                };
                if !found.covers(labels) && is_seen() {
                    found.join(&Labels::clone(labels).through(format_args!("file {}", self.named(entry))));
                }
            }
        };
        match logs.iter().try_for_each(|log| log.read(&mut look)) {
            Ok(()) => found,
            Err(error) => {
                let origin = format!("read files whose labels can't be read ({error})");
                Labels::untrusted(&origin).joined(&Labels::private(&origin))
            }
        }
    }

    /// False for what is hidden and, outside the history, for what is gone or empty.
    fn shows_any_of(&self, path: &Path, extent: Extent) -> bool {
        if extent == Extent::History {
            return !self.grant.hides(path, false);
        }
        let place = self.locate(path);
        let Ok(found) = place.symlink_metadata() else { return false };
        let is_empty = || place.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        !(self.grant.hides(path, found.is_dir()) || found.is_dir() && is_empty())
    }

    fn named(&self, path: &Path) -> String {
        Some(self.root.labelled(path)).filter(|name| !name.is_empty()).unwrap_or("the workspace".into())
    }

    fn logs<'a>(&self, files: &'a FileLabels) -> &'a [Arc<LabelLog>] {
        match self.root.label {
            None => files.logs(),
            Some(SCRATCH) => std::slice::from_ref(files.scratch_log(&self.root.path)),
            // An agent has had its attachments' labels since it started.
            Some(_) => &[],
        }
    }

    /// Leaves the agent's labels on `paths`, which it is about to change. This blocks.
    pub fn label(&self, paths: impl IntoIterator<Item = PathBuf>) -> Result<(), ToolError> {
        let Some(Labelling { files, agent, .. }) = &self.labelling else { return Ok(()) };
        let labels = agent.in_effect();
        let paths: PathSet = paths.into_iter().collect();
        // The rest of the workspace is private anyway.
        let not_private = if self.root.label.is_some() {
            paths.clone()
        } else {
            paths.intersect(&files.settings.public_paths)
        };
        let changes = [(paths, labels.only_untrusted()), (not_private, labels.only_private())];
        for (paths, labels) in changes.iter().filter(|(_, labels)| !labels.is_empty()) {
            let paths: Vec<_> = paths.iter().cloned().collect();
            let mut logs = self.logs(files).iter().filter(|_| !paths.is_empty());
            logs.try_for_each(|log| log.add(&paths, labels)).map_err(|error| {
                ErrorCode::Failed.error(format!(
                    "the files' labels can't be stored in .host, so nothing is changed: {error}"
                ))
            })?;
        }
        Ok(())
    }

    /// For a commit, whose message and content outlast the files.
    pub fn label_history(&self) -> Result<(), ToolError> {
        self.label(self.labelling.as_ref().map(|own| own.files.history()))
    }

    /// For a command, whose changes there pass no layer.
    pub fn label_scratch(&self) -> Result<(), ToolError> {
        let (scratch, _) = self.route(SCRATCH);
        scratch.label(scratch.root.label.map(|_| scratch.folder.clone()))
    }

    /// For a program that changes the workspace itself, so that nobody knows what it has written.
    pub fn label_writable(&self) -> Result<(), ToolError> {
        let workspace = &self.grant.workspace;
        self.label(self.grant.writable.iter().filter_map(|path| inner(path, workspace)).map(Into::into))
    }
}
