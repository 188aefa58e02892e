//! What a long-lived service needs beside [`Runner`] and [`Runs`]: its agents, recovery after a crash, and
//! records of its own that commit with a run's.

mod claim;
mod identity;
mod launch;
mod session;
mod store;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

pub use claim::Claim;
use host_config::{AgentConfig, ApprovalBy, ConfigError, Route};
pub use host_config::{ChannelConfig, ChannelKind, Schedule, Strategy};
use host_core::types::{RunId, Status};
pub use host_store::{CONVERSATION, DEFAULT_LEASE, Load, Origin, Ownership, Peer, RECENT, SEEN, crash_point};
pub use host_wasm::preview_document;
pub use launch::{Followed, Launch};
pub use session::ServiceSession;
pub use store::{Change, ChildThread, RunRecord, ServiceStore};
use url::Url;

use super::error::Error;
pub use super::events::Recorded;
pub use super::queue::Sender;
use super::runner::Runner;
use super::runs::Runs;
pub use crate::agent::ANNOUNCE_SKIP;
pub use crate::profile::MAX_PROMPT_BYTES;
use crate::profile::StoredProfile;
use crate::project::Project;

/// A store that stays locked or full for longer ends the service.
const STORE_TIMEOUT: Duration = Duration::from_secs(60);
const MIN_SECRET_BYTES: usize = 16;

/// A served agent.yaml and its `agents`. A SQLite store takes one, and PostgreSQL any number.
pub struct Service {
    main: Arc<Runner>,
    agents: BTreeMap<String, Arc<Runner>>,
    runs: Runs,
    store: ServiceStore,
    _ownership: Option<Ownership>,
}

impl Service {
    /// Loads every agent, so that a mistake or a missing key shows now and not in a request.
    pub async fn open(mut main: Runner, lease: Duration) -> Result<Self, Error> {
        main.location.iter_mut().for_each(|location| location.lease = lease);
        let runs = main.runs()?;
        if runs.name().is_none() {
            return Err(Error::Request("a service needs a store; remove `session.backend: none`".into()));
        }
        let in_use = || {
            Error::Request("another `host serve` uses this store; stop it, or use another store. Many can share a postgres:// one".into())
        };
        let _ownership = match runs.store.cluster() {
            None => Some(runs.store.own_service().await?.ok_or_else(in_use)?),
            Some(_) => None,
        };
        runs.store.wait_out_faults(STORE_TIMEOUT);

        let mut agents = BTreeMap::new();
        for name in main.project.config.file.agents.keys() {
            agents.insert(name.clone(), Arc::new(main.served_agent(name)?));
        }
        let main = Arc::new(main);
        agents.insert(main.project.config.file.name.clone(), main.clone());
        for runner in agents.values() {
            let profile = runner.root_profile(Vec::new()).await?;
            profile.require_key()?;
            for warning in &profile.warnings {
                tracing::warn!("{warning}");
            }
        }
        Ok(Self { main, agents, store: ServiceStore(runs.store.clone()), runs, _ownership })
    }

    /// As a new worker, once this one has lost its lease.
    pub async fn reopen(&self, lease: Duration) -> Result<Self, Error> {
        Self::open(self.main.sibling(self.main.project.launch.clone())?, lease).await
    }

    pub fn runs(&self) -> &Runs {
        &self.runs
    }

    pub fn store(&self) -> &ServiceStore {
        &self.store
    }

    /// The agent of the served file itself.
    pub fn main(&self) -> &Runner {
        &self.main
    }

    /// By name, with the served file's own.
    pub fn agents(&self) -> &BTreeMap<String, Arc<Runner>> {
        &self.agents
    }

    pub fn default_agent(&self) -> &str {
        self.config().default_agent()
    }

    /// A variable of the environment or the env file.
    pub fn env(&self, name: &str) -> Option<String> {
        self.main.project.env.get(name)
    }

    /// Who answers `peer` on `channel`.
    pub fn route(&self, channel: &str, peer: &str) -> Route {
        self.config().route(channel, peer)
    }

    pub fn broadcast_strategy(&self) -> Strategy {
        self.config().file.broadcast.strategy
    }

    pub fn schedules(&self) -> Result<Vec<Schedule>, ConfigError> {
        self.config().schedules()
    }

    pub fn max_active_runs(&self) -> Option<u32> {
        self.config().file.limits.max_active_runs.map(Into::into)
    }

    /// Whether only an approver may approve for a run of `origin`: by the config as it was then, or as it is now.
    pub fn needs_approver(&self, origin: &Origin) -> bool {
        let file = &self.config().file;
        let channel = origin.peer.as_ref().and_then(|peer| file.channels.get(&peer.channel));
        origin.needs_approver
            || file.approvals.by == ApprovalBy::Approver
            || channel.is_some_and(|channel| channel.approvers.is_some())
    }

    /// As the file has it: [`channels`] expands its variables.
    pub fn channel(&self, name: &str) -> Option<&ChannelConfig> {
        self.config().file.channels.get(name)
    }

    /// Whether `run` is a root run of `runner`, and not of another agent, even one of the same name.
    pub async fn has_run(&self, runner: &Runner, run: &RunRecord) -> Result<bool, Error> {
        let own = &runner.project.launch;
        let launch = self.runs.store.setup::<StoredProfile>(&run.root).await?.launch;
        let is_same_file = launch.is_some_and(|launch| match &own.served_by {
            Some(_) => launch.config == own.config,
            None => launch.served_by.is_none(),
        });
        Ok(run.agent == runner.name() && is_same_file)
    }

    /// Settles the file changes of every run that was cut off. Gives those of this service's own agents, and
    /// the runs whose answer came just before the last process ended.
    pub async fn recover(&self) -> Result<Vec<RunId>, Error> {
        let store = &self.runs.store;
        let mut rows = Vec::new();
        for row in store.unfinished_roots().await? {
            if !store.has_owner(&row.run.id).await? {
                rows.push(row);
            }
        }
        // All before any resumes, or one run's next write would erase the evidence of another's last.
        for row in rows.iter().filter(|row| row.status != Status::Waiting) {
            if let Err(error) = self.runs.settle(&row.run).await {
                tracing::error!(run_id = %row.run.id, %error, "an interrupted run's changes can't be settled");
            }
        }
        let mut interrupted = Vec::new();
        for row in rows {
            if row.status != Status::Running && !self.runs.has_answer(&row.run.id).await? {
                continue;
            }
            if self.has_config_of(&row.run.id).await? {
                interrupted.push(row.run.id);
            }
        }
        Ok(interrupted)
    }

    async fn has_config_of(&self, root: &RunId) -> Result<bool, Error> {
        let launch = self.runs.store.setup::<StoredProfile>(root).await?.launch.unwrap_or_default();
        Ok(self.agents.values().any(|runner| runner.project.launch.config == launch.config))
    }

    fn config(&self) -> &AgentConfig {
        &self.main.project.config
    }
}

/// A served file's channels by name, with their variables expanded.
pub fn channels(runner: &Runner) -> Result<BTreeMap<String, ChannelConfig>, ConfigError> {
    let Project { config, env, .. } = &*runner.project;
    let mut channels = config.file.channels.clone();
    for (name, channel) in &mut channels {
        let fail = |cause: String| config.error(&["channels", name], cause);
        let expand = |text: &str| env.expand(text).map(|(text, _)| text).map_err(fail);
        for (key, value) in channel.credentials().into_iter().filter(|(_, value)| !value.is_empty()) {
            *value = expand(value)?;
            if value.trim().is_empty() {
                return Err(fail(format!("its `{key}` is empty; give the variable a value")));
            }
        }
        channel.url = channel.url.as_deref().map(expand).transpose()?;
        if channel
            .url
            .as_deref()
            .is_some_and(|url| !Url::parse(url).is_ok_and(|url| url.scheme().starts_with("http")))
        {
            return Err(fail("give it an http or https `url`".into()));
        }
        if channel.kind == ChannelKind::Webhook && channel.secret.len() < MIN_SECRET_BYTES {
            return Err(fail(format!("give it a `secret` of {MIN_SECRET_BYTES} characters or more")));
        }
    }
    Ok(channels)
}
