//! Flags, apart from the list of commands that uses them.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

pub const DEFAULT_CONFIG: &str = "agent.yaml";

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Print JSON; for a run, one event a line
    #[arg(long, global = true)]
    pub json: bool,
    /// The store of runs: a file, or a postgres:// URL [default: as `session` says, or .host/runs.db]
    #[arg(long, global = true, env = "HOST_STORE", hide_env_values = true, value_name = "PATH|URL")]
    pub store: Option<PathBuf>,
}

#[derive(Args)]
pub struct TaskArgs {
    /// The task, which piped input follows. Without it, piped input is the task, and a terminal opens a chat
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    pub prompt: Option<String>,
    /// Wait for the end of piped input, however long it is silent
    #[arg(long)]
    pub stdin: bool,
    /// Send a file of the workspace, or a picture, with the task
    #[arg(long = "attach", value_name = "FILE")]
    pub attachments: Vec<PathBuf>,
    /// Answer with JSON that fits the JSON Schema in this file
    #[arg(long, value_name = "FILE")]
    pub output_schema: Option<PathBuf>,
}

#[derive(Args)]
pub struct TurnArgs {
    /// Continue the conversation with this name or run id, or start it
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
    /// Load a skill at once, for children too
    #[arg(long = "skill", value_name = "NAME")]
    pub skills: Vec<String>,
    /// Deny what would wait for a person, and go on
    #[arg(long)]
    pub unattended: bool,
    /// Complete only once this command passes in the sandbox
    #[arg(long, value_name = "CMD")]
    pub verify: Option<String>,
}

#[derive(Args)]
pub struct ResumeArgs {
    /// The root run's id
    pub run: String,
    /// Answer a question
    #[arg(long, group = "word", value_name = "TEXT", allow_hyphen_values = true)]
    pub answer: Option<String>,
    /// Allow the call that waits
    #[arg(long, group = "word")]
    pub approve: bool,
    /// Refuse the call, or decline the question
    #[arg(long, group = "word")]
    pub reject: bool,
    /// Why, for `host runs audit`. With --reject, the agent that asked is told too
    #[arg(long, requires = "word", value_name = "TEXT", allow_hyphen_values = true)]
    pub reason: Option<String>,
    /// With --approve, also keep the rule that the request offers
    #[arg(long, requires = "approve", conflicts_with_all = ["reject", "answer"], value_name = "WHERE")]
    pub always: Option<Always>,
    /// Which interaction is meant, when several wait
    #[arg(long, requires = "word", value_name = "ID")]
    pub interaction: Option<String>,
    /// Deny whatever else would wait for a person, and go on
    #[arg(long)]
    pub unattended: bool,
    /// Resume with this model, for every agent in the tree
    #[arg(long, value_name = "PROVIDER/NAME")]
    pub model: Option<String>,
    /// Use this env file in place of the one that the run started with
    #[arg(long, value_name = "FILE")]
    pub env_file: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Always {
    Session,
    Project,
}
