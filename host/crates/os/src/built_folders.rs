//! The folders that a build or a package manager makes, and can make again.

use std::path::Path;

/// `has` says whether the folder holds a file of that name.
pub fn is_cache(folder: &Path, has: impl Fn(&str) -> bool) -> bool {
    folder.ends_with("__pycache__") || has("CACHEDIR.TAG")
}

/// Unlike `vendor`, these are never edited by hand.
pub fn is_installed(folder: &Path, has: impl Fn(&str) -> bool) -> bool {
    folder.ends_with("node_modules") || has("pyvenv.cfg")
}

pub fn holds_dependencies(folder: &Path, has: impl Fn(&str) -> bool) -> bool {
    folder.ends_with("vendor") || is_installed(folder, has)
}
