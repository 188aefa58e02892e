//! A conversation as a journalled thing: each step is recorded, budgeted, and compacted when due.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Agent, Profile};
use crate::capabilities::model::{
    self, Compaction, Failure, Finish, Head, History, Item, Message, ModelError, Turn,
};
use crate::config::ModelSpec;
use crate::gate::{Recall, Ticket};
use crate::store::{Payload, Write};
use crate::text::{clip, one_line};
use crate::types::*;

const MAX_COMPACTIONS_PER_STEP: u32 = 3;
/// The conversation that gets the agent's letters, and that a follow-up goes on with.
const MAIN: u32 = 0;

pub struct Conversation {
    agent: Arc<Agent>,
    number: u32,
    preamble: Preamble,
    /// From the first live step. A conversation that is only recalled is never loaded.
    is_loaded: bool,
    history: History,
}

/// A head, and what is derived from it. Most conversations have their profile's, so a fan-out makes it once.
#[derive(Clone)]
pub struct Preamble {
    head: Arc<Head>,
    digest: Digest,
    logged: Payload,
}

impl Preamble {
    fn new(spec: &ModelSpec, system: String, tools: Vec<ToolSpec>) -> Self {
        let style = spec.api_style.map(|style| format!(" {style:?}")).unwrap_or_default();
        let head = Arc::new(Head::new(format!("{spec}{style}"), system, tools));
        Self { digest: Digest::of(json(&head)), logged: json(&Item::Head(head.clone())).into(), head }
    }
}

impl Conversation {
    pub fn new(agent: Arc<Agent>, number: u32, system: String, tools: Vec<ToolSpec>) -> Self {
        let Profile { setup, preamble: usual, .. } = &*agent.profile;
        let is_usual = system == setup.system && tools == setup.tools;
        let new = || Preamble::new(&setup.model, system, tools);
        let preamble = if is_usual { usual.get_or_init(new).clone() } else { new() };
        Self { agent, number, preamble, is_loaded: false, history: History::default() }
    }

    pub async fn step(&mut self, inputs: Vec<Input>) -> Result<Reply, Fault> {
        let gate = self.agent.gate.clone();
        let request = (self.number, &self.preamble.digest, &inputs);
        let ticket = match gate.journal.recall(gate.journal.next_slot(), "model", "", &request)? {
            Recall::Finished(reply) => return Ok(reply?),
            Recall::Live(ticket) => ticket,
        };
        self.load().await?;
        // The intent marks that the inputs are in the conversation, so a resume doesn't add them twice.
        if ticket.intent.is_none() {
            let messages = self.messages(inputs).map_err(|error| gate.refuse(&ticket, error))?;
            let (results, said): (Vec<_>, Vec<_>) =
                messages.into_iter().partition(|message| matches!(message, Message::Results(_)));
            let mut writes: Vec<_> =
                results.into_iter().map(|message| self.append(Item::Message(message))).collect();
            // What a session's last turn left unread is older than its new prompt.
            if self.agent.run.session.is_some() && !said.is_empty() {
                writes.extend(self.read_letters());
            }
            writes.extend(said.into_iter().map(|message| self.append(Item::Message(message))));
            gate.journal.intend(&ticket, "null".into(), writes)?;
        }
        Ok(self.reply(&ticket).await?)
    }

    /// Adds the agent's letters. The writes also take them from its inbox, so each is read once.
    fn read_letters(&mut self) -> Vec<Write> {
        let letters = if self.number == MAIN { self.agent.take_letters() } else { Vec::new() };
        letters
            .into_iter()
            .flat_map(|letter| {
                [letter.taken(), self.append(Item::Message(Message::User(letter.text.into())))]
            })
            .collect()
    }

    async fn load(&mut self) -> Result<(), Stop> {
        if std::mem::replace(&mut self.is_loaded, true) {
            return Ok(());
        }
        let agent = self.agent.clone();
        if agent.has_past() {
            let items = agent.tree.store.conversation(&agent.run, self.number).await?;
            items.into_iter().for_each(|item| self.history.push(item));
        }
        let mut writes = Vec::new();
        if !agent.gate.journal.has_history() {
            writes.extend(self.results_left_open().await?.map(|results| self.append(Item::Message(results))));
        }
        let Preamble { head, logged, .. } = &self.preamble;
        if !self.history.has_head(head) {
            writes.push(self.logged(logged.clone()));
            self.history.push(Item::Head(head.clone()));
        }
        agent.gate.journal.record(writes)
    }

    /// The agent's last run may have been cancelled amid its calls. Its journal says which finished.
    async fn results_left_open(&self) -> Result<Option<Message>, Stop> {
        let (open, store) = (self.history.open_calls(), &self.agent.tree.store);
        if open.is_empty() {
            return Ok(None);
        }
        let mut finished = HashMap::new();
        for earlier in
            store.turns(&self.agent.run).await?.iter().rev().filter(|row| row.run.id != self.agent.run.id)
        {
            finished.extend(
                store
                    .calls(&earlier.run.id)
                    .await?
                    .into_iter()
                    .filter_map(|call| Some((call.request, call.result?))),
            );
            if !finished.is_empty() {
                break;
            }
        }
        let known = open.iter().filter_map(|call| {
            let output = serde_json::from_str(finished.get(&Digest::of(json(call)))?).ok()?;
            Some((call.id.clone(), output))
        });
        Ok(Some(self.results(known.collect())))
    }

    /// `inputs` as messages that every provider takes: exactly one result for each open call, then the user's.
    fn messages(&self, inputs: Vec<Input>) -> Result<Vec<Message>, ToolError> {
        let open: std::collections::HashSet<_> =
            self.history.open_calls().into_iter().map(|call| &call.id).collect();
        let (mut outputs, mut said) = (HashMap::new(), Vec::new());
        for input in inputs {
            match input {
                Input::User(content) => said.push(Message::User(check_images(content)?)),
                Input::ToolResult(ToolResult { call_id, output }) => {
                    if !open.contains(&call_id) || outputs.contains_key(&call_id) {
                        let id = one_line(&call_id, 80);
                        return Err(Code::InvalidArguments
                            .error(format!("`{id}` is not an unanswered call of the last reply")));
                    }
                    outputs.insert(call_id, output.and_then(check_images));
                }
            }
        }
        if open.is_empty() && said.is_empty() {
            return Err(Code::InvalidArguments.error("a step needs a user's turn or tool results"));
        }
        Ok((!open.is_empty()).then(|| self.results(outputs)).into_iter().chain(said).collect())
    }

    fn results(&self, mut outputs: HashMap<String, Result<Content, ToolError>>) -> Message {
        let (open, spec) = (self.history.open_calls(), &self.agent.profile.setup.model);
        // The host's tools page their own results. This is for a plugin's, and for many at once.
        let share = model::context_window(spec)
            .map_or(usize::MAX, |tokens| (tokens as usize * 2 / open.len()).max(1000));
        let cap = share.min(model::result_bytes(spec) * 2 + 1000);
        let results = open.into_iter().map(|call| {
            let unanswered = || {
                Err(Code::Failed
                    .error("this call was stopped before it finished; call it again if it is still needed"))
            };
            let mut output = outputs.remove(&call.id).unwrap_or_else(unanswered);
            let (Ok(Content { text, .. }) | Err(ToolError { message: text, .. })) = &mut output;
            if text.len() > cap {
                *text = clip(text, cap, "Ask for a smaller part, in a call of its own, to see them.").into();
            }
            ToolResult { call_id: call.id.clone(), output }
        });
        Message::Results(results.collect())
    }

    async fn reply(&mut self, ticket: &Ticket) -> Result<Reply, Stop> {
        let agent = self.agent.clone();
        loop {
            if let Some(answer) = self.held_answer() {
                agent.latest.lock().text.clone_from(&answer.text);
                if agent.may_answer() || !agent.await_letter().await? {
                    return agent.gate.journal.finish(ticket, &Ok(&answer), []).map(|()| answer);
                }
            }
            agent.gate.journal.record(self.read_letters())?;
            let (step, max_steps) = (agent.progress.lock().steps + 1, agent.profile.setup.max_steps);
            if step > max_steps {
                return Err(Stop::Budget(format!(
                    "it used all of its {max_steps} steps; limits.max_steps sets them"
                )));
            }
            agent.account.check()?;
            agent.gate.reporter.activity(Activity::StepStart { step });
            let turn = self.next_turn().await?;
            agent.gate.reporter.activity(Activity::StepEnd { step, usage: turn.usage });

            let (finish, mut reply, spent) = (turn.finish, turn.reply(), self.spend(turn.usage, 1));
            if finish == Finish::Refused {
                agent.gate.journal.record_unmetered([spent]);
                return Err(Stop::Failed(format!(
                    "the model refused to answer. {}",
                    one_line(&reply.text, 500)
                )));
            }
            reply.text.insert_str(0, &self.text_before_pauses());
            let writes = vec![spent, self.append(Item::Message(Message::Assistant(turn)))];
            let goes_on = reply.calls.is_empty()
                && (finish == Finish::Paused
                    || finish == Finish::Done && self.number == MAIN && !agent.may_answer());
            if goes_on {
                agent.gate.journal.record(writes)
            } else {
                agent.gate.journal.finish(ticket, &Ok(&reply), writes)
            }?;
            // What was paid for is on disk before anything comes of it.
            agent.tree.store.commit().await?;
            if !goes_on {
                return Ok(reply);
            }
        }
    }

    /// An answer that was not given to the program, since letters were still to come. So any plugin is woken by them.
    fn held_answer(&self) -> Option<Reply> {
        let Some(Message::Assistant(turn)) = self.history.messages().last() else { return None };
        (turn.finish == Finish::Done).then(|| Reply { text: self.text_before_pauses(), ..turn.reply() })
    }

    fn text_before_pauses(&self) -> String {
        let turns = self.history.messages().iter().rev().map_while(|message| match message {
            Message::Assistant(turn) => Some(turn.text()),
            _ => None,
        });
        turns.fold(String::new(), |later, earlier| earlier + &later)
    }

    async fn next_turn(&mut self) -> Result<Turn, Stop> {
        let agent = self.agent.clone();
        if Compaction::is_due(&self.history, &agent.profile.setup.model) {
            self.compact().await?;
        }
        let mut compactions = 0;
        loop {
            let report = |activity| agent.gate.reporter.activity(activity);
            let error = match agent.profile.model.complete(&agent.run.agent, &mut self.history, &report).await
            {
                Ok(turn) => return Ok(turn),
                Err(error) => error,
            };
            compactions += 1;
            if error.failure != Failure::Overflow
                || compactions > MAX_COMPACTIONS_PER_STEP
                || !self.compact().await?
            {
                return Err(self.stop_for(error));
            }
            report(Activity::Retry { cause: error.message, wait_ms: 0 });
        }
    }

    /// False if there was nothing to give up.
    async fn compact(&mut self) -> Result<bool, Stop> {
        let agent = self.agent.clone();
        let Some(mut compaction) = Compaction::plan(&self.history, &agent.profile.setup.model) else {
            return Ok(false);
        };
        // The summary is not the agent's answer, so its text is not streamed.
        let report = |activity| {
            if matches!(activity, Activity::Retry { .. }) {
                agent.gate.reporter.activity(activity);
            }
        };
        let turn = agent.profile.model.complete(Compaction::AGENT, &mut compaction.request, &report).await;
        let turn = turn.map_err(|error| self.stop_for(error))?;
        agent.gate.journal.record_unmetered([self.spend(turn.usage, 0)]);
        if turn.text().trim().is_empty() || turn.finish == Finish::Refused {
            return Err(
                self.stop_for(Failure::Fatal.because("the model gave no summary of the conversation"))
            );
        }
        let before = self.history.estimated_tokens();
        agent.gate.journal.record(vec![self.append(compaction.summary(&turn))])?;
        agent.tree.store.commit().await?;
        agent.gate.reporter.activity(Activity::Compaction {
            tokens_before: before,
            tokens_after: self.history.estimated_tokens(),
        });
        agent.account.check().map(|()| true)
    }

    /// A child's failure is its parent's to handle. The root has no parent, so it stays resumable.
    fn stop_for(&self, error: ModelError) -> Stop {
        match error.failure {
            Failure::Overflow => {
                Stop::Failed(format!("{error}. Shorten the input, or use a model with a larger window"))
            }
            failure if failure == Failure::Exhausted || self.agent.run.parent.is_none() => {
                Stop::Halted(error.message)
            }
            _ => Stop::Failed(error.message),
        }
    }

    fn spend(&self, usage: Usage, steps: u32) -> Write {
        self.agent.account.charge(usage);
        self.agent.record_progress(|progress| {
            progress.steps += steps;
            progress.usage += usage;
        })
    }

    fn append(&mut self, item: Item) -> Write {
        let write = self.logged(json(&item).into());
        self.history.push(item);
        write
    }

    fn logged(&self, body: Payload) -> Write {
        Write::Log { run: self.agent.run.id.clone(), conversation: Some(self.number), body }
    }
}

/// One image that a provider refuses would spoil every later request.
fn check_images(content: Content) -> Result<Content, ToolError> {
    if content.images.len() <= Image::MAX_COUNT && content.images.iter().all(Image::is_fit) {
        return Ok(content);
    }
    let (count, bytes, side) = (Image::MAX_COUNT, Image::MAX_BYTES, Image::MAX_SIDE);
    let limits = format!(
        "there may be {count} images, each a PNG, JPEG, GIF or WebP of at most {bytes} bytes and {side} pixels a side; crop or scale it"
    );
    Err(Code::InvalidArguments.error(limits))
}
