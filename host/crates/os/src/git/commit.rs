//! Making commits as the operator would: under their name, signed if they sign, and never past a required filter.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use host_config::with_links;
use host_core::grant::Grant;
use host_core::text::one_line;
use host_core::types::{ErrorCode, ToolError};
use tempfile::TempDir;

use super::{Checkout, Ran, STATUS, as_path, failed, fields};

/// The hooks that can refuse a commit.
const HOOKS: [&str; 2] = ["pre-commit", "commit-msg"];

/// A commit that has been worked out, with no ref or index changed.
pub struct Commit {
    pub parent: String,
    pub tree: String,
    /// Empty if there is nothing to commit.
    pub summary: String,
    /// Those of `pre-commit` and `commit-msg` that the repository has.
    pub hooks: Vec<&'static str>,
    /// The changed files, each before a NUL.
    names: Vec<u8>,
    index: TempDir,
}

impl Commit {
    /// An index that holds its tree, for the hooks.
    pub fn index(&self) -> PathBuf {
        self.index.path().join("index")
    }

    pub fn is_empty(&self) -> bool {
        self.summary.is_empty()
    }
}

impl Checkout<'_> {
    /// Of the changes below `paths` that `grant` could have made. What else the operator has staged stays out of it.
    pub fn plan_commit(&self, paths: &[PathBuf], grant: &Grant) -> Result<Commit, ToolError> {
        let _lock = self.lock()?;
        let parent = self.commit("HEAD")?;
        let index = tempfile::tempdir().map_err(|error| failed(self.folder, &error))?;
        let names = self.changed_files(paths, grant)?;
        let hooks = self.hooks();
        let mut commit = Commit { parent, tree: String::new(), summary: String::new(), hooks, names, index };

        self.with_index(&commit, &["read-tree", &commit.parent], &[])?.output()?;
        // By the last commit's attributes too, since an agent may have changed today's.
        let attributes =
            self.with_index(&commit, &["check-attr", "--cached", "-z", "--stdin", "filter"], &commit.names)?;
        self.refuse_required_filters(&attributes.output()?, grant)?;
        self.refuse_filtered(&commit.names, grant)?;
        // `git add` would run git in any repository that an agent had nested here.
        self.with_index(
            &commit,
            &["update-index", "--add", "--remove", "--replace", "-z", "--stdin"],
            &commit.names,
        )?
        .output()?;
        commit.tree = self.with_index(&commit, &["write-tree"], &[])?.output()?.trim().to_str_lossy().into();
        commit.summary =
            match self.diff_of(&[&commit.parent, &commit.tree], "--stat=120", &grant.workspace, grant) {
                Err(error) if error.is(ErrorCode::TooLarge) => "many files".into(),
                summary => summary?,
            };
        Ok(commit)
    }

    pub fn patch_of(&self, commit: &Commit, grant: &Grant) -> Result<String, ToolError> {
        self.diff_of(&[&commit.parent, &commit.tree], "--patch", &grant.workspace, grant)
    }

    /// Gives its id. The index changes before the branch does, so a crash between them leaves the files only staged.
    pub fn make_commit(&self, commit: &Commit, message: &str) -> Result<String, ToolError> {
        let _lock = self.lock()?;
        if self.commit("HEAD")? != commit.parent {
            return Err(ErrorCode::Conflict
                .error("a commit was made meanwhile, and nothing was changed; commit again"));
        }
        let merged = self.commit("MERGE_HEAD").ok();
        let parents: Vec<_> = [&commit.parent].into_iter().chain(&merged).map(String::as_str).collect();
        let id = self.commit_tree(&commit.tree, &parents, message)?;
        if !commit.names.is_empty() {
            self.attempt(
                ["reset", "--quiet", &commit.tree, "--pathspec-from-file=-", "--pathspec-file-nul"],
                &commit.names,
            )?
            .output()?;
        }
        self.run([
            "update-ref",
            "-m",
            &format!("commit: {}", one_line(message, 100)),
            "HEAD",
            &id,
            &commit.parent,
        ])?;
        self.run(["merge", "--quit"])?;
        Ok(id)
    }

    /// The last commit's id, if this is its message.
    pub fn last_commit_with(&self, message: &str) -> Option<String> {
        let last = self.line(["log", "-1", "--format=%H %B"]).ok()?;
        last.split_once(' ').filter(|(_, said)| said.trim() == message.trim()).map(|(id, _)| id.into())
    }

    /// Whether a merge, a rebase or the like has been begun here.
    pub fn is_in_mid_operation(&self) -> bool {
        let marks = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];
        marks.iter().any(|name| self.own_file(name).is_ok_and(|mark| mark.exists()))
    }

    pub(super) fn commit_tree(
        &self,
        tree: &str,
        parents: &[&str],
        message: &str,
    ) -> Result<String, ToolError> {
        let mut command = self.command()?;
        for role in ["AUTHOR", "COMMITTER"] {
            if self.run(["-c", "user.useConfigOnly=true", "var", &format!("GIT_{role}_IDENT")]).is_err() {
                command
                    .env(format!("GIT_{role}_NAME"), "host")
                    .env(format!("GIT_{role}_EMAIL"), "host@localhost");
            }
        }
        let signs = self.line(["config", "--type=bool", "commit.gpgSign"]).is_ok_and(|value| value == "true");
        if signs {
            self.refuse_signer_in_workspace()?;
        }
        command.args(["commit-tree", if signs { "--gpg-sign" } else { "--no-gpg-sign" }, tree]);
        command.args(parents.iter().flat_map(|parent| ["-p", parent]));
        let message = format!("{}\n", message.trim());
        Ok(self.execute(&mut command, message.as_bytes())?.output()?.trim().to_str_lossy().into())
    }

    /// Each before a NUL.
    pub(super) fn changed_files(&self, paths: &[PathBuf], grant: &Grant) -> Result<Vec<u8>, ToolError> {
        let status = self.run(
            STATUS.iter().chain(&["--"]).map(OsStr::new).chain(paths.iter().map(|path| self.pathspec(path))),
        )?;
        let could_be_its_work = |name: &&[u8]| {
            let path = self.top.join(as_path(name));
            let is_cache = path.iter().any(|part| part == "__pycache__");
            !name.ends_with(b"/")
                && !is_cache
                && grant.can_read(&path, false)
                && grant.write_permission(&path).is_ok()
        };
        let names = fields(&status).filter_map(|entry| entry.get(3..)).filter(could_be_its_work);
        Ok(names.flat_map(|name| [name, b"\0"]).collect::<Vec<_>>().concat())
    }

    /// The host runs no filter, so without this a file that git-crypt covers would enter history as plain text.
    pub(super) fn refuse_filtered(&self, names: &[u8], grant: &Grant) -> Result<(), ToolError> {
        let attributes = self.attempt(["check-attr", "-z", "--stdin", "filter"], names)?;
        self.refuse_required_filters(&attributes.output()?, grant)
    }

    fn refuse_required_filters(&self, attributes: &[u8], grant: &Grant) -> Result<(), ToolError> {
        let parts: Vec<_> = attributes.split_str("\0").collect();
        let mut optional = vec!["unspecified".as_bytes()];
        for [name, _, filter] in parts.as_chunks().0 {
            if optional.contains(filter) {
                continue;
            }
            if self
                .operators_setting("--type=bool", &format!("filter.{}.required", filter.as_bstr()))
                .as_deref()
                == Some("true")
            {
                let path = self.shown(name, grant).unwrap_or("a path that you can't see".into());
                return Err(ErrorCode::Denied.error(format!(
                    "{path} needs git's filter `{}`, which the host does not run, so nothing was committed; leave that file to the person",
                    filter.as_bstr()
                )));
            }
            optional.push(filter);
        }
        Ok(())
    }

    fn refuse_signer_in_workspace(&self) -> Result<(), ToolError> {
        let keys = [
            "gpg.program",
            "gpg.openpgp.program",
            "gpg.ssh.program",
            "gpg.x509.program",
            "gpg.ssh.defaultKeyCommand",
        ];
        for key in keys {
            let setting = self.operators_setting("--type=path", key).unwrap_or_default();
            let paths = setting.split_whitespace().chain([&*setting]).filter(|word| word.contains('/'));
            let mut places = paths.flat_map(|path| with_links(&self.folder.join(path)));
            if places.any(|place| place.starts_with(&self.git.workspace)) {
                return Err(ErrorCode::Denied.error(format!(
                    "git's {key} lies in the workspace, where an agent could change it; the operator must move it out"
                )));
            }
        }
        Ok(())
    }

    fn hooks(&self) -> Vec<&'static str> {
        let folder = match self.operators_setting("--type=path", "core.hooksPath") {
            Some(folder) => self.folder.join(folder),
            None => self
                .folder
                .join(self.line(["rev-parse", "--git-common-dir"]).unwrap_or_default())
                .join("hooks"),
        };
        let is_executable =
            |path: &Path| path.metadata().is_ok_and(|file| file.permissions().mode() & 0o111 != 0);
        HOOKS.into_iter().filter(|hook| is_executable(&folder.join(hook))).collect()
    }

    /// As the operator has it, without the host's own overrides.
    fn operators_setting(&self, kind: &str, key: &str) -> Option<String> {
        let mut command = self.command().ok()?;
        command.env("GIT_CONFIG_COUNT", "0").args(["config", kind, "--get", key]);
        Some(self.execute(&mut command, &[]).ok()?.output().ok()?.trim().to_str_lossy().into())
    }

    fn with_index(&self, commit: &Commit, args: &[&str], input: &[u8]) -> Result<Ran, ToolError> {
        self.execute(self.command()?.env("GIT_INDEX_FILE", commit.index()).args(args), input)
    }
}
