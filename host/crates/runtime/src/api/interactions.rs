//! Questions and approvals across all runs: listing them, deciding one, and the record of who did.

use host_core::types::{Answer, Interaction, InteractionId, RuleScope, RunId, Status, UserId};
use host_store::{Audience, InteractionQuery, InteractionRow, Origin, StoredAnswer};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::error::{Error, StateError};
use super::runs::Runs;
use super::time::rfc_3339;

const AUDIT_PAGE: u32 = 200;

/// A person's answer, with who gives it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Response {
    /// What the agent gets.
    pub answer: Answer,
    /// The admin by default.
    pub by: UserId,
    /// For the record. An agent reads only the reason within [`Answer::RejectBecause`].
    pub reason: Option<String>,
}

/// An interaction, with its run and what became of it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct InteractionInfo {
    /// What is asked.
    #[serde(flatten)]
    pub interaction: Interaction,
    /// The root run.
    pub run_id: RunId,
    /// That run's task, in a line.
    pub title: String,
    /// Whom that run belongs to.
    pub user: UserId,
    /// In RFC 3339. Store format 1 has no times.
    pub asked_at: Option<String>,
    /// Present once it has been decided.
    #[serde(flatten)]
    pub resolution: Option<Resolution>,
    /// Nobody waits for its answer any more.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schemars(default)]
    pub withdrawn: bool,
    /// How its run came to be.
    #[serde(skip)]
    #[doc(hidden)]
    pub origin: Origin,
}

/// How an interaction was decided.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Resolution {
    /// What was decided.
    pub decision: ResolutionKind,
    /// For a question.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
    /// For an approval that also allows what follows: `run`, `session` or `project`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub always: Option<&'static str>,
    /// Who decided.
    pub by: UserId,
    /// When, in RFC 3339.
    pub at: Option<String>,
    /// Why, if they said.
    pub reason: Option<String>,
}

/// The ways that a person can decide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "they are as their names say")]
pub enum ResolutionKind {
    Approved,
    Rejected,
    Answered,
}

/// Open interactions, newest first.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct InteractionPage {
    /// Those of this page.
    pub interactions: Vec<InteractionInfo>,
    /// How many are open, on all pages.
    pub total: u32,
    /// What to pass as `before` for the next page. Null on the last.
    pub next: Option<InteractionId>,
}

impl Response {
    /// By the admin, with no reason beside the answer's own.
    pub fn new(answer: Answer) -> Self {
        Self { answer, by: UserId::default(), reason: None }
    }
}

impl Runs {
    /// A page of what waits for a person, in runs that are at work too.
    pub async fn interactions(
        &self,
        audience: Audience,
        before: Option<InteractionId>,
        limit: u32,
    ) -> Result<InteractionPage, Error> {
        let query = InteractionQuery {
            audience,
            cursor: before,
            limit: limit.saturating_add(1),
            ..InteractionQuery::default()
        };
        let mut interactions = self.find(query.clone()).await?;
        let has_more = interactions.len() > limit as usize;
        interactions.truncate(limit as usize);
        let next = interactions.last().filter(|_| has_more).map(|last| last.interaction.id.clone());
        // A count of a later moment could disagree with a page that has them all.
        let is_whole = query.cursor.is_none() && !has_more;
        let total =
            if is_whole { interactions.len() as u32 } else { self.store.count_interactions(query).await? };
        Ok(InteractionPage { interactions, total, next })
    }

    /// One of any run, open or not.
    pub async fn interaction(&self, id: &InteractionId) -> Result<Option<InteractionInfo>, Error> {
        Ok(self.store.interaction(id).await?.map(Into::into))
    }

    /// What the tree under `root` waits for, oldest first.
    pub async fn open_interactions(&self, root: &RunId) -> Result<Vec<Interaction>, Error> {
        let query =
            InteractionQuery { root: Some(root.clone()), limit: u32::MAX, ..InteractionQuery::default() };
        Ok(self.store.find_interactions(query).await?.into_iter().rev().map(|row| row.interaction).collect())
    }

    /// A page of people's decisions, in the order that they were asked for. It is empty only at the end.
    pub async fn audit(
        &self,
        run: Option<&RunId>,
        after: Option<InteractionId>,
    ) -> Result<Vec<InteractionInfo>, Error> {
        let root = match run {
            Some(run) => Some(self.row(run).await?.run.root),
            None => None,
        };
        self.find(InteractionQuery {
            is_decided: true,
            root,
            cursor: after,
            limit: AUDIT_PAGE,
            audience: Audience::All,
        })
        .await
    }

    /// The interaction of the root `run` that an answer is for: `id`, or else the only open one.
    pub async fn choose_interaction(
        &self,
        run: &RunId,
        id: Option<InteractionId>,
    ) -> Result<InteractionInfo, Error> {
        let open = self.open_interactions(run).await?;
        let interaction = match (id, &open[..]) {
            (Some(id), _) => id,
            (None, [only]) => only.id.clone(),
            (None, []) => return Err(StateError::NotWaiting { run: run.clone() }.into()),
            (None, _) => return Err(StateError::SeveralWaiting { open }.into()),
        };
        let chosen = self.interaction(&interaction).await?.filter(|info| info.run_id == *run);
        Ok(chosen.ok_or(StateError::UnknownInteraction { run: run.clone(), interaction, open })?)
    }

    /// Records the first answer to an interaction, and refuses any later one. When this returns, it is on disk.
    /// An agent that waits in place then goes on, in whatever process. A run that has come to rest must be resumed.
    pub async fn decide(
        &self,
        asked: &InteractionInfo,
        Response { answer, by, reason }: Response,
    ) -> Result<(), Error> {
        let interaction = asked.interaction.id.clone();
        if asked.resolution.is_none() && !asked.interaction.accepts(&answer) {
            let open = self.open_interactions(&asked.run_id).await?;
            return Err(StateError::WrongAnswer { interaction, kind: asked.interaction.kind, open }.into());
        }
        let reason = reason.filter(|reason| !reason.trim().is_empty());
        if self.store.decide(&interaction, StoredAnswer { answer, by, reason }).await? {
            return Ok(());
        }
        let Some(earlier) = self.interaction(&interaction).await?.and_then(|info| info.resolution) else {
            return Err(StateError::Withdrawn { interaction }.into());
        };
        let open = self.open_interactions(&asked.run_id).await?;
        Err(StateError::AlreadyAnswered { interaction, by: earlier.by, open }.into())
    }

    /// Whether a root run has come to rest on something that has since been decided, so that it should be resumed.
    pub async fn has_answer(&self, root: &RunId) -> Result<bool, Error> {
        let outcome = self.row(root).await?.outcome.filter(|outcome| outcome.status == Status::Waiting);
        let Some(outcome) = outcome else { return Ok(false) };
        let answered = self.store.answered(root).await?;
        Ok(outcome.interactions.iter().any(|asked| answered.contains(&asked.id)))
    }

    async fn find(&self, query: InteractionQuery) -> Result<Vec<InteractionInfo>, Error> {
        Ok(self.store.find_interactions(query).await?.into_iter().map(Into::into).collect())
    }
}

impl From<InteractionRow> for InteractionInfo {
    fn from(row: InteractionRow) -> Self {
        Self {
            resolution: row.answer.map(|answer| Resolution::of(answer, row.decided_at)),
            interaction: row.interaction,
            run_id: row.root,
            title: row.description,
            user: row.user,
            asked_at: row.asked_at.map(rfc_3339),
            withdrawn: row.is_withdrawn,
            origin: row.origin,
        }
    }
}

impl Resolution {
    fn of(StoredAnswer { answer, by, reason }: StoredAnswer, at: Option<Timestamp>) -> Self {
        let approved = Self {
            decision: ResolutionKind::Approved,
            answer: None,
            always: None,
            by,
            at: at.map(rfc_3339),
            reason,
        };
        match answer {
            Answer::Approve => approved,
            Answer::ApproveAll => Self { always: Some("run"), ..approved },
            Answer::Always(RuleScope::Project) => Self { always: Some("project"), ..approved },
            Answer::Always(_) => Self { always: Some("session"), ..approved },
            Answer::Text(text) => Self { decision: ResolutionKind::Answered, answer: Some(text), ..approved },
            Answer::RejectBecause(reason) => {
                Self { decision: ResolutionKind::Rejected, reason: Some(reason), ..approved }
            }
            _ => Self { decision: ResolutionKind::Rejected, ..approved },
        }
    }
}
