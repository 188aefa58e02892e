//! The calls that an agent's loop is made of, and the root's own loop.

use std::collections::HashMap;
use std::sync::Arc;

use host_core::text::clip;
use host_core::types::*;
use host_gate::Effect;
use host_tools::exec::Verify;
use host_tools::files::Attach;
use host_wasm::{ConversationId, LoopHost, Remaining};

use crate::agent::Agent;
use crate::conversation::{Conversation, MAIN};
use crate::report::{child_text, from_the_host};
use crate::{rights, toolbox};

/// Each open conversation holds its history in the host's memory.
const MAX_OPEN_CONVERSATIONS: usize = 32;
const MAX_SYSTEM_BYTES: usize = 16 << 20;
/// The host holds a conversation's text several times: as it is, for the store, and for the wire.
const COPIES_HELD: usize = 4;
/// How often a failed `--verify` goes back to the agent.
const MAX_RETURNS: u32 = 3;
/// The same for an answer that does not fit its schema.
const MAX_CORRECTIONS: u32 = 3;

pub struct Driver {
    agent: Arc<Agent>,
    conversations: HashMap<ConversationId, Conversation>,
    opened: u32,
}

impl Driver {
    pub fn new(agent: Arc<Agent>) -> Self {
        Self { agent, conversations: HashMap::new(), opened: 0 }
    }

    /// The SDK's stock loop, on the same calls, so the root is journalled and resumed as a guest is.
    pub async fn root_loop(mut self, system: String, prompt: String) -> Result<String, CallError> {
        let conversation = self.open(system, self.tools().to_vec())?;
        let mut inputs = vec![Input::User(prompt.into())];
        for path in &self.agent.run.options.attachments {
            inputs.push(Input::User(self.attach(path).await?));
        }
        let mut failed_checks = 0;
        loop {
            let answer = self.answer(conversation, inputs).await?;
            let answer = self.until_it_fits(answer).await?;
            let Some(failure) = self.verify().await? else { return Ok(answer) };
            failed_checks += 1;
            if failed_checks > MAX_RETURNS {
                let cause =
                    format!("--verify failed {failed_checks} times. The last: {}", clip(&failure, 2000, ""));
                return Err(Termination::Failed(cause).into());
            }
            inputs = vec![Input::User(
                format!("{FROM_THE_HOST} {}{}", include_str!("verify.md"), json(&failure)).into(),
            )];
        }
    }

    /// Steps and makes calls until the model answers.
    async fn answer(
        &mut self,
        conversation: ConversationId,
        mut inputs: Vec<Input>,
    ) -> Result<String, CallError> {
        loop {
            let reply = self.step(conversation, inputs).await?;
            if reply.calls.is_empty() {
                return Ok(reply.text);
            }
            inputs = self.call(reply.calls).await?.into_iter().map(Input::ToolResult).collect();
        }
    }

    /// Sends back an answer that does not fit the agent's output schema. The host does it, so no plugin need know how.
    pub async fn until_it_fits(&mut self, mut answer: String) -> Result<String, CallError> {
        let main = ConversationId(MAIN);
        let mut corrections = 0;
        while let Some(Err(faults)) =
            self.agent.typed(&answer).filter(|_| !self.agent.partial.lock().was_cut_off)
        {
            if corrections == MAX_CORRECTIONS {
                let cause = format!(
                    "its answer did not fit the output schema after {corrections} corrections: {faults}"
                );
                return Err(Termination::Failed(cause).into());
            }
            corrections += 1;
            self.conversations.entry(main).or_insert_with(|| Conversation::reopened(self.agent.clone()));
            // A plugin's answer need not be its model's.
            let shown = clip(&answer, self.agent.gate.context().result_bytes, "");
            let what = include_str!("output/wrong_answer.md").trim_end();
            let correction = from_the_host(what, &serde_json::json!({"faults": faults, "answer": shown}));
            answer = self.answer(main, vec![Input::User(correction.into())]).await?;
        }
        Ok(answer)
    }

    /// In place of the loop, for `/compact`.
    pub async fn compact(self, system: String, focus: &str) -> Result<String, CallError> {
        Conversation::new(self.agent.clone(), MAIN, system, self.tools().to_vec())
            .compact_on_request(focus)
            .await
    }

    /// Both the person and the model are told of a file that can't be attached. Outside a conversation, nobody
    /// could put that right, so a file that is denied fails the run.
    async fn attach(&self, path: &str) -> Result<Content, Termination> {
        let gate = &self.agent.gate;
        let attached = CallError::split(gate.perform_for_operator(Attach(path.into()), |_| false).await)?;
        if let Err(error) = &attached
            && error.is(ErrorCode::Denied)
            && self.agent.run.session.is_none()
        {
            return Err(Termination::Failed(format!("{path} can't be attached: {}", error.message)));
        }
        Ok(attached.unwrap_or_else(|error| {
            gate.reporter.warn(format!("{path} is not attached: {}", error.message));
            let what = "A file could not be attached. If it is a document, a sub-agent may be able to read it at its path.";
            from_the_host(what, &serde_json::json!({"path": path, "cause": error.message})).into()
        }))
    }

    /// In place of the loop: one delegation, whose end is the run's.
    pub async fn hand_over(mut self, subagent: &str, prompt: String) -> Result<String, Termination> {
        let arguments = serde_json::json!({"agent": subagent, "prompt": prompt}).to_string();
        let call =
            ToolCall { id: "task".into(), name: rights::SUBAGENT.tool().into(), arguments, truncated: false };
        let result = self.call(vec![call]).await?.pop().ok_or(Termination::Cancelled)?;
        result.output.map_err(|error| Termination::Failed(error.message))?;
        let runs = self.agent.tree.store.subtree(&self.agent.run.id).await?;
        let child = runs.into_iter().find(|row| row.run.parent.as_ref() == Some(&self.agent.run.id));
        let (outcome, labels) =
            child.and_then(|child| Some((child.outcome?, child.labels))).ok_or(Termination::Cancelled)?;
        // Its words become the root's, even if they were sealed.
        self.agent.receive(&labels);
        let text = child_text(&outcome, usize::MAX);
        self.agent.partial.lock().text.clone_from(&text);
        let error = outcome.error.unwrap_or_default();
        match outcome.status {
            Status::Completed => self.until_it_fits(text).await.map_err(CallError::into_termination),
            Status::Timeout => Err(Termination::Timeout(error)),
            Status::BudgetExhausted => Err(Termination::Budget(error)),
            Status::Cancelled => Err(Termination::Cancelled),
            _ => Err(Termination::Failed(error)),
        }
    }

    /// For conversations that hold `bytes` of text in all.
    fn require_room(&self, bytes: usize) -> Result<(), ToolError> {
        match self.agent.memory_bytes() {
            Some(limit) if bytes > limit / COPIES_HELD => Err(ErrorCode::Limit.error(format!(
                "its conversations need more memory than limits.memory_mb ({}) allows",
                limit >> 20
            ))),
            _ => Ok(()),
        }
    }

    /// Gives the command and what it printed, if the operator has a check and it fails.
    async fn verify(&self) -> Result<Option<String>, Termination> {
        let launch = self.agent.profile.setup.launch.as_ref();
        let Some(command) = launch.and_then(|launch| launch.verify.clone()) else { return Ok(None) };
        let gate = &self.agent.gate;
        let call_id = String::from(Verify::KIND);
        let tool = String::from(Verify::KIND);
        let arguments = serde_json::json!({"command": command}).to_string();
        gate.reporter.activity(Activity::ToolStart {
            call_id: call_id.clone(),
            tool: tool.clone(),
            arguments,
        });
        // Only a command that ran says anything of the agent's work.
        let has_not_run = |error: &ToolError| !error.is(ErrorCode::Timeout) && !error.is(ErrorCode::Limit);
        let error =
            match CallError::split(gate.perform_for_operator(Verify(command.clone()), has_not_run).await)? {
                Ok(output) if output.exit_code == 0 => None,
                Ok(output) => Some(ErrorCode::Failed.error(output.text())),
                Err(error) => Some(error),
            };
        let (code, error) = error.map(|error| (error.code, error.message)).unzip();
        gate.reporter.activity(Activity::ToolEnd { call_id, tool, output: None, error: error.clone(), code });
        Ok(error.map(|error| format!("$ {command}\n{error}")))
    }
}

/// At most, as JSON.
fn escaped_size(text: &str) -> usize {
    text.len() + 5 * text.bytes().filter(|byte| byte.is_ascii_control() && *byte != b'\n').count()
}

#[async_trait::async_trait]
impl LoopHost for Driver {
    fn open(&mut self, system: String, tools: Vec<ToolSpec>) -> Result<ConversationId, ToolError> {
        if self.conversations.len() == MAX_OPEN_CONVERSATIONS || system.len() > MAX_SYSTEM_BYTES {
            let limits = format!(
                "{MAX_OPEN_CONVERSATIONS} conversations may be open, each with 16 MiB of system prompt"
            );
            return Err(ErrorCode::Limit.error(limits));
        }
        let specs = tools.iter().map(|tool| tool.description.len() + tool.parameters.get().len());
        let heads: usize = self.conversations.values().map(Conversation::head_bytes).sum();
        self.require_room(heads + escaped_size(&system) + specs.sum::<usize>())?;
        let id = ConversationId(self.opened);
        self.opened = self.opened.saturating_add(1);
        self.conversations.insert(id, Conversation::new(self.agent.clone(), id.0, system, tools));
        Ok(id)
    }

    async fn step(&mut self, id: ConversationId, inputs: Vec<Input>) -> Result<Reply, CallError> {
        // Results are cut to fit the model, and a user's turn is not.
        let said =
            inputs.iter().filter_map(|input| if let Input::User(said) = input { Some(said) } else { None });
        if let Some(bytes) = said.map(|said| escaped_size(&said.text)).reduce(|a, b| a + b) {
            let held: usize = self.conversations.values().map(Conversation::text_bytes).sum();
            self.require_room(held + bytes).map_err(|error| Termination::Failed(error.message))?;
        }
        let conversation = self
            .conversations
            .get_mut(&id)
            .ok_or_else(|| ErrorCode::NotFound.error("no such conversation"))?;
        let reply = conversation.step(inputs).await?;
        let mut partial = self.agent.partial.lock();
        partial.was_cut_off = reply.truncated && reply.calls.is_empty();
        partial.call_bytes = reply.calls.iter().map(ToolCall::size).sum();
        partial.keep_text(&reply.text);
        Ok(reply)
    }

    async fn remaining(&mut self) -> Result<Remaining, CallError> {
        self.agent.remaining().await
    }

    fn close(&mut self, id: ConversationId) {
        self.conversations.remove(&id);
    }

    fn tools(&self) -> &[ToolSpec] {
        &self.agent.profile.setup.tools
    }

    async fn call(&mut self, calls: Vec<ToolCall>) -> Result<Vec<ToolResult>, Termination> {
        let calling = toolbox::call_all(&self.agent, calls);
        let results = match self.conversations.get_mut(&ConversationId(MAIN)) {
            Some(main) => main.keeping_cache(calling).await?,
            None => calling.await?,
        };
        if let Some(last) = results.last() {
            self.agent.partial.lock().tool_output = last.text().into();
        }
        Ok(results)
    }
}
