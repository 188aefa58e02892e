//! A loaded plugin, and calls to its exports. Each call gets a fresh instance.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use host_core::text::one_line;
use host_core::types::{CallError, Content, Digest, ErrorCode, Termination, ToolError};
use host_gate::{CAPACITY, Caller, Capacity};
use host_store::{self as store, CallPosition, Component};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore};

use crate::access::{Access, InstanceConfig};
use crate::builtins::Builtin;
use crate::foreign::Exports;
use crate::linked::Linked;
use crate::state::InstanceState;
use crate::wasi_state::Contract;
use crate::wit::exports::host::agent::agent::Task;
use crate::{LoopHost, Manifest, load_error};

const MANIFEST_DEADLINE: Duration = Duration::from_secs(5);
/// How long a tool queues for room. Those that hold it may be waiting for a person, or for the caller's slot.
const TOOL_QUEUE_TIMEOUT: Duration = Duration::from_secs(60);

type Loading = Arc<OnceCell<Arc<Plugin>>>;

/// Past this many, those that no run uses are dropped. A service sees a new one at each rebuild of a plugin.
const MAX_LOADED: usize = 64;

static LOADED: LazyLock<Mutex<HashMap<Digest, Loading>>> = LazyLock::new(Mutex::default);

// Room for instances. Each kind waits only for those below it, so they share none.
static LOOPS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(CAPACITY.loops));
static TOOLS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(CAPACITY.tools));
static COMPUTATIONS: Semaphore = Semaphore::const_new(32);

pub struct Plugin {
    pub component: Component,
    pub manifest: Manifest,
    linked: Linked,
    contract: Contract,
    /// The functions of a component that is no plugin.
    foreign: Option<Exports>,
}

impl Plugin {
    /// Compiles `component` unless this process or the cache has, and reads its manifest.
    pub async fn load(component: Component) -> Result<Arc<Self>, String> {
        let loading = {
            let mut loaded = LOADED.lock();
            if loaded.len() >= MAX_LOADED && !loaded.contains_key(&component.digest) {
                loaded.retain(|_, loading| {
                    Arc::strong_count(loading) > 1
                        || loading.get().is_some_and(|plugin| Arc::strong_count(plugin) > 1)
                });
            }
            loaded.entry(component.digest.clone()).or_default().clone()
        };
        let load = async || {
            let bytes = component.clone();
            let linked =
                host_gate::blocking(move || Linked::new(&bytes)).await.map_err(|stop| stop.to_string())??;
            Box::pin(Self::described(component, linked)).await.map(Arc::new)
        };
        loading.get_or_try_init(load).await.cloned()
    }

    async fn described(component: Component, linked: Linked) -> Result<Self, String> {
        let compiled = linked.component().expect("it has been linked");
        let Some(version) = load_error::wit_version(compiled) else {
            let exports = Exports::of(compiled);
            let manifest = exports.manifest(compiled, &component.bytes)?;
            return Ok(Self {
                component,
                manifest,
                linked,
                contract: Contract::Foreign,
                foreign: Some(exports),
            });
        };
        let contract = if version == "0.1.0" { Contract::FirstWit } else { Contract::Plugin };
        let manifest = read_manifest(&linked, contract)
            .await
            .map_err(|cause| format!("its manifest is unusable: {cause}"))?;
        Ok(Self { component, manifest, linked, contract, foreign: None })
    }

    /// A built-in that can be described and not run, if it has an outline.
    pub fn outlined(builtin: &Builtin) -> Option<Arc<Self>> {
        Some(Arc::new(Self {
            component: builtin.component(),
            manifest: Manifest::outlined(builtin)?,
            linked: Linked::absent(),
            contract: Contract::Plugin,
            foreign: None,
        }))
    }

    /// False for a component that knows nothing of the host, and so has only tools.
    pub fn is_agent(&self) -> bool {
        self.foreign.is_none()
    }

    /// The plugin that a run started on, from the bytes that the store kept.
    pub async fn pinned(store: &Arc<dyn store::Store>, digest: Digest) -> Result<Arc<Self>, String> {
        let loaded = LOADED.lock().get(&digest).and_then(|loading| loading.get().cloned());
        if let Some(plugin) = loaded {
            return Ok(plugin);
        }
        let component = store.component(digest).await.map_err(|error| error.to_string())?;
        // The digest keys the cache that all stores share, so it is never taken on trust.
        if Digest::of(&component.bytes) != component.digest {
            return Err("the store's copy of its plugin is damaged".into());
        }
        Self::load(component).await
    }

    pub fn imports(&self) -> Vec<String> {
        let names = |component: &wasmtime::component::Component| {
            component.component_type().imports(component.engine()).map(|(name, _)| name.to_owned()).collect()
        };
        self.linked.component().map(names).unwrap_or_default()
    }

    pub async fn run(
        &self,
        config: InstanceConfig,
        host: Box<dyn LoopHost>,
        system: String,
        prompt: String,
    ) -> Result<String, Termination> {
        if !self.is_agent() {
            return Err(Termination::Failed("it is no sub-agent; call its functions as tools".into()));
        }
        // It can't queue: the room may be held by parents that wait for it.
        let _room = LOOPS.try_acquire_many(self.linked.memories).map_err(|_| {
            let fix = Capacity::FIX;
            Termination::Failed(format!(
                "the process has no room for another instance; start fewer children at once, or {fix}"
            ))
        })?;
        let mut state = InstanceState::new(Access::new(config, Caller::Loop), self.contract);
        state.host = Some(host);
        let host_calls = state.host_calls.clone();
        let task = Task { system, prompt };
        let gave_up = |message: &str| {
            ErrorCode::Failed.error(format!("the plugin gave up: {}", one_line(message, 2000)))
        };
        let running = self.linked.call_agent(state, async move |exports, store| {
            Ok(exports.call_run(store, &task).await?.map_err(|error| gave_up(&error.message)))
        });
        host_calls.drive(pin!(running)).await?.map_err(|error| Termination::Failed(error.message))
    }

    /// A trap here is the tool's failure, and the agent carries on.
    pub async fn call_tool(
        &self,
        config: InstanceConfig,
        slot: CallPosition,
        name: String,
        arguments: String,
    ) -> Result<Content, CallError> {
        let _room = tokio::time::timeout(TOOL_QUEUE_TIMEOUT, TOOLS.acquire_many(self.linked.memories))
            .await
            .map_err(|_| {
                ErrorCode::Limit.error("too many tools are running in this process; try again later")
            })?;
        Ok(self.call(Access::new(config, Caller::OwnTool(slot)), name, arguments).await??)
    }

    /// Runs a tool with every import denied.
    pub(super) async fn compute(&self, name: &str, arguments: String) -> Result<String, String> {
        let _room = COMPUTATIONS.acquire().await;
        let called =
            self.call(Access::default(), name.into(), arguments).await.map_err(|stop| stop.to_string())?;
        called.map(|content| content.text).map_err(|error| error.message)
    }

    async fn call(
        &self,
        access: Access,
        name: String,
        arguments: String,
    ) -> Result<Result<Content, ToolError>, Termination> {
        let state = InstanceState::new(access, self.contract);
        if let Some(exports) = &self.foreign {
            let call = match exports.prepare(&name, &arguments) {
                Ok(call) => call,
                Err(error) => return Ok(Err(error)),
            };
            return self
                .linked
                .call_in(state, async move |_, instance, store| call.run(instance, store).await)
                .await;
        }
        self.linked
            .call_agent(state, async move |exports, store| {
                Ok(exports
                    .call_call_tool(store, &name, &arguments)
                    .await?
                    .map(Into::into)
                    .map_err(Into::into))
            })
            .await
    }
}

async fn read_manifest(linked: &Linked, contract: Contract) -> Result<Manifest, String> {
    let call = linked.call_agent(InstanceState::new(Access::default(), contract), async |exports, store| {
        let manifest = exports.call_manifest(&mut *store).await?;
        Ok(Ok((manifest, std::mem::take(&mut store.data_mut().declared))))
    });
    let cause = match tokio::time::timeout(MANIFEST_DEADLINE, call).await {
        Ok(Ok(Ok((manifest, declared)))) => return Manifest::new(manifest, declared),
        Ok(Ok(Err(trap))) => trap.message,
        Ok(Err(stop)) => stop.to_string(),
        Err(_) => format!("it did not return within {MANIFEST_DEADLINE:?}"),
    };
    Err(format!("{cause}. `manifest` must only describe the plugin; move other work into `run` or a tool"))
}
