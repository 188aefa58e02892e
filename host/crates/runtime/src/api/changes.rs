//! What a tree of agents did to the operator's files, and taking it back.

use host_core::flow::Labels;
use host_core::types::{FROM_THE_HOST, RunId, json};
use host_gate::{LogRecord, blocking};
use host_os::workspace::{NetChanges, Workspace};
use host_store::{LogScope, NewRun, Write};
use schemars::JsonSchema;
use serde::Serialize;

use super::error::{Error, StateError};
use super::relocate;
use super::runs::Runs;
use crate::mailboxes::{InboxKind, InboxMessage};

/// All that a run and its descendants changed: by tools, commands and merges.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Changes {
    /// In the order of their paths.
    pub files: Vec<FileDiff>,
    /// What else it did, in words: commits, ignored output, and commands that ran on no layer.
    pub other: Vec<String>,
    /// Whether a person has taken them back since.
    pub is_undone: bool,
}

/// One file, from before the run's first change to after its last.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FileDiff {
    /// From the root's workspace.
    pub path: String,
    /// As a unified diff.
    pub diff: String,
}

/// [`Changes`] without the diffs, which take time to make.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ChangedFiles {
    /// In the order of their paths.
    pub files: Vec<ChangedFile>,
    /// What else it did, in words: commits, ignored output, and commands that ran on no layer.
    pub other: Vec<String>,
    /// Whether a person has taken them back since.
    pub is_undone: bool,
}

/// One of [`ChangedFiles`].
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ChangedFile {
    /// From the root's workspace.
    pub path: String,
    /// What became of it.
    pub change: ChangeKind,
}

/// What a run did to a file, all told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "they are as their names say")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

/// What [`Runs::undo`] did.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Undo {
    /// The files that are now as they were before the run.
    pub restored: Vec<String>,
    /// The files that were left as they are.
    pub spared: Vec<Spared>,
    /// As in [`Changes`]. None of it was taken back.
    pub other: Vec<String>,
}

/// A file that [`Runs::undo`] did not restore.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Spared {
    /// From the root's workspace.
    pub path: String,
    /// Why not.
    pub reason: String,
}

impl Runs {
    /// What a run, a root or a child, changed with all below it. Work in a worktree counts once it is merged.
    pub async fn changes(&self, id: &RunId) -> Result<Changes, Error> {
        self.with_changes(id, |workspace, changes, is_undone| {
            let diff = |path: String| Some(FileDiff { diff: workspace.diff(&changes, &path)?, path });
            let files = changes.files().filter_map(|file| diff(file.path)).collect();
            Changes { files, other: changes.other, is_undone }
        })
        .await
    }

    /// The same, as a list.
    pub async fn changed_files(&self, id: &RunId) -> Result<ChangedFiles, Error> {
        self.with_changes(id, |_, changes, is_undone| {
            let files = changes.files().map(|file| {
                let change = match (file.existed, file.exists) {
                    (false, _) => ChangeKind::Added,
                    (_, false) => ChangeKind::Deleted,
                    _ => ChangeKind::Modified,
                };
                ChangedFile { path: file.path, change }
            });
            ChangedFiles { files: files.collect(), other: changes.other, is_undone }
        })
        .await
    }

    /// The diff of one of those files. `None` for any other path.
    pub async fn file_diff(&self, id: &RunId, path: &str) -> Result<Option<String>, Error> {
        let path = path.to_owned();
        self.with_changes(id, move |workspace, changes, _| workspace.diff(&changes, &path)).await
    }

    /// One of those files, as the run left it. `None` for any other path, a link, or a file that was too large to keep.
    pub async fn file_content(&self, id: &RunId, path: &str) -> Result<Option<Vec<u8>>, Error> {
        let path = path.to_owned();
        self.with_changes(id, move |workspace, changes, _| workspace.kept_file(&changes, &path)).await
    }

    /// Takes those changes back, and spares each file that something else has changed since. The agent is told, if
    /// its conversation goes on.
    pub async fn undo(&self, id: &RunId) -> Result<Undo, Error> {
        let root = self.root_of(id).await?;
        self.settle(&root).await?;
        let running = || StateError::RunningElsewhere { run: root.id.clone() };
        let _ownership = self.store.own_run(&root.id).await?.ok_or_else(running)?;
        relocate::follow_store(&self.store, &root).await?;
        let (workspace, changes, _) = self.net_changes(&root, id).await?;
        let undoing = blocking(move || {
            let undone = workspace.undo(&changes);
            let spared = undone.spared.into_iter().map(|(path, reason)| Spared { path, reason });
            Undo { restored: undone.restored, spared: spared.collect(), other: changes.other }
        });
        let undo = undoing.await?;
        let agent = root.agent_id();
        let notice = (!undo.restored.is_empty()).then(|| {
            let text = format!(
                "{FROM_THE_HOST} The user has undone a turn's changes to these files:\n{}",
                json(&undo.restored)
            );
            InboxMessage::new(agent.clone(), InboxKind::Notice, text, Labels::NONE).posted(&agent)
        });
        let logged =
            Write::Log { run: id.clone(), conversation: None, body: json(&LogRecord::Undone).into() };
        self.store.record([logged].into_iter().chain(notice));
        self.store.commit().await?;
        Ok(undo)
    }

    /// The bytes of a [`LogKind::File`](crate::LogKind::File), unless they have been lost.
    pub async fn sent_file(&self, id: &RunId, digest: &str) -> Result<Option<Vec<u8>>, Error> {
        let workspace = self.workspace_of(&self.root_of(id).await?).await?;
        let digest = digest.into();
        Ok(blocking(move || workspace.kept_copy(digest)).await?)
    }

    /// `read` may block.
    async fn with_changes<T: Send + 'static>(
        &self,
        id: &RunId,
        read: impl FnOnce(Workspace, NetChanges, bool) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (workspace, changes, is_undone) = self.net_changes(&self.root_of(id).await?, id).await?;
        Ok(blocking(move || read(workspace, changes, is_undone)).await?)
    }

    async fn root_of(&self, id: &RunId) -> Result<NewRun, Error> {
        Ok(self.row(&self.row(id).await?.run.root).await?.run)
    }

    /// Also gives whether they have been undone.
    async fn net_changes(&self, root: &NewRun, id: &RunId) -> Result<(Workspace, NetChanges, bool), Error> {
        let mut events = Vec::new();
        let mut is_undone = false;
        let mut position = 0;
        while let rows @ [.., last] = &self.store.log(id, LogScope::TreeRecords, position).await?[..] {
            position = last.id;
            for row in rows {
                match serde_json::from_str(&row.body) {
                    Ok(LogRecord::Files(more)) => {
                        events.extend(more);
                        is_undone = false;
                    }
                    Ok(LogRecord::Undone) => is_undone |= row.run == *id,
                    _ => {}
                }
            }
        }
        Ok((self.workspace_of(root).await?, events.into_iter().collect(), is_undone))
    }
}
