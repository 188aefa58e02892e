//! The files that operators write, read into checked values.

mod agent;
mod channel;
mod child;
pub mod claude_code;
mod command;
mod command_settings;
mod env;
mod flow;
mod flow_settings;
mod front_matter;
mod grant;
mod hook;
mod http_stub;
pub mod imports;
mod key_command;
mod load;
mod markdown;
mod markdown_tools;
mod messages;
mod model;
mod paths;
mod protect;
mod root_models;
mod routing;
mod schedule;
mod schema;
mod section;
mod service;
mod source;
mod standalone;
mod subagents;
mod user_folder;
mod value;

pub use agent::{AgentConfig, MarkdownKeys, OCI_SCHEME, PluginRef, USUAL_CONTEXT};
pub use channel::{ChannelConfig, ChannelKind};
pub use command::CommandMode;
pub use command_settings::CommandSettings;
pub use env::Env;
pub use flow::{FlowMode, ToolFlow};
pub use flow_settings::FlowSettings;
pub use front_matter::FrontMatter;
pub use hook::{Hook, HookEvent, HookFormat, files_named_by};
pub use http_stub::HttpStub;
pub use messages::{Overflow, QueueMode, QueueSettings};
pub use model::{
    ApiStyle, Effort, Family, ModelSpec, Price, Provider, TakesTemperature, Thinking, ThinkingFacts,
    claude_model, default_model, default_models,
};
pub use paths::{read_limited, real_path, with_links, without_dots};
pub use protect::ProtectedPaths;
pub use root_models::RootModels;
pub use routing::Route;
pub use schedule::{Schedule, Timetable};
pub use schema::{Backend, ToolPluginConfig, json_schema};
pub use section::{Section, SectionConfig, SectionList};
pub use service::{ApprovalBy, Strategy};
pub use source::{ConfigError, MAX_CONFIG_BYTES, Source};
pub use standalone::StandaloneConfig;
pub use subagents::{SubagentCatalog, SubagentEntry, markdown_files};
pub use value::{Positive, may_be_empty, yaml_scalar};
