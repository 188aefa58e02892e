//! One binary for all the parsers. `PARSER` names the one to try.

#![no_main]

use std::sync::LazyLock;

static CHECK: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("PARSER").as_deref() {
    Ok("streams") => host_fuzz::streams::check,
    Ok("front-matter") => host_fuzz::front_matter::check,
    Ok("paths") => host_fuzz::paths::check,
    Ok("hosts") => host_fuzz::hosts::check,
    Ok("tables") => host_fuzz::tables::check,
    _ => panic!("set PARSER to the name of a folder in fuzz/seeds"),
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| CHECK(input));
