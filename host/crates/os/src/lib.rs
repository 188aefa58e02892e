//! The machine as a grant sees it: files, git, commands and the network.

mod built_folders;
pub mod command;
pub mod egress;
pub mod file_labels;
pub mod git;
mod harmless;
mod label_log;
pub mod layer;
pub mod private_file;
pub mod program;
#[deny(clippy::disallowed_methods, clippy::disallowed_types)]
pub mod workspace;
