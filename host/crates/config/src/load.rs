//! Reading and checking an agent's file.

use std::collections::BTreeMap;
use std::path::Path;

use host_core::grant::Right;
use host_core::text::clean;

use crate::agent::AgentConfig;
use crate::front_matter::is_markdown;
use crate::model::ModelSpec;
use crate::paths::real_path;
use crate::protect::Mentions;
use crate::schema::AgentFile;
use crate::section::WithoutSections;
use crate::source::{ConfigError, Source};
use crate::{child, markdown};

impl AgentConfig {
    pub fn root(path: &Path) -> Result<Self, ConfigError> {
        if path.is_dir() {
            return Err(ConfigError::new(
                &path.join("."),
                None,
                "this is a folder; name the agent.yaml in it",
            ));
        }
        // The folder is resolved and the file is not, so paths start from where the file was named.
        let folder =
            real_path(path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new(".")));
        let source = Source::read(&folder.join(path.file_name().unwrap_or_default()))?;
        let file = source.parse::<Option<WithoutSections<_>>>()?.map(|file| file.0);
        let mut config = Self::checked(file.unwrap_or_default(), source)?;
        if config.file.plugin.is_some() {
            return Err(
                config.error(&["plugin"], "only a child runs a `plugin`; move it to a file in the catalog")
            );
        }
        if config.file.settings.is_some() {
            let fix = "move them to a child's file, or to an entry of tools.plugins";
            return Err(config.error(&["settings"], format!("only a plugin takes `settings`; {fix}")));
        }
        config.check_service()?;
        config.schedules()?;
        Ok(config)
    }

    /// A child's agent.yaml or agent .md. It may come from a stranger.
    pub fn child(path: &Path, aliases: &BTreeMap<String, ModelSpec>) -> Result<Self, ConfigError> {
        let source = Source::read(path)?;
        if is_markdown(path) {
            return markdown::load(source, aliases);
        }
        let config = Self::checked(child::parse(&source)?, source)?;
        if config.has_user_folders() {
            let fix =
                "only the root's workspace may have `{user}`; leave this out, and the child gets that folder";
            return Err(config.error(&["permissions", "workspace"], fix));
        }
        Ok(config)
    }

    fn checked(file: AgentFile, source: Source) -> Result<Self, ConfigError> {
        // No file runs unless the search for what to protect can read it too.
        source.parse::<Option<Mentions>>()?;
        if file.name.trim().is_empty() || clean(&file.name) != file.name {
            return Err(source.error(&["name"], "give the agent a `name`, in plain text"));
        }
        let config = Self::new(source, file);
        let Self { source, file, .. } = &config;
        let unknown =
            config.selectors().filter(|(key, selector)| key[0] != "tools" && !selector.names_a_host_tool());
        let warnings = unknown.map(|(key, selector)| {
            let hint = Right::try_from(selector.0.clone()).err().unwrap_or_default();
            source.error(key, format!("unless it is a plugin's own: {hint}")).to_string()
        });
        let missing =
            file.hooks.iter().filter_map(|hook| hook.missing_script(source.folder())).map(|script| {
                let fix = "give its path from this file's folder";
                source
                    .error(&["hooks"], format!("there is no `{script}`, so its hook will fail; {fix}"))
                    .to_string()
            });
        Ok(Self { warnings: warnings.chain(missing).collect(), ..config })
    }
}
