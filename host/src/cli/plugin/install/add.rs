//! `host plugin add`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use host::text::{is_identifier, one_line};
use host::{Error, Inspection, Standalone};
use host_config::{AgentConfig, OCI_SCHEME, Source, real_path};
use host_wasm::registry::Address;
use serde_json::{Map, Value, json};

use super::yaml_edit::{self, Addition::Item};
use crate::cli::output::{note, print};
use crate::cli::plugin::{build, inspect};

const CATALOG: &str = "subagents.yaml";
const CHILDREN: &str = "agents";

pub struct Addition {
    pub plugin: String,
    pub name: Option<String>,
    pub as_tools: bool,
    pub settings: Option<Map<String, Value>>,
}

/// Where a plugin is: a pinned reference, or a file.
enum Location {
    Registry(String),
    File(PathBuf),
}

pub async fn add(config: &Path, addition: Addition) -> Result<()> {
    let root = AgentConfig::root(config).map_err(Error::from)?;
    let location = match Path::new(&addition.plugin) {
        _ if addition.plugin.starts_with(OCI_SCHEME) => {
            Location::Registry(super::pull(&addition.plugin).await?)
        }
        path if !path.exists()
            && host_wasm::builtins().iter().any(|builtin| builtin.name == addition.plugin) =>
        {
            let fix = "to offer it, name it in subagents.allow, or in a child's `plugin`";
            return Err(Error::Request(format!("`{}` comes with host; {fix}", addition.plugin)).into());
        }
        path if path.is_dir() => Location::File(real_path(&path.join(build::OUTPUT))),
        path => Location::File(real_path(path)),
    };
    let standalone = Standalone::new(location.written_in("/".as_ref())).settings(addition.settings.clone());
    let plugin = standalone.inspect(None).await?;
    let name = addition
        .name
        .clone()
        .unwrap_or_else(|| if plugin.is_agent { plugin.name.clone() } else { location.stem() });
    if !is_identifier(&name) {
        return Err(Error::Request(format!(
            "`{name}` is no name; give a --name of letters, digits, `_` or `-`"
        ))
        .into());
    }
    print(&inspect::summary(&plugin))?;
    let unfit =
        |error| Error::Request(format!("{error}. Nothing was added; give them as JSON in --settings"));
    standalone.check_settings().await.map_err(unfit)?;
    let files = if addition.as_tools || !plugin.is_agent {
        vec![as_tools(&root, &name, &location, &plugin, addition.settings)?]
    } else {
        as_subagent(&root, &name, &location, &plugin, addition.settings)?
    };
    for file in &files {
        super::save(&file.path, &file.text)?;
        note(&format!("Wrote {}", file.shown().display()));
    }
    note(&format!("Next, to see what it is granted:\n  host check {}", config.display()));
    Ok(())
}

fn as_tools(
    root: &AgentConfig,
    name: &str,
    location: &Location,
    plugin: &Inspection,
    settings: Option<Map<String, Value>>,
) -> Result<Source> {
    let written = location.written_in(root.source.folder());
    if root
        .file
        .tools
        .plugins
        .iter()
        .any(|entry| entry.name.as_deref() == Some(name) || entry.plugin == written)
    {
        return Err(taken(name).into());
    }
    // A component's imports don't say whether it writes, so that is left for the operator to add.
    let is_wanted = |capability: &&&str| {
        **capability != host_wasm::READ_ONLY && (plugin.is_agent || **capability != "file.write")
    };
    let capabilities: Vec<_> = plugin.capabilities.iter().filter(is_wanted).collect();
    note(&format!("Its `capabilities` are {}.", json!(capabilities)));
    let mut entry = json!({"name": name, "plugin": written, "capabilities": capabilities});
    settings.into_iter().for_each(|settings| entry["settings"] = settings.into());
    Ok(yaml_edit::add(&root.source, &["tools", "plugins"], Item(entry)).map_err(Error::Request)?)
}

/// The files to write, each before the one that names it.
fn as_subagent(
    root: &AgentConfig,
    name: &str,
    location: &Location,
    plugin: &Inspection,
    settings: Option<Map<String, Value>>,
) -> Result<Vec<Source>> {
    let offered = super::subagents(root)?;
    let path = root.source.resolve(root.file.tools.subagent.as_deref().unwrap_or(CATALOG.as_ref()));
    let catalog = if path.exists() {
        Source::read(&path).map_err(Error::from)?
    } else {
        Source { path, text: String::new() }
    };
    let relative = format!("{CHILDREN}/{name}.yaml");
    let path = catalog.folder().join(&relative);
    let is_listed = catalog.keys().line(&["agents", name]).is_some();
    if path.exists() || is_listed || offered.entries.iter().any(|entry| entry.name == name) {
        return Err(taken(name).into());
    }
    if root.file.tools.subagent.is_none() && catalog.path.exists() {
        let fix = format!("name it in tools.subagent, or move it away: {}", catalog.shown().display());
        return Err(Error::Request(format!("there is a catalog that this agent does not use; {fix}")).into());
    }

    let mut child = json!({"name": name, "plugin": location.written_in(&catalog.folder().join(CHILDREN))});
    settings.into_iter().for_each(|settings| child["settings"] = settings.into());
    let description = one_line(&plugin.description, 1000);
    note(&format!("Its parent will be told: {description}"));
    let edit = |source: &Source, key: &[&str], addition| {
        yaml_edit::add(source, key, addition).map_err(Error::Request)
    };
    let value = yaml_edit::Addition::Value;
    let catalog =
        edit(&catalog, &["agents", name], value(json!({"path": relative, "description": description})))?;

    let mut source = root.source.clone();
    if root.file.tools.subagent.is_none() {
        source = edit(&source, &["tools", "subagent"], value(json!(CATALOG)))?;
    }
    match root.file.subagents.as_ref().and_then(|subagents| subagents.allow.as_ref()) {
        Some(allowed) if allowed.iter().any(|name| name == "*") => {}
        Some(_) => source = edit(&source, &["subagents", "allow"], Item(json!(name)))?,
        // A catalog would take the place of the built-ins.
        None if offered.is_implicit => {
            let names = offered.entries.iter().map(|entry| entry.name.as_str()).chain(["*"]);
            source = edit(&source, &["subagents", "allow"], value(names.collect()))?;
        }
        None => {}
    }
    let child = Source { path, text: yaml_edit::block(&child, 0) };
    // The default may be the first of a list that has now changed.
    let default =
        offered.default.filter(|default| default != "general-purpose" && !names_a_default(root, &catalog));
    if let Some(default) = default {
        source = edit(&source, &["subagents", "default"], value(json!(default)))?;
    }
    Ok([child, catalog].into_iter().chain((source.text != root.source.text).then_some(source)).collect())
}

fn names_a_default(root: &AgentConfig, catalog: &Source) -> bool {
    root.locate("subagents.default").is_some() || catalog.keys().line(&["default"]).is_some()
}

fn taken(name: &str) -> Error {
    Error::Request(format!(
        "`{name}` is there already; edit its entry, give another --name, or for a newer pin use `host plugin upgrade {name}`"
    ))
}

impl Location {
    /// As a file in `folder` names it.
    fn written_in(&self, folder: &Path) -> String {
        match self {
            Self::Registry(reference) => reference.clone(),
            Self::File(path) if folder == "/" => path.to_string_lossy().into(),
            Self::File(path) => {
                let height = folder.ancestors().position(|above| path.starts_with(above)).unwrap_or_default();
                let below = path.iter().skip(folder.iter().count() - height);
                let relative: PathBuf = std::iter::repeat_n("..".as_ref(), height).chain(below).collect();
                relative.to_string_lossy().into()
            }
        }
    }

    fn stem(&self) -> String {
        let whole = match self {
            Self::Registry(reference) => {
                Address::parse(reference).map(|address| address.repository.into()).unwrap_or_default()
            }
            Self::File(path) => path.with_extension(""),
        };
        whole.file_name().unwrap_or_default().to_string_lossy().replace('.', "_")
    }
}
