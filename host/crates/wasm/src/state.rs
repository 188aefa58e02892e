//! What the host keeps for one instance.

use host_core::text::{clean, clip, one_line};
use host_core::types::{CallError, ErrorCode, Termination, ToolError};
use host_gate::{Effect, LogRecord};
use wasmtime::component::ResourceTable;
use wasmtime::{Engine, Store};
use wasmtime_wasi::p2::pipe::MemoryOutputPipe;

use crate::access::Access;
use crate::host_calls::HostCalls;
use crate::limits::{Limits, MAX_HANDLES, MAX_OUTPUT_BYTES};
use crate::manifest::Declared;
use crate::wasi_state::{Contract, WasiState};
use crate::{LoopHost, load_error};

const UNGRANTED_MEMORY_MB: u32 = 512;
/// How much of an instance's output its run's log keeps.
const LOGGED_OUTPUT_BYTES: usize = 64 << 10;

pub struct InstanceState {
    pub access: Access,
    /// Only the instance that runs the loop has one.
    pub host: Option<Box<dyn LoopHost>>,
    pub host_calls: HostCalls,
    pub table: ResourceTable,
    pub wasi: WasiState,
    pub declared: Declared,
    limits: Limits,
    pub output: MemoryOutputPipe,
    backtrace: String,
    is_suspended: bool,
}

impl InstanceState {
    pub fn new(access: Access, contract: Contract) -> Self {
        // A pipe closes as soon as it is full.
        let output = MemoryOutputPipe::new(MAX_OUTPUT_BYTES + 1);
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        let memory_mb = access.config().map_or(UNGRANTED_MEMORY_MB, |config| config.memory_mb);
        let wasi = WasiState::new(&access, contract, memory_mb, &output);
        let limits = Limits::new(memory_mb);
        Self {
            access,
            host: None,
            host_calls: HostCalls::default(),
            table,
            wasi,
            declared: Declared::default(),
            limits,
            output,
            backtrace: String::new(),
            is_suspended: false,
        }
    }

    pub fn into_store(self, engine: &Engine) -> Store<Self> {
        let call_bytes = self.limits.call_bytes();
        let mut store = Store::new(engine, self);
        store.limiter(|state| &mut state.limits);
        store.set_hostcall_fuel(call_bytes);
        store.set_epoch_deadline(1);
        // Tokio's own yield lets its timers and sockets run first, which a bare wake-up would not.
        store.epoch_deadline_callback(|_| {
            Ok(wasmtime::UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        store
    }

    pub async fn perform<E: Effect>(&mut self, effect: E) -> Result<E::Output, CallError> {
        self.access.perform(effect).await
    }

    pub fn result_bytes(&self) -> Option<usize> {
        self.access.gate().map(|(gate, _)| gate.context().result_bytes)
    }

    /// Why a call into the guest did not return: the host stopped it, or it trapped.
    pub fn explain(&mut self, error: wasmtime::Error) -> Result<ToolError, Termination> {
        if let Some(stop) = error.downcast_ref::<Termination>() {
            self.is_suspended = stop.suspends();
            return Err(stop.clone());
        }
        if let Some(refusal) = error.downcast_ref::<ToolError>() {
            return Ok(refusal.clone());
        }
        self.backtrace = format!("{error:?}");
        Ok(self.wasi.with_cause(ErrorCode::Failed.error(self.describe_trap(&error))))
    }

    fn describe_trap(&self, error: &wasmtime::Error) -> String {
        let output = self.output.contents();
        if output.len() > MAX_OUTPUT_BYTES {
            return format!("the plugin wrote more than {} MiB to stdout and stderr", MAX_OUTPUT_BYTES >> 20);
        }
        // A panic's message is there.
        let last_words = one_line(&String::from_utf8_lossy(&output[output.len().saturating_sub(300)..]), 300);
        let last_words =
            if last_words.is_empty() { last_words } else { format!(". Its last output: {last_words}") };
        let cause = one_line(&error.root_cause().to_string(), 300);
        if cause.contains("fuel allocated for hostcalls") {
            return "the plugin gave the host too much in one call; have it give less, or give bytes as a file".into();
        }
        format!("the plugin failed: {cause}{}{last_words}", load_error::address_limit_note(&cause))
    }
}

// On drop, so that a guest which is cancelled or out of time is heard too.
impl Drop for InstanceState {
    fn drop(&mut self) {
        let text = format!("{}{}", String::from_utf8_lossy(&self.output.contents()), self.backtrace);
        // A suspended guest will say it all again when it resumes.
        if let Some((gate, _)) = self.access.gate().filter(|_| !text.is_empty() && !self.is_suspended) {
            let _ = gate.journal.note(&LogRecord::Output(clean(&clip(&text, LOGGED_OUTPUT_BYTES, ""))));
        }
    }
}
