//! rig: a tool of the parent runs the child. `Agent::into_tool` does the same, but can't stream.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use futures_util::StreamExt;
use rig::agent::{Agent, AgentBuilder, MultiTurnStreamItem};
use rig::message::ToolName;
use rig::providers::openai::OpenAI;
use rig::tool::{DynamicTool, ToolExecutionError, ToolOutput};
use serde_json::{Value, json};

async fn ask(agent: &Agent, prompt: String) -> Result<String> {
    let mut stream = agent.prompt(prompt).max_turns(1000).tool_concurrency(10_000).stream();
    while let Some(item) = stream.next().await {
        if let MultiTurnStreamItem::FinalResponse(response) = item? {
            return Ok(response.output().into());
        }
    }
    bail!("the stream ended without an answer")
}

/// A tool of one string argument.
fn tool<F>(
    name: &str,
    description: &str,
    argument: &'static str,
    work: impl Fn(String) -> F + Send + Sync + 'static,
) -> Result<DynamicTool>
where
    F: Future<Output = Result<String>> + Send + 'static,
{
    let schema =
        json!({"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]});
    Ok(DynamicTool::new(ToolName::new(name)?, description, schema, move |arguments: Value| {
        let working = work(arguments[argument].as_str().unwrap_or_default().into());
        Box::pin(async {
            working.await.map(ToolOutput::text).map_err(|error| ToolExecutionError::other(error.to_string()))
        })
    }))
}

#[tokio::main]
async fn main() -> Result<()> {
    let client = OpenAI::from_env()?;
    let read_file = tool("read_file", "Read a text file.", "file_path", |path| async {
        Ok(tokio::fs::read_to_string(path).await?)
    })?;
    let child = Arc::new(
        AgentBuilder::new(client.chat("bench")).preamble("Explore.").dynamic_tool(read_file).build(),
    );
    let subagent = tool("subagent", "Delegate a task.", "prompt", move |prompt| {
        let child = child.clone();
        async move { ask(&child, prompt).await }
    })?;
    let parent = AgentBuilder::new(client.chat("bench")).preamble("Delegate.").dynamic_tool(subagent).build();
    println!("{}", ask(&parent, std::env::args().nth(1).context("give a prompt")?).await?);
    Ok(())
}
