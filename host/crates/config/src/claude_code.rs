//! Claude Code's names for tools, events and rules, in our terms.

use host_core::grant::{CommandRules, Selector};

use crate::HookEvent;

/// Its hooks name their scripts by this variable.
pub const PROJECT_DIR: &str = "CLAUDE_PROJECT_DIR";

/// Its name, ours in config, and ours for the model. Where several have one of ours, the first is today's.
const TOOLS: &[(&str, &str, &str)] = &[
    ("Read", "file.read", "read_file"),
    ("NotebookRead", "file.read", "read_file"),
    ("Glob", "file.list", "list_files"),
    ("LS", "file.list", "list_files"),
    ("Grep", "file.grep", "grep_search"),
    ("Write", "file.write", "write_file"),
    ("Edit", "file.edit", "edit_file"),
    ("MultiEdit", "file.edit", "edit_file"),
    ("Bash", "exec.command", "exec_command"),
    ("EnterPlanMode", "enter_plan_mode", "enter_plan_mode"),
    ("ExitPlanMode", "exit_plan_mode", "exit_plan_mode"),
    ("EnterWorktree", "enter_worktree", "enter_worktree"),
    ("ExitWorktree", "exit_worktree", "exit_worktree"),
    ("WebFetch", "web.fetch", "web_fetch"),
    ("WebSearch", "web.search", "web_search"),
    ("AskUserQuestion", "human.ask", "ask_question"),
    ("Skill", "skills", "load_skill"),
    ("SlashCommand", "skills", "load_skill"),
    ("SendMessage", "send_message", "send_message"),
    ("TeamCreate", "team_create", "team_create"),
    ("Agent", "subagent", "subagent"),
    ("Task", "subagent", "subagent"),
];

/// Its tools that have no counterpart here, so that to list or to deny one changes nothing.
const ABSENT: &str = "BashOutput CronCreate CronDelete CronList KillBash KillShell ListMcpResourcesTool LSP Monitor \
    NotebookEdit PowerShell ReadMcpResourceTool TaskCreate TaskGet TaskList TaskOutput TaskStop TaskUpdate TeamDelete \
    TodoRead TodoWrite ToolSearch";

const EVENTS: [(&str, HookEvent); 6] = [
    ("PreToolUse", HookEvent::ToolBefore),
    ("PostToolUse", HookEvent::ToolAfter),
    ("SessionStart", HookEvent::RunStart),
    ("Stop", HookEvent::RunEnd),
    ("SubagentStart", HookEvent::SubagentStart),
    ("SubagentStop", HookEvent::SubagentEnd),
];

/// Each of its tools that we have, and our name for it in config.
pub fn tools() -> impl Iterator<Item = (&'static str, &'static str)> {
    TOOLS.iter().map(|&(theirs, ours, _)| (theirs, ours))
}

/// For the name that a model calls here.
pub fn their_name(tool: &str) -> Option<&'static str> {
    TOOLS.iter().find(|(.., ours)| *ours == tool).map(|(theirs, ..)| *theirs)
}

pub fn event(name: &str) -> Option<HookEvent> {
    EVENTS.iter().find(|(theirs, _)| *theirs == name).map(|(_, ours)| *ours)
}

pub fn event_name(event: HookEvent) -> &'static str {
    EVENTS.iter().find(|(_, ours)| *ours == event).map_or("", |(theirs, _)| theirs)
}

/// `Tool` or `Tool(scope)`, as settings.json and an agent's `tools` write it.
#[derive(Clone, Copy)]
pub struct ToolPattern<'a> {
    pub tool: &'a str,
    /// `None` for all of the tool.
    pub scope: Option<&'a str>,
}

impl<'a> ToolPattern<'a> {
    pub fn parse(text: &'a str) -> Self {
        let text = text.trim();
        let Some((tool, scope)) = text.strip_suffix(')').and_then(|text| text.split_once('(')) else {
            return Self { tool: text, scope: None };
        };
        Self { tool: tool.trim(), scope: Some(scope.trim()).filter(|scope| !["*", "**"].contains(scope)) }
    }

    /// All of the tool. A name that is not Claude Code's is taken for one of ours.
    pub fn selector(self) -> Selector {
        let known = tools().find(|(theirs, _)| theirs.eq_ignore_ascii_case(self.tool));
        Selector(known.map_or(self.tool, |(_, ours)| ours).into())
    }

    pub fn is_absent(self) -> bool {
        ABSENT.split_whitespace().any(|name| name.eq_ignore_ascii_case(self.tool))
    }

    /// The scope of `Bash` as one of our patterns. `None` for a compound command, since ours match simple ones.
    pub fn command(self) -> Option<String> {
        let scope = self.scope?;
        let pattern = scope.strip_suffix(":*").map_or(scope.into(), |prefix| format!("{prefix} *"));
        CommandRules::pattern(&pattern).map(|_| pattern.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    /// The one file or folder in the project that the scope names, if it is no wider pattern.
    pub fn path(self) -> Option<&'a str> {
        let scope = self.scope.filter(|scope| !scope.starts_with("//") && !scope.starts_with('~'))?;
        let path = scope.trim_start_matches("./").trim_start_matches('/');
        let path = ["/**/*", "/**", "/"].iter().find_map(|end| path.strip_suffix(end)).unwrap_or(path);
        Some(path)
            .filter(|path| !path.is_empty() && !path.contains(['*', '?', '[', '!']) && !path.contains(".."))
    }

    /// The scope of `WebFetch`.
    pub fn host(self) -> Option<&'a str> {
        self.scope?.strip_prefix("domain:").map(str::trim)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scopes_become_patterns_and_paths_only_where_they_mean_the_same() {
        let command = |text| ToolPattern::parse(text).command();
        assert_eq!(command("Bash(git  diff:*)").as_deref(), Some("git diff *"));
        assert_eq!(command("Bash(echo (a))").as_deref(), Some("echo (a)"));
        assert_eq!(
            [command("Bash(*)"), command("Bash(echo * > *)"), command("Bash(curl * | sh)")],
            [None, None, None]
        );
        let path = |text| ToolPattern::parse(text).path();
        assert_eq!([path("Edit(./docs/**)"), path("Edit(/docs/)")], [Some("docs"); 2]);
        for wider in ["Edit(docs/*.md)", "Edit(//etc)", "Edit(~/a)", "Edit(../a)", "Edit"] {
            assert_eq!(path(wider), None, "{wider}");
        }
    }
}
