//! What tools the servers have, under names that every provider takes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use host_config::{FlowSettings, ToolFlow};
use host_core::grant::{Grant, MCP_PREFIX, with_underscores};
use host_core::text::{clean, is_identifier};
use host_core::types::{Digest, ToolError, ToolSpec};
use host_gate::ToolTraits;
use host_os::command::{CommandRunner, CommandScope};
use parking_lot::Mutex;
use rmcp::model::{Tool, ToolAnnotations};
use serde_json::{Value, json};

use super::config::{McpServer, McpSettings};
use super::connection::{Access, Connection};

const MAX_DESCRIPTION_BYTES: usize = 4000;

pub struct McpCatalog {
    pub settings: McpSettings,
    pub(super) commands: Arc<CommandRunner>,
    /// By server, once it has answered.
    listed: Mutex<BTreeMap<String, Vec<Arc<McpTool>>>>,
    /// Those that `mcp.deny` names.
    denied: Mutex<Vec<Arc<McpTool>>>,
    instructions: Mutex<BTreeMap<String, String>>,
    /// By server: until when it is not asked again, and the warning.
    failures: tokio::sync::Mutex<BTreeMap<String, (Instant, String)>>,
}

/// Resources are offered as two more tools, so that the same lists, hooks and approvals hold for them.
#[derive(Clone, Copy)]
pub enum Operation {
    Call,
    ListResources,
    ReadResource,
}

pub struct McpTool {
    pub server: String,
    /// As its server calls it.
    pub name: String,
    pub is_remote: bool,
    pub spec: ToolSpec,
    pub(super) operation: Operation,
    annotations: ToolFlow,
}

impl McpTool {
    /// What a model calls it, and `mcp__SERVER__TOOL` as its server spells that. A selector may give either.
    pub fn names(&self) -> [String; 2] {
        [self.spec.name.clone(), format!("{MCP_PREFIX}{}__{}", self.server, self.name)]
    }

    /// For a caller that has `grant`, which is a local server's too.
    pub fn traits(&self, flow: &FlowSettings, grant: &Grant) -> ToolTraits {
        let has_network = self.is_remote || !grant.network.is_empty() || !grant.requires_sandbox;
        ToolTraits::of(flow.tool(&self.names()), &self.annotations, has_network)
    }
}

impl McpCatalog {
    pub fn new(settings: McpSettings, commands: Arc<CommandRunner>) -> Self {
        Self {
            settings,
            commands,
            listed: Mutex::default(),
            denied: Mutex::default(),
            instructions: Mutex::default(),
            failures: Default::default(),
        }
    }

    pub fn tools(&self) -> Vec<Arc<McpTool>> {
        self.listed.lock().values().flatten().cloned().collect()
    }

    /// The names of all tools, denied ones too.
    pub fn names(&self) -> Vec<[String; 2]> {
        self.tools().iter().chain(&*self.denied.lock()).map(|tool| tool.names()).collect()
    }

    /// What a server says of how to use it.
    pub fn instructions(&self, server: &str) -> Option<String> {
        self.instructions.lock().get(server).cloned()
    }

    /// By the name that a model calls.
    pub fn find(&self, name: &str) -> Option<Arc<McpTool>> {
        self.listed.lock().values().flatten().find(|tool| tool.spec.name == name).cloned()
    }

    /// Asks the servers that have not yet answered, on a read-only workspace. Gives a warning for each that fails.
    pub async fn discover(&self, root: Grant) -> Vec<String> {
        let scope = Arc::new(CommandScope::new(root.into(), None, None));
        let mut failures = self.failures.lock().await;
        failures.retain(|_, (until, _)| Instant::now() < *until);
        let is_pending =
            |name: &&String| !self.listed.lock().contains_key(*name) && !failures.contains_key(*name);
        let ask = async |name: &String| {
            let start = Instant::now();
            let error = self.list(name, scope.clone()).await.err()?;
            // So a server that hangs holds up a service's runs for only a tenth of the time.
            let until = start + 10 * start.elapsed();
            Some((name.clone(), (until, format!("{}; its tools are left out", error.message))))
        };
        let failed =
            futures_util::future::join_all(self.settings.servers.keys().filter(is_pending).map(ask)).await;
        failures.extend(failed.into_iter().flatten());
        failures.values().map(|(_, warning)| warning.clone()).collect()
    }

    async fn list(&self, server: &str, scope: Arc<CommandScope>) -> Result<(), ToolError> {
        let connection =
            Connection::open(&self.settings, &self.commands, server, scope, Access::ReadOnly).await?;
        let info = connection.info();
        let has_resources = info.as_ref().is_some_and(|info| info.capabilities.resources.is_some());
        let has_tools = !has_resources || info.as_ref().is_some_and(|info| info.capabilities.tools.is_some());
        let own = if has_tools { connection.tools().await } else { Ok(Vec::new()) };
        connection.abort().await;

        let shown = |text: &str| {
            let text = clean(&self.settings.secrets.redact(text));
            text[..text.floor_char_boundary(MAX_DESCRIPTION_BYTES)].to_owned()
        };
        let instructions = info.and_then(|info| Some(shown(info.instructions.as_ref()?)));
        self.instructions
            .lock()
            .extend(instructions.filter(|text| !text.trim().is_empty()).map(|text| (server.into(), text)));
        let is_remote = matches!(self.settings.servers[server], McpServer::Remote { .. });
        let list = |(operation, tool): (Operation, Tool)| {
            let mut schema = Value::Object((*tool.input_schema).clone());
            schema["type"] = "object".into();
            schema.as_object_mut()?.entry("properties").or_insert(Value::Object(Default::default()));
            let spec = ToolSpec {
                name: alias(server, &tool.name),
                description: shown(&tool.description.unwrap_or_default()),
                parameters: serde_json::value::to_raw_value(&schema).ok()?,
            };
            let hints = tool.annotations.unwrap_or_default();
            let annotations = ToolFlow {
                read_only: hints.read_only_hint,
                destructive: hints.destructive_hint,
                open_world: hints.open_world_hint,
                ..ToolFlow::default()
            };
            let tool = McpTool {
                server: server.into(),
                name: tool.name.into(),
                is_remote,
                spec,
                operation,
                annotations,
            };
            Some((tool.spec.name.clone(), Arc::new(tool)))
        };
        // A tool of the server's own takes the place of ours by that name.
        let all = resource_tools()
            .into_iter()
            .filter(|_| has_resources)
            .chain(own?.into_iter().map(|tool| (Operation::Call, tool)));
        let distinct: BTreeMap<_, _> = all.filter_map(list).collect();
        let is_denied = |tool: &Arc<McpTool>| {
            self.settings.deny.iter().any(|selector| selector.limits_mcp(&tool.names()))
        };
        let (denied, offered) = distinct.into_values().partition::<Vec<_>, _>(is_denied);
        self.denied.lock().extend(denied);
        self.listed.lock().insert(server.into(), offered);
        Ok(())
    }
}

fn resource_tools() -> [(Operation, Tool); 2] {
    let tool = |name, description, schema: Value| {
        Tool::new(name, description, schema.as_object().cloned().unwrap_or_default())
            .annotate(ToolAnnotations::new().read_only(true))
    };
    let cursor = json!({"properties": {"cursor": {"type": "string", "description": "The `nextCursor` of the last page."}}});
    let uri = json!({"properties": {"uri": {"type": "string"}}, "required": ["uri"]});
    [
        (
            Operation::ListResources,
            tool("list_resources", "Lists this server's resources, and the templates of their URIs.", cursor),
        ),
        (Operation::ReadResource, tool("read_resource", "Reads one of this server's resources.", uri)),
    ]
}

/// It follows from the two names alone, so no other tool's coming or going can change it.
fn alias(server: &str, tool: &str) -> String {
    let joined = format!("{MCP_PREFIX}{server}__{tool}");
    if is_identifier(&joined) && !server.contains("__") && !server.ends_with('_') {
        return joined;
    }
    let plain = with_underscores(&joined);
    format!("{plain:.55}_{}", &Digest::of(format!("{server}\0{tool}")).as_str()[..8])
}
