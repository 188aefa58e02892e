//! Handing work to sub-agents. It needs the capability `subagent`.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Error, Result, ToolCall, json, toolbox};

/// One task for one sub-agent.
#[derive(Clone, Debug)]
pub struct Delegation(Value);

impl Delegation {
    /// Asks `agent` to do what `prompt` says.
    pub fn new(agent: &str, prompt: impl AsRef<str>) -> Self {
        Self(json!({"agent": agent, "prompt": prompt.as_ref()}))
    }

    /// Sets another argument of the `subagent` tool, such as `workspace` or `timeout_seconds`.
    pub fn with(mut self, argument: &str, value: impl Into<Value>) -> Self {
        self.0[argument] = value.into();
        self
    }
}

/// Waits for the child's answer. A child that does not complete is an error.
pub fn delegate(task: Delegation) -> Result<String> {
    delegate_all([task]).remove(0)
}

/// The same for an answer of type `T`, which the host holds the child to.
pub fn delegate_for<T: JsonSchema + DeserializeOwned>(task: Delegation) -> Result<T> {
    delegate_all_for([task]).remove(0)
}

/// Runs the tasks side by side, and gives a result for each, in their order.
pub fn delegate_all(tasks: impl IntoIterator<Item = Delegation>) -> Vec<Result<String>> {
    let text = |report: Value| match report.get("child_text").or(report.get("output")) {
        Some(answer) if report["is_cut"] != true => {
            Ok(answer.as_str().map_or_else(|| answer.to_string(), Into::into))
        }
        _ => Err(too_large()),
    };
    reports(tasks.into_iter()).map(|report| text(report?)).collect()
}

/// The same for answers of type `T`.
pub fn delegate_all_for<T: JsonSchema + DeserializeOwned>(
    tasks: impl IntoIterator<Item = Delegation>,
) -> Vec<Result<T>> {
    let schema: Value = json::parse(&json::schema::<T>(), "the schema").unwrap_or_default();
    let output = |report: Value| match report.get("output") {
        Some(output) => json::parse(&output.to_string(), "the child's answer"),
        None => Err(too_large()),
    };
    reports(tasks.into_iter().map(|task| task.with("output_schema", schema.clone())))
        .map(|report| output(report?))
        .collect()
}

fn too_large() -> Error {
    Error::too_large("the child's answer is too large; ask for less")
}

fn reports<Tasks: Iterator<Item = Delegation>>(
    tasks: Tasks,
) -> impl Iterator<Item = Result<Value>> + use<Tasks> {
    let call = |(number, task): (usize, Delegation)| ToolCall {
        id: format!("delegation-{number}"),
        name: "subagent".into(),
        arguments: task.0.to_string(),
        truncated: false,
    };
    toolbox::call(&tasks.enumerate().map(call).collect::<Vec<_>>()).into_iter().map(|result| {
        let report: Value = json::parse(&result.output?.text, "the child's report")?;
        let [agent, status, error] =
            ["agent_selector", "status", "error"].map(|key| report[key].as_str().unwrap_or_default());
        if status != "completed" {
            return Err(Error::failed(format!("{agent} did not complete ({status}): {error}")));
        }
        Ok(report)
    })
}
