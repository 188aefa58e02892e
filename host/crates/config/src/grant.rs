//! The limits that a config declares, as a grant.

use std::collections::BTreeSet;
use std::num::{NonZeroU32, NonZeroU64};
use std::path::{Path, PathBuf};

use host_core::grant::{Budget, CommandRules, Grant, Hide, HideRule, Hosts, Permission};

use crate::schema::Subagents;
use crate::{AgentConfig, CommandMode, ConfigError, Positive, real_path, with_links};

impl AgentConfig {
    /// The root's grant: what it declares, with defaults for the rest.
    pub fn root_grant(&self) -> Result<Grant, ConfigError> {
        let mut grant = self.declared(self.source.folder())?;
        let permissions = &self.file.permissions;
        grant.writes = permissions.writes.unwrap_or(Permission::Confirm);
        grant.execute = permissions.execute.unwrap_or(Permission::Confirm);
        grant.commands = self.command_rules(grant.execute)?;
        grant.requires_sandbox = self.file.command.mode != CommandMode::Native;
        if permissions.network.is_none() {
            grant.network = Hosts::default();
        }
        grant.network_writes = permissions.network_writes.iter().cloned().collect();
        let secrets = permissions.hide_secrets.is_none().then(|| self.secrets_rule());
        for rule in secrets.into_iter().chain([HideRule::Stores]) {
            grant.hide.insert(Hide { anchor: grant.workspace.clone(), rule });
        }
        let budget = &mut grant.budget;
        budget.max_steps.get_or_insert(self.builtin_steps().unwrap_or(0).max(200));
        budget.memory_mb.get_or_insert(512);
        budget.max_write_mb.get_or_insert(1024);
        budget.max_depth.get_or_insert(1);
        budget.max_concurrent.get_or_insert(4);
        budget.max_total.get_or_insert(64);
        budget.child_timeout_seconds.get_or_insert(1800.0);
        let attaches = self.file.subagents.as_ref().is_some_and(|own| own.attachments.enabled == Some(true));
        budget.max_attachments = Some(if attaches { budget.max_attachments.unwrap_or(5) } else { 0 });
        budget.max_attachment_bytes.get_or_insert(5 << 20);
        Ok(grant)
    }

    /// The limits in this file alone. Its workspace is `inherited` unless it names one.
    pub fn declared(&self, inherited: &Path) -> Result<Grant, ConfigError> {
        let permissions = &self.file.permissions;
        let workspace =
            permissions.workspace.as_ref().map_or(inherited.into(), |path| self.source.resolve(path));
        if permissions.workspace.is_some() && !workspace.is_dir() {
            let message = format!("{} is not a folder; create it, or correct the path", workspace.display());
            return Err(self.error(&["permissions", "workspace"], message));
        }

        let mut grant = Grant::unlimited();
        grant.writes = permissions.writes.unwrap_or(grant.writes);
        // To list the commands that need no approval is to ask for it for the others.
        let implied = if permissions.commands.allow.is_some() { Permission::Confirm } else { grant.execute };
        grant.execute = permissions.execute.unwrap_or(implied);
        grant.commands = self.command_rules(grant.execute)?;
        if grant.writes == Permission::Deny {
            grant.network_writes = Hosts::default();
        }
        if let Some(hosts) = &permissions.network {
            grant.network = hosts.iter().cloned().collect();
        }
        let writable = permissions.writable.as_deref().unwrap_or_default();
        for (key, paths) in [("writable", writable), ("read_only", &permissions.read_only)] {
            if let Some(glob) = paths.iter().find(|path| path.to_string_lossy().contains('*')) {
                let message =
                    format!("`{key}` takes folders and files, not patterns like {}", glob.display());
                return Err(self.error(&["permissions", key], message));
            }
        }
        if permissions.writable.is_some() {
            grant.writable = self.named_writable(&workspace).collect();
        }
        grant.protected =
            permissions.read_only.iter().flat_map(|path| with_links(&workspace.join(path))).collect();
        grant.hide =
            self.hide_rules(&workspace)?.map(|rule| Hide { anchor: workspace.clone(), rule }).collect();
        let for_descendants = self.file.subagents.as_ref().and_then(|subagents| subagents.tools.clone());
        grant.tools = for_descendants.into_iter().chain(self.disallowed.clone()).collect();
        grant.budget = self.budget();
        grant.workspace = workspace;
        Ok(grant)
    }

    /// The real paths that `writable` lists, also those that lie within another.
    pub fn named_writable(&self, workspace: &Path) -> impl Iterator<Item = PathBuf> {
        self.file.permissions.writable.iter().flatten().map(move |path| real_path(&workspace.join(path)))
    }

    fn command_rules(&self, execute: Permission) -> Result<BTreeSet<CommandRules>, ConfigError> {
        let written = &self.file.permissions.commands;
        let tidy = |pattern: &String| {
            let fix = "write one command for each pattern, with no redirection, like `npm test *`";
            let idle = || {
                self.error(&["permissions", "commands"], format!("`{pattern}` would match nothing; {fix}"))
            };
            CommandRules::pattern(pattern).ok_or_else(idle)
        };
        let allow = written.allow.iter().flatten().map(tidy).collect::<Result<_, _>>()?;
        let rules = CommandRules {
            allow: (execute == Permission::Confirm).then_some(allow),
            ask: written.ask.iter().map(tidy).collect::<Result<_, _>>()?,
            deny: written.deny.iter().map(tidy).collect::<Result<_, _>>()?,
            only: self
                .markdown
                .only_commands
                .as_ref()
                .map(|only| only.iter().map(tidy).collect())
                .transpose()?,
        };
        Ok(BTreeSet::from_iter(Some(rules).filter(|rules| rules.allow.is_some() || rules.restricts())))
    }

    fn secrets_rule(&self) -> HideRule {
        self.file.permissions.unhide.clone().map_or(HideRule::Secrets, HideRule::SecretsExcept)
    }

    fn hide_rules(&self, workspace: &Path) -> Result<impl Iterator<Item = HideRule>, ConfigError> {
        let permissions = &self.file.permissions;
        let mut lines = permissions.hide.iter().flat_map(|patterns| patterns.lines.iter());
        if let Some(absolute) =
            lines.find(|line| workspace.parent().is_some() && Path::new(line).starts_with(workspace))
        {
            let message = format!("`{absolute}` would hide nothing: write it relative to the workspace");
            return Err(self.error(&["permissions", "hide"], message));
        }
        let secrets = (permissions.hide_secrets == Some(true)).then(|| self.secrets_rule());
        Ok(permissions.hide.clone().map(HideRule::Patterns).into_iter().chain(secrets))
    }

    fn budget(&self) -> Budget {
        let limits = &self.file.limits;
        let none = Subagents::default();
        let subagents = self.file.subagents.as_ref().unwrap_or(&none);
        Budget {
            max_steps: limits.max_steps.map(NonZeroU32::get),
            memory_mb: limits.memory_mb.map(NonZeroU32::get),
            timeout_seconds: limits.timeout_seconds.map(Positive::get),
            max_tokens: limits.max_tokens.map(NonZeroU64::get),
            max_cost: limits.max_cost.map(Positive::get),
            max_cost_per_day: limits.max_cost_per_day.map(Positive::get),
            max_write_mb: limits.max_write_mb.map(NonZeroU32::get),
            max_depth: subagents.max_depth,
            max_concurrent: subagents.max_concurrent.map(NonZeroU32::get),
            max_total: subagents.max_total,
            child_timeout_seconds: subagents.timeout_seconds.map(Positive::get),
            max_attachments: if subagents.attachments.enabled == Some(false) {
                Some(0)
            } else {
                subagents.attachments.max_files
            },
            max_attachment_bytes: subagents.attachments.max_bytes,
        }
    }
}
