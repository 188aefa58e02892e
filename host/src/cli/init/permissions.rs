//! Claude Code's permission rules. One that has no counterpart becomes a stricter one, or is listed as lost.

use std::path::Path;

use host_config::claude_code::ToolPattern;
use host_config::without_dots;
use host_core::grant::{CommandLine, CommandRules, HostPattern, MCP_PREFIX, Patterns, Permission};
use host_core::text::count;
use serde_json::{Map, Value};

use super::takeover::Takeover;

pub const KEYS: [&str; 4] = ["allow", "ask", "deny", "defaultMode"];

enum Fate {
    Taken,
    /// With what holds in its place.
    Stricter(&'static str),
    Lost,
}

pub fn read(takeover: &mut Takeover, rules: &Map<String, Value>) {
    match rules.get("defaultMode").and_then(Value::as_str) {
        None | Some("default") => {}
        Some("acceptEdits") => takeover.accepts_edits = true,
        Some("plan") => takeover.lost_limits.push("`defaultMode: plan`; ask the agent to plan first".into()),
        Some("dontAsk") => {
            takeover.execute = Some(Permission::Confirm);
            takeover.left.push("`defaultMode: dontAsk`; pass --unattended".into());
        }
        Some(mode) => takeover.left.push(format!("`defaultMode: {mode}`; changes need approval")),
    }
    // The stricter come later, and take back what the looser gave.
    for (key, permission) in
        [("allow", Permission::Allow), ("ask", Permission::Confirm), ("deny", Permission::Deny)]
    {
        let written = rules
            .get(key)
            .map_or(&[][..], |list| list.as_array().map_or(std::slice::from_ref(list), |list| list));
        let mut taken = 0u32;
        for rule in written.iter().filter(|rule| !rule.is_null()) {
            let fate = match rule.as_str().map(ToolPattern::parse) {
                Some(pattern) if permission == Permission::Allow => allow(takeover, pattern),
                Some(pattern) => limit(takeover, pattern, permission),
                None => Fate::Lost,
            };
            let rule = format!("{key} {rule}");
            match fate {
                Fate::Taken => taken += 1,
                Fate::Stricter(instead) => takeover.taken.push(format!("{rule}, more strictly: {instead}")),
                Fate::Lost if permission == Permission::Allow => takeover.left.push(rule),
                Fate::Lost => takeover.lost_limits.push(rule),
            }
        }
        takeover.taken.extend((taken > 0).then(|| count(taken, &format!("`{key}` rule"))));
    }
    limit_commits(takeover);
}

/// There a commit is a command, and here a tool, which `execute` does not bind.
fn limit_commits(takeover: &mut Takeover) {
    let commit = CommandLine { plain: Some(vec!["git commit -m message".into()]), ..CommandLine::default() };
    let allow = takeover.allowed_commands.iter().filter_map(|pattern| CommandRules::pattern(pattern));
    let rules = CommandRules { allow: Some(allow.collect()), ..CommandRules::default() };
    match takeover.execute.map(|execute| commit.permission(execute, [&rules], &[])) {
        Some(Permission::Deny) => _ = takeover.denied_tools.insert("git.commit".into()),
        Some(Permission::Confirm) if takeover.accepts_edits => {
            _ = takeover.asked_commands.insert("git commit *".into())
        }
        _ => {}
    }
}

fn allow(takeover: &mut Takeover, pattern: ToolPattern) -> Fate {
    let tool = pattern.selector().0;
    let is_taken = match (&*tool, pattern.scope) {
        ("exec.command", None) => {
            takeover.execute = Some(Permission::Allow);
            true
        }
        ("exec.command", Some(_)) => {
            // To list the commands that need no approval is to ask for it for the others.
            takeover.execute.get_or_insert(Permission::Confirm);
            pattern.command().map(|command| takeover.allowed_commands.insert(command)).is_some()
        }
        ("file.edit" | "file.write", None) => {
            takeover.accepts_edits = true;
            true
        }
        ("web.fetch", _) => host(pattern).map(|host| takeover.network.insert(host.into())).is_some(),
        (_, None) if tool.starts_with(MCP_PREFIX) => {
            takeover.allowed_mcp.insert(tool);
            true
        }
        // These need no approval here.
        ("file.read" | "file.list" | "file.grep", scope) => !scope.is_some_and(is_absolute),
        ("subagent" | "skills", _) => true,
        _ => pattern.is_absent(),
    };
    if is_taken { Fate::Taken } else { Fate::Lost }
}

/// For `ask` and `deny`.
fn limit(takeover: &mut Takeover, pattern: ToolPattern, permission: Permission) -> Fate {
    let is_denial = permission == Permission::Deny;
    let unless_asked = |instead| if is_denial { Fate::Taken } else { Fate::Stricter(instead) };
    let tool = pattern.selector();
    match (&*tool.0, pattern.scope) {
        _ if pattern.is_absent() => return Fate::Taken,
        ("exec.command", None) => {
            takeover.execute = Some(permission);
            takeover.allowed_commands.clear();
        }
        ("exec.command", Some(_)) => {
            let Some(command) = pattern.command() else { return Fate::Lost };
            if is_denial { &mut takeover.denied_commands } else { &mut takeover.asked_commands }
                .insert(command);
        }
        ("file.edit" | "file.write", _) if !is_denial => takeover.accepts_edits = false,
        ("file.edit" | "file.write", Some(scope)) => return protect(takeover, pattern, scope),
        ("file.read" | "file.list" | "file.grep", Some(scope)) => {
            return hide(takeover, scope, unless_asked("it is hidden"));
        }
        ("web.fetch", Some(_)) => {
            let Some(denied) = host(pattern) else { return Fate::Lost };
            let overlaps =
                |a: &str, b: &str| a == b || a.strip_prefix('*').is_some_and(|ending| b.ends_with(ending));
            takeover.network.retain(|host| {
                !overlaps(host, denied) && !overlaps(denied, host.split(':').next().unwrap_or(host))
            });
        }
        ("subagent", Some(agent)) => {
            takeover.denied_agents.insert(agent.to_lowercase());
            return unless_asked("it is not offered");
        }
        (name, None) if name.starts_with(MCP_PREFIX) && is_denial => _ = takeover.denied_mcp.insert(tool.0),
        (name, _) if name.starts_with(MCP_PREFIX) && !is_denial => {
            let stem = |selector: &str| selector.split('*').next().unwrap_or_default().to_owned();
            takeover.allowed_mcp.retain(|allowed| {
                !stem(allowed).starts_with(&stem(name)) && !stem(name).starts_with(&stem(allowed))
            });
        }
        (_, None) if tool.names_a_host_tool() => {
            // Claude Code's rules for `Edit` and `Read` hold for every tool that does so.
            let relatives: &[&str] = match &*tool.0 {
                "file.edit" => &["file.write"],
                "file.read" => &["file.grep"],
                _ => &[],
            };
            takeover.denied_tools.extend(relatives.iter().map(|&name| name.into()).chain([tool.0]));
            return unless_asked("the tool is not offered");
        }
        _ => return Fate::Lost,
    }
    Fate::Taken
}

fn protect(takeover: &mut Takeover, pattern: ToolPattern, scope: &str) -> Fate {
    let Some(path) = pattern.path() else { return hide(takeover, scope, Fate::Stricter("it is hidden")) };
    takeover.read_only.insert(path.into());
    if !scope.contains('/') {
        takeover
            .lost_limits
            .push(format!("the denial to change `{path}`, for a file of that name in a sub-folder"));
    }
    Fate::Taken
}

fn hide(takeover: &mut Takeover, scope: &str, fate: Fate) -> Fate {
    let line = if is_absolute(scope) || scope.starts_with("../") {
        let home = std::env::home_dir().unwrap_or_default();
        let whole = match scope.strip_prefix('~') {
            Some(rest) => format!("{}{rest}", home.display()),
            None => without_dots(&takeover.dir.join(scope)).to_string_lossy().into(),
        };
        let fixed = &whole[..whole.find(['*', '?', '[']).unwrap_or(whole.len())];
        match Path::new(&whole).strip_prefix(&takeover.dir) {
            Ok(inside) => format!("/{}", inside.display()),
            // No agent reaches what lies outside its workspace.
            Err(_) if !takeover.dir.to_string_lossy().starts_with(fixed) => return Fate::Taken,
            Err(_) if whole[fixed.len()..].starts_with("**/") => whole[fixed.len()..].into(),
            Err(_) => return Fate::Lost,
        }
    } else {
        scope.trim_start_matches("./").into()
    };
    if line.starts_with(['!', '#']) || Patterns::try_from(vec![line.clone()]).is_err() {
        return Fate::Lost;
    }
    takeover.hide.insert(line);
    fate
}

fn is_absolute(scope: &str) -> bool {
    scope.starts_with("//") || scope.starts_with('~')
}

fn host(pattern: ToolPattern<'_>) -> Option<&str> {
    pattern.host().filter(|host| HostPattern::try_from((*host).to_owned()).is_ok())
}
