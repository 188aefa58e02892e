//! The process's two engines. A small pool starts instances fastest, and costs little to set up.
//! Past it, and for components that don't fit its slots, instances are allocated on demand.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::sync::Semaphore;
use wasmtime::component::{Component, HasSelf, InstancePre, Linker};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, Result};

use crate::limits::{ADDRESS_LIMIT, MAX_TABLE_ELEMENTS};
use crate::state::InstanceState;
use crate::{load_error, wasi, wit};

const POOL_SIZE: u32 = 64;
const TABLES_PER_SLOT: u32 = 4;
const MODULES_PER_SLOT: u32 = 32;

/// How long a guest may compute before it yields to other tasks and to its deadline.
const TIME_SLICE: Duration = Duration::from_millis(10);

/// `None` where the address space is too small for a pool. Isolation is the same without one.
pub static POOLED: LazyLock<Option<LinkedEngine>> = LazyLock::new(|| {
    ADDRESS_LIMIT.is_none().then_some(())?;
    LinkedEngine::new(Some(pool())).inspect_err(|error| tracing::debug!("no instance pool: {error:#}")).ok()
});
pub static POOL_SLOTS: Semaphore = Semaphore::const_new(POOL_SIZE as usize);

static ON_DEMAND: LazyLock<Result<LinkedEngine>> = LazyLock::new(|| LinkedEngine::new(None));

/// Starts the engine in the background, so that the first child need not wait for it.
pub fn warm_up() {
    if LazyLock::get(&POOLED).is_none() {
        tokio::task::spawn_blocking(|| LazyLock::force(&POOLED));
    }
}

pub fn on_demand() -> Result<&'static LinkedEngine> {
    ON_DEMAND.as_ref().map_err(|error| wasmtime::format_err!("the Wasm engine can't start: {error:#}"))
}

pub struct LinkedEngine {
    pub engine: Engine,
    linker: Linker<InstanceState>,
}

/// A component that is ready to be instantiated.
pub struct Pre {
    pub instance: InstancePre<InstanceState>,
    /// `None` for a component that is no plugin.
    pub agent: Option<wit::PluginIndices>,
}

impl LinkedEngine {
    fn new(pool: Option<PoolingAllocationConfig>) -> Result<Self> {
        let mut config = config();
        if let Some(pool) = pool {
            config.allocation_strategy(pool);
        }
        let engine = Engine::new(&config)?;
        let mut linker = Linker::new(&engine);
        wasi::add_to_linker(&mut linker)?;
        wit::Plugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;

        let ticking = engine.clone();
        std::thread::Builder::new().name("epoch".into()).spawn(move || {
            loop {
                std::thread::sleep(TIME_SLICE);
                ticking.increment_epoch();
            }
        })?;
        Ok(Self { engine, linker })
    }

    pub fn link(&self, component: &Component) -> Result<Pre, String> {
        let link = || {
            let instance = self.linker.instantiate_pre(component)?;
            let agent =
                load_error::wit_version(component).map(|_| wit::PluginIndices::new(&instance)).transpose()?;
            Ok(Pre { instance, agent })
        };
        link().map_err(|error| load_error::unlinkable(component, &error))
    }
}

/// All that decides what code is compiled, but for the processor.
pub fn config() -> Config {
    let mut config = Config::new();
    // A resumed guest must compute what it computed before, on any machine.
    config.cranelift_nan_canonicalization(true).relaxed_simd_deterministic(true);
    config.epoch_interruption(true).wasm_memory64(false).native_unwind_info(false);
    // Half of each stack, and twice the default: a page with unclosed tags nests hundreds deep.
    config.max_wasm_stack(1 << 20);
    // A memory otherwise reserves 4 GiB, which saves checking each access.
    if ADDRESS_LIMIT.is_some() {
        config.memory_reservation(0).memory_guard_size(64 << 10).memory_reservation_for_growth(16 << 20);
    }
    config
}

fn pool() -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    // Every total is the pool's size times one component's share, so no guest can use up another's.
    pool.total_component_instances(POOL_SIZE).total_stacks(POOL_SIZE);
    pool.max_memories_per_component(1).total_memories(POOL_SIZE);
    pool.max_tables_per_component(TABLES_PER_SLOT).total_tables(POOL_SIZE * TABLES_PER_SLOT);
    pool.max_core_instances_per_component(MODULES_PER_SLOT)
        .total_core_instances(POOL_SIZE * MODULES_PER_SLOT);
    pool.table_elements(MAX_TABLE_ELEMENTS);
    // Clearing the pages that a guest touched is cheaper than faulting them in again. Python's fit in these sizes.
    if PoolingAllocationConfig::is_pagemap_scan_available() {
        pool.pagemap_scan(Enabled::Auto).linear_memory_keep_resident(2 << 20);
    }
    pool.table_keep_resident(128 << 10);
    pool
}
