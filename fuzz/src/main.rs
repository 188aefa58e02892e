//! One binary for all the parsers. `PARSER` names the one to try.

#![no_main]

use std::sync::LazyLock;

static CHECK: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("PARSER").as_deref() {
    Ok("streams") => host_fuzz::streams::check,
    Ok("front-matter") => host_fuzz::front_matter::check,
    Ok("paths") => host_fuzz::paths::check,
    Ok("hosts") => host_fuzz::hosts::check,
    Ok("tables") => host_fuzz::tables::check,
    Ok("commands") => host_fuzz::commands::check,
    Ok("links") => host_fuzz::links::check,
    Ok("tool-calls") => host_fuzz::tool_calls::check,
    Ok("schemas") => host_fuzz::schemas::check,
    Ok("store-url") => host_fuzz::store_url::check,
    Ok("label-log") => host_fuzz::label_log::check,
    Ok("chat-markup") => host_fuzz::chat_markup::check,
    Ok("yaml-edits") => host_fuzz::yaml_edits::check,
    Ok("workbooks") => host_fuzz::workbooks::check,
    Ok("records") => host_fuzz::records::check,
    Ok("documents") => host_fuzz::documents::check,
    Ok("pdf") => host_fuzz::pdf::check,
    Ok("chat-events") => host_fuzz::chat_events::check,
    Ok("claude-settings") => host_fuzz::claude_settings::check,
    Ok("sheet-edits") => host_fuzz::sheet_edits::check,
    Ok("terminal") => host_fuzz::terminal::check,
    Ok("sql") => host_fuzz::sql::check,
    Ok("document-edits") => host_fuzz::document_edits::check,
    _ => panic!("set PARSER to the name of a folder in fuzz/seeds"),
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| CHECK(input));
