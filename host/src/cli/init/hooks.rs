//! Claude Code's hooks.

use std::collections::BTreeSet;

use host_config::{HookEvent, claude_code};
use host_core::grant::MCP_PREFIX;
use host_core::text::count;
use regex::Regex;
use serde_json::{Map, Value};

use super::takeover::{Hook, Takeover};

/// The events at which a hook can prevent something.
const GUARDS: [&str; 3] = ["PreToolUse", "PermissionRequest", "UserPromptSubmit"];

pub fn read(takeover: &mut Takeover, events: &Map<String, Value>) {
    for (name, groups) in events {
        let groups = groups.as_array().map_or(std::slice::from_ref(groups), |groups| groups);
        for group in groups {
            for handler in group["hooks"].as_array().map_or(std::slice::from_ref(group), |handlers| handlers)
            {
                match convert(name, group["matcher"].as_str().unwrap_or_default(), handler) {
                    Ok(hook) => takeover.hooks.push(hook),
                    Err(cause) => {
                        let list = if GUARDS.contains(&&**name) {
                            &mut takeover.lost_limits
                        } else {
                            &mut takeover.left
                        };
                        list.push(format!(
                            "a {name} hook, since {cause}: {}",
                            handler.get("command").unwrap_or(handler)
                        ));
                    }
                }
            }
        }
    }
}

pub fn sum_up(takeover: &mut Takeover) {
    if takeover.hooks.is_empty() {
        return;
    }
    let hooks = count(takeover.hooks.len() as u64, "hook");
    takeover.taken.push(format!(
        "{hooks}, to run read-only in the sandbox. A PreToolUse hook that fails there denies the call"
    ));
    for hook in takeover.hooks.iter().filter(|hook| hook.event != HookEvent::ToolBefore) {
        let name = claude_code::event_name(hook.event);
        takeover
            .left
            .push(format!("what a {name} hook writes to files or tells the agent: {}", hook.command));
    }
}

fn convert(name: &str, matcher: &str, handler: &Value) -> Result<Hook, &'static str> {
    let event = claude_code::event(name).ok_or("there is no such event here")?;
    let command =
        handler["command"].as_str().filter(|_| handler["type"] == "command").ok_or("it is no command")?;
    let is_for_tools = matches!(event, HookEvent::ToolBefore | HookEvent::ToolAfter);
    if handler.get("if").is_some() || !is_for_tools && !["", "*", "startup"].contains(&matcher) {
        return Err("its condition can't be kept");
    }
    let arguments = handler["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let quoted =
        |word: &str| format!(" \"{}\"", word.replace('\\', "\\\\").replace('"', "\\\"").replace('`', "\\`"));
    Ok(Hook {
        event,
        tools: (is_for_tools && !["", "*", ".*"].contains(&matcher)).then(|| tools(matcher)).transpose()?,
        command: arguments.fold(command.into(), |line, word| line + &quoted(word)),
        timeout_seconds: handler["timeout"].as_f64().filter(|seconds| (1.0..=86_400.0).contains(seconds)),
    })
}

/// A matcher is a regular expression, and most are names parted by `|`.
fn tools(matcher: &str) -> Result<BTreeSet<String>, &'static str> {
    let is_plain = |text: &str| text.chars().all(|c| c.is_alphanumeric() || "_-|".contains(c));
    let pattern = if is_plain(matcher) { format!("^({matcher})$") } else { matcher.into() };
    let pattern = Regex::new(&pattern).map_err(|_| "its matcher can't be read")?;
    let own =
        claude_code::tools().filter(|(theirs, _)| pattern.is_match(theirs)).map(|(_, ours)| ours.into());
    let of_servers = matcher.split('|').filter(|part| part.contains("mcp_")).map(|part| {
        let glob = part.trim_matches(['^', '$']).replace(".*", "*");
        // A hook that hears of too much is safer than one that hears of too little.
        if glob.starts_with(MCP_PREFIX) && is_plain(&glob.replace('*', "")) { glob } else { "mcp".into() }
    });
    let commits = pattern.is_match("Bash").then(|| "git.commit".into());
    Some(own.chain(commits).chain(of_servers).collect::<BTreeSet<_>>())
        .filter(|tools| !tools.is_empty())
        .ok_or("it is for no tool that is here")
}

#[test]
fn a_matcher_selects_the_same_tools() {
    let selected = |matcher| tools(matcher).map(|tools| Vec::from_iter(tools).join(" "));
    assert_eq!(selected("Edit|Write").unwrap(), "file.edit file.write");
    assert_eq!(selected("Web.*|mcp__db__.*").unwrap(), "mcp__db__* web.fetch web.search");
    assert_eq!(selected("mcp__(a|b)__x").unwrap(), "mcp");
    assert!(selected("TodoWrite").is_err() && selected("(").is_err());
}
