//! Whatever Claude Code's settings hold, `host init` writes a file that loads, and accounts for a denial.

use std::fs;
use std::sync::LazyLock;

use host_config::{AgentConfig, claude_code};
use host_core::grant::{Right, RightList};
use serde_json::json;
use tempfile::TempDir;

use crate::included::init::takeover::Takeover;
use crate::included::init::{lead, settings, yaml};

// The crates that declare these take long to build.
inventory::submit!(RightList {
    position: 0,
    rights: || {
        let names = lead::TOOLS.into_iter().chain(claude_code::tools().map(|(_, ours)| ours));
        names.map(|name| Right::new(name, name, "group:all")).collect()
    }
});

static PROJECT: LazyLock<TempDir> = LazyLock::new(|| {
    let project = tempfile::tempdir().unwrap();
    fs::create_dir(project.path().join(".claude")).unwrap();
    project
});

/// Three lists of rules, with one on each line, and then a hook's matcher and command.
pub fn check(input: &[u8]) {
    let Some([allow, ask, deny, matcher, command]) = crate::sections(input) else { return };
    let [allow, ask, deny] = [allow, ask, deny].map(|rules| rules.lines().collect::<Vec<_>>());
    let written = json!({
        "permissions": {"allow": allow, "ask": ask, "deny": deny},
        "hooks": {"PreToolUse": [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]},
    });
    let project = PROJECT.path();
    fs::write(project.join(".claude/settings.json"), written.to_string()).unwrap();
    let mut takeover = Takeover::new(project.into());
    if settings::read(&mut takeover).is_err() {
        return;
    }
    let accounts = || takeover.taken.iter().chain(&takeover.lost_limits);
    assert!(deny.is_empty() || accounts().any(|line| line.contains("deny")));

    let file = yaml::of(&takeover, "openai/model");
    fs::write(project.join("agent.yaml"), &file).unwrap();
    let config =
        AgentConfig::root(&project.join("agent.yaml")).unwrap_or_else(|error| panic!("{error}\n{file}"));
    assert_eq!(config.file.hooks.len(), takeover.hooks.len());
}
