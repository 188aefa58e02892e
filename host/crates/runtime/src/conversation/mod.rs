//! A conversation as a journalled thing: each step is recorded, budgeted, and compacted when due.

mod cache;
mod call;
mod compact;
mod recap;
mod turn;

use std::collections::HashMap;
use std::sync::Arc;

use call::Completion;
use host_core::text::{clip, one_line};
use host_core::types::*;
use host_gate::{Lookup, PendingCall};
use host_model::{self as model, Finish, History, Item, Message};
use host_store::{Payload, Write};
use tokio::time::Instant;

use crate::agent::Agent;
use crate::profile::{CachedPrefix, Profile};
use crate::session_cache;

/// The conversation that gets the agent's messages, and that a follow-up goes on with.
pub const MAIN: u32 = 0;

pub struct Conversation {
    agent: Arc<Agent>,
    number: u32,
    prefix: CachedPrefix,
    /// From the first live step. A conversation that is only recalled is never loaded.
    is_loaded: bool,
    /// Whether the store may have messages of it.
    has_past: bool,
    history: History,
    /// Which of the profile's models is in use. It stays with a fallback, whose cache and reasoning it now has.
    model: usize,
    /// When the last request began, if it used the provider's cache.
    cached_at: Option<Instant>,
}

impl Conversation {
    pub fn new(agent: Arc<Agent>, number: u32, system: String, tools: Vec<ToolSpec>) -> Self {
        let Profile { setup, prefix: usual, .. } = &*agent.profile;
        let is_usual = system == setup.system && tools == setup.tools;
        let new = || CachedPrefix::new(setup, &setup.model, system, tools);
        let prefix = if is_usual { usual.get_or_init(new).clone() } else { new() };
        Self {
            has_past: agent.has_past(),
            agent,
            number,
            prefix,
            is_loaded: false,
            history: History::default(),
            model: 0,
            cached_at: None,
        }
    }

    /// Goes on with the main one, after the agent's program has ended.
    pub fn reopened(agent: Arc<Agent>) -> Self {
        let setup = &agent.profile.setup;
        let mut main = Self::new(agent.clone(), MAIN, setup.system.clone(), setup.tools.clone());
        main.has_past = true;
        main
    }

    /// Unlike its history, this is the same when a run is resumed.
    pub fn head_bytes(&self) -> usize {
        self.prefix.logged.size()
    }

    /// About how much text the host holds for it.
    pub fn text_bytes(&self) -> usize {
        self.head_bytes().max(self.history.estimated_tokens() as usize * 4)
    }

    pub async fn step(&mut self, inputs: Vec<Input>) -> Result<Reply, CallError> {
        let gate = self.agent.gate.clone();
        let request = (self.number, &self.prefix.digest, &inputs);
        let pending = match gate.journal.look_up(gate.journal.next_position(), "model", "", &request)? {
            Lookup::Finished(reply) => return Ok(reply?),
            Lookup::Live(pending) => pending,
        };
        self.load().await?;
        // The intent marks that the inputs are in the conversation, so a resume doesn't add them twice.
        if pending.intent.is_none() {
            let messages = self.messages(inputs).map_err(|error| gate.refuse(&pending, error))?;
            let (results, said): (Vec<_>, Vec<_>) =
                messages.into_iter().partition(|message| matches!(message, Message::Results(_)));
            let mut writes: Vec<_> =
                results.into_iter().map(|message| self.append(Item::Message(message))).collect();
            // The host's notes on a prompt, and what a session's last turn left unread, come before it.
            if self.agent.parent.is_none() && !said.is_empty() {
                writes.extend(self.read_messages());
            }
            writes.extend(said.into_iter().map(|message| self.append(Item::Message(message))));
            gate.journal.intend(&pending, "null".into(), writes)?;
        }
        Ok(self.reply(&pending).await?)
    }

    /// Adds the agent's messages. The writes also take them from its inbox, so each is read once.
    fn read_messages(&mut self) -> Vec<Write> {
        let messages = if self.number == MAIN { self.agent.take_messages() } else { Vec::new() };
        messages
            .into_iter()
            .flat_map(|message| {
                [message.taken(), self.append(Item::Message(Message::User(message.text.into())))]
            })
            .collect()
    }

    async fn load(&mut self) -> Result<(), Termination> {
        if self.is_loaded {
            return Ok(());
        }
        let agent = self.agent.clone();
        if let Some(session) = self.session() {
            let kept = agent.tree.history.lock().take();
            self.history = match kept {
                Some(history) => history,
                None => session_cache::load(&agent.tree.store, &agent.run, session).await?,
            };
        } else if self.has_past {
            let items = agent.tree.store.conversation(&agent.run, self.number).await?;
            for item in items {
                self.history.push(item);
            }
        }
        self.is_loaded = true;
        let mut writes = Vec::new();
        if !agent.gate.journal.has_history() {
            writes.extend(self.results_left_open().await?.map(|results| self.append(Item::Message(results))));
        }
        writes.extend(self.adopt_head());
        agent.gate.journal.record(writes)
    }

    /// The session whose conversation it is.
    fn session(&self) -> Option<&str> {
        self.agent.run.session.as_deref().filter(|_| self.number == MAIN)
    }

    fn adopt_head(&mut self) -> Option<Write> {
        let CachedPrefix { head, logged, .. } = &self.prefix;
        if self.history.has_head(head) {
            return None;
        }
        self.history.push(Item::Head(head.clone()));
        Some(self.logged(logged.clone()))
    }

    /// Goes on with the profile's next model, or after the last with the first.
    fn switch_model(&mut self) -> Result<(), Termination> {
        let profile = &self.agent.profile;
        let head = &self.prefix.head;
        self.model = (self.model + 1) % (1 + profile.fallbacks.len());
        let model = &profile.model_at(self.model).spec;
        self.prefix = CachedPrefix::new(&profile.setup, model, head.system.clone(), head.tools.clone());
        let writes = Vec::from_iter(self.adopt_head());
        self.agent.gate.journal.record(writes)
    }

    /// The agent's last run may have been cancelled amid its calls. Its journal says which finished.
    async fn results_left_open(&self) -> Result<Option<Message>, Termination> {
        let open = self.history.open_calls();
        let store = &self.agent.tree.store;
        if open.is_empty() {
            return Ok(None);
        }
        let mut finished = HashMap::new();
        for earlier in store
            .turns(&self.agent.run)
            .await?
            .iter()
            .rev()
            .filter(|row| row.run.id != self.agent.run.id && !row.is_superseded)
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
            let output = serde_json::from_str(finished.get(&Digest::of_json(call))?).ok()?;
            Some((call.id.clone(), output))
        });
        Ok(Some(self.results(known.collect())))
    }

    /// `inputs` as messages that every provider takes: exactly one result for each open call, then the user's.
    fn messages(&self, inputs: Vec<Input>) -> Result<Vec<Message>, ToolError> {
        let open: std::collections::HashSet<_> =
            self.history.open_calls().into_iter().map(|call| &call.id).collect();
        let mut outputs = HashMap::new();
        let mut said = Vec::new();
        for input in inputs {
            match input {
                Input::User(content) => said.push(Message::User(check_images(content)?)),
                Input::ToolResult(ToolResult { call_id, output }) => {
                    if !open.contains(&call_id) || outputs.contains_key(&call_id) {
                        let id = one_line(&call_id, 80);
                        return Err(ErrorCode::InvalidArguments
                            .error(format!("`{id}` is not an unanswered call of the last reply")));
                    }
                    outputs.insert(call_id, output.and_then(check_images));
                }
            }
        }
        if open.is_empty() && said.is_empty() {
            return Err(ErrorCode::InvalidArguments.error("a step needs a user's turn or tool results"));
        }
        Ok((!open.is_empty()).then(|| self.results(outputs)).into_iter().chain(said).collect())
    }

    fn results(&self, mut outputs: HashMap<String, Result<Content, ToolError>>) -> Message {
        let open = self.history.open_calls();
        let spec = &self.agent.profile.model_at(self.model).spec;
        // The host's tools page their own results. This is for a plugin's, and for many at once.
        let share = model::context_window(spec)
            .map_or(usize::MAX, |tokens| (tokens as usize * 2 / open.len()).max(1000));
        let cap = share.min(model::result_bytes(spec) * 2 + 1000);
        let results = open.into_iter().map(|call| {
            let unanswered = || {
                Err(ErrorCode::Failed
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

    async fn reply(&mut self, pending: &PendingCall) -> Result<Reply, Termination> {
        let agent = self.agent.clone();
        loop {
            if let Some(answer) = self.held_answer() {
                agent.partial.lock().text.clone_from(&answer.text);
                if agent.may_answer() || !self.keeping_cache(agent.await_message()).await? {
                    return agent.gate.journal.finish(pending, &Ok(&answer), []).map(|()| answer);
                }
            }
            agent.gate.journal.record(self.read_messages())?;
            let step = agent.progress.lock().steps + 1;
            let max_steps = agent.profile.setup.max_steps;
            if step > max_steps {
                let key = agent.profile.steps_key;
                return Err(Termination::Budget(format!(
                    "it used all of its {max_steps} steps; {key} sets them"
                )));
            }
            if let Some(account) = &agent.tree.account {
                account.refresh(&agent.tree.store).await?;
            }
            agent.meter.check()?;
            agent.gate.reporter.activity(Activity::StepStart { step });
            let start = Instant::now();
            let mut usage = Usage::default();
            let Completion { turn, held_by } = self.next_turn(&mut usage).await?;
            agent.end_stream();
            agent.gate.reporter.activity(Activity::StepEnd { step, usage });
            self.cached_at =
                (turn.usage.cache_read_tokens > 0 || turn.usage.cache_write_tokens > 0).then_some(start);

            let finish = turn.finish;
            let mut reply = turn.reply();
            reply.text.insert_str(0, &self.text_before_pauses());
            let counted = agent.record_progress(|progress| progress.steps += 1);
            let writes = vec![counted, self.append(Item::Message(Message::Assistant(turn)))];
            // An answer that a budget cut off, or that cost more than it allows, is no success.
            let overspent = agent.meter.overspent().filter(|_| reply.calls.is_empty());
            if let Some(limit) = held_by.filter(|_| finish == Finish::TokenCap).or(overspent) {
                agent.partial.lock().keep_text(&reply.text);
                agent.gate.journal.record(writes)?;
                return Err(limit.spent());
            }
            let goes_on = reply.calls.is_empty()
                && (finish == Finish::Paused
                    || finish == Finish::Done && self.number == MAIN && !agent.may_answer());
            if goes_on {
                agent.gate.journal.record(writes)
            } else {
                agent.gate.journal.finish(pending, &Ok(&reply), writes)
            }?;
            // What was paid for is on disk before anything comes of it.
            agent.tree.store.commit().await?;
            if !goes_on {
                return Ok(reply);
            }
        }
    }

    /// An answer that was not given to the program, since messages were still to come. So any plugin is woken by them.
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

    fn record(&mut self, item: Item) -> Result<(), Termination> {
        let write = self.append(item);
        self.agent.gate.journal.record(vec![write])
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

impl Drop for Conversation {
    fn drop(&mut self) {
        if self.is_loaded && self.session().is_some() {
            *self.agent.tree.history.lock() = Some(std::mem::take(&mut self.history));
        }
    }
}

/// One image that a provider refuses would spoil every later request.
fn check_images(content: Content) -> Result<Content, ToolError> {
    if content.images.len() <= Image::MAX_COUNT && content.images.iter().all(Image::is_fit) {
        return Ok(content);
    }
    let count = Image::MAX_COUNT;
    let bytes = Image::MAX_BYTES;
    let side = Image::MAX_SIDE;
    let limits = format!(
        "there may be {count} images, each a PNG, JPEG, GIF or WebP of at most {bytes} bytes and {side} pixels a side; crop or scale it"
    );
    Err(ErrorCode::InvalidArguments.error(limits))
}
