//! Parsers that are private to their crates, or whose crates take long to build. Each is compiled here from its own file.

#[path = "../../host/crates/gate/src/coercion.rs"]
pub mod coercion;
#[path = "../../host/crates/tools/src/exec/parse.rs"]
pub mod command_line;
#[path = "../../host/crates/store/src/error.rs"]
pub mod error;
#[path = "../../host/crates/gate/src/hook_output.rs"]
pub mod hook_output;
#[path = "../../host/crates/os/src/label_log.rs"]
pub mod label_log;
#[path = "../../host/crates/server/src/markdown.rs"]
pub mod markdown;
#[path = "../../host/src/cli/chat/mentions.rs"]
pub mod mentions;
#[path = "../../host/crates/tools/src/ocr/reading.rs"]
pub mod ocr;
#[path = "../../host/crates/store/src/postgres/url.rs"]
pub mod postgres_url;
#[path = "../../host/src/cli/markdown/mod.rs"]
pub mod terminal_markdown;
#[path = "../../host/crates/model/src/wire/schema.rs"]
pub mod tool_schema;
#[path = "../../host/src/cli/plugin/install/yaml_edit.rs"]
pub mod yaml_edit;

#[path = "../../plugins/doc-editor/src/docx/mod.rs"]
pub mod docx;
#[path = "../../plugins/data-analyst/src/facts.rs"]
pub mod facts;
#[path = "../../plugins/doc-editor/src/markdown.rs"]
pub mod markdown_edit;
#[allow(unsafe_code)]
#[path = "../../plugins/data-analyst/src/operands.rs"]
pub mod operands;
#[path = "../../plugins/doc-editor/src/outline.rs"]
pub mod outline;
#[path = "../../plugins/doc-editor/src/pictures.rs"]
pub mod pictures;
#[path = "../../plugins/doc-editor/src/prose.rs"]
pub mod prose;
#[path = "../../plugins/data-analyst/src/rewrite.rs"]
pub mod rewrite;

#[path = "../../host/crates/server/src/channels"]
pub mod channels {
    pub mod message;
    pub mod split;
    pub mod styled;

    pub mod services {
        #[path = "discord/events.rs"]
        pub mod discord;
        #[path = "feishu/events.rs"]
        pub mod feishu;
        pub mod fields;
        pub mod markup;
        #[path = "slack/events.rs"]
        pub mod slack;
        #[path = "telegram/updates.rs"]
        pub mod telegram;
        #[path = "whatsapp/posts.rs"]
        pub mod whatsapp;
    }
}

#[path = "../../host/src/cli/init"]
pub mod init {
    mod files;
    mod hooks;
    pub mod lead;
    mod permissions;
    pub mod settings;
    pub mod takeover;
    pub mod yaml;
}

#[path = "../../host/crates/runtime/src/output"]
pub mod output {
    pub mod closed;
    pub mod cost;
    mod references;
}
