//! What must hold of each parser, whatever its input.
//!
//! The host's modules are compiled in from their own files. They are private there, and to depend on the whole
//! crate would instrument wasmtime too.

#![allow(
    dead_code,
    unused_imports,
    unfulfilled_lint_expectations,
    reason = "only parts of the host's modules are used"
)]
#![allow(clippy::mutable_key_type, reason = "see host/clippy.toml")]

pub mod front_matter;
pub mod hosts;
pub mod paths;
pub mod streams;
pub mod tables;

#[path = "../../host/src/config/mod.rs"]
mod config;
#[path = "../../host/src/grant/mod.rs"]
mod grant;
#[path = "../../host/src/secrets.rs"]
mod secrets;
#[path = "../../host/src/text.rs"]
mod text;
#[path = "../../host/src/types/mod.rs"]
mod types;
#[path = "../../host/src/capabilities/workspace/mod.rs"]
mod workspace;

/// `workspace` names this type. No value of it is made here.
mod git {
    use std::path::{Path, PathBuf};

    #[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize)]
    pub struct Worktree {
        pub branch: String,
    }

    impl Worktree {
        pub fn locate(&self, _: &Path) -> PathBuf {
            unreachable!()
        }
    }
}
