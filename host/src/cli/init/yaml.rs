//! The agent.yaml for a set-up that was taken over.

use host_config::{HookEvent, USUAL_CONTEXT, yaml_scalar};
use host_core::grant::{Permission, Right, Selector};
use host_core::text::one_line;

use super::takeover::{Hook, Takeover};
use super::{files, lead};

const WIDTH: usize = 100;

pub fn of(takeover: &Takeover, model: &str) -> String {
    let lost = takeover
        .lost_limits
        .iter()
        .map(|limit| format!("# Not taken over, and so no limit here: {}\n", one_line(limit, 400)));
    let mut text = format!(
        "# `host check` shows what this allows, and `host schema` lists every key.\n{}name: lead\nmodel: {model}\nsystem: |\n{}\n",
        lost.collect::<String>(),
        lead::system()
    );
    if !takeover.context.is_empty() {
        text +=
            &list(0, "context", USUAL_CONTEXT.into_iter().chain(takeover.context.iter().map(String::as_str)));
    }
    let is_offered = |tool: &&str| {
        let rights = Right::all().filter(|right| right.name() == *tool);
        !rights
            .into_iter()
            .any(|right| takeover.denied_tools.iter().any(|denied| Selector(denied.clone()).selects(right)))
    };
    text += "\n# What the lead may use itself.\ntools:\n";
    text += &list(1, "builtin", lead::TOOLS.into_iter().filter(is_offered));
    text += &permissions(takeover);
    if !takeover.skill_roots.is_empty() && !takeover.denied_tools.contains("skills") {
        text += &format!("\nskills:\n  enabled: true\n{}", list(1, "root", &takeover.skill_roots));
    }
    if !takeover.denied_tools.contains("subagent") {
        text += &subagents(takeover);
    }
    if takeover.has_mcp {
        text += &format!(
            "\nmcp:\n  path: .mcp.json\n{}{}",
            list(1, "allow", &takeover.allowed_mcp),
            list(1, "deny", &takeover.denied_mcp)
        );
    }
    if !takeover.hooks.is_empty() {
        text += "\nhooks:\n";
        text.extend(takeover.hooks.iter().map(hook));
    }
    text
}

fn permissions(takeover: &Takeover) -> String {
    let writes = if takeover.accepts_edits { Permission::Allow } else { Permission::Confirm };
    let execute = takeover.execute.unwrap_or(Permission::Allow);
    let mut text = format!(
        "\n# The ceiling for the lead and for every child.\npermissions:\n  writes: {writes} # allow, confirm or deny\n  \
         execute: {execute} # commands run in a sandbox, and their changes follow `writes`\n"
    );
    let commands = [
        ("allow", &takeover.allowed_commands),
        ("ask", &takeover.asked_commands),
        ("deny", &takeover.denied_commands),
    ];
    let commands = commands.map(|(key, patterns)| list(2, key, patterns)).concat();
    if !commands.is_empty() {
        text += &format!("  commands:\n{commands}");
    }
    if takeover.network.is_empty() {
        text += "  network: [] # such as [docs.rs]\n";
    }
    text + &list(1, "network", &takeover.network)
        + &list(1, "read_only", &takeover.read_only)
        + &list(1, "hide", &takeover.hide)
}

fn subagents(takeover: &Takeover) -> String {
    let has_folder = takeover.dir.join(files::AGENTS).is_dir();
    let is_offered = |name: &&str| !takeover.denied_agents.contains(&name.to_lowercase());
    // `*` also stands for the agents that are added later.
    let own = match takeover.denied_agents.is_empty() {
        true => Vec::from_iter(has_folder.then_some("*")),
        false => takeover.agents.iter().map(String::as_str).collect(),
    };
    let mut text = format!("\nsubagents:\n{}", list(1, "dirs", has_folder.then_some(files::AGENTS)));
    text += &match list(1, "allow", lead::AGENTS.into_iter().chain(own).filter(is_offered)) {
        none if none.is_empty() => "  allow: []\n".into(),
        some => some,
    };
    if !takeover.denied_tools.is_empty() {
        text += &format!("  tools:\n{}", list(2, "deny", &takeover.denied_tools));
    }
    text
}

fn hook(hook: &Hook) -> String {
    let timeout = hook.timeout_seconds.map(|seconds| format!("      timeout_seconds: {seconds}\n"));
    let is_for_tools = matches!(hook.event, HookEvent::ToolBefore | HookEvent::ToolAfter);
    let scope =
        is_for_tools.then(|| list(2, "tools", hook.tools.iter().flatten()) + "    descendants: true\n");
    format!(
        "  - event: {}\n{}    handler:\n      format: claude-code\n      command: {}\n{}",
        hook.event,
        scope.unwrap_or_default(),
        yaml_scalar(&hook.command),
        timeout.unwrap_or_default()
    )
}

/// Nothing for an empty one.
fn list(depth: usize, key: &str, items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let indent = "  ".repeat(depth);
    let items: Vec<_> = items.into_iter().map(|item| yaml_scalar(item.as_ref())).collect();
    let line = format!("{indent}{key}: [{}]\n", items.join(", "));
    match line.len() {
        _ if items.is_empty() => String::new(),
        ..=WIDTH => line,
        _ => {
            items.iter().fold(format!("{indent}{key}:\n"), |text, item| format!("{text}{indent}  - {item}\n"))
        }
    }
}
