//! A grant as mounts. Bubblewrap and containers are given the same layout.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use host_config::{CommandMode, real_path};
use host_core::grant::{Grant, HideRule, SpecialDirs, is_secret};
use host_core::types::{Digest, json};
use host_linux::{Flock, open_regular};
use tempfile::NamedTempFile;

use super::placeholders::{MountPlaceholders, is_plain_folder};
use super::scan::Findings;
use super::{CACHE, CommandRunner, CommandScope, History, Job, SCRATCH};
use crate::git::last_change;
use crate::harmless::Harmless;

/// Bubblewrap takes 9,000 arguments, and slows with each mount.
const MAX_MOUNTS: usize = 2000;
/// The histories of further repositories in one workspace are hidden unread.
const MAX_HISTORIES: usize = 16;
/// Where a linked worktree's metadata appears.
const GIT_METADATA: &str = "/run/git";

/// /etc also holds keys and passwords, so only what programs need is named.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /etc/alternatives /etc/ld.so.cache /etc/passwd \
    /etc/group /etc/hosts /etc/ssl/certs /etc/ssl/openssl.cnf /etc/ca-certificates /etc/pki/ca-trust /etc/pki/tls/certs";

#[derive(Clone, PartialEq)]
pub enum Mount {
    Bind {
        source: PathBuf,
        writable: bool,
    },
    /// The workspace, as an overlay shows it at this path.
    Layer(PathBuf),
    Link(PathBuf),
    /// A folder that is empty, or a file that can't be opened.
    Mask {
        is_dir: bool,
    },
    /// An empty, writable folder in memory.
    Scratch,
}

#[derive(Default)]
pub struct Layout {
    /// In the order of their paths, so each comes after those that it lies in.
    pub mounts: BTreeMap<PathBuf, Mount>,
    placeholders: MountPlaceholders,
    why_no_history: Option<&'static str>,
    _pointer: Option<NamedTempFile>,
    _keeps_git_out: Option<Flock>,
}

struct Planner<'a> {
    service: &'a CommandRunner,
    scope: &'a CommandScope,
    grant: &'a Grant,
    layout: Layout,
}

impl Layout {
    /// This blocks.
    pub fn of(service: &CommandRunner, job: &Job) -> io::Result<Self> {
        let scope = &*job.scope;
        let mut layout = Self::default();
        if job.may_write && job.layer.is_none() {
            layout._keeps_git_out = Some(Flock::shared(service.git.lock_of(scope.worktree.as_ref()))?);
        }
        scope
            .special_dirs
            .as_ref()
            .map(|special_dirs| SpecialDirs::create(&special_dirs.scratch))
            .transpose()?;
        if service.is_native() {
            return Ok(layout);
        }
        if scope.grant.workspace.parent().is_none() {
            return Err(io::Error::other("the workspace is /, which leaves no room for a sandbox"));
        }
        let mut planner = Planner { service, scope, grant: &scope.grant, layout };
        planner.surroundings()?;
        match &job.layer {
            // The gate judges its changes afterwards, so mounts need only hide.
            Some(layer) => {
                planner
                    .layout
                    .mounts
                    .insert(scope.grant.workspace.clone(), Mount::Layer(layer.file("merged")));
                planner.cover_workspace(false)?;
            }
            None => {
                planner.bind_workspace(job.may_write)?;
                planner.cover_workspace(true)?;
                planner.protect_workspace()?;
            }
        }
        for (_, place, source) in scope.special_dirs() {
            planner.bind(place, source.into(), job.may_write && place == Path::new(SCRATCH));
        }
        for file in job.also.iter().filter(|file| !scope.grant.can_read(&real_path(file), false)) {
            planner.bind(file, real_path(file), false);
        }
        for file in &job.skill_files {
            planner.bind(file, file.clone(), false);
        }
        // Such a path would seem to lie in a folder that it leads out of.
        if let Some(path) = planner.layout.mounts.keys().find(|path| path.iter().any(|part| part == "..")) {
            return Err(io::Error::other(format!(
                "{} can't be mounted; write it without `..`",
                path.display()
            )));
        }
        if planner.layout.mounts.len() > MAX_MOUNTS {
            let fix = "hide whole folders in place of their files, or narrow the workspace";
            return Err(io::Error::other(format!("its grant takes more than {MAX_MOUNTS} mounts; {fix}")));
        }
        Ok(planner.layout)
    }

    /// Notes for a command whose `errors` show that it missed something hidden.
    pub fn what_was_withheld(&self, errors: &str, grant: &Grant) -> String {
        let mut notes = String::new();
        let misses_git = errors.to_lowercase().contains("not a git repository") || errors.contains("/.git'");
        if let Some(why) = self.why_no_history.filter(|_| misses_git) {
            notes += &format!("[Git's history is withheld from commands, since {why}. Use git_read.]\n");
        }
        if errors.contains("EXDEV") || errors.contains("Invalid cross-device link") {
            notes += "[In the sandbox an existing folder can't be renamed in one step. `mv` works.]\n";
        }
        let secrets = self
            .mounts
            .keys()
            .filter(|path| errors.contains("ermission denied") && grant.hides_only_by_name(path));
        let names: BTreeSet<_> = secrets
            .filter_map(|path| path.file_name()?.to_str())
            .filter(|name| errors.contains(name))
            .collect();
        for name in names {
            notes += &format!(
                "[{name} is hidden as a likely secret. The operator can list it in permissions.unhide.]\n"
            );
        }
        notes
    }

    /// Those that the sandbox had to make are no change of the command's.
    pub fn remove_mount_points(&self, job: &Job) {
        let Job { layer: Some(layer), scope, .. } = job else { return };
        for path in self.mounts.keys().filter(|path| scope.locate(path).symlink_metadata().is_err()) {
            let Ok(relative) = path.strip_prefix(&scope.grant.workspace) else { continue };
            let made = layer.file("upper").join(relative);
            if real_path(&made) == made {
                let _ = fs::remove_dir(&made).or_else(|_| fs::remove_file(&made));
            }
        }
    }

    /// Gives the protected links that the command had changed.
    pub fn release(self) -> Vec<PathBuf> {
        self.placeholders.restore_links()
    }
}

impl Planner<'_> {
    fn bind(&mut self, path: &Path, source: PathBuf, writable: bool) {
        self.layout.mounts.insert(path.into(), Mount::Bind { source, writable });
    }

    fn mask(&mut self, path: &Path, is_dir: bool) {
        self.layout.mounts.retain(|other, _| !is_dir || !other.starts_with(path));
        self.layout.mounts.insert(path.into(), Mount::Mask { is_dir });
    }

    /// The mount that `path` would be seen through.
    fn mount_of(&self, path: &Path) -> Option<&Mount> {
        path.ancestors().find_map(|above| self.layout.mounts.get(above))
    }

    fn is_writable(&self, path: &Path) -> bool {
        matches!(self.mount_of(path), Some(Mount::Bind { writable: true, .. }))
    }

    /// All that lies outside the root's workspace.
    fn surroundings(&mut self) -> io::Result<()> {
        let settings = &self.service.settings;
        let root = &self.service.root.workspace;
        let system =
            SYSTEM.split_whitespace().map(Path::new).filter(|_| settings.mode == CommandMode::Sandbox);
        for path in system.filter(|path| path.exists()) {
            match path.read_link() {
                Ok(target) if path.parent() == Some("/".as_ref()) => {
                    drop(self.layout.mounts.insert(path.into(), Mount::Link(target)))
                }
                _ => self.bind(path, real_path(path), false),
            }
        }
        for path in ["/tmp".into(), self.service.home(self.scope)] {
            self.layout.mounts.insert(path, Mount::Scratch);
        }
        let configured = settings.mounts.iter().filter(|path| !real_path(path).starts_with(root));
        for path in self.service.toolchains().mounts.iter().chain(configured) {
            self.bind(path, real_path(path), false);
            for entry in fs::read_dir(path).into_iter().flatten().flatten() {
                let kind = entry.file_type()?;
                let file = entry.path();
                let is_public = || {
                    open_regular(&real_path(&file)).is_ok_and(|file| Harmless::Certificate.describes(file))
                };
                if !kind.is_symlink() && self.grant.hides_secrets() && is_secret(&file) && !is_public() {
                    self.mask(&file, kind.is_dir());
                }
            }
        }

        // Any of those may hold the root's workspace or its store, as /usr holds /usr/src/app.
        let hidden =
            self.grant.hide.iter().filter(|hide| hide.rule == HideRule::Whole).map(|hide| &hide.anchor);
        let private: Vec<_> = hidden.filter(|path| !path.starts_with(root)).chain([root]).collect();
        for (path, mount) in self.layout.mounts.clone() {
            let Mount::Bind { source, .. } = mount else { continue };
            for private in private.iter().filter(|private| private.exists()) {
                private
                    .strip_prefix(&source)
                    .map(|below| self.mask(&path.join(below), private.is_dir()))
                    .ok();
            }
        }

        if let Some(cache) = &settings.cache {
            // Shared between grants, it would carry files and code from one to another.
            let Grant { workspace, writes, writable, hide, network, .. } = self.grant;
            let patterns: Vec<_> = hide.iter().filter(|hide| hide.rule != HideRule::Whole).collect();
            let key = Digest::of(json(&(workspace, writes, writable, patterns, network)));
            let folder = self
                .scope
                .worktree
                .as_ref()
                .map_or(real_path(cache), |worktree| worktree.cache())
                .join(&key.as_str()[..32]);
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            self.bind(CACHE.as_ref(), folder, true);
        }
        Ok(())
    }

    fn bind_workspace(&mut self, may_write: bool) -> io::Result<()> {
        let grant = self.grant;
        let scope = self.scope;
        let top = &self.grant.workspace;
        let can_write =
            |path: &Path| may_write && grant.can_read(path, true) && grant.write_permission(path).is_ok();
        self.bind(top, scope.locate(top), can_write(top));
        for path in grant.writable.iter().filter(|path| *path != top && can_write(path)) {
            let way: Vec<_> = path.ancestors().take_while(|above| above != top).collect();
            for part in way.into_iter().rev() {
                // A name with an extension is taken for a file's.
                let as_folder = part != path || path.extension().is_none();
                self.layout.placeholders.make_writable(&scope.locate(part), as_folder)?;
            }
            self.bind(path, scope.locate(path), true);
        }
        Ok(())
    }

    /// Adds what lies over the workspace: further mounts, git's metadata and masks.
    fn cover_workspace(&mut self, needs_placeholders: bool) -> io::Result<()> {
        let Self { grant, scope, .. } = *self;
        let top = &grant.workspace;
        let mut found = Findings::default();
        let root = &self.service.root.workspace;
        let git = &self.service.git;
        let in_main_tree = scope
            .worktree
            .iter()
            .flat_map(|_| scope.dependencies.get_or_init(|| git.ignored_dependencies(top)));
        // Unless the worktree has installed its own.
        let dependencies = in_main_tree
            .filter(|path| !is_plain_folder(&scope.locate(path)) && has_room_for(&scope.locate(path)));
        for path in
            self.service.settings.mounts.iter().map(|path| real_path(path)).chain(dependencies.cloned())
        {
            if path.starts_with(root) && path != *top && !grant.hides(&path, path.is_dir()) {
                // So an ignored folder, such as node_modules, reaches a worktree.
                if needs_placeholders && path.starts_with(top) {
                    self.layout.placeholders.hold(&scope.locate(&path), path.is_dir())?;
                }
                self.bind(&path, path.clone(), false);
                if path.is_dir() {
                    found.scan(&path, &path, grant, &scope.listings);
                }
            }
        }
        found.scan(&scope.locate(top), top, grant, &scope.listings);
        found.repositories.iter().try_for_each(|path| self.repository(path))?;
        if git.top().is_some_and(|repository| repository != top) {
            self.layout.why_no_history.get_or_insert("the workspace is only a part of the repository");
        }
        for (path, is_dir) in &found.masked {
            let source = match self.mount_of(path) {
                Some(Mount::Bind { source, .. }) if path.starts_with(source) => path.clone(),
                _ => scope.locate(path),
            };
            if *is_dir || !grant.hides_only_by_name(path) || !git.is_harmless(path, || open_regular(&source))
            {
                self.mask(path, *is_dir);
            } else if self.is_writable(path) && Harmless::by_name(path) == Some(Harmless::Config) {
                self.bind(path, source, false);
            }
        }
        Ok(())
    }

    fn protect_workspace(&mut self) -> io::Result<()> {
        let grant = self.grant;
        let top = &grant.workspace;
        let stores = grant
            .hide
            .iter()
            .filter(|hide| hide.rule == HideRule::Whole)
            .map(|hide| (hide.anchor.clone(), false));
        let folders = grant.protected.iter().cloned().chain([".git", ".host"].map(|name| top.join(name)));
        for (path, as_folder) in
            folders.map(|path| (path, true)).chain(stores).filter(|(path, _)| path.starts_with(top))
        {
            self.protect(&path, as_folder)?;
        }
        self.pin_parents();
        Ok(())
    }

    fn repository(&mut self, dot_git: &Path) -> io::Result<()> {
        let git = &self.service.git;
        let source = self.scope.locate(dot_git);
        let top = dot_git.parent().unwrap_or(dot_git);
        let is_pointer = source.is_file();
        // A pointer below the top may be an agent's work, and lead to any repository on the machine.
        let linked =
            (is_pointer && git.top() == Some(top)).then(|| git.metadata(self.scope.worktree.as_ref()).ok());
        let (shared, own) = linked.flatten().unwrap_or((source.clone(), source.clone()));
        let mut histories = self.scope.histories.lock();
        let changed = last_change(&shared);
        histories.retain(|path, known| path != dot_git || known.last_change == changed);
        let has_room = histories.len() < MAX_HISTORIES;
        let judge = || History {
            last_change: changed,
            masked: match has_room {
                true => git.check_history(&shared, top, self.grant),
                false => Err("the workspace has too many repositories"),
            },
        };
        let judged = shared
            .join("HEAD")
            .exists()
            .then(|| histories.entry(dot_git.into()).or_insert_with(judge).masked.clone());
        let Some(Ok(masked)) = judged else {
            self.layout.why_no_history = self.layout.why_no_history.or(judged.and_then(Result::err));
            self.mask(dot_git, !is_pointer);
            return Ok(());
        };

        let place = if is_pointer { GIT_METADATA.as_ref() } else { dot_git };
        if is_pointer {
            let pointer = self.layout._pointer.insert(NamedTempFile::new()?).path().to_owned();
            let own = place.join(own.strip_prefix(&shared).map_err(io::Error::other)?);
            fs::write(&pointer, format!("gitdir: {}\n", own.display()))?;
            self.bind(dot_git, real_path(&pointer), false);
        }
        self.bind(place, shared.clone(), false);
        for file in masked.iter().filter(|file| shared.join(file).exists()) {
            self.mask(&place.join(file), false);
        }
        // Submodules' histories were not checked.
        if shared.join("modules").is_dir() {
            self.mask(&place.join("modules"), true);
        }
        Ok(())
    }

    /// Makes `path` read-only, or impossible to create.
    fn protect(&mut self, path: &Path, as_folder: bool) -> io::Result<()> {
        // The first part of the way that is not a plain folder: missing, a placeholder, a file or a link.
        let way: Vec<_> = path.ancestors().take_while(|above| *above != self.grant.workspace).collect();
        let blocker =
            way.into_iter().rev().find(|part| !is_plain_folder(&self.scope.locate(part))).unwrap_or(path);
        if !blocker.parent().is_some_and(|above| self.is_writable(above)) {
            return Ok(());
        }
        let source = self.scope.locate(blocker);
        if self.layout.placeholders.watch_link(&source)? {
            return Ok(());
        }
        // Also where it exists, since it may be another command's placeholder.
        self.layout.placeholders.hold(&source, as_folder || blocker != path)?;
        if self.grant.hides(blocker, true) {
            self.mask(blocker, source.is_dir());
        } else if self.is_writable(blocker) {
            self.bind(blocker, source, false);
        }
        Ok(())
    }

    /// A mount point can't be renamed. Else a command could move a folder, and what was hidden or
    /// protected by its path would be so no longer.
    fn pin_parents(&mut self) {
        let inside = self.layout.mounts.keys().filter(|path| path.starts_with(&self.grant.workspace));
        let links = self
            .grant
            .protected
            .iter()
            .filter(|path| path.starts_with(&self.grant.workspace) && path.is_symlink());
        let pinned = self.grant.pinned.iter().filter(|path| is_plain_folder(&self.scope.locate(path)));
        let parents = inside
            .chain(links)
            .flat_map(|path| path.ancestors().skip(1))
            .chain(
                pinned
                    .filter(|path| path.starts_with(&self.grant.workspace))
                    .flat_map(|path| path.ancestors()),
            )
            .filter(|above| self.is_writable(above));
        for parent in parents.map(Path::to_owned).collect::<Vec<_>>() {
            let source = self.scope.locate(&parent);
            self.layout.mounts.entry(parent).or_insert(Mount::Bind { source, writable: true });
        }
    }
}

/// Whether a mount at `path` would lie where it says, with no link on the way.
fn has_room_for(path: &Path) -> bool {
    real_path(path) == path && path.parent().is_some_and(Path::is_dir)
}
