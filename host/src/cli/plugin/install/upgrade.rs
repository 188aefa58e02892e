//! `host plugin upgrade`.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use host::text::suggest;
use host::{Error, Inspection, Standalone};
use host_config::{AgentConfig, OCI_SCHEME, Source};
use host_wasm::READ_ONLY;
use host_wasm::registry::Address;
use serde_json::Value;

use crate::cli::Exit;
use crate::cli::output::{note, print};
use crate::cli::plugin::inspect;

/// A plugin from a registry, in one of the config's files.
struct Pinned {
    name: String,
    written: String,
    address: Address,
    file: Source,
}

pub async fn upgrade(config: &Path, wanted: &str, accepts_widening: bool) -> Result<Exit> {
    let all = pinned(&AgentConfig::root(config).map_err(Error::from)?)?;
    let asked =
        wanted.starts_with(OCI_SCHEME).then(|| Address::parse(wanted)).transpose().map_err(Error::Request)?;
    let is_meant = |pinned: &&Pinned| {
        asked.as_ref().map_or(pinned.name == wanted, |asked| asked.repository == pinned.address.repository)
    };
    let meant: Vec<_> = all.iter().filter(is_meant).collect();
    if meant.is_empty() {
        let known = suggest(wanted, all.iter().map(|pinned| pinned.name.as_str()));
        return Err(Error::Request(format!("{} pins no plugin `{wanted}`; {known}", config.display())).into());
    }
    let mut exit = Exit::Completed;
    for Pinned { name, written, address, file } in meant {
        let followed = address.tag.as_ref().map(|tag| format!("{}:{tag}", address.repository));
        let reference = asked.as_ref().map(|_| wanted.into()).or(followed).ok_or_else(|| {
            Error::Request(format!(
                "`{name}` is pinned without a tag; name one, as in {}:TAG",
                address.repository
            ))
        })?;
        let newer = super::pull(&reference).await?;
        if newer == *written {
            note(&format!("{name} is up to date."));
            continue;
        }
        let old = Standalone::new(Standalone::pull(written).await?).inspect(None).await?;
        let new = Standalone::new(&newer).inspect(None).await?;
        print(&inspect::summary(&new))?;
        let widened = widenings(&old, &new);
        print(&match widened.is_empty() {
            true => "It asks for nothing more than before.".into(),
            false => format!("What has widened:\n  {}", widened.join("\n  ")),
        })?;
        if !widened.is_empty() && !accepts_widening {
            note(&format!("{name} is unchanged. To accept this, add --yes."));
            exit = Exit::Failed;
            continue;
        }
        // Read again, since the file may have had another entry upgraded.
        let text = Source::read(&file.path).map_err(Error::from)?.text;
        super::save(&file.path, &with_pin(&text, written, &newer))?;
        note(&format!("{} now pins {newer}", file.shown().display()));
    }
    Ok(exit)
}

/// Another entry's reference may begin with `old`.
fn with_pin(text: &str, old: &str, new: &str) -> String {
    let mut parts = text.split(old);
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, rest| {
        let goes_on = rest.starts_with(|c: char| c.is_ascii_alphanumeric() || "._-/:@".contains(c));
        text + if goes_on { old } else { new } + rest
    })
}

/// In the root's file and its children's.
fn pinned(root: &AgentConfig) -> Result<Vec<Pinned>> {
    let mut files = vec![(String::new(), root.source.clone())];
    for entry in super::subagents(root)?.entries {
        files.extend(entry.path.and_then(|path| Source::read(&path).ok()).map(|file| (entry.name, file)));
    }
    let mut all = Vec::new();
    for (name, file) in files {
        let keys = file.parse::<Value>().unwrap_or_default();
        let listed = keys["tools"]["plugins"].as_array().into_iter().flatten();
        let named = listed
            .map(|entry| (entry["name"].as_str(), &entry["plugin"]))
            .chain([(Some(&*name), &keys["plugin"])]);
        all.extend(named.filter_map(|(name, written)| {
            let written = written.as_str()?.to_owned();
            let address = Address::parse(&written).ok()?;
            let name = name.or(address.repository.rsplit('/').next())?.into();
            Some(Pinned { name, written, address, file: file.clone() })
        }));
    }
    Ok(all)
}

fn widenings(old: &Inspection, new: &Inspection) -> Vec<String> {
    let tools = |plugin: &Inspection| -> Vec<String> {
        plugin
            .tools
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|tool| tool["name"].as_str())
            .map(Into::into)
            .collect()
    };
    let capabilities = |plugin: &Inspection| -> Vec<_> {
        plugin.capabilities.iter().copied().filter(|name| *name != READ_ONLY).collect()
    };
    let may_write = |plugin: &Inspection| !plugin.capabilities.contains(&READ_ONLY);
    [
        gained("capabilities", Some(&capabilities(old)), Some(&capabilities(new))),
        (may_write(new) && !may_write(old)).then(|| "it is no longer read-only".into()),
        gained("hosts", old.hosts.as_deref(), new.hosts.as_deref()),
        gained(
            "its children's capabilities",
            old.child_capabilities.as_deref(),
            new.child_capabilities.as_deref(),
        ),
        gained("tools", Some(&tools(old)), Some(&tools(new))),
        (new.max_steps > old.max_steps).then(|| format!("steps: {}, from {}", new.max_steps, old.max_steps)),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// `None` stands for all that the grant allows.
fn gained<T: AsRef<str>>(what: &str, old: Option<&[T]>, new: Option<&[T]>) -> Option<String> {
    let old: BTreeSet<_> = old?.iter().map(AsRef::as_ref).collect();
    let Some(new) = new else { return Some(format!("{what}: any that your grant allows")) };
    let more: Vec<_> = new.iter().map(AsRef::as_ref).filter(|name| !old.contains(name)).collect();
    (!more.is_empty()).then(|| format!("{what}: + {}", more.join(", ")))
}

#[test]
fn a_list_widens_by_a_new_item_or_by_going_away() {
    let gained = |old: Option<&[&str]>, new: Option<&[&str]>| gained("hosts", old, new);
    assert_eq!(gained(Some(&["a"]), Some(&["a", "b"])).unwrap(), "hosts: + b");
    assert_eq!(gained(Some(&[]), None).unwrap(), "hosts: any that your grant allows");
    assert_eq!(
        [gained(Some(&["a", "b"]), Some(&["b"])), gained(None, Some(&["a"])), gained(None, None)],
        [None, None, None]
    );
}

#[test]
fn only_a_whole_reference_is_pinned() {
    let text = "[oci://r/x:1, 'oci://r/x:1.2@sha256:a', oci://r/x:1]";
    assert_eq!(with_pin(text, "oci://r/x:1", "new"), "[new, 'oci://r/x:1.2@sha256:a', new]");
}
