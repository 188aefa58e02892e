//! Which files carry labels: a file of JSON lines that every process appends to. It lies with the files and not in a
//! store, so that it binds runs that use another store or none, and moves with its project.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use host_config::real_path;
use host_core::flow::Labels;
use host_core::grant::SpecialDirs;
use host_core::types::json;
use host_linux::open_regular;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// By absolute path. A folder's labels hold for all below it.
pub type Labelled = BTreeMap<PathBuf, Arc<Labels>>;

pub struct LabelLog {
    /// The paths in the log start from here.
    base: PathBuf,
    file: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Kept open, so that no new file can have its inode.
    file: Option<File>,
    inode: u64,
    bytes_read: u64,
    labelled: Labelled,
    /// Many files have the same.
    distinct: HashSet<Arc<Labels>>,
}

/// With no labels, it clears its paths and all below them.
#[derive(Serialize, Deserialize)]
struct Line {
    paths: Vec<String>,
    labels: Labels,
}

impl LabelLog {
    pub fn new(base: &Path, folder: &Path) -> Self {
        Self { base: base.into(), file: folder.join("labels/files.jsonl"), state: Mutex::default() }
    }

    /// Looks at the labels as they are now, whichever process set them.
    pub fn read<T>(&self, look: impl FnOnce(&Labelled) -> T) -> io::Result<T> {
        let mut state = self.state.lock();
        match self.file.symlink_metadata() {
            Ok(found) if (found.ino(), found.len()) == (state.inode, state.bytes_read) => {}
            Ok(found) => {
                if found.ino() != state.inode || found.len() < state.bytes_read {
                    *state = State { inode: found.ino(), ..State::default() };
                }
                self.catch_up(&mut state)?;
            }
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                *state = State::default()
            }
            Err(error) => return Err(error),
        }
        Ok(look(&state.labelled))
    }

    fn catch_up(&self, state: &mut State) -> io::Result<()> {
        let mut file = BufReader::new(open_regular(&self.file)?);
        file.seek(SeekFrom::Start(state.bytes_read))?;
        let mut line = Vec::new();
        while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            state.bytes_read += line.len() as u64;
            // A line that a crash tore is of a change that was never made.
            if let Ok(Line { paths, labels }) = serde_json::from_slice(&line) {
                let labels = state.distinct.get(&labels).cloned().unwrap_or_else(|| labels.into());
                state.distinct.insert(labels.clone());
                paths.iter().for_each(|path| apply(&mut state.labelled, self.base.join(path), &labels));
            }
            line.clear();
        }
        state.file = Some(file.into_inner());
        Ok(())
    }

    /// When this returns, the labels would survive a power cut.
    pub fn add(&self, paths: &[PathBuf], labels: &Labels) -> io::Result<()> {
        let lacks = |labelled: &Labelled, path: &Path| !at(labelled, path).any(|(_, has)| has.covers(labels));
        let mut new: Vec<_> =
            self.read(|labelled| paths.iter().filter(|path| lacks(labelled, path)).collect())?;
        new.sort();
        new.dedup_by(|later, earlier| later.starts_with(earlier));
        self.append(new, labels.clone())
    }

    pub fn clear(&self, paths: &[PathBuf]) -> io::Result<()> {
        let labelled = self
            .read(|labelled| paths.iter().filter(|path| below(labelled, path).next().is_some()).collect())?;
        self.append(labelled, Labels::NONE)
    }

    fn append(&self, paths: Vec<&PathBuf>, labels: Labels) -> io::Result<()> {
        // A name that is not UTF-8 is labelled by its folder.
        let written = |path: &PathBuf| {
            Some(path.strip_prefix(&self.base).ok()?.ancestors().find_map(Path::to_str)?.into())
        };
        let paths: Vec<String> = paths.into_iter().filter_map(written).collect();
        if paths.is_empty() {
            return Ok(());
        }
        if real_path(&self.file) != self.file {
            return Err(io::Error::other(format!("{} lies behind a link", self.file.display())));
        }
        let is_new = !self.file.exists();
        if is_new {
            SpecialDirs::create(&self.file.with_file_name(""))?;
            fs::write(self.file.with_file_name(".gitignore"), "*\n")?;
        }
        let mut file = File::options().append(true).create(true).mode(0o600).open(&self.file)?;
        // The first line end closes whatever a crash has left.
        file.write_all(format!("\n{}\n", json(&Line { paths, labels })).as_bytes())?;
        file.sync_all()?;
        let mut new_folders = self.file.ancestors().skip(1).take(if is_new { 3 } else { 0 });
        new_folders.try_for_each(|folder| File::open(folder)?.sync_all())
    }
}

fn apply(labelled: &mut Labelled, path: PathBuf, labels: &Arc<Labels>) {
    if labels.is_empty() {
        let cleared: Vec<_> = below(labelled, &path).map(|(known, _)| known.clone()).collect();
        return cleared.iter().for_each(|known| drop(labelled.remove(known)));
    }
    let join = |known: &mut Arc<Labels>| drop(Arc::make_mut(known).join(labels));
    labelled.entry(path).and_modify(join).or_insert_with(|| labels.clone());
}

/// The entries of `path` and of the folders around it.
pub fn at<'a>(
    labelled: &'a Labelled,
    path: &'a Path,
) -> impl Iterator<Item = (&'a PathBuf, &'a Arc<Labels>)> {
    path.ancestors().filter_map(|above| labelled.get_key_value(above))
}

/// The entries of `path` and of all within it.
pub fn below<'a>(
    labelled: &'a Labelled,
    path: &'a Path,
) -> impl Iterator<Item = (&'a PathBuf, &'a Arc<Labels>)> {
    labelled.range(path.to_owned()..).take_while(move |(known, _)| known.starts_with(path))
}

#[test]
fn a_log_outlasts_a_torn_line_and_shows_what_other_processes_add_and_clear() {
    let folder = tempfile::TempDir::new().unwrap();
    let base = real_path(folder.path());
    let [ours, theirs] = [(); 2].map(|()| LabelLog::new(&base, &base.join(".host")));
    let paths = |log: &LabelLog| log.read(|labelled| labelled.keys().cloned().collect::<Vec<_>>()).unwrap();
    let labels = Labels::untrusted("web");

    ours.add(&[base.join("a/b"), base.join("a")], &labels).unwrap();
    assert_eq!(paths(&theirs), [base.join("a")]);
    File::options().append(true).open(&ours.file).unwrap().write_all(b"\n{\"paths\": [\"x").unwrap();
    theirs.add(&[base.join("a/c"), base.join("ab")], &labels).unwrap();
    assert_eq!(paths(&ours), [base.join("a"), base.join("ab")]);
    theirs.clear(&[base.join("a")]).unwrap();
    assert_eq!(paths(&ours), [base.join("ab")]);
    fs::remove_file(&ours.file).unwrap();
    theirs.add(&[base.join("ab"), base.join("c".repeat(250))], &labels).unwrap();
    assert_eq!(paths(&ours), [base.join("ab"), base.join("c".repeat(250))]);
}
