//! `host mcp`: each sub-agent, and each tool of `tools.plugins`, as a tool of an MCP server on stdio. Only the protocol goes to stdout.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::{FutureExt, OptionFuture};
use host::text::{is_identifier, one_line};
use host::{Task, *};
use rmcp::model::*;
use rmcp::service::RequestContext;
use rmcp::{ErrorData, Peer, RoleServer, ServerHandler, ServiceExt};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::forms::{self, question};
use crate::cli::Exit;
use crate::cli::advice::resume_command;
use crate::cli::output::note;

const RELAYED: &str = "relayed by the MCP client's model";
const RESUME: &str = "resume";
/// Clients give up on a call that is silent for long, as one is during a slow model call.
const HEARTBEAT: Duration = Duration::from_secs(5);

struct Server {
    runner: Runner,
    /// By the names of their tools.
    agents: Vec<(String, Subagent)>,
    plugin_tools: Vec<Value>,
    unattended: bool,
    relays_approvals: bool,
    calls: TaskTracker,
    closed: CancellationToken,
}

#[derive(Deserialize)]
struct Delegate {
    prompt: String,
}

#[derive(Deserialize)]
struct AnswerArguments {
    run_id: RunId,
    interaction: Option<InteractionId>,
    answer: Option<String>,
    approve: Option<bool>,
    reason: Option<String>,
}

pub async fn serve(runner: Runner, unattended: bool, relays_approvals: bool) -> Result<Exit> {
    let name = |(agent, number): (Subagent, usize)| {
        let is_fit = is_identifier(&agent.name) && agent.name != RESUME;
        (
            if is_fit {
                agent.name.clone()
            } else {
                format!("{:.50}-{number}", agent.name.replace(|c: char| !c.is_ascii_alphanumeric(), "-"))
            },
            agent,
        )
    };
    let agents: Vec<_> = runner.subagents().await?.into_iter().zip(1..).map(name).collect();
    let plugin_tools = runner.plugin_tools().await?;
    if agents.is_empty() && plugin_tools.is_empty() {
        return Err(Error::Request(
            "this agent has no sub-agents to offer; add `subagents: {}` or `tools.plugins` to its file"
                .into(),
        )
        .into());
    }
    let calls = TaskTracker::new();
    let closed = CancellationToken::new();
    let server = Server {
        runner,
        agents,
        plugin_tools,
        unattended,
        relays_approvals,
        calls: calls.clone(),
        closed: closed.clone(),
    };
    server.serve(rmcp::transport::stdio()).await?.waiting().await?;
    closed.cancel();
    calls.close();
    calls.wait().await;
    Ok(Exit::Completed)
}

/// The protocol's types are many and sealed, and their JSON is what its specification shows.
fn typed<T: DeserializeOwned>(value: Value) -> Result<T, ErrorData> {
    serde_json::from_value(value).map_err(|error| ErrorData::invalid_params(error.to_string(), None))
}

fn can_ask(context: &RequestContext<RoleServer>) -> bool {
    context.client_capabilities().is_some_and(|client| client.elicitation.is_some())
}

/// From 2026-07-28 on a server can't ask during a call. It ends the call with its questions, and is called again.
fn can_ask_in_place(context: &RequestContext<RoleServer>) -> bool {
    can_ask(context) && context.protocol_version().is_none_or(|version| version.has_initialize())
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("host", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let prompt = json!({"type": "string", "description": "The whole task: the goal, the material, and the form of the answer."});
        let schema = json!({"type": "object", "properties": {"prompt": prompt}, "required": ["prompt"]});
        let agents = self.agents.iter().map(
            |(name, agent)| json!({"name": name, "description": agent.description, "inputSchema": schema}),
        );
        let text = json!({"type": "string"});
        let resume = json!({
            "name": RESUME,
            "annotations": {"destructiveHint": true},
            "description": "Resumes a run that waits for the user. Ask them first, and pass on what they say: `answer` for a question, or else `approve`, with their `reason` if it is false.",
            "inputSchema": {"type": "object", "properties": {"run_id": text, "interaction": text, "answer": text, "approve": {"type": "boolean"}, "reason": text}, "required": ["run_id"]},
        });
        let plugin_tools = self.plugin_tools.iter().map(|tool| json!({"name": tool["name"], "description": tool["description"], "inputSchema": tool["parameters"]}));
        let tools: Value = agents
            .chain(plugin_tools)
            .chain((!can_ask(&context) && !self.unattended).then_some(resume))
            .collect();
        Ok(ListToolsResult::with_all_items(typed(tools)?))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let _in_progress = self.calls.token();
        let arguments = Value::from(request.arguments.unwrap_or_default());
        let attendance = match can_ask_in_place(&context) {
            _ if self.unattended => Attendance::Unattended,
            true => Attendance::Present,
            false => Attendance::Away,
        };
        let asks_between_calls = attendance == Attendance::Away && can_ask(&context);
        if let Some(run) = request.request_state.filter(|_| asks_between_calls) {
            let ended = self
                .take_answers(&run.as_str().into(), request.input_responses.unwrap_or_default(), &context)
                .await;
            return respond(ended, true);
        }
        let started = match self.agents.iter().find(|(name, _)| *name == request.name) {
            Some((_, agent)) => {
                let mut task = Task::new(typed::<Delegate>(arguments)?.prompt);
                task.subagent = Some(agent.name.clone());
                task.attendance = attendance;
                self.runner.run(task).await
            }
            None if self.plugin_tools.iter().any(|tool| tool["name"] == *request.name) => {
                let mut task = Task::new(arguments.to_string());
                task.tool = Some(request.name.into());
                task.attendance = attendance;
                self.runner.run(task).await
            }
            None if request.name == RESUME && attendance == Attendance::Away && !asks_between_calls => {
                return respond(self.relay(typed(arguments)?, &context).await, false);
            }
            None => {
                return Err(ErrorData::invalid_params(
                    format!("there is no tool named `{}`", one_line(&request.name, 80)),
                    None,
                ));
            }
        };
        let ended = async {
            let run = started?;
            Ok((run.id().clone(), self.follow(run, &context).await))
        };
        respond(ended.await, asks_between_calls)
    }
}

fn respond(
    ended: Result<(RunId, Outcome), Error>,
    asks_between_calls: bool,
) -> Result<CallToolResponse, ErrorData> {
    let result = match ended {
        Ok((id, outcome)) if asks_between_calls && !outcome.interactions.is_empty() => {
            let request = |open: &Interaction| {
                Ok((
                    open.id.to_string(),
                    typed(json!({"method": "elicitation/create", "params": forms::form(open)}))?,
                ))
            };
            let requests = outcome.interactions.iter().map(request).collect::<Result<_, ErrorData>>()?;
            return Ok(InputRequiredResult::new(Some(requests), Some(id.to_string())).into());
        }
        Ok((id, outcome)) => report(&id, &outcome),
        Err(error) => json!({"content": [{"type": "text", "text": explain(&error)}], "isError": true}),
    };
    Ok(typed::<CallToolResult>(result)?.into())
}

impl Server {
    /// Takes what the client's model says that the user said.
    async fn relay(
        &self,
        AnswerArguments { run_id, interaction, answer, approve, reason }: AnswerArguments,
        context: &RequestContext<RoleServer>,
    ) -> Result<(RunId, Outcome), Error> {
        let open = self.open_interactions(&run_id).await?;
        let runs = self.runner.runs()?;
        if let Some(outcome) = runs.outcome(&run_id).await?.filter(|outcome| !outcome.resumable) {
            return Ok((run_id, outcome));
        }
        if approve == Some(true) && !self.relays_approvals {
            let meant = open.iter().find(|asked| Some(&asked.id) == interaction.as_ref());
            let which = meant.map(|asked| format!(" --interaction {}", asked.id));
            let command =
                format!("{}{} --approve", resume_command(&run_id, &runs), which.unwrap_or_default());
            let folder = std::env::current_dir().unwrap_or_default();
            return Err(Error::Request(format!(
                "only the user can approve. Ask them to run `{command}` in {}, and then call `{RESUME}` with only `run_id`",
                folder.display()
            )));
        }
        let word = approve.map(|yes| if yes { Answer::Approve } else { Answer::rejection(reason) });
        let run = self.resume(&run_id, interaction, answer.map(Answer::Text).or(word), Some(RELAYED)).await?;
        Ok((run_id, self.follow(run, context).await))
    }

    async fn resume(
        &self,
        run: &RunId,
        interaction: Option<InteractionId>,
        answer: Option<Answer>,
        reason: Option<&str>,
    ) -> Result<Run, Error> {
        let mut resume = Resume::default();
        resume.reason =
            reason.filter(|_| answer.as_ref().is_some_and(|answer| !answer.is_rejection())).map(Into::into);
        resume.answer = answer;
        resume.interaction = interaction;
        self.runner.runs()?.resume(run, resume).await
    }

    /// The store may also hold runs that the operator started, and those are theirs to approve.
    async fn open_interactions(&self, run: &RunId) -> Result<Vec<Interaction>, Error> {
        let tree = self.runner.runs()?.show(run).await?;
        let foreign = || Error::Request(format!("{run} was not started through MCP"));
        tree.info.subagent.or(tree.info.tool).map(|_| tree.interactions).ok_or_else(foreign)
    }

    /// A run takes one answer at a time. With none that fits, it only asks again.
    async fn take_answers(
        &self,
        id: &RunId,
        mut responses: InputResponses,
        context: &RequestContext<RoleServer>,
    ) -> Result<(RunId, Outcome), Error> {
        let mut open = self.open_interactions(id).await?;
        loop {
            let answered = |asked: &Interaction| {
                Some((asked.id.clone(), forms::answer(asked, &responses.remove(asked.id.as_str())?)))
            };
            let (interaction, answer) = open.iter().find_map(answered).unzip();
            let outcome = self.follow(self.resume(id, interaction, answer, None).await?, context).await;
            if outcome.interactions.iter().all(|asked| !responses.contains_key(asked.id.as_str())) {
                return Ok((id.clone(), outcome));
            }
            open = outcome.interactions;
        }
    }

    async fn follow(&self, mut run: Run, context: &RequestContext<RoleServer>) -> Outcome {
        let control = run.control();
        let token = context.meta.get_progress_token();
        let mut count = 0.0;
        let mut report_progress = |message: String| {
            count += 1.0;
            let progress =
                token.clone().map(|token| ProgressNotificationParam::new(token, count).with_message(message));
            OptionFuture::from(progress.map(|progress| context.peer.notify_progress(progress)))
                .map(|_| Instant::now())
        };
        let mut last_progress = Instant::now();
        let mut asking = None;
        let mut stopped = std::pin::pin!(context.ct.run_until_cancelled(self.closed.cancelled()).fuse());
        loop {
            let event = tokio::select! {
                event = run.next_event() => event,
                () = tokio::time::sleep_until(last_progress + HEARTBEAT) => {
                    last_progress = report_progress("still working".into()).await;
                    continue;
                }
                _ = &mut stopped => {
                    control.cancel();
                    continue;
                }
                Some((id, answer)) = OptionFuture::from(asking.as_mut()) => {
                    asking = None;
                    control.answer(&id, answer).ok();
                    continue;
                }
            };
            let message = match event.map(|event| event.kind) {
                None => return run.outcome().await,
                Some(EventKind::Interaction { interaction, .. }) if can_ask_in_place(context) => {
                    asking = Some(Box::pin(ask(&context.peer, interaction)));
                    continue;
                }
                Some(
                    EventKind::Activity(Activity::Warning { message, .. })
                    | EventKind::SubAgentChunk { chunk: Activity::Warning { message, .. }, .. },
                ) => {
                    note(&format!("warning: {message}"));
                    continue;
                }
                Some(EventKind::SubAgentStart { agent, .. }) => format!("{agent} has started"),
                Some(EventKind::SubAgentChunk { chunk: Activity::StepStart { step, .. }, .. }) => {
                    format!("step {step}")
                }
                Some(EventKind::SubAgentChunk { chunk: Activity::ToolStart { tool, .. }, .. }) => {
                    format!("calls {tool}")
                }
                Some(_) => continue,
            };
            last_progress = report_progress(message).await;
        }
    }
}

async fn ask(client: &Peer<RoleServer>, interaction: Interaction) -> (InteractionId, Answer) {
    let form = typed(forms::form(&interaction)).ok();
    let reply =
        OptionFuture::from(form.map(|form| client.create_elicitation(form))).await.and_then(Result::ok);
    (interaction.id.clone(), forms::answer(&interaction, &json!(reply)))
}

fn report(id: &RunId, outcome: &Outcome) -> Value {
    let text = match outcome.status {
        Status::Completed => outcome.text.clone(),
        Status::Waiting => {
            let open = outcome
                .interactions
                .iter()
                .map(|open| format!("\n\nInteraction {}: {}", open.id, question(open)));
            format!(
                "The run {id} waits for the user. Ask them, and then call `{RESUME}`.{}",
                open.collect::<String>()
            )
        }
        status => format!("{status}: {}\n\n{}", outcome.error.as_deref().unwrap_or_default(), outcome.text),
    };
    json!({
        "content": [{"type": "text", "text": text}],
        "structuredContent": {"run_id": id, "status": outcome.status, "text": text, "usage": outcome.usage, "interactions": outcome.interactions, "denied": outcome.denied},
        "isError": !matches!(outcome.status, Status::Completed | Status::Waiting),
    })
}

fn explain(error: &Error) -> String {
    match error {
        Error::State(error) => error.to_string() + &error.open_interactions(),
        _ => error.to_string(),
    }
}
