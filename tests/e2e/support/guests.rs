//! Builds the guests under tests/guests.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("guests");
    let build = "build --quiet --locked --profile guest --target wasm32-wasip2 -p rogue -p frozen -p frozen-0-2 -p keeper -p plain --target-dir";
    let built = Command::new(env!("CARGO")).args(build.split(' ')).arg(&target).status();
    assert!(built.unwrap().success(), "the guests did not build");
    target.join("wasm32-wasip2/guest")
});

pub fn guest(name: &str) -> Vec<u8> {
    std::fs::read(BUILT.join(name).with_extension("wasm")).unwrap()
}
