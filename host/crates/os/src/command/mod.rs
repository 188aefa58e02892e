//! The command service. It belongs to the root, and runs each command under its caller's grant.

mod attached;
mod bubblewrap;
mod capture;
mod container;
mod disk;
mod helper;
mod key;
mod layout;
mod native;
mod placeholders;
mod process;
mod proxy;
mod scan;
mod status;
mod toolchains;
mod usage;

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime};

pub use attached::Attached;
pub use helper::HelperSandbox;
use host_config::{CommandMode, CommandSettings, real_path, without_dots};
use host_core::grant::{Grant, HideRule, SpecialDirs};
use host_core::types::{ErrorCode, ToolError};
pub use key::KeyCommands;
use layout::Layout;
use parking_lot::Mutex;
pub use proxy::{ConnectionCheck, PORT as PROXY_PORT};
use scan::Listings;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
use toolchains::Toolchains;

use crate::git::{Git, Worktree};
use crate::layer::{self, Layer};
use crate::program::find_program;

/// Where `command.cache` appears.
const CACHE: &str = "/cache";
const SCRATCH: &str = "/scratch";

pub struct CommandRunner {
    pub settings: CommandSettings,
    pub git: Git,
    /// Bubblewrap or the container client, found before any agent could put another in its place.
    program: Option<PathBuf>,
    /// The same for a [`HelperSandbox`], which has it in every mode.
    bubblewrap: Option<PathBuf>,
    /// The root's grant as its file declares it.
    root: Grant,
    /// These two are found at the first command.
    /// With when that was found.
    why_no_layer: parking_lot::Mutex<Option<(Instant, Option<String>)>>,
    toolchains: OnceLock<Toolchains>,
    /// The host's own helpers get no toolchains, and may make a sandbox of their own, as Chromium does.
    is_for_helpers: bool,
}

/// Where one agent's commands run.
pub struct CommandScope {
    pub grant: Arc<Grant>,
    pub worktree: Option<Worktree>,
    pub special_dirs: Option<Arc<SpecialDirs>>,
    /// By the path of each `.git`: what was decided of its history.
    histories: Mutex<HashMap<PathBuf, History>>,
    /// In a worktree, the main tree's ignored folders of dependencies.
    dependencies: OnceLock<Vec<PathBuf>>,
    listings: Listings,
}

struct History {
    last_change: Option<SystemTime>,
    /// Its files to mask, or why all of it is withheld.
    masked: Result<Vec<PathBuf>, &'static str>,
}

pub struct Job {
    /// For the shell.
    pub command: String,
    pub scope: Arc<CommandScope>,
    pub cwd: PathBuf,
    /// If not, the scratch folder is read-only, and so is the workspace where there is no layer.
    pub may_write: bool,
    /// Takes all of its changes to the workspace.
    pub layer: Option<Arc<Layer>>,
    /// Whether PATH keeps its folders in the workspace. Not for a hook, which an agent could then replace.
    pub uses_workspace_programs: bool,
    /// Files to show read-only, beside the grant. Only the operator's own hooks and servers have any.
    pub also: Vec<PathBuf>,
    /// The same for a skill's files, whose paths are free of links.
    pub skill_files: Vec<PathBuf>,
    /// Beside `command.env`.
    pub env: Vec<(String, String)>,
    pub stdin: Vec<u8>,
    pub timeout: Duration,
    /// For stdout and stderr together.
    pub max_output_bytes: usize,
    /// Asked before each connection to a granted host.
    pub connection_check: Option<Arc<dyn ConnectionCheck>>,
}

#[derive(Serialize, Deserialize)]
pub struct Output {
    /// 128 and its number, for a signal.
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Job {
    /// In the workspace, which it can't write, with no deadline to speak of.
    pub fn new(command: String, scope: Arc<CommandScope>) -> Self {
        let cwd = scope.grant.workspace.clone();
        Self {
            command,
            scope,
            cwd,
            may_write: false,
            layer: None,
            uses_workspace_programs: false,
            also: Default::default(),
            skill_files: Default::default(),
            env: Default::default(),
            stdin: Default::default(),
            timeout: Duration::from_secs(1 << 30),
            max_output_bytes: 4096,
            connection_check: None,
        }
    }
}

impl CommandScope {
    pub fn new(
        grant: Arc<Grant>,
        worktree: Option<Worktree>,
        special_dirs: Option<Arc<SpecialDirs>>,
    ) -> Self {
        Self {
            grant,
            worktree,
            special_dirs,
            histories: Mutex::default(),
            dependencies: OnceLock::new(),
            listings: Listings::default(),
        }
    }

    /// Each special folder that is there: its variable, where a sandbox has it, and where it is.
    fn special_dirs(&self) -> impl Iterator<Item = (&'static str, &'static Path, &Path)> {
        let both = self.special_dirs.iter().flat_map(|own| {
            [("SCRATCH", SCRATCH, &own.scratch), ("ATTACHMENTS", "/attachments", &own.attachments)]
        });
        both.filter(|(.., source)| source.exists())
            .map(|(name, place, source)| (name, place.as_ref(), source.as_path()))
    }

    /// Where a path of the grant's really is.
    fn locate(&self, path: &Path) -> PathBuf {
        self.worktree.as_ref().map_or(path.into(), |worktree| worktree.locate(path))
    }
}

impl Output {
    /// What a model reads.
    pub fn text(&self) -> String {
        format!("exit code {}\n{}", self.exit_code, streams(&self.stdout, &self.stderr))
    }
}

fn streams(stdout: &str, stderr: &str) -> String {
    let gap = if stdout.is_empty() || stdout.ends_with('\n') { "" } else { "\n" };
    if stderr.is_empty() { stdout.into() } else { format!("{stdout}{gap}[stderr]\n{stderr}") }
}

impl CommandRunner {
    pub fn new(settings: CommandSettings, root: Grant) -> Self {
        let bubblewrap = find_program("bwrap");
        let program = match (settings.mode, &settings.client) {
            (CommandMode::Sandbox, _) => bubblewrap.clone(),
            (CommandMode::Docker, Some(client)) => find_program(client),
            (CommandMode::Docker, None) => find_program("docker").or_else(|| find_program("podman")),
            (CommandMode::Native, _) => None,
        };
        Self {
            git: Git::new(find_program("git"), &root.workspace),
            settings,
            program,
            bubblewrap,
            root,
            why_no_layer: Default::default(),
            toolchains: OnceLock::new(),
            is_for_helpers: false,
        }
    }

    fn toolchains(&self) -> &Toolchains {
        self.toolchains.get_or_init(|| match self.settings.mode {
            CommandMode::Sandbox if !self.is_for_helpers => Toolchains::of_operator(&self.root.workspace),
            _ => Toolchains::default(),
        })
    }

    /// Why commands in `scope` can't run on a layer, if they can't. This blocks.
    pub fn why_no_layer(&self, scope: &CommandScope) -> Option<String> {
        if self.settings.mode != CommandMode::Sandbox {
            return Some("command.mode is not sandbox".into());
        }
        let root = &self.root.workspace;
        let disk = |folder: &Path| folder.metadata().map(|found| found.dev()).ok();
        if disk(root) != disk(&scope.locate(&scope.grant.workspace)) {
            return Some("its workspace is on another file system than the root's".into());
        }
        let mut known = self.why_no_layer.lock();
        // The cause may pass, as a full disk does.
        known.take_if(|(found, why)| why.is_some() && found.elapsed() > Duration::from_secs(60));
        known.get_or_insert_with(|| (Instant::now(), layer::why_unavailable(root))).1.clone()
    }

    pub fn create_layer(&self) -> Result<Arc<Layer>, ToolError> {
        Layer::create(&self.root.workspace).map(Arc::new).map_err(cannot_start)
    }

    /// What `bwrap --version` prints. This blocks.
    pub fn bubblewrap_version(&self) -> Option<String> {
        let printed = std::process::Command::new(self.bubblewrap.as_ref()?).arg("--version").output().ok()?;
        Some(String::from_utf8(printed.stdout).ok()?.trim().strip_prefix("bubblewrap ")?.into())
    }

    /// What runs outside the sandbox, or decides what is inside it.
    pub fn authority(&self) -> impl Iterator<Item = &Path> {
        let mounts = self.settings.mounts.iter().filter(|mount| !self.root.workspace.starts_with(mount));
        self.program
            .iter()
            .chain(&self.bubblewrap)
            .chain(mounts)
            .chain(&self.settings.cache)
            .map(PathBuf::as_path)
            .chain(self.git.program())
    }

    /// The root's, as it was when its file was read.
    pub fn workspace(&self) -> &Path {
        &self.root.workspace
    }

    pub fn is_native(&self) -> bool {
        self.settings.mode == CommandMode::Native
    }

    /// What the operator should know before any command runs.
    pub fn caveat(&self) -> Option<&'static str> {
        match self.settings.mode {
            CommandMode::Native => Some(
                "command.mode is native: commands and hooks have no isolation. They can read, change and reach all that you can, whatever `permissions` says",
            ),
            CommandMode::Docker if !self.root.network.is_empty() => {
                Some("commands in a container have no network, whatever permissions.network grants")
            }
            _ => None,
        }
    }

    /// Whether the mode can hold a command to `grant`.
    pub fn admit(&self, grant: &Grant) -> Result<(), ToolError> {
        let root = &self.root;
        let is_as_wide = (&grant.workspace, grant.writes, &grant.network)
            == (&root.workspace, root.writes, &root.network)
            && !grant.commands_are_read_only
            && grant.writable == root.writable
            && grant.hide.iter().all(|hide| hide.rule == HideRule::Whole || root.hide.contains(hide));
        let why = match self.is_native() {
            true if grant.requires_sandbox => "a sandbox is required",
            true if !is_as_wide => "this agent's grant is narrower than the root's",
            _ => return Ok(()),
        };
        Err(ErrorCode::Denied
            .error(format!("{why}, and command.mode is native, which confines nothing; do without commands")))
    }

    /// When this returns, every process of the command has ended.
    pub async fn run(self: Arc<Self>, job: Job, cancel: CancellationToken) -> Result<Output, ToolError> {
        let job = Arc::new(job);
        let (running, layout) = self.start(&job).await?;
        let mut output = running.wait_with_output(&job, &self.settings, &cancel).await;
        let (Ok(Output { stderr: text, .. }) | Err(ToolError { message: text, .. })) = &mut output;
        let withheld = layout.what_was_withheld(text, &job.scope.grant);
        text.push_str(&withheld);
        layout.remove_mount_points(&job);
        for link in layout.release() {
            text.push_str(&format!("[{} is protected, so it was put back.]\n", link.display()));
        }
        output
    }

    async fn start(self: &Arc<Self>, job: &Arc<Job>) -> Result<(process::Running, Layout), ToolError> {
        self.admit(&job.scope.grant)?;
        let service = self.clone();
        let planned = job.clone();
        let layout = tokio::task::spawn_blocking(move || Layout::of(&service, &planned)).await;
        let layout = layout.map_err(io::Error::other).flatten().map_err(cannot_start)?;
        let started = match self.settings.mode {
            CommandMode::Sandbox => bubblewrap::start(self, job, &layout).await,
            CommandMode::Docker => container::start(self, job, &layout),
            CommandMode::Native => native::start(self, job),
        };
        Ok((started.map_err(cannot_start)?, layout))
    }

    /// An empty folder at the path of the operator's own, so that mounted toolchains are where they expect.
    fn home(&self, scope: &CommandScope) -> PathBuf {
        let home = std::env::home_dir().filter(|_| self.settings.mode == CommandMode::Sandbox);
        let is_usable =
            |home: &PathBuf| home.parent().is_some() && !real_path(home).starts_with(&scope.grant.workspace);
        home.filter(|home| home.is_absolute())
            .map(|home| without_dots(&home))
            .filter(is_usable)
            .unwrap_or("/tmp".into())
    }

    /// `base`, with what every command gets, and then `command.env`.
    fn environment(&self, job: &Job, base: Vec<(&str, OsString)>) -> BTreeMap<String, OsString> {
        let common = [("LANG", "C.UTF-8"), ("TERM", "dumb"), ("NO_COLOR", "1"), ("PAGER", "cat")];
        let common = common.map(|(name, value)| (name, value.into()));
        let workspace = &job.scope.grant.workspace;
        let workspace = if self.is_native() { job.scope.locate(workspace) } else { workspace.clone() };
        let cache = self
            .settings
            .cache
            .as_ref()
            .filter(|_| !self.is_native())
            .map(|_| ("XDG_CACHE_HOME", CACHE.into()));
        let special_dirs = job
            .scope
            .special_dirs()
            .map(|(name, place, source)| (name, if self.is_native() { source } else { place }.into()));
        let ours = common
            .into_iter()
            .chain(special_dirs)
            .chain([("WORKSPACE", workspace.into())])
            .chain(cache)
            .chain(base);
        let configured = self.settings.env.iter().map(|(name, value)| (name.clone(), value.into()));
        let own = job.env.iter().map(|(name, value)| (name.clone(), value.into()));
        ours.map(|(name, value)| (name.into(), value)).chain(configured).chain(own).collect()
    }
}

/// Models write for bash.
fn shell() -> &'static str {
    if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" }
}

fn cannot_start(cause: impl std::fmt::Display) -> ToolError {
    ErrorCode::Failed
        .error(format!("the command was not run: {cause}. The operator can find the fix with `host doctor`"))
}
