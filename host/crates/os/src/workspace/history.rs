//! The versions of the files that a tree of agents changes, for `host runs diff` and `undo`.

use std::fs;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use host_core::grant::SpecialDirs;
use host_core::text::one_line;
use host_core::types::Digest;
use host_linux::open_regular;
use serde::{Deserialize, Serialize};

pub const MAX_FILE_BYTES: u64 = 16 << 20;
/// For one tree in one process.
const MAX_KEPT_BYTES: u64 = 1 << 30;

/// One line of a run's record of changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileEvent {
    /// `path` is from the root's workspace. `None` stands for no entry.
    Changed { path: String, before: Option<Snapshot>, after: Option<Snapshot> },
    /// Something that can't be undone, in words.
    Other(String),
    /// A file for the person, whose bytes the history has.
    Sent { name: String, digest: Digest },
}

/// What was at a path.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Snapshot {
    File {
        digest: Digest,
        mode: u32,
    },
    Link(String),
    Folder,
    /// A file that is too large.
    NotKept,
}

/// As in git, of a mode only the executable bit counts. The rest depends on the umask of whoever wrote the file.
impl PartialEq for Snapshot {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File { digest, mode }, Self::File { digest: theirs, mode: their_mode }) => {
                digest == theirs && mode & 0o100 == their_mode & 0o100
            }
            (Self::Link(target), Self::Link(theirs)) => target == theirs,
            (Self::Folder, Self::Folder) | (Self::NotKept, Self::NotKept) => true,
            _ => false,
        }
    }
}

/// The same, with its bytes.
pub struct Content {
    pub snapshot: Snapshot,
    pub bytes: Vec<u8>,
}

impl Content {
    pub fn of_file(bytes: Vec<u8>, mode: u32) -> Self {
        Self { snapshot: Snapshot::File { digest: Digest::of(&bytes), mode: mode & 0o777 }, bytes }
    }

    /// `None` if there is no file, link or folder at `path`.
    pub fn read(path: &Path, max_bytes: u64) -> Option<Self> {
        let found = path.symlink_metadata().ok()?;
        let mut bytes = Vec::new();
        let snapshot = if found.is_dir() {
            Snapshot::Folder
        } else if found.is_symlink() {
            path.read_link().ok()?.into_os_string().into_string().map_or(Snapshot::NotKept, Snapshot::Link)
        } else if !found.is_file() {
            return None;
        } else if found.len() <= max_bytes
            && open_regular(path).and_then(|file| file.take(max_bytes).read_to_end(&mut bytes)).is_ok()
        {
            return Some(Self::of_file(bytes, found.mode()));
        } else {
            Snapshot::NotKept
        };
        Some(Self { snapshot, bytes: Vec::new() })
    }
}

/// A folder of file contents, each named by its digest.
pub struct History<'a> {
    pub(super) folder: PathBuf,
    pub(super) workspace: &'a Path,
    pub(super) kept_bytes: &'a AtomicU64,
}

impl History<'_> {
    /// What is at the real path `file` now.
    pub fn keep(&self, file: &Path) -> Option<Snapshot> {
        Content::read(file, MAX_FILE_BYTES).map(|content| self.keep_content(content))
    }

    pub fn keep_content(&self, Content { snapshot, bytes }: Content) -> Snapshot {
        let Snapshot::File { digest, .. } = &snapshot else { return snapshot };
        let file = self.folder.join(digest.as_str());
        let size = bytes.len() as u64;
        let is_kept = file.metadata().is_ok_and(|found| found.len() == size)
            || size <= MAX_FILE_BYTES
                && self.kept_bytes.fetch_add(size, Ordering::Relaxed) < MAX_KEPT_BYTES
                && SpecialDirs::create(&self.folder).and_then(|()| fs::write(file, bytes)).is_ok();
        if is_kept { snapshot } else { Snapshot::NotKept }
    }

    /// `path` is as grants know it.
    pub fn changed(&self, path: &Path, before: Option<Snapshot>, after: Option<Snapshot>) -> FileEvent {
        match path.strip_prefix(self.workspace).ok().and_then(Path::to_str) {
            Some(path) => FileEvent::Changed { path: path.into(), before, after },
            None => FileEvent::Other(format!("{}, whose name is not UTF-8", path.display())),
        }
    }

    /// It becomes [`Snapshot::NotKept`] if its bytes are lost or damaged.
    pub fn load(&self, snapshot: Snapshot) -> Content {
        let Snapshot::File { digest, .. } = &snapshot else { return Content { snapshot, bytes: Vec::new() } };
        match fs::read(self.folder.join(digest.as_str())) {
            Ok(bytes) if Digest::of(&bytes) == *digest => Content { snapshot, bytes },
            _ => Content { snapshot: Snapshot::NotKept, bytes: Vec::new() },
        }
    }
}

/// With a header, and a line for what lines can't show: a link, a mode or binary content.
pub fn unified_diff(path: &str, before: Option<&Content>, after: Option<&Content>) -> String {
    let sides = [before, after].map(|side| side.filter(|content| content.snapshot != Snapshot::Folder));
    if sides.iter().all(Option::is_none) {
        return String::new();
    }
    let path = one_line(path, 4096);
    let [old_name, new_name] = [(sides[0], "a"), (sides[1], "b")]
        .map(|(side, mark)| side.map_or("/dev/null".into(), |_| format!("{mark}/{path}")));
    let mut text = format!("--- {old_name}\n+++ {new_name}\n");
    if sides.iter().flatten().any(|content| content.snapshot == Snapshot::NotKept) {
        return text + "[too large to show]\n";
    }
    let is_executable = sides.map(|side| matches!(side.map(|content| &content.snapshot), Some(Snapshot::File { mode, .. }) if mode & 0o111 != 0));
    if sides[1].is_some() && is_executable[0] != is_executable[1] {
        text += if is_executable[1] { "[it becomes executable]\n" } else { "[it is no longer executable]\n" };
    }
    let [old, new] = sides.map(|side| match side {
        None => String::new(),
        Some(Content { snapshot: Snapshot::Link(target), .. }) => {
            format!("[a link to {}]\n", one_line(target, 4096))
        }
        Some(Content { snapshot: Snapshot::File { digest, .. }, bytes }) if bytes.contains(&0) => {
            format!("[binary content: {} bytes, {digest:.8}]\n", bytes.len())
        }
        Some(content) => String::from_utf8_lossy(&content.bytes).into(),
    });
    let diff = similar::TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&old, &new);
    text + &diff.unified_diff().to_string()
}
