//! The host's own use of git. It runs outside any sandbox, on files that agents wrote, so it runs with
//! hooks, fsmonitor, external drivers and the network off.

mod commit;
mod history;
mod merge;
mod view;
mod worktree;

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{self, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

pub use commit::Commit;
pub use history::last_change;
use host_core::text::one_line;
use host_core::types::{ErrorCode, ToolError};
use host_linux::Flock;
pub use worktree::Worktree;

use crate::built_folders::holds_dependencies;
use crate::program::search_path_outside;

const MAX_OUTPUT_BYTES: u64 = 64 << 20;
const INSTALL: &str = "the operator can install it with `apt install git`";
/// Where the operator's settings, name and signing agent are.
const KEPT_VARIABLES: &str = "HOME XDG_CONFIG_HOME GIT_CONFIG_GLOBAL GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME \
    GIT_COMMITTER_EMAIL GNUPGHOME SSH_AUTH_SOCK DISPLAY WAYLAND_DISPLAY DBUS_SESSION_BUS_ADDRESS";
const SETTINGS: &[(&str, &str)] = &[
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("core.quotePath", "false"),
    ("color.ui", "false"),
    ("diff.ignoreSubmodules", "dirty"),
    ("diff.relative", "false"),
    ("diff.submodule", "short"),
    ("gc.auto", "0"),
    ("log.follow", "false"),
    ("log.showSignature", "false"),
    ("maintenance.auto", "false"),
    ("safe.bareRepository", "explicit"),
    ("submodule.recurse", "false"),
];

/// Each entry is two letters, a space and a name.
const STATUS: [&str; 6] =
    ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=all"];

pub struct Git {
    program: Option<PathBuf>,
    /// The root's workspace.
    workspace: PathBuf,
    /// The top of the repository that holds it. Any repository below may be an agent's work.
    top: Option<PathBuf>,
    drivers_off: OnceLock<Vec<(String, &'static str)>>,
}

/// A work tree: the operator's, or an agent's.
pub struct Checkout<'a> {
    git: &'a Git,
    folder: &'a Path,
    /// Where grants take its files to be.
    top: &'a Path,
}

struct Ran {
    code: Option<i32>,
    stdout: Vec<u8>,
    stderr: String,
}

impl Git {
    pub fn new(program: Option<PathBuf>, workspace: &Path) -> Self {
        let is_top = |folder: &&Path| folder.join(".git/HEAD").exists() || folder.join(".git").is_file();
        let top = workspace.ancestors().find(is_top).map(Path::to_owned);
        Self { program, workspace: workspace.into(), top, drivers_off: OnceLock::new() }
    }

    pub fn program(&self) -> Option<&Path> {
        self.program.as_deref()
    }

    /// An error if it is missing, or too old to merge without a work tree.
    pub fn version(&self) -> Result<String, String> {
        let mut command = self.command(&[]).map_err(|_| "it is not installed")?;
        let ran = execute(command.arg("--version"), &[]).map_err(|error| error.to_string())?;
        let version = one_line(&String::from_utf8_lossy(&ran.stdout), 80);
        let numbers: Vec<u32> = version.split([' ', '.']).filter_map(|part| part.parse().ok()).collect();
        if numbers[..] >= [2, 38][..] { Ok(version) } else { Err(format!("{version} is too old to merge")) }
    }

    /// The folders below `folder` that git ignores and that hold a project's dependencies.
    pub fn ignored_dependencies(&self, folder: &Path) -> Vec<PathBuf> {
        let Ok(main) = self.checkout(None) else { return Vec::new() };
        let args = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory", "--"]
            .map(OsStr::new);
        let listed = main.run(args.into_iter().chain([main.pathspec(folder)])).unwrap_or_default();
        let folders =
            fields(&listed).filter_map(|name| Some(main.top.join(as_path(name.strip_suffix(b"/")?))));
        folders.filter(|path| holds_dependencies(path, |mark| path.join(mark).exists())).collect()
    }

    /// The branch that the operator has checked out. It is read without git, which takes milliseconds to start.
    pub fn branch(&self) -> Option<String> {
        let read = |path: &Path| String::from_utf8(host_config::read_limited(path, 4096).ok()?).ok();
        let dot_git = self.top()?.join(".git");
        let linked = read(&dot_git)
            .and_then(|text| Some(dot_git.with_file_name(text.strip_prefix("gitdir:")?.trim())));
        let head = read(&linked.unwrap_or(dot_git).join("HEAD"))?;
        // A repository in the reftable format has this stand-in.
        let name = head.trim().strip_prefix("ref: refs/heads/").filter(|name| *name != ".invalid")?;
        Some(one_line(name, 100))
    }

    pub fn top(&self) -> Option<&Path> {
        self.top.as_deref()
    }

    pub fn checkout<'a>(&'a self, worktree: Option<&'a Worktree>) -> Result<Checkout<'a>, ToolError> {
        let top =
            self.top().ok_or_else(|| ErrorCode::Failed.error("the workspace is not in a git repository"))?;
        Ok(Checkout { git: self, folder: worktree.map_or(top, |worktree| &worktree.path), top })
    }

    /// A command that may write shares this lock, and git takes it alone. Else a folder could be
    /// swapped for a link under git's hands.
    pub fn lock_of<'a>(&'a self, worktree: Option<&'a Worktree>) -> &'a Path {
        worktree.map_or(self.top().unwrap_or(&self.workspace), |worktree| &worktree.path)
    }

    /// The folder that all of the repository's work trees share, and this one's own within it.
    pub fn metadata(&self, worktree: Option<&Worktree>) -> Result<(PathBuf, PathBuf), ToolError> {
        let checkout = self.checkout(worktree)?;
        let find = |which| checkout.line(["rev-parse", "--path-format=absolute", which]).map(PathBuf::from);
        Ok((find("--git-common-dir")?, find("--git-dir")?))
    }

    fn command(&self, drivers_off: &[(String, &str)]) -> Result<Command, ToolError> {
        let missing = || ErrorCode::Failed.error(format!("git is not installed; {INSTALL}"));
        let mut command = Command::new(self.program.as_ref().ok_or_else(missing)?);
        let kept = KEPT_VARIABLES.split_whitespace().filter_map(|name| Some((name, std::env::var_os(name)?)));
        command.env_clear().envs(kept).env("PATH", search_path_outside(&self.workspace)).stdin(Stdio::null());
        // Killed with the host, it would leave its lock files, or a merge half done.
        command.process_group(0);
        command.envs([
            ("GIT_ALLOW_PROTOCOL", ""),
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_LITERAL_PATHSPECS", "1"),
        ]);
        let settings =
            SETTINGS.iter().copied().chain(drivers_off.iter().map(|(key, value)| (&**key, *value)));
        for (index, (key, value)) in settings.enumerate() {
            command
                .env(format!("GIT_CONFIG_KEY_{index}"), key)
                .env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        command.env("GIT_CONFIG_COUNT", (SETTINGS.len() + drivers_off.len()).to_string());
        Ok(command)
    }
}

impl Checkout<'_> {
    /// Those of `paths` that git ignores and does not track. A folder's ends in `/`. If git can't tell, none.
    pub fn ignored_among(&self, paths: impl Iterator<Item = PathBuf>) -> HashSet<PathBuf> {
        // Not `strip_prefix`, which drops a folder's slash.
        let top = [self.top.as_os_str().as_bytes(), b"/"].concat();
        let mut names: Vec<PathBuf> = paths
            .filter_map(|path| Some(as_path(path.as_os_str().as_bytes().strip_prefix(&*top)?).into()))
            .collect();
        let listed = self.check_ignore(&names).or_else(|| {
            self.drop_foreign(&mut names);
            self.check_ignore(&names)
        });
        fields(&listed.unwrap_or_default())
            .map(|name| self.top.join(as_path(name)).components().collect())
            .collect()
    }

    fn check_ignore(&self, names: &[PathBuf]) -> Option<Vec<u8>> {
        // `./` keeps a name that starts with a colon from being read as magic.
        let input: Vec<_> =
            names.iter().flat_map(|name| [b"./", name.as_os_str().as_bytes(), b"\0"].concat()).collect();
        if input.is_empty() {
            return Some(input);
        }
        let mut command = self.command().ok()?;
        command.env_remove("GIT_LITERAL_PATHSPECS").args(["check-ignore", "-z", "--stdin"]);
        let ran = self.execute(&mut command, &input).ok()?;
        matches!(ran.code, Some(0 | 1)).then_some(ran.stdout)
    }

    /// Git answers for no name if one lies in a submodule or beyond a link.
    fn drop_foreign(&self, names: &mut Vec<PathBuf>) {
        let index = self.run(["ls-files", "-z", "--format=%(objectmode) %(path)"]).unwrap_or_default();
        let submodules: HashSet<_> =
            fields(&index).filter_map(|entry| entry.strip_prefix(b"160000 ")).map(as_path).collect();
        names.retain(|name| {
            let is_folder = name.as_os_str().as_bytes().ends_with(b"/");
            let mut folders = name.ancestors().skip(usize::from(!is_folder));
            !folders.any(|folder| {
                submodules.contains(folder) || self.folder.join(folder.components().as_path()).is_symlink()
            })
        });
    }

    fn lock(&self) -> Result<Flock, ToolError> {
        Flock::exclusive(self.folder).map_err(|error| failed(self.folder, &error))
    }

    /// An agent's .gitattributes can name any driver that the operator has, so each is turned off by name.
    fn drivers_off(&self) -> Result<&[(String, &'static str)], ToolError> {
        if let Some(known) = self.git.drivers_off.get() {
            return Ok(known);
        }
        let pattern = r"^(filter\..*\.(clean|smudge|process|required)|merge\..*\.driver)$";
        let mut command = self.git.command(&[])?;
        command.current_dir(self.top).args(["config", "--name-only", "--get-regexp", pattern]);
        let ran = execute(&mut command, &[]).map_err(|error| failed(self.top, &error))?;
        let off = |key: &str| (key.into(), if key.starts_with("merge.") { "false" } else { "" });
        Ok(self
            .git
            .drivers_off
            .get_or_init(|| String::from_utf8_lossy(&ran.stdout).lines().map(off).collect()))
    }

    fn attempt(&self, args: impl IntoIterator<Item: AsRef<OsStr>>, input: &[u8]) -> Result<Ran, ToolError> {
        self.execute(self.command()?.args(args), input)
    }

    fn execute(&self, command: &mut Command, input: &[u8]) -> Result<Ran, ToolError> {
        execute(command, input).map_err(|error| failed(self.folder, &error))
    }

    fn command(&self) -> Result<Command, ToolError> {
        let mut command = self.git.command(self.drivers_off()?)?;
        // A worktree whose pointer is gone must not be taken for a folder of the repository around it.
        command
            .current_dir(self.folder)
            .envs(self.folder.parent().map(|above| ("GIT_CEILING_DIRECTORIES", above)));
        Ok(command)
    }

    fn run(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<Vec<u8>, ToolError> {
        self.attempt(args, &[])?.output()
    }

    fn line(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<String, ToolError> {
        Ok(String::from_utf8_lossy(&self.run(args)?).trim_end().into())
    }

    /// Where git keeps `name` for this work tree.
    fn own_file(&self, name: &str) -> Result<PathBuf, ToolError> {
        Ok(self.folder.join(self.line(["rev-parse", "--git-path", name])?))
    }

    /// The id of the commit that an agent named. Any other object could be a way around the grant.
    fn commit(&self, name: &str) -> Result<String, ToolError> {
        let verify = |name: &str| self.attempt(["rev-parse", "--verify", "--end-of-options", name], &[]);
        let mut ran = verify(&format!("{name}^{{commit}}"))?;
        if ran.code != Some(0) && !name.starts_with("refs/") && name != "HEAD" {
            // As `git checkout` does, for a branch that only one remote has.
            let remotes =
                self.line(["for-each-ref", "--format=%(refname)", &format!("refs/remotes/*/{name}")])?;
            if remotes.lines().count() == 1 && remotes.ends_with(name) {
                ran = verify(&format!("{remotes}^{{commit}}"))?;
            }
        }
        if ran.stderr.contains("Needed a single revision") || name.contains(':') {
            let unknown = match name {
                "HEAD" => "the repository has no commit yet; make one first".into(),
                _ => format!("there is no commit or branch `{}`; check the name", one_line(name, 80)),
            };
            return Err(ErrorCode::NotFound.error(unknown));
        }
        Ok(String::from_utf8_lossy(&ran.output()?).trim().into())
    }
}

impl Ran {
    fn output(self) -> Result<Vec<u8>, ToolError> {
        match self.code {
            Some(0) => Ok(self.stdout),
            _ => Err(ErrorCode::Failed.error(format!("git failed: {}", one_line(&self.stderr, 500)))),
        }
    }
}

/// The other two streams are files, so that neither side can wait on a full pipe.
fn execute(command: &mut Command, input: &[u8]) -> io::Result<Ran> {
    let mut stdin = tempfile::tempfile()?;
    let mut stderr = tempfile::tempfile()?;
    stdin.write_all(input).and_then(|()| stdin.rewind())?;
    let mut child = command.stdin(stdin).stdout(Stdio::piped()).stderr(stderr.try_clone()?).spawn()?;
    let mut stdout = Vec::new();
    let mut message = Vec::new();
    let read = child.stdout.take().map(|pipe| pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut stdout));
    let code = child.wait()?.code();
    if read.transpose()? == Some(MAX_OUTPUT_BYTES as usize) {
        return Err(io::Error::other("git's output passed 64 MiB; ask about fewer paths"));
    }
    stderr.rewind().and_then(|()| stderr.take(4096).read_to_end(&mut message))?;
    Ok(Ran { code, stdout, stderr: String::from_utf8_lossy(&message).into() })
}

fn failed(place: &Path, error: &io::Error) -> ToolError {
    ErrorCode::Failed.error(format!("git can't work in {}: {error}", place.display()))
}

/// The fields of output that was asked for with `-z`.
fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

fn as_path(field: &[u8]) -> &Path {
    OsStr::from_bytes(field).as_ref()
}
