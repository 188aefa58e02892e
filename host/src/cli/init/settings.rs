//! Claude Code's settings.json. Each key is taken over, or is named among what was not.

use host_config::{ConfigError, Source};
use serde_json::{Map, Value};

use super::takeover::Takeover;
use super::{hooks, permissions};

const FILES: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];
/// They are not the project's, and agent.yaml is shared.
const PERSONAL: &str = ".claude/settings.json";
const MANAGED: &str = "/etc/claude-code/managed-settings.json";
/// A key with one of these words may hold an agent back.
const LIMITING: [&str; 8] = ["allow", "den", "disable", "block", "only", "ignore", "sandbox", "strict"];

pub fn read(takeover: &mut Takeover) -> Result<(), ConfigError> {
    let mut rules = Map::new();
    let mut are_hooks_off = false;
    for name in FILES.into_iter().filter(|name| takeover.dir.join(name).exists()).collect::<Vec<_>>() {
        // A file that can't be read stops this, since its limits would be lost.
        let settings: Option<Map<_, _>> = Source::read(&takeover.dir.join(name))?.parse()?;
        for (key, value) in settings.unwrap_or_default() {
            match (&*key, value) {
                ("$schema" | "enableAllProjectMcpServers" | "enabledMcpjsonServers", _) => {}
                ("permissions", Value::Object(more)) => {
                    more.into_iter().for_each(|(key, value)| merge(&mut rules, key, value))
                }
                ("hooks", Value::Object(events)) => hooks::read(takeover, &events),
                ("disableAllHooks", value) => are_hooks_off = value == true,
                ("disabledMcpjsonServers", Value::Array(servers)) => takeover
                    .denied_mcp
                    .extend(servers.iter().filter_map(|server| Some(format!("mcp__{}", server.as_str()?)))),
                ("permissions" | "hooks", _) => {
                    takeover.lost_limits.push(format!("`{key}` in {name}, which can't be read"))
                }
                _ if may_limit(&key) => takeover.lost_limits.push(format!("`{key}` in {name}")),
                _ => takeover.left.push(format!("`{key}` in {name}")),
            }
        }
    }
    if are_hooks_off {
        takeover.hooks.clear();
        takeover.left.push("the hooks, since `disableAllHooks` is set".into());
    }
    hooks::sum_up(takeover);
    permissions::read(takeover, &rules);
    for key in rules.keys().filter(|key| !permissions::KEYS.contains(&&***key)) {
        let list = if may_limit(key) { &mut takeover.lost_limits } else { &mut takeover.left };
        list.push(format!("`permissions.{key}`"));
    }
    note_limits_elsewhere(takeover);
    Ok(())
}

fn may_limit(key: &str) -> bool {
    LIMITING.iter().any(|word| key.to_lowercase().contains(word))
}

/// Lists add up, and a later file's single value wins.
fn merge(rules: &mut Map<String, Value>, key: String, value: Value) {
    match (rules.get_mut(&key), value) {
        (Some(Value::Array(known)), Value::Array(more)) => known.extend(more),
        (Some(Value::Array(known)), other) => known.push(other),
        (_, value) => _ = rules.insert(key, value),
    }
}

fn note_limits_elsewhere(takeover: &mut Takeover) {
    let personal = std::env::home_dir().filter(|home| *home != takeover.dir).map(|home| home.join(PERSONAL));
    for path in personal.into_iter().chain([MANAGED.into()]).filter(|path| path.exists()) {
        let is_set = |value: &Value| value.as_array().is_some_and(|list| !list.is_empty());
        let limits = |file: Value| {
            ["deny", "ask"].iter().any(|key| is_set(&file["permissions"][key]))
                || is_set(&file["hooks"]["PreToolUse"])
        };
        if Source::read(&path).and_then(|source| source.parse()).map_or(true, limits) {
            takeover
                .lost_limits
                .push(format!("the rules and hooks in {}, which is not the project's", path.display()));
        }
    }
}
