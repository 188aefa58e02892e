//! wit/model.wit.

use futures_util::future::BoxFuture;
use host_core::types::{ErrorCode, Input, ToolError, ToolSpec};
use wasmtime::component::Resource;

use super::{ImportResult, answer};
use crate::state::InstanceState;
use crate::tool_specs::tool_specs;
use crate::wit::host::agent::model as wit;
use crate::{ConversationId, LoopHost};

impl InstanceState {
    pub(super) fn loop_host(&mut self) -> Result<&mut Box<dyn LoopHost>, ToolError> {
        self.host.as_mut().ok_or_else(not_the_loop)
    }

    /// Awaits `work` off the guest's stack.
    pub(super) async fn with_loop_host<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut dyn LoopHost) -> BoxFuture<T> + Send + 'static,
    ) -> Result<T, ToolError> {
        let mut host = self.host.take().ok_or_else(not_the_loop)?;
        let (output, host) = self.host_calls.run(async { (work(&mut *host).await, host) }).await;
        self.host = Some(host);
        Ok(output)
    }
}

fn not_the_loop() -> ToolError {
    ErrorCode::Denied.error("only `run` may use the model and the toolbox")
}

impl wit::Host for InstanceState {}

impl wit::HostConversation for InstanceState {
    async fn open(
        &mut self,
        system: String,
        tools: Vec<wit::ToolSpec>,
    ) -> ImportResult<Resource<ConversationId>> {
        let offered = self.host.as_ref().map_or(&[][..], |host| host.tools());
        let tools = match are_same(&tools, offered) {
            true => Ok(offered.to_vec()),
            false => tool_specs(tools).map_err(|cause| ErrorCode::InvalidArguments.error(cause)),
        };
        Ok(match tools.and_then(|tools| self.loop_host()?.open(system, tools)) {
            Ok(id) => Ok(self.table.push(id)?),
            Err(error) => Err(error.into()),
        })
    }

    async fn step(
        &mut self,
        conversation: Resource<ConversationId>,
        inputs: Vec<wit::Input>,
    ) -> ImportResult<wit::Reply> {
        let id = *self.table.get(&conversation)?;
        let inputs = inputs.into_iter().map(|input| match input {
            wit::Input::User(content) => Input::User(content.into()),
            wit::Input::ToolResult(result) => Input::ToolResult(result.into()),
        });
        let reply = self.with_loop_host(move |host| host.step(id, inputs.collect())).await?;
        answer(reply.map(|reply| wit::Reply {
            text: reply.text,
            calls: reply.calls.into_iter().map(Into::into).collect(),
        }))
    }

    async fn drop(&mut self, conversation: Resource<ConversationId>) -> wasmtime::Result<()> {
        let id = self.table.delete(conversation)?;
        self.loop_host()?.close(id);
        Ok(())
    }
}

/// The host's own list needs no check, and most guests hand it back as it is.
fn are_same(given: &[wit::ToolSpec], offered: &[ToolSpec]) -> bool {
    let given = given.iter().map(|tool| (&tool.name, &tool.description, tool.parameters.as_str()));
    given.eq(offered.iter().map(|tool| (&tool.name, &tool.description, tool.parameters.get())))
}
