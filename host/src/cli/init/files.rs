//! The parts of a Claude Code set-up that are used as they are: agents, skills, commands, notes and MCP servers.

use std::collections::BTreeMap;

use host_config::{AgentConfig, ConfigError, FrontMatter, Source, USUAL_CONTEXT, markdown_files};
use host_core::text::{count, one_line};
use serde_json::Value;
use url::Url;

use super::takeover::Takeover;

pub const AGENTS: &str = ".claude/agents";
const SKILL_ROOTS: [&str; 3] = [".claude/skills", ".claude/commands", ".agents/skills"];
/// In .claude, what is taken over or only serves what is.
const KNOWN: &[&str] =
    &["agents", "skills", "commands", "rules", "hooks", "CLAUDE.md", "settings.json", "settings.local.json"];

pub fn read(takeover: &mut Takeover) -> Result<(), ConfigError> {
    let dir = takeover.dir.clone();
    let rules = markdown_files(&dir.join(".claude/rules")).unwrap_or_default();
    takeover.context =
        rules.iter().filter_map(|path| Some(path.strip_prefix(&dir).ok()?.to_str()?.into())).collect();
    let notes = USUAL_CONTEXT.into_iter().filter(|name| dir.join(name).exists());
    takeover.taken.extend(notes.map(String::from));
    takeover.taken.extend((!rules.is_empty()).then(|| {
        format!(
            ".claude/rules: {}, for the lead and whatever files it works on",
            count(rules.len() as u64, "file")
        )
    }));
    takeover.skill_roots = SKILL_ROOTS.into_iter().filter(|root| dir.join(root).is_dir()).collect();
    takeover
        .taken
        .extend(takeover.skill_roots.iter().map(|root| format!("{root}, which /NAME calls in a chat")));
    note_limits_in_skills(takeover);
    read_agents(takeover);

    let others = std::fs::read_dir(dir.join(".claude")).into_iter().flatten().flatten();
    let mut others: Vec<_> = others.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    others.retain(|name| !KNOWN.contains(&&**name) && !name.starts_with('.'));
    others.sort();
    takeover.left.extend(others.iter().map(|name| format!(".claude/{name}")));
    if dir.join(".mcp.json").exists() {
        read_servers(takeover, &Source::read(&dir.join(".mcp.json"))?.parse()?);
    }
    Ok(())
}

fn note_limits_in_skills(takeover: &mut Takeover) {
    let files = takeover
        .skill_roots
        .iter()
        .flat_map(|root| markdown_files(&takeover.dir.join(root)).unwrap_or_default());
    for source in files.filter_map(|path| Source::read(&path).ok()) {
        let headers = FrontMatter::parse(&source).ok().flatten();
        takeover
            .lost_limits
            .extend(headers.iter().flat_map(FrontMatter::limits_of_a_skill).map(|lost| lost.to_string()));
    }
}

fn read_agents(takeover: &mut Takeover) {
    for path in markdown_files(&takeover.dir.join(AGENTS)).unwrap_or_default() {
        let has_no_header =
            Source::read(&path).is_ok_and(|source| matches!(FrontMatter::parse(&source), Ok(None)));
        match AgentConfig::child(&path, &BTreeMap::new()) {
            _ if has_no_header => {}
            Ok(agent) => {
                takeover.left.extend(agent.warnings);
                takeover.agents.insert(agent.file.name);
            }
            Err(error) => takeover.left.push(format!("an agent, which can't start: {error}")),
        }
    }
    if !takeover.agents.is_empty() {
        let names = takeover.agents.iter().cloned().collect::<Vec<_>>().join(", ");
        takeover.taken.push(format!("{AGENTS}: {}", one_line(&names, 300)));
    }
}

fn read_servers(takeover: &mut Takeover, file: &Value) {
    let servers = file.get("mcpServers").unwrap_or(&file["servers"]).as_object();
    takeover.has_mcp = servers.is_some();
    if servers.is_none() {
        takeover.left.push(".mcp.json, which has no `mcpServers`".into());
    }
    for (name, server) in servers.into_iter().flatten() {
        let address = server["url"]
            .as_str()
            .map(|url| Url::parse(url).ok().filter(|url| !url.authority().contains('$')));
        let text = server.to_string();
        let variables: Vec<_> =
            text.split("${").skip(1).filter_map(|rest| rest.split(['}', ':']).next()).collect();
        let gets = if variables.is_empty() {
            String::new()
        } else {
            format!(", which gets ${}", variables.join(", $"))
        };
        match (address, server["command"].as_str()) {
            _ if server["type"] == "sse" => takeover.left.push(format!("the MCP server `{name}`: SSE is not supported")),
            (Some(Some(url)), _) => {
                let host = url.host_str().unwrap_or_default();
                let host = url.port().map_or(host.into(), |port| format!("{host}:{port}"));
                takeover.taken.push(format!("the MCP server `{name}` at {host}{gets}. Commands can reach that host too"));
                takeover.network.insert(host);
            }
            (Some(None), _) => takeover.left.push(format!("the MCP server `{name}`: add its host to permissions.network")),
            (None, Some(runner @ ("npx" | "uvx" | "bunx" | "pnpx" | "docker"))) => takeover.left.push(format!(
                "the MCP server `{name}` may not start, since `{runner}` runs in the sandbox. Install the server, and name its program"
            )),
            (None, _) => takeover.taken.push(format!("the MCP server `{name}`{gets}. It runs in the sandbox")),
        }
    }
}
