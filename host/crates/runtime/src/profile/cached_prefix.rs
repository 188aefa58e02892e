//! What stands in front of a conversation's messages.

use std::sync::Arc;

use host_config::ModelSpec;
use host_core::types::{Digest, ToolSpec, json};
use host_model::{Item, PromptPrefix};
use host_store::Payload;
use serde::Serialize;

use super::StoredProfile;

/// A head, and what is derived from it. Most conversations have their profile's, so a fan-out makes it once.
#[derive(Clone)]
pub struct CachedPrefix {
    pub head: Arc<PromptPrefix>,
    /// What the journal knows the conversation by. It stays the same when a run goes on with another model.
    pub digest: Digest,
    pub logged: Payload,
}

#[derive(Serialize)]
struct Journalled<'a> {
    model: &'a str,
    system: &'a str,
    tools: &'a [ToolSpec],
}

impl CachedPrefix {
    pub fn new(setup: &StoredProfile, model: &ModelSpec, system: String, tools: Vec<ToolSpec>) -> Self {
        let digest =
            Digest::of_json(&Journalled { model: &setup.first_model(), system: &system, tools: &tools });
        // A plugin's conversation under another prompt is not the one that gives its answer.
        let output_schema = setup.output_schema.clone().filter(|_| system == setup.system);
        let head = Arc::new(PromptPrefix::new(model, system, tools).answering_in(output_schema));
        Self { digest, logged: json(&Item::Head(head.clone())).into(), head }
    }
}
