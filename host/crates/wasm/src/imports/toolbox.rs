//! wit/toolbox.wit.

use wasmtime::Result;

use crate::state::InstanceState;
use crate::wit::host::agent::toolbox as wit;

impl wit::Host for InstanceState {
    async fn tools(&mut self) -> Result<Vec<wit::ToolSpec>> {
        Ok(self.host.iter().flat_map(|host| host.tools()).map(Into::into).collect())
    }

    async fn result_limit(&mut self) -> Result<Option<u32>> {
        Ok(self.result_bytes().and_then(|bytes| bytes.try_into().ok()))
    }

    async fn call(&mut self, calls: Vec<wit::ToolCall>) -> Result<Vec<wit::ToolResult>> {
        if let Err(denial) = self.loop_host() {
            let deny = |call: wit::ToolCall| wit::ToolResult {
                call_id: call.id,
                output: Err(denial.clone().into()),
            };
            return Ok(calls.into_iter().map(deny).collect());
        }
        let results =
            self.with_loop_host(|host| host.call(calls.into_iter().map(Into::into).collect())).await??;
        Ok(results.into_iter().map(Into::into).collect())
    }
}
