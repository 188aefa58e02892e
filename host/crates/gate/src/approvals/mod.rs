//! Where a run tree's questions and approvals meet the person.

#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use host_core::types::*;
use host_store::{CallPosition, NewRun, Store, StoredAnswer, StoredInteraction, Write};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::reporter::Reporter;
use crate::{Approval, Permits, Rules};

/// How many an unattended run lists.
const MAX_DENIALS: usize = 100;
/// Each keeps its instance, so further ones are suspended at once.
const MAX_WAITING_IN_PLACE: usize = 256;

/// Where an answer is filed that belongs to no call of the agent's.
pub(super) const BEFORE_ANY_CALL: CallPosition = CallPosition { seq: u32::MAX, idx: 0, sub: 0 };

/// Whether a person can be asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Attendance {
    /// Not here. The agent waits for an answer from elsewhere while others work. Once all are idle, the run
    /// ends `waiting`, and is resumed with the answer.
    #[default]
    Away,
    /// Yes. Interactions come as events, one at a time, and the agent waits for the answer.
    Present,
    /// Never. What needs a person is denied, and the run goes on.
    Unattended,
}

pub enum Response {
    Given(Answer),
    Unattended,
}

/// What an agent that asks is in the middle of.
#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    BeforeWork,
    /// Its work may hold what a sibling needs, who would then never come to rest.
    DuringWork,
}

pub struct Approvals {
    pub rules: Arc<Rules>,
    root: RunId,
    /// Who answers when a person is present.
    user: UserId,
    store: Arc<dyn Store>,
    state: Mutex<ApprovalState>,
    turn: tokio::sync::Mutex<()>,
}

struct ApprovalState {
    attendance: Attendance,
    known: Vec<StoredInteraction>,
    /// Those that suspended an agent in this process.
    waiting: HashSet<InteractionId>,
    /// To drop a sender makes its agent go by what the store has.
    in_place: HashMap<InteractionId, oneshot::Sender<Answer>>,
    denied: Vec<String>,
}

impl Approvals {
    pub fn new(
        root: &NewRun,
        store: Arc<dyn Store>,
        attendance: Attendance,
        known: Vec<StoredInteraction>,
        rules: Rules,
    ) -> Self {
        let state = Mutex::new(ApprovalState {
            attendance,
            known,
            waiting: HashSet::new(),
            in_place: HashMap::new(),
            denied: Vec::new(),
        });
        Self {
            rules: rules.into(),
            root: root.id.clone(),
            user: root.user.clone(),
            store,
            state,
            turn: Default::default(),
        }
    }

    pub fn always_allows(&self, scope: &str, fingerprint: &Digest) -> bool {
        let covers = |known: &StoredInteraction| match (scope, &known.answer) {
            (Approval::FILE_CHANGES, Some(Answer::ApproveAll)) => true,
            (Approval::HOST, Some(Answer::Approve)) | (_, Some(Answer::ApproveAll)) => {
                known.fingerprint == *fingerprint
            }
            _ => false,
        };
        self.state
            .lock()
            .known
            .iter()
            .any(|known| known.interaction.scope.as_deref() == Some(scope) && covers(known))
    }

    /// How a person refused to approve the call at `position` of `run`, if they did.
    pub(super) fn rejection(&self, run: &RunId, position: CallPosition) -> Option<Answer> {
        let state = self.state.lock();
        let call = (run, position, InteractionKind::Permission);
        let of_call = state.known.iter().filter(|known| {
            (&known.interaction.asker_run_id, known.position, known.interaction.kind) == call
        });
        of_call.filter_map(|known| known.answer.clone()).find(Answer::is_rejection)
    }

    /// Whether a person has approved the call at `position` of `run` for the same cause as `approval`, but as something else.
    pub(super) fn has_outdated_approval(
        &self,
        run: &RunId,
        position: CallPosition,
        approval: &Approval,
    ) -> bool {
        self.state.lock().known.iter().any(|known| {
            (&known.interaction.asker_run_id, known.position, known.interaction.kind)
                == (run, position, InteractionKind::Permission)
                && known.fingerprint != approval.fingerprint
                && known.interaction.cause.as_deref() == Some(approval.cause)
                && known.answer.as_ref().is_some_and(|answer| !answer.is_rejection())
        })
    }

    /// An answer counts only for the call at `asked`'s position, and for what its fingerprint was made from.
    pub(super) async fn ask(
        &self,
        mut asked: StoredInteraction,
        moment: Moment,
        permits: &Permits,
        reporter: &Reporter,
    ) -> Result<Response, Termination> {
        if let Some((id, answer)) = self.earlier_answer(&asked) {
            return Ok(Response::Given(announced(id, answer, reporter)));
        }
        let attendance = self.state.lock().attendance;
        match attendance {
            Attendance::Unattended => {
                self.state.lock().note_denial(&asked.interaction);
                return Ok(Response::Unattended);
            }
            Attendance::Present => {
                if let Some(answer) = permits.released_during(self.ask_in_turn(&mut asked, reporter)).await? {
                    return Ok(Response::Given(answer));
                }
            }
            Attendance::Away => {}
        }
        if self.store.path().is_none() {
            let question = host_core::text::one_line(&asked.interaction.question, 200);
            return Err(Termination::Halted(format!(
                "{} needs a person ({question}), and with `session.backend: none` a run can't wait. \
                 Run it on a terminal or with --unattended, or use the sqlite backend",
                asked.interaction.agent
            )));
        }
        let reply = {
            let mut state = self.state.lock();
            self.file(&mut state, &mut asked, reporter);
            let may_stay = moment == Moment::BeforeWork && state.in_place.len() < MAX_WAITING_IN_PLACE;
            may_stay.then(|| state.expect_reply(&asked))
        };
        if let Some(reply) = reply {
            let waiting = async {
                tokio::select! {
                    own = reply => own.ok(),
                    () = permits.workload.until_idle() => {
                        self.state.lock().in_place.clear();
                        None
                    }
                }
            };
            let own = permits.rest(waiting).await;
            if let Some(answer) = self.settle(&asked.interaction.id, own, reporter).await? {
                permits.acquire().await;
                return Ok(Response::Given(answer));
            }
        }
        self.state.lock().waiting.insert(asked.interaction.id);
        Err(Termination::Waiting)
    }

    /// A rejection stands even if the file has changed since.
    fn earlier_answer(&self, asked: &StoredInteraction) -> Option<(InteractionId, Answer)> {
        let state = self.state.lock();
        let applies = |known: &&StoredInteraction| {
            known.fingerprint == asked.fingerprint
                || asked.position != BEFORE_ANY_CALL
                    && known.answer.as_ref().is_some_and(Answer::is_rejection)
        };
        state
            .known
            .iter()
            .filter(|known| is_same_call(known, asked))
            .filter(applies)
            .find_map(|known| Some((known.interaction.id.clone(), known.answer.clone()?)))
    }

    /// `None` if the person leaves first.
    async fn ask_in_turn(
        &self,
        asked: &mut StoredInteraction,
        reporter: &Reporter,
    ) -> Result<Option<Answer>, Termination> {
        let _turn = self.turn.lock().await;
        // The person may have allowed it while it waited for its turn.
        let Interaction { scope, rule, .. } = &asked.interaction;
        if scope.as_deref().is_some_and(|scope| self.always_allows(scope, &asked.fingerprint))
            || rule.as_ref().is_some_and(|rule| self.rules.has(rule))
        {
            return Ok(Some(Answer::Approve));
        }
        let reply = {
            let mut state = self.state.lock();
            if state.attendance != Attendance::Present {
                return Ok(None);
            }
            self.file(&mut state, asked, reporter);
            state.expect_reply(asked)
        };
        self.settle(&asked.interaction.id, reply.await.ok(), reporter).await
    }

    /// The answer that stands. Another process may have been quicker than our `own`.
    async fn settle(
        &self,
        id: &InteractionId,
        own: Option<Answer>,
        reporter: &Reporter,
    ) -> Result<Option<Answer>, Termination> {
        if let Some(answer) = own {
            self.store.decide(id, StoredAnswer { answer, by: self.user.clone(), reason: None }).await?;
        }
        let Some(stored) = self.store.interaction(id).await?.and_then(|row| row.answer) else {
            return Ok(None);
        };
        for known in self.state.lock().known.iter_mut().filter(|known| known.interaction.id == *id) {
            known.answer = Some(stored.answer.clone());
        }
        Ok(Some(announced(id.clone(), stored.answer, reporter)))
    }

    /// Stores and announces `asked`. If it is open from before, it keeps its id.
    fn file(&self, state: &mut ApprovalState, asked: &mut StoredInteraction, reporter: &Reporter) {
        if !state.adopt_id(asked) {
            let outdated =
                state.known.extract_if(.., |known| known.answer.is_none() && is_same_call(known, asked));
            let withdrawals = outdated.map(|known| Write::Withdraw { id: known.interaction.id });
            self.store
                .record(withdrawals.chain([Write::Ask { root: self.root.clone(), asked: asked.clone() }]));
            state.known.push(asked.clone());
        }
        reporter.send(EventKind::Interaction { interaction: asked.interaction.clone() });
    }

    /// Answers the interaction that an agent is waiting on in place. False if there is none such.
    pub fn answer(&self, id: &InteractionId, answer: Answer) -> bool {
        let mut state = self.state.lock();
        let fits =
            state.known.iter().any(|known| known.interaction.id == *id && known.interaction.accepts(&answer));
        fits && state.in_place.remove(id).is_some_and(|reply| reply.send(answer).is_ok())
    }

    /// Wakes the agents whose answers have reached the store from elsewhere.
    pub async fn collect_answers(&self) {
        self.state.lock().in_place.retain(|_, reply| !reply.is_closed());
        if self.state.lock().in_place.is_empty() {
            return;
        }
        // If the store fails, the agents' own next commit says so.
        for id in self.store.answered(&self.root).await.unwrap_or_default() {
            self.state.lock().in_place.remove(&id);
        }
    }

    /// From now on the run waits durably.
    pub fn leave(&self) {
        let mut state = self.state.lock();
        if state.attendance == Attendance::Present {
            state.attendance = Attendance::Away;
            state.in_place.clear();
        }
    }

    /// These runs have ended, so nobody waits for their answers.
    pub fn forget(&self, runs: &[RunId]) {
        self.state
            .lock()
            .known
            .retain(|known| known.answer.is_some() || !runs.contains(&known.interaction.asker_run_id));
    }

    /// What was denied in this process, since nobody could be asked.
    pub fn denied(&self) -> Vec<String> {
        self.state.lock().denied.clone()
    }

    /// What the tree now waits for. Anything else that is open is out of date, and is withdrawn.
    pub fn close(&self) -> Vec<Interaction> {
        let state = self.state.lock();
        let open =
            state.known.iter().filter(|known| known.answer.is_none()).map(|known| known.interaction.clone());
        let (current, outdated): (Vec<_>, Vec<_>) = open.partition(|open| state.waiting.contains(&open.id));
        self.store.record(outdated.into_iter().map(|open| Write::Withdraw { id: open.id }));
        current
    }
}

impl ApprovalState {
    fn note_denial(&mut self, Interaction { agent, question, .. }: &Interaction) {
        let line = match self.denied.len() {
            ..MAX_DENIALS => format!("{agent}: {}", host_core::text::one_line(question, 400)),
            _ => "more, which the log has".into(),
        };
        if !self.denied.contains(&line) {
            self.denied.push(line);
        }
    }

    fn expect_reply(&mut self, asked: &StoredInteraction) -> oneshot::Receiver<Answer> {
        let (sender, reply) = oneshot::channel();
        self.in_place.insert(asked.interaction.id.clone(), sender);
        reply
    }

    fn adopt_id(&self, asked: &mut StoredInteraction) -> bool {
        let same = self
            .known
            .iter()
            .find(|known| is_same_call(known, asked) && known.fingerprint == asked.fingerprint);
        let Some(known) = same else { return false };
        asked.interaction.id = known.interaction.id.clone();
        true
    }
}

fn announced(interaction_id: InteractionId, answer: Answer, reporter: &Reporter) -> Answer {
    reporter.send(EventKind::Answered { interaction_id, rejected: answer.is_rejection() });
    answer
}

fn is_same_call(a: &StoredInteraction, b: &StoredInteraction) -> bool {
    (&a.interaction.asker_run_id, a.position, a.interaction.kind)
        == (&b.interaction.asker_run_id, b.position, b.interaction.kind)
}
