//! Status, diff and log, cut to what a grant can read.

use std::ffi::OsStr;
use std::path::Path;

use bstr::ByteSlice;
use host_core::grant::Grant;
use host_core::types::{ErrorCode, ToolError};

use super::{Checkout, STATUS, as_path, fields};

const MAX_FILES_IN_A_DIFF: usize = 1000;
const MAX_COMMITS: &str = "--max-count=30";
const PLAIN_DIFF: [&str; 4] = ["diff", "--no-renames", "--no-ext-diff", "--no-textconv"];

impl Checkout<'_> {
    /// A path of git's as the agent would write it, if the agent may see it.
    pub(super) fn shown(&self, path: &[u8], grant: &Grant) -> Option<String> {
        let path = self.top.join(as_path(path));
        let relative = path.strip_prefix(&grant.workspace).ok().filter(|_| grant.can_read(&path, false))?;
        Some(relative.to_string_lossy().into())
    }

    pub(super) fn pathspec<'a>(&self, path: &'a Path) -> &'a OsStr {
        let relative = path.strip_prefix(self.top).ok().filter(|relative| *relative != Path::new(""));
        relative.map_or(".".as_ref(), Path::as_os_str)
    }

    fn on(&self, args: &[&str], paths: &[&OsStr]) -> Result<Vec<u8>, ToolError> {
        self.run(args.iter().chain(&["--"]).map(OsStr::new).chain(paths.iter().copied()))
    }

    /// One line for each uncommitted change below `path`.
    pub fn status(&self, path: &Path, grant: &Grant) -> Result<Vec<String>, ToolError> {
        let _lock = self.lock()?;
        let line = |entry: &[u8]| {
            Some(format!("{} {}", entry.get(..2)?.as_bstr(), self.shown(entry.get(3..)?, grant)?))
        };
        Ok(fields(&self.on(&STATUS, &[self.pathspec(path)])?).filter_map(line).collect())
    }

    /// From the commit `base` to the files as they are, or across a range such as `main..fix` or `main...fix`.
    pub fn diff(&self, base: &str, path: &Path, grant: &Grant) -> Result<String, ToolError> {
        let _lock = if base.contains("..") { None } else { Some(self.lock()?) };
        self.diff_of(&[&self.range(base)?], "--patch", path, grant)
    }

    /// `written` with each end as a commit's id.
    fn range(&self, written: &str) -> Result<String, ToolError> {
        let dots = if written.contains("...") { "..." } else { ".." };
        let Some((from, to)) = written.split_once(dots) else { return self.commit(written) };
        let [from, to] = [from, to].map(|end| self.commit(if end.is_empty() { "HEAD" } else { end }));
        Ok(format!("{}{dots}{}", from?, to?))
    }

    pub(super) fn diff_of(
        &self,
        sides: &[&str],
        form: &str,
        path: &Path,
        grant: &Grant,
    ) -> Result<String, ToolError> {
        let names =
            self.on(&[&PLAIN_DIFF[..], &["--name-only", "-z"], sides].concat(), &[self.pathspec(path)])?;
        // A file that was once a folder would bring that folder's files with it.
        let (seen, unseen): (Vec<_>, Vec<_>) =
            fields(&names).partition(|name| self.shown(name, grant).is_some());
        let seen = seen
            .into_iter()
            .map(as_path)
            .filter(|name| !unseen.iter().any(|other| as_path(other).starts_with(name)));
        let seen: Vec<_> = seen.map(Path::as_os_str).take(MAX_FILES_IN_A_DIFF + 1).collect();
        match seen.len() {
            0 => Ok(String::new()),
            1..=MAX_FILES_IN_A_DIFF => {
                let folder = self.pathspec(&grant.workspace).to_string_lossy();
                let relative =
                    if folder == "." { "--no-relative".into() } else { format!("--relative={folder}/") };
                Ok(self
                    .on(&[&PLAIN_DIFF[..], &[form, &relative], sides].concat(), &seen)?
                    .to_str_lossy()
                    .into())
            }
            _ => Err(ErrorCode::TooLarge
                .error(format!("over {MAX_FILES_IN_A_DIFF} files differ; ask about one folder at a time"))),
        }
    }

    /// The latest commits that changed a readable file below `path`.
    pub fn log(&self, from: &str, path: &Path, grant: &Grant) -> Result<String, ToolError> {
        let args = [
            "log",
            MAX_COMMITS,
            "--no-renames",
            "--name-only",
            "-z",
            "--format=%x00%x00%h %as %an: %s",
            &self.range(from)?,
        ];
        let output = self.on(&args, &[self.pathspec(path)])?;
        let commit = |entry: &[u8]| {
            let mut fields = fields(entry);
            let title = fields.next()?.as_bstr();
            let files = fields.filter_map(|name| self.shown(name.strip_prefix(b"\n").unwrap_or(name), grant));
            let files: String = files.take(20).map(|name| format!("  {name}\n")).collect();
            (!files.is_empty()).then(|| format!("{title}\n{files}"))
        };
        Ok(output.split_str("\0\0").filter_map(commit).collect())
    }
}
