//! Running one turn's tool calls.

use std::sync::Arc;

use host_core::flow::Labels;
use host_core::grant::MCP_PREFIX;
use host_core::text::{clip, one_line, suggest};
use host_core::types::*;
use host_gate::{Lookup, PendingCall, Started, Verdict, arguments, host_fault};
use host_store::CallPosition;
use host_tools::mcp::{CallTool, McpCatalog};
use serde_json::Value;
use tokio::task::JoinHandle;

use crate::agent::Agent;
use crate::sealed_call::SealedCall;
use crate::{children, spelling};

/// Of a result, in its event.
const MAX_REPORTED_BYTES: usize = 8 << 10;

/// Of the arguments of a call that no model made, in its event.
const MAX_REPORTED_OWN_BYTES: usize = 1 << 10;

const MAX_CALLS_PER_TURN: usize = 20_000;
/// Each event of a child repeats the id of the call that started it. Some gateways put a signature there.
const MAX_CALL_ID_BYTES: usize = 64 << 10;
type Output = Result<Content, ToolError>;

enum PendingResult {
    Ready(Output),
    Child(JoinHandle<Result<Output, Termination>>),
}

impl PendingResult {
    fn size(&self) -> usize {
        match self {
            Self::Ready(output) => output.as_ref().map_or_else(|error| error.message.len(), Content::size),
            Self::Child(_) => 0,
        }
    }
}

/// Calls start in order, and a delegation does not hold up those after it.
pub async fn call_all(agent: &Arc<Agent>, calls: Vec<ToolCall>) -> Result<Vec<ToolResult>, Termination> {
    if calls.len() > MAX_CALLS_PER_TURN {
        return Err(Termination::Failed(format!("it made more than {MAX_CALLS_PER_TURN} calls at once")));
    }
    if calls.iter().any(|call| call.id.len() > MAX_CALL_ID_BYTES) {
        return Err(Termination::Failed(format!(
            "it gave a call an id of more than {MAX_CALL_ID_BYTES} bytes"
        )));
    }
    let batch = agent.gate.journal.next_position();
    let mut room = agent.memory_bytes().unwrap_or(usize::MAX);
    let mut pending = Vec::with_capacity(calls.len());
    let mut suspension = None;
    for (idx, call) in (0..).zip(&calls) {
        match start(agent, CallPosition { idx, ..batch }, call).await {
            Ok(started) => {
                let no_room =
                    || Termination::Failed("the results of its calls would not fit limits.memory_mb".into());
                room = room.checked_sub(started.size()).ok_or_else(no_room)?;
                pending.push(started);
            }
            // Later calls may depend on this one, so they wait too. Children already started go on.
            Err(stop) if stop.suspends() => {
                suspension = Some(stop);
                break;
            }
            Err(stop) => return Err(stop),
        }
    }

    let has_children = pending.iter().any(|started| matches!(started, PendingResult::Child(_)));
    let gather = async {
        let mut results = Vec::with_capacity(pending.len());
        for (started, call) in pending.into_iter().zip(calls) {
            let output = match started {
                PendingResult::Ready(output) => Ok(output),
                PendingResult::Child(task) => task.await.map_err(host_fault)?,
            };
            match output {
                Ok(output) => results.push(ToolResult { call_id: call.id, output }),
                // A halt outranks a wait, since answering would not get past it.
                Err(stop) if stop.suspends() => {
                    suspension = suspension.filter(|earlier| *earlier != Termination::Waiting).or(Some(stop))
                }
                Err(stop) => return Err(stop),
            }
        }
        suspension.map_or(Ok(results), Err)
    };
    if has_children { agent.gate.permits.released_during(gather).await } else { gather.await }
}

#[tracing::instrument(name = "tool", level = "debug", skip_all, fields(name = one_line(&call.name, 80), %position))]
async fn start(
    agent: &Arc<Agent>,
    position: CallPosition,
    call: &ToolCall,
) -> Result<PendingResult, Termination> {
    let gate = &agent.gate;
    let is_the_models = agent.partial.lock().take_call(call);
    let pending = match gate.journal.look_up(position, &call.name, "", call)? {
        Lookup::Finished(output) => return Ok(PendingResult::Ready(output)),
        Lookup::Live(pending) => pending.for_call(&call.id),
    };
    if !is_the_models {
        gate.journal.charge_own_call(call.size())?;
    }
    gate.journal.keep_up().await?;
    let usual = spelling::usual_form(&agent.profile, call);
    let call = usual.as_ref().unwrap_or(call);
    let call_id = call.id.clone();
    let tool = one_line(&call.name, 200);
    gate.reporter.activity(Activity::ToolStart {
        call_id: call_id.clone(),
        tool: tool.clone(),
        arguments: match is_the_models || agent.parent.is_none() {
            true => call.arguments.clone(),
            false => clip(&call.arguments, MAX_REPORTED_OWN_BYTES, "No model made this call.").into(),
        },
    });
    let reporter = gate.reporter.clone();
    let end = move |result: Result<Content, CallError>| {
        let output = CallError::split(result)?;
        reporter.activity(Activity::ToolEnd {
            call_id,
            tool,
            output: output.as_ref().ok().map(|content| reported(&content.text)),
            error: output.as_ref().err().map(|error| reported(&error.to_string())),
            code: output.as_ref().err().map(|error| error.code.clone()),
        });
        Ok(output)
    };
    let started = match SealedCall::of(agent, position, call) {
        Ok(None) => between_hooks(agent, position, pending, call).await,
        Ok(Some(sealed)) => {
            Box::pin(with_sealed_text(agent, position, pending, sealed)).await.map(Started::Done)
        }
        Err(error) => Err(gate.refuse(&pending, error)),
    };
    match started {
        Ok(Started::Running(child)) => Ok(PendingResult::Child(gate.tasks.spawn(async { end(child.await) }))),
        Ok(Started::Done(content)) => end(Ok(content)).map(PendingResult::Ready),
        Err(fault) => end(Err(fault)).map(PendingResult::Ready),
    }
}

async fn with_sealed_text(
    agent: &Arc<Agent>,
    position: CallPosition,
    shown: PendingCall,
    sealed: SealedCall,
) -> Result<Content, CallError> {
    let gate = &agent.gate;
    let flow = gate.context().flow.clone();
    let call = &sealed.call;
    let (result, labels) = match gate.journal.look_up(sealed.position, &call.name, "", call)? {
        Lookup::Finished(result) => {
            let origin = "made a call that a crash parted from its labels";
            (result, Labels::untrusted(origin).joined(&Labels::private(origin)))
        }
        Lookup::Live(pending) => {
            let pending = pending.for_call(&call.id);
            flow.labels.begin_sealed_call(sealed.unsealed.labels.clone());
            let running = async {
                if let Some(question) = sealed.question() {
                    let answer = CallError::split(gate.clear_flow(&pending, question).await)?;
                    answer.map_err(|refusal| gate.refuse(&pending, refusal))?;
                }
                between_hooks(agent, position, pending, call).await?.finished().await
            };
            let result = running.await;
            let labels = flow.labels.end_sealed_call();
            (CallError::split(result)?, labels)
        }
    };
    gate.finish(&shown, sealed.seal(agent, result, labels))
}

async fn between_hooks(
    agent: &Arc<Agent>,
    position: CallPosition,
    pending: PendingCall,
    call: &ToolCall,
) -> Result<Started<Content>, CallError> {
    let gate = agent.gate.clone();
    let watched = gate.watch(&call.name, mcp_name(agent, call), || arguments(call).ok());
    gate.before_tool(&pending, watched.as_ref()).await?;
    let started = dispatch(agent, position, pending, call).await;
    let Some(watched) = watched else { return started };
    let tell = async move |result: Result<Content, CallError>| {
        let output = CallError::split(result)?;
        let told = output.as_ref().map(|content| Some(&*content.text)).map_err(ToString::to_string);
        gate.after_tool(watched, told).await;
        Ok(output?)
    };
    match started {
        Ok(Started::Running(child)) => Ok(Started::Running(Box::pin(async { tell(child.await).await }))),
        Ok(Started::Done(content)) => tell(Ok(content)).await.map(Started::Done),
        Err(fault) => tell(Err(fault)).await.map(Started::Done),
    }
}

async fn dispatch(
    agent: &Arc<Agent>,
    position: CallPosition,
    pending: PendingCall,
    call: &ToolCall,
) -> Result<Started<Content>, CallError> {
    let gate = &agent.gate;
    if let Some(child) = children::started_by(agent, &pending) {
        children::reattach(agent, pending, child).await
    } else if let Some(tool) = agent.profile.tool(&call.name) {
        let running = (tool.run)(gate, pending, call);
        if tool.runs_git { agent.tree.mcp.make_way_for(running).await } else { running.await }
    } else if call.name.starts_with(MCP_PREFIX) {
        let arguments = arguments(call).map_err(|error| gate.refuse(&pending, error))?;
        gate.start(pending, CallTool { name: call.name.clone(), arguments }).await
    } else {
        own_tool(agent, position, pending, call).await.map(Started::Done)
    }
}

/// For an MCP tool, its name as its server spells it.
fn mcp_name(agent: &Agent, call: &ToolCall) -> Option<String> {
    let catalog = call
        .name
        .starts_with(MCP_PREFIX)
        .then(|| agent.profile.capabilities.values.get::<McpCatalog>())??;
    let [_, own] = catalog.find(&call.name)?.names();
    Some(own)
}

fn reported(result: &str) -> String {
    clip(result, MAX_REPORTED_BYTES, "The log has all of it.").into()
}

async fn own_tool(
    agent: &Agent,
    position: CallPosition,
    pending: PendingCall,
    call: &ToolCall,
) -> Result<Content, CallError> {
    let gate = &agent.gate;
    let profile = &agent.profile;
    // As hooks have seen it.
    let name = &call.name;
    let own =
        profile.plugin.as_ref().filter(|plugin| plugin.manifest.tools.iter().any(|tool| tool.name == *name));
    let own = own.map(|plugin| (plugin, name.as_str(), agent.instance_config()));
    let listed = || {
        let mut all = profile.tool_plugins.iter();
        all.find_map(|tools| Some((&tools.plugin, tools.own_name(name)?, agent.tool_instance_config(tools))))
    };
    let Some((plugin, own_name, config)) = own.or_else(listed) else {
        let known = suggest(name, profile.setup.tools.iter().map(|tool| tool.name.as_str()));
        return Err(gate.refuse(
            &pending,
            ErrorCode::NotFound.error(format!("there is no tool named `{}`; {known}", one_line(name, 200))),
        ));
    };
    if !profile.setup.own_tools.contains(name) {
        return Err(gate.refuse(
            &pending,
            ErrorCode::Denied.error(format!("`{name}` is left out by subagents.tools; do without it")),
        ));
    }
    let arguments = arguments::<Value>(call).map_err(|error| gate.refuse(&pending, error))?;
    gate.decide(&pending, Verdict::Allow, "the plugin's own tool")?;
    let versions = gate.context().versions.clone();
    for versions in versions.iter() {
        versions.enter_tool(gate.journal.versions_within(position));
    }
    let output = plugin.call_tool(config, position, own_name.into(), arguments.to_string()).await;
    for versions in versions.iter() {
        versions.leave_tool(output.is_ok());
    }
    let mut output = CallError::split(output)?;
    // Else an edit that finds its own work done would read as one that failed.
    for done in gate.journal.left_over_within(position) {
        let (Ok(Content { text, .. }) | Err(ToolError { message: text, .. })) = &mut output;
        text.push_str(&format!("\n[This call ran again. Its first run had done: {done}]"));
    }
    gate.finish(&pending, output)
}
