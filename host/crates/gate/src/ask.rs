//! What the gate puts to a person, and what the agent is told of their word.

use host_core::types::*;
use host_store::{CallPosition, StoredInteraction};

use crate::approvals::{BEFORE_ANY_CALL, Moment, Response};
use crate::questions::{Asked, Inquiry, Questions};
use crate::recovery::{attempt_intent, postponed_intent};
use crate::{Approval, Authorization, Decision, Gate, LogRecord, Outflow, PendingCall, Verdict};

const APPROVED: &str = "a person approved it";
const REJECTED: &str = "a person rejected this";

impl Gate {
    /// For what is not planned again after a person has answered. Gives the reason, for the log.
    pub async fn clear(
        &self,
        pending: &PendingCall,
        authorization: Authorization,
    ) -> Result<String, CallError> {
        let approval = match authorization {
            Authorization::Granted(reason) => return Ok(reason.into()),
            Authorization::NeedsApproval(approval) => approval,
        };
        match self.standing_approval(&approval, None) {
            Some(reason) => Ok(reason),
            None => self.confirm(pending, approval).await.map(|_| APPROVED.into()),
        }
    }

    /// A flow rule's question takes the place of any other, since it shows the same call and says more.
    pub(super) fn under_flow_rules(
        &self,
        authorization: Authorization,
        outflow: Option<Outflow>,
    ) -> Authorization {
        let Some(outflow) = outflow else { return authorization };
        let flow = &self.context().flow;
        let question = flow.question(&flow.labels.in_effect(), &outflow);
        let open = question.filter(|question| self.standing_approval(question, None).is_none());
        let Some(mut question) = open.and_then(|question| self.enforce(question)) else {
            return authorization;
        };
        if let Authorization::NeedsApproval(other) = authorization {
            question
                .detail
                .get_or_insert_default()
                .push_str(&format!("\n\nThis also approves: {}", other.summary));
        }
        Authorization::NeedsApproval(question)
    }

    /// A flow rule's `question`, if it is to be asked.
    fn enforce(&self, question: Approval) -> Option<Approval> {
        if self.context().flow.is_enforced() {
            return Some(question);
        }
        let Approval { summary, cause, .. } = question;
        self.reporter
            .warn(format!("flow.mode is report, so nobody is asked whether {} may {summary}", self.lineage));
        let decision =
            Decision::new("flow", &summary, Verdict::Allow, &format!("flow.mode is report, though {cause}"));
        // Past the journal's limit this is lost, and the agent's next call stops it.
        let _ = self.journal.note(&LogRecord::Decision(decision));
        None
    }

    /// For a flow rule's `question` that no plan has raised.
    pub async fn clear_flow(&self, pending: &PendingCall, question: Approval) -> Result<(), CallError> {
        let Some(question) = self.enforce(question) else { return Ok(()) };
        self.clear(pending, Authorization::NeedsApproval(question)).await.map(drop)
    }

    /// A call that stopped at a request for approval is not made again once that has been refused.
    pub(super) fn require_no_rejection(&self, pending: &PendingCall) -> Result<(), ToolError> {
        match self.rejection_at(pending.position.unwrap_or(BEFORE_ANY_CALL)) {
            Some(Answer::RejectBecause(reason)) => Err(refusal_with(REJECTED, &reason)),
            Some(_) => Err(refusal(REJECTED)),
            None => Ok(()),
        }
    }

    /// The answer of a person who has refused the call at `position`.
    pub fn rejection_at(&self, position: CallPosition) -> Option<Answer> {
        self.approvals.rejection(&self.reporter.run_id, position)
    }

    /// Why nobody has to be asked again, given the fingerprint that was `approved` for this call.
    pub(super) fn standing_approval(&self, approval: &Approval, approved: Option<&Digest>) -> Option<String> {
        if approved == Some(&approval.fingerprint) {
            return Some(APPROVED.into());
        }
        if approval.rule == Some(Rule::FileChanges) && self.approvals.rules.has(&Rule::FileChanges) {
            return Some("a person allowed file changes for this session".into());
        }
        let scope =
            approval.scope.filter(|scope| self.approvals.always_allows(scope, &approval.fingerprint))?;
        Some(format!("a person allowed {scope} for this run"))
    }

    /// Says why a change to files is put to a person who has approved it before.
    pub(super) fn explain_repeat(&self, pending: &PendingCall, mut approval: Approval) -> Approval {
        let position = pending.position.unwrap_or(BEFORE_ANY_CALL);
        if self.approvals.has_outdated_approval(&self.reporter.run_id, position, &approval) {
            approval.summary += " (asked again: the approved change no longer applies, since its files have changed or moved)";
        }
        approval
    }

    /// Gives the fingerprint that was approved.
    pub(super) async fn confirm(
        &self,
        pending: &PendingCall,
        approval: Approval,
    ) -> Result<Digest, CallError> {
        let Approval { cause, summary, detail, format, scope, rule, fingerprint } = approval;
        self.decide(pending, Verdict::Confirm, cause)?;
        let asked = Interaction {
            detail,
            format,
            cause: Some(cause.into()),
            scope: scope.map(Into::into),
            rule: rule.clone(),
            ..self.interaction(InteractionKind::Permission, summary)
        };
        if self.lineage().any(|gate| gate.hooks.never_asks()) {
            let why = "this needs approval, and `permissionMode` is dontAsk; report what you would have done";
            return Err(ErrorCode::Denied.error(why).into());
        }
        let why = match self.ask(pending, fingerprint.clone(), asked).await? {
            Response::Given(Answer::Approve | Answer::ApproveAll) => return Ok(fingerprint),
            Response::Given(Answer::Always(scope)) => {
                rule.inspect(|rule| self.approvals.rules.keep(self.journal.store(), rule, scope));
                return Ok(fingerprint);
            }
            Response::Given(Answer::RejectBecause(reason)) => {
                return Err(refusal_with(REJECTED, &reason).into());
            }
            Response::Given(_) => REJECTED.into(),
            Response::Unattended => format!("this needs approval, and the run is unattended ({cause})"),
        };
        Err(refusal(&why).into())
    }

    pub(super) async fn ask_to_repeat(&self, pending: &PendingCall, intent: &str) -> Result<(), CallError> {
        let cause = format!(
            "a crash cut off {} {}, and whether it happened is unknown",
            pending.kind, pending.subject
        );
        let asked = self.interaction(InteractionKind::OutcomeUnknown, format!("{cause}. Do it again?"));
        match self.ask(pending, Digest::of(intent), asked).await? {
            Response::Given(Answer::Approve) => Ok(()),
            Response::Given(Answer::RejectBecause(reason)) => {
                Err(ErrorCode::OutcomeUnknown.error(refusal_with(&cause, &reason).message).into())
            }
            _ => Err(ErrorCode::OutcomeUnknown
                .error(format!("{cause}; look at how things stand before you go on"))
                .into()),
        }
    }

    pub(super) async fn put_question(
        &self,
        pending: &PendingCall,
        Inquiry { question, options }: Inquiry,
    ) -> Result<Result<String, ToolError>, Termination> {
        let asked =
            Interaction { options: options.clone(), ..self.interaction(InteractionKind::Question, question) };
        let why = match self.ask(pending, Digest::of(&asked.question), asked).await? {
            Response::Given(Answer::Text(text)) => {
                // An option is the agent's wording.
                if !options.contains(&text) {
                    self.context().flow.facts.add_words(&text);
                }
                return Ok(Ok(text));
            }
            Response::Given(Answer::RejectBecause(reason)) => {
                return Ok(Err(refusal_with("the person declined to answer", &reason)));
            }
            Response::Given(_) => "the person declined to answer",
            Response::Unattended => "nobody is there to answer",
        };
        Ok(Err(ErrorCode::Denied.error(format!("{why}; decide, and say what you assumed"))))
    }

    /// Runs `work`, and puts its questions to the person.
    pub(crate) async fn answering<T>(
        &self,
        pending: &PendingCall,
        questions: Option<Questions>,
        work: impl Future<Output = T>,
    ) -> Result<T, Termination> {
        let Some(Questions(mut questions)) = questions else { return Ok(work.await) };
        // So that a crash while the person thinks leaves the call in doubt.
        let mut begun = pending.clone();
        begun.intent = Some(attempt_intent());
        begun.is_under_way = true;
        let serve = async move {
            while let Some(asked) = questions.recv().await {
                match asked {
                    Asked::Question(inquiry, reply) => {
                        drop(reply.send(self.put_question(&begun, inquiry).await?))
                    }
                    Asked::FlowRule(question, reply) => {
                        drop(reply.send(CallError::split(self.clear_flow(&begun, question).await)?))
                    }
                }
            }
            Ok(())
        };
        let mut work = std::pin::pin!(work);
        let served: Result<(), Termination> = tokio::select! {
            output = &mut work => {
                // It may have ended while a person was being asked.
                self.permits.resume().await;
                return Ok(output);
            }
            served = serve => served,
        };
        let output = work.await;
        if served.is_err() {
            self.journal.intend_durably(pending, postponed_intent()).await?;
        }
        served.map(|()| output)
    }

    async fn ask(
        &self,
        pending: &PendingCall,
        fingerprint: Digest,
        interaction: Interaction,
    ) -> Result<Response, Termination> {
        self.journal.record_arrival(pending)?;
        let position = pending.position.unwrap_or(BEFORE_ANY_CALL);
        let moment = if pending.is_under_way { Moment::DuringWork } else { Moment::BeforeWork };
        let asked = StoredInteraction { interaction, position, fingerprint, answer: None };
        self.approvals.ask(asked, moment, &self.permits, &self.reporter).await
    }

    fn interaction(&self, kind: InteractionKind, question: String) -> Interaction {
        Interaction {
            id: InteractionId::generate(),
            kind,
            question,
            options: Vec::new(),
            detail: None,
            format: DetailFormat::Text,
            cause: None,
            scope: None,
            rule: None,
            agent: self.lineage.clone(),
            description: self.description.clone(),
            asker_run_id: self.reporter.run_id.clone(),
        }
    }
}

fn refusal(why: &str) -> ToolError {
    ErrorCode::Denied.error(format!("{why}; don't try it again, and report what you would have done"))
}

fn refusal_with(what: &str, reason: &str) -> ToolError {
    ErrorCode::Denied.error(format!("{what}. Go by what they said: {}", reason.trim()))
}
