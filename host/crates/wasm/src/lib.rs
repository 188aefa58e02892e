//! Runs plugins as WASI components. It translates between WIT and the gate, and decides nothing.

mod access;
mod builtins;
mod cache;
mod compiler;
mod engine;
mod foreign;
mod host_calls;
mod imports;
mod limits;
mod linked;
mod load_error;
mod manifest;
mod plugin;
mod precompiled;
mod readers;
pub mod registry;
mod sections;
mod state;
mod tool_specs;
mod wasi;
mod wasi_state;

pub use access::InstanceConfig;
pub use builtins::{Builtin, Guests, builtins};
pub use cache::{compiling, folder as cache_folder, forget_compiled, on_compile, write_privately};
pub use compiler::compile_apart;
pub use engine::warm_up;
use host_core::types::{CallError, Input, Reply, Termination, ToolCall, ToolError, ToolResult, ToolSpec};
pub use limits::MAX_PLUGIN_BYTES;
pub use load_error::WIT_VERSION;
pub use manifest::{Manifest, READ_ONLY, Release, is_builtin_name};
pub use plugin::Plugin;
pub use readers::{preview_document, read_html};

mod wit {
    wasmtime::component::bindgen!({
        path: "../../../wit",
        world: "plugin",
        imports: { default: async | trappable },
        exports: { default: async },
        with: {
            "host:agent/model.conversation": super::ConversationId,
            "host:agent/workspace.folder": super::imports::Folder,
        },
    });
}

/// A conversation's number within its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConversationId(pub u32);

/// As in wit/budget.wit.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Remaining {
    pub steps: u32,
    pub tokens: Option<u64>,
    pub cost: Option<f64>,
    pub seconds: Option<f64>,
    pub children: Option<u32>,
}

/// What an agent's loop is made of: wit/model.wit, wit/toolbox.wit and wit/budget.wit. The root's loop uses it too.
#[async_trait::async_trait]
pub trait LoopHost: Send {
    fn open(&mut self, system: String, tools: Vec<ToolSpec>) -> Result<ConversationId, ToolError>;

    async fn step(&mut self, conversation: ConversationId, inputs: Vec<Input>) -> Result<Reply, CallError>;

    fn close(&mut self, conversation: ConversationId);

    fn tools(&self) -> &[ToolSpec];

    async fn call(&mut self, calls: Vec<ToolCall>) -> Result<Vec<ToolResult>, Termination>;

    async fn remaining(&mut self) -> Result<Remaining, CallError>;
}
