//! The labels of one workspace's files: those that `flow` gives them, and those that their writers left.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use host_config::FlowSettings;
use host_core::flow::Labels;
use parking_lot::Mutex;

use crate::label_log::{self, LabelLog, Labelled};

/// Stands for the repository's commits and branches, which may hold what no file does.
const HISTORY: &str = ".git";
/// Stands for `command.cache`, wherever that is.
const CACHE: &str = ".host/cache";

const MAX_LOGS_KEPT: usize = 64;

/// By project, with the latest used last. Else each run of a service would read the whole log.
static LOGS: Mutex<VecDeque<(PathBuf, Arc<LabelLog>)>> = Mutex::new(VecDeque::new());

pub struct FileLabels {
    pub(crate) workspace: PathBuf,
    pub(crate) settings: Arc<FlowSettings>,
    logs: OnceLock<Vec<Arc<LabelLog>>>,
    scratch: OnceLock<Arc<LabelLog>>,
}

impl FileLabels {
    /// For one tree of agents, whose root has this `workspace`.
    pub fn new(workspace: PathBuf, settings: Arc<FlowSettings>) -> Self {
        Self { workspace, settings, logs: OnceLock::new(), scratch: OnceLock::new() }
    }

    /// Its own, and that of each project around it, whose agents reach the same files.
    pub(crate) fn logs(&self) -> &[Arc<LabelLog>] {
        let is_a_project = |folder: &Path| {
            let found = folder.join(".host").symlink_metadata();
            found.is_ok_and(|found| found.is_dir() && found.uid() == host_linux::user_id())
        };
        self.logs.get_or_init(|| {
            let projects =
                self.workspace.ancestors().filter(|folder| *folder == self.workspace || is_a_project(folder));
            projects.map(log_of).collect()
        })
    }

    pub(crate) fn scratch_log(&self, scratch: &Path) -> &Arc<LabelLog> {
        self.scratch.get_or_init(|| LabelLog::new(scratch, &scratch.with_file_name("")).into())
    }

    pub(crate) fn history(&self) -> PathBuf {
        self.workspace.join(HISTORY)
    }

    pub(crate) fn cache(&self) -> PathBuf {
        self.workspace.join(CACHE)
    }

    /// The files and folders that writers have labelled, by their paths from the workspace.
    pub fn list(&self) -> io::Result<BTreeMap<PathBuf, Labels>> {
        let mut all = BTreeMap::<_, Labels>::new();
        let mut collect = |labelled: &Labelled| {
            let around = label_log::at(labelled, &self.workspace);
            for (path, labels) in around.chain(label_log::below(labelled, &self.workspace)) {
                let inside = path.strip_prefix(&self.workspace).ok().filter(|path| *path != Path::new(""));
                all.entry(inside.unwrap_or(Path::new(".")).into()).or_default().join(labels);
            }
        };
        self.logs().iter().try_for_each(|log| log.read(&mut collect))?;
        Ok(all)
    }

    /// Takes the labels off `paths`, which are absolute, and off all below them.
    pub fn clear(&self, paths: &[PathBuf]) -> io::Result<()> {
        self.logs().iter().try_for_each(|log| log.clear(paths))
    }
}

fn log_of(project: &Path) -> Arc<LabelLog> {
    let mut logs = LOGS.lock();
    let known = logs.iter().position(|(folder, _)| folder == project).and_then(|index| logs.remove(index));
    let log = known.map_or_else(|| LabelLog::new(project, &project.join(".host")).into(), |(_, log)| log);
    logs.push_back((project.into(), log.clone()));
    if logs.len() > MAX_LOGS_KEPT {
        logs.pop_front();
    }
    log
}
