//! How commands run, with the root's paths and variables resolved.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use crate::agent::AgentConfig;
use crate::command::CommandMode;
use crate::env::Env;
use crate::paths::without_dots;
use crate::source::ConfigError;
use crate::value::Positive;

/// `command`, with defaults, variables and paths filled in.
pub struct CommandSettings {
    pub mode: CommandMode,
    pub timeout_seconds: f64,
    pub memory_mb: u32,
    pub disk_mb: u32,
    pub max_processes: u32,
    /// As written, since a toolchain may be known by a link's name.
    pub mounts: Vec<PathBuf>,
    pub env: BTreeMap<String, String>,
    pub cache: Option<PathBuf>,
    pub image: String,
    pub client: Option<String>,
}

impl Default for CommandSettings {
    fn default() -> Self {
        Self {
            mode: CommandMode::Sandbox,
            timeout_seconds: 120.0,
            memory_mb: 4096,
            disk_mb: 4096,
            max_processes: 512,
            mounts: Default::default(),
            env: Default::default(),
            cache: Default::default(),
            image: Default::default(),
            client: Default::default(),
        }
    }
}

impl AgentConfig {
    pub fn command_settings(&self, env: &Env) -> Result<CommandSettings, ConfigError> {
        let keys = &self.file.command;
        let usual = CommandSettings::default();
        let fail = |key, cause: String| self.error(&["command", key], cause);
        let expand =
            |key, text: &str| env.expand(text).map(|(text, _)| text).map_err(|cause| fail(key, cause));
        let path = |key, text: &str| {
            let home = text.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'));
            let text = home.map_or(text.into(), |rest| format!("${{HOME}}{rest}"));
            Ok::<_, ConfigError>(without_dots(&self.source.folder().join(expand(key, &text)?)))
        };

        let mounts = keys.mounts.iter().map(|text| path("mounts", text)).collect::<Result<Vec<_>, _>>()?;
        if let Some(unfit) = mounts.iter().find(|path| !path.exists() || path.parent().is_none()) {
            return Err(fail(
                "mounts",
                format!("{} can't be mounted; name a toolchain's folder that exists", unfit.display()),
            ));
        }
        let variable = |(name, value): (&String, &String)| match expand("env", value)? {
            value if name.is_empty() || name.contains(['=', '\0', '\n']) || value.contains(['\0', '\n']) => {
                Err(fail("env", format!("write `{name}` as NAME: value, on one line")))
            }
            value => Ok((name.clone(), value)),
        };
        let image = keys.image.clone().filter(|image| !image.is_empty() && !image.starts_with('-'));
        if keys.mode == CommandMode::Docker && image.is_none() {
            return Err(fail("image", "`mode: docker` needs an `image`, like debian:12".into()));
        }
        Ok(CommandSettings {
            mode: keys.mode,
            timeout_seconds: keys.timeout_seconds.map_or(usual.timeout_seconds, Positive::get),
            memory_mb: keys.memory_mb.map_or(usual.memory_mb, NonZeroU32::get),
            disk_mb: keys.disk_mb.or(keys.memory_mb).map_or(usual.disk_mb, NonZeroU32::get),
            max_processes: keys.max_processes.map_or(usual.max_processes, NonZeroU32::get),
            mounts,
            env: keys.env.iter().map(variable).collect::<Result<_, _>>()?,
            cache: keys.cache.as_ref().map(|text| path("cache", text)).transpose()?,
            image: image.unwrap_or_default(),
            client: keys.client.clone(),
        })
    }
}
