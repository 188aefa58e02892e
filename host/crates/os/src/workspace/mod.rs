//! An agent's view of the files: one handle on the root's folder, seen through a grant.
//!
//! A path is first resolved, link by link, and the grant judges each step. The result is then
//! opened one name at a time without following links. So a link that is swapped in between
//! makes the call fail, and can't redirect it.

mod change;
mod git_folder;
#[expect(clippy::disallowed_types, reason = "it asks git where its hooks are")]
mod guarded;
#[expect(clippy::disallowed_methods, reason = "the copies are in the host's own folder")]
mod history;
mod labels;
mod look_alike;
mod replace;
mod resolve;
mod special_dirs;
#[expect(clippy::disallowed_methods, clippy::disallowed_types, reason = "a layer is the host's own folder")]
mod staged;
mod undo;
mod versions;
mod walk;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, File, OpenOptions};
pub use change::{Basis, FileChange, FileIntent, Settled};
pub use history::FileEvent;
use history::{Content, History, Snapshot};
use host_core::grant::{Grant, Guard, Permission, SpecialDirs};
use host_core::types::{Digest, ErrorCode, ToolError};
use labels::Labelling;
use parking_lot::Mutex;
pub use replace::staging_name;
pub use resolve::MAX_PATH_BYTES;
pub use staged::{ChangeSet, ChangeSetRef, Review};
pub use undo::{NetChanges, Undone};
pub use versions::{ToolVersion, Version, Versions};
pub use walk::{DirEntry, Found, Kind};

use crate::git::{Git, Worktree};
use crate::program::find_program_outside;

/// A change holds the file's old and new bytes in memory.
pub const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(Clone)]
pub struct Workspace {
    root: Arc<Root>,
    grant: Arc<Grant>,
    /// Where relative paths start, and what no path may leave. It lies in the grant's workspace.
    folder: PathBuf,
    special_dirs: Option<Arc<SpecialDirs>>,
    tree: Arc<TreeState>,
    /// `None` for a view that is no agent's.
    labelling: Option<Labelling>,
    /// Whether a change locks its file only for the rename, and not from its plan on.
    locks_late: bool,
}

/// What the agents of one tree share.
#[derive(Default)]
struct TreeState {
    /// Found at the first change, since that takes a walk, and again after a guarded file has changed.
    indirectly_guarded: Mutex<Option<Arc<BTreeSet<PathBuf>>>>,
    history_bytes: AtomicU64,
}

struct Root {
    path: PathBuf,
    /// Paths stay as the grant has them, and only the handle is opened in the worktree.
    worktree: Option<Worktree>,
    /// How the paths of a special folder begin.
    label: Option<&'static str>,
    handle: OnceLock<Dir>,
}

impl Root {
    #[expect(clippy::disallowed_methods, reason = "here authority over an agent's files is taken")]
    fn handle(&self) -> io::Result<&Dir> {
        if let Some(handle) = self.handle.get() {
            return Ok(handle);
        }
        let place = self.place();
        self.label.map(|_| SpecialDirs::create(&place)).transpose()?;
        let opened = Dir::open_ambient_dir(place, cap_std::ambient_authority())?;
        Ok(self.handle.get_or_init(|| opened))
    }

    fn place(&self) -> PathBuf {
        self.worktree.as_ref().map_or(self.path.clone(), |worktree| worktree.locate(&self.path))
    }

    fn labelled(&self, path: &Path) -> String {
        Path::new(self.label.unwrap_or_default())
            .join(self.relative(path).unwrap_or(path))
            .to_string_lossy()
            .into()
    }

    fn relative<'a>(&self, path: &'a Path) -> io::Result<&'a Path> {
        path.strip_prefix(&self.path).map_err(|_| io::ErrorKind::PermissionDenied.into())
    }
}

impl Workspace {
    /// For a grant that the operator wrote. Every other comes from [`Self::for_child`].
    pub fn for_root(grant: Arc<Grant>) -> Self {
        let folder = grant.workspace.clone();
        Self {
            root: Arc::new(Root {
                path: folder.clone(),
                worktree: None,
                label: None,
                handle: OnceLock::new(),
            }),
            grant,
            folder,
            special_dirs: None,
            tree: Arc::default(),
            labelling: None,
            locks_late: false,
        }
    }

    pub fn for_child(&self, grant: Arc<Grant>) -> Self {
        Self { folder: grant.workspace.clone(), grant, special_dirs: None, ..self.clone() }
    }

    /// The same view under a narrower grant that has the same workspace.
    pub fn under(&self, grant: Arc<Grant>) -> Self {
        Self { grant, ..self.clone() }
    }

    /// For one of many workers, which may be paused and lose its runs. A lock from the plan on would keep their next
    /// owner out. Without it, the later of two changes at once must be planned again.
    pub fn locking_late(self, locks_late: bool) -> Self {
        Self { locks_late, ..self }
    }

    /// The same view of a worktree or, with `None`, of the operator's own files.
    pub fn in_worktree(&self, worktree: Option<Worktree>) -> Self {
        Self {
            root: Arc::new(Root {
                path: self.root.path.clone(),
                worktree,
                label: None,
                handle: OnceLock::new(),
            }),
            ..self.clone()
        }
    }

    pub fn grant(&self) -> &Arc<Grant> {
        &self.grant
    }

    /// The grant that judges a change. It also guards what guarded files lead to.
    pub fn grant_for_changes(&self) -> Cow<'_, Grant> {
        let mut grant = Cow::Borrowed(&*self.grant);
        if self.root.label.is_some() || grant.writes == Permission::Deny {
            return grant;
        }
        let find = || guarded::find_indirect(&self.root.path, &grant).into();
        let found = self.tree.indirectly_guarded.lock().get_or_insert_with(find).clone();
        let inside = || found.iter().filter(|path| path.starts_with(&self.root.path)).cloned();
        if inside().next().is_some() {
            let widen =
                |guard: &Guard| Guard { also: inside().chain(guard.also.clone()).collect(), ..guard.clone() };
            grant.to_mut().guards = self.grant.guards.iter().map(widen).collect();
        }
        grant
    }

    /// A guarded file that has changed may now lead to others.
    fn forget_guarded(&self, mut changed: impl Iterator<Item = PathBuf>) {
        let grant = self.grant_for_changes();
        if changed.any(|path| grant.guards(&path)) {
            self.tree.indirectly_guarded.lock().take();
        }
    }

    /// `None` in a worktree or a special folder, whose files are not the operator's.
    fn history(&self) -> Option<History<'_>> {
        self.history_of_tree().filter(|_| self.root.worktree.is_none())
    }

    fn history_of_tree(&self) -> Option<History<'_>> {
        let folder = self.special_dirs.as_ref()?.history();
        Some(History { folder, workspace: &self.root.path, kept_bytes: &self.tree.history_bytes })
    }

    /// Keeps `bytes` where no agent can change them. `None` if there is no room.
    pub fn keep_copy(&self, bytes: Vec<u8>) -> Option<Digest> {
        let kept = self.history_of_tree()?.keep_content(Content::of_file(bytes, 0));
        if let Snapshot::File { digest, .. } = kept { Some(digest) } else { None }
    }

    pub fn kept_copy(&self, digest: Digest) -> Option<Vec<u8>> {
        let content = self.history_of_tree()?.load(Snapshot::File { digest, mode: 0 });
        (content.snapshot != Snapshot::NotKept).then_some(content.bytes)
    }

    /// Runs `change`, and gives what it did to `paths`.
    pub fn watch<T>(&self, paths: &[PathBuf], change: impl FnOnce() -> T) -> (T, Vec<FileEvent>) {
        let Some(history) = self.history() else { return (change(), Vec::new()) };
        let before: Vec<_> = paths.iter().map(|path| history.keep(path)).collect();
        let result = change();
        self.forget_guarded(paths.iter().cloned());
        let events =
            paths.iter().zip(before).map(|(path, before)| history.changed(path, before, history.keep(path)));
        (result, events.collect())
    }

    /// Where a path of the grant's really is.
    fn locate(&self, path: &Path) -> PathBuf {
        self.root.worktree.as_ref().map_or(path.into(), |worktree| worktree.locate(path))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Where the root's files really are: in the operator's folder, or in a worktree.
    pub fn work_tree(&self) -> PathBuf {
        self.root.place()
    }

    /// The same view, confined to the folder at `path`.
    pub fn narrow(&self, path: &str) -> Result<Self, ToolError> {
        let folder = self.resolve(path)?;
        self.open_folder(&folder).map_err(|error| failure(path, &error))?;
        Ok(Self { folder, special_dirs: None, ..self.clone() })
    }

    /// Opens a regular file for reading.
    pub fn open(&self, path: &str) -> Result<File, ToolError> {
        let (view, inner) = self.route(path);
        let resolved = view.resolve(inner)?;
        let file = view.open_resolved(&resolved).map_err(|error| failure(path, &error))?;
        view.note_file(&resolved);
        view.note_way(inner);
        Ok(file)
    }

    /// A whole file of at most `max_bytes`.
    pub fn read(&self, path: &str, max_bytes: u64) -> Result<Vec<u8>, ToolError> {
        self.open(path).and_then(|file| read_whole(file, max_bytes).map_err(|error| failure(path, &error)))
    }

    /// A resolved path as the agent would write it.
    pub fn shown(&self, path: &Path) -> String {
        if let Some(special) = self.special_dir_holding(path) {
            return special.root.labelled(path);
        }
        let relative = path.strip_prefix(&self.folder).unwrap_or(path);
        if relative.as_os_str().is_empty() { ".".into() } else { relative.to_string_lossy().into() }
    }

    /// As the grant says, but a file that is hidden only by its name can be read if it holds no secret.
    fn hides(&self, path: &Path, is_dir: bool) -> bool {
        let is_harmless = || {
            !is_dir
                && self.grant.hides_only_by_name(path)
                && Git::new(find_program_outside("git", &self.root.path), &self.root.path)
                    .is_harmless(path, || Ok(self.open_resolved(path)?.into_std()))
        };
        self.grant.hides(path, is_dir) && !is_harmless()
    }

    fn open_folder(&self, path: &Path) -> io::Result<Dir> {
        let mut names = self.root.relative(path)?.iter();
        let first = self.root.handle()?.open_dir_nofollow(names.next().unwrap_or(".".as_ref()))?;
        names.try_fold(first, |folder, name| folder.open_dir_nofollow(name))
    }

    fn open_resolved(&self, path: &Path) -> io::Result<File> {
        let (parent, name) = self.split(path)?;
        if parent == self.root.path {
            open_file(self.root.handle()?, name)
        } else {
            open_file(&self.open_folder(parent)?, name)
        }
    }

    fn split<'a>(&self, file: &'a Path) -> io::Result<(&'a Path, &'a OsStr)> {
        file.parent()
            .zip(file.file_name())
            .filter(|_| file != self.folder)
            .ok_or(io::ErrorKind::IsADirectory.into())
    }
}

fn open_file(folder: &Dir, name: &OsStr) -> io::Result<File> {
    // Without `nonblock`, opening a pipe would wait for a writer.
    let file =
        folder.open_with(name, OpenOptions::new().read(true).nonblock(true).follow(FollowSymlinks::No))?;
    match file.metadata()?.file_type() {
        kind if kind.is_file() => Ok(file),
        kind if kind.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        _ => Err(io::Error::other("it is not a regular file")),
    }
}

fn read_whole(file: File, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length_within(&file, max_bytes)? as usize);
    io::Read::read_to_end(&mut io::Read::take(file, max_bytes), &mut bytes).map(|_| bytes)
}

fn length_within(file: &File, max_bytes: u64) -> io::Result<u64> {
    let length = file.metadata()?.len();
    if length > max_bytes {
        let message = format!("it has {length} bytes, and the limit for this is {max_bytes}");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(length)
}

/// An I/O error on `path`, in words that a model can act on.
pub fn failure(path: &str, error: &io::Error) -> ToolError {
    use io::ErrorKind::*;
    match error.kind() {
        NotFound => ErrorCode::NotFound
            .error(format!("{path} does not exist; list its folder to find the right name")),
        IsADirectory => ErrorCode::InvalidArguments.error(format!("{path} is a folder; name a file")),
        NotADirectory => {
            ErrorCode::InvalidArguments.error(format!("{path}: a folder was expected, and this is not one"))
        }
        FileTooLarge => ErrorCode::TooLarge.error(format!("{path} is too large: {error}")),
        _ => ErrorCode::Failed.error(format!("{path}: {error}")),
    }
}
