//! Following the paths that a config names, and reading their files.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

/// `path` made absolute with its links followed, also those to a file that does not exist yet.
pub fn real_path(path: &Path) -> PathBuf {
    path.canonicalize()
        .unwrap_or_else(|_| follow(std::env::current_dir().unwrap_or_default(), path, &mut Vec::new()))
}

/// The real path, and each link on the way there. To change any of them changes what `path` names.
pub fn with_links(path: &Path) -> Vec<PathBuf> {
    let mut links = Vec::new();
    let real = follow(std::env::current_dir().unwrap_or_default(), path, &mut links);
    links.push(real);
    links
}

/// `path` with its links left alone, unless it has a `..` that only they can explain.
pub fn without_dots(path: &Path) -> PathBuf {
    let goes_up = path.components().any(|part| part == Component::ParentDir);
    if goes_up { real_path(path) } else { path.components().collect() }
}

fn follow(mut real: PathBuf, path: &Path, links: &mut Vec<PathBuf>) -> PathBuf {
    for part in path.components().filter(|part| *part != Component::CurDir) {
        if part == Component::ParentDir {
            real.pop();
            continue;
        }
        real.push(part);
        if let Some(target) = real.read_link().ok().filter(|_| links.len() < 40) {
            links.push(real.clone());
            real.pop();
            real = follow(real, &target, links);
        }
    }
    real
}

/// A regular file's bytes. A pipe or a device could block or never end.
pub fn read_limited(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    if metadata.len() > max_bytes {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", max_bytes >> 20)));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    File::open(path)?.take(max_bytes).read_to_end(&mut bytes)?;
    Ok(bytes)
}
