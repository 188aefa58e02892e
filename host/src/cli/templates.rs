//! The starter files that the binary carries.

use std::path::Path;
use std::{fs, io};

use include_dir::{Dir, File, include_dir};

static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");

/// The files in one of the folders of host/templates, each as its path and its text.
pub fn of(folder: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    TEMPLATES.get_dir(folder).into_iter().flat_map(files).filter_map(move |file| {
        // The suffix keeps cargo and git from acting on a template.
        let path = file.path().strip_prefix(folder).ok()?.to_str()?.trim_end_matches(".in");
        Some((path, file.contents_utf8()?))
    })
}

pub fn write(
    dir: &Path,
    mut files: impl Iterator<Item = (&'static str, impl AsRef<[u8]>)>,
) -> io::Result<()> {
    files.try_for_each(|(path, text)| {
        let path = dir.join(path);
        fs::create_dir_all(path.parent().unwrap_or(dir))?;
        fs::write(path, text)
    })
}

fn files<'a>(folder: &'a Dir<'a>) -> Vec<&'a File<'a>> {
    folder.files().chain(folder.dirs().flat_map(files)).collect()
}
