//! The command line's grammar.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use clap_complete::Shell;
use host_store::FORMAT_VERSION as STORE_VERSION;
use host_wasm::WIT_VERSION;

use super::options::{DEFAULT_CONFIG, Global, ResumeArgs, TaskArgs, TurnArgs};
use super::plugin::PluginCommand;
use super::serve::ServeArgs;
use super::store::StoreCommand;
use super::users::UsersCommand;

static VERSION: LazyLock<String> =
    LazyLock::new(|| format!("{} (WIT {WIT_VERSION}, store {STORE_VERSION})", env!("CARGO_PKG_VERSION")));

const EPILOGUE: &str = "\
Examples:
  host init                                 Write an agent for this project
  host                                      Talk with it
  host check agent.yaml                     See what each child may do
  host run agent.yaml -p 'Review src'       Run one task
  host runs show RUN                        See its tree, cost and grants

Exit codes: 0 completed, 1 failed or out of time or budget, 2 bad usage or config, 3 waiting for a person, 130 cancelled.";

pub fn examples(lines: &[&str]) -> String {
    format!("Examples:\n  {}", lines.join("\n  "))
}

/// Lets an LLM agent delegate work without trusting the delegate.
#[derive(Parser)]
#[command(name = "host", version = VERSION.as_str(), after_help = EPILOGUE)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write an agent.yaml for a project, from its Claude Code set-up if it has one
    #[command(after_help = examples(&["host init my-agent"]))]
    Init {
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
    /// Run one task
    #[command(after_help = examples(&["host run agent.yaml -p 'Review src'", "git diff | host run agent.yaml -p Review --max-cost 0.5", "host run agent.yaml -p 'Fix the tests' --verify 'make test'"]))]
    Run {
        #[command(flatten)]
        agent: AgentArgs,
        #[command(flatten)]
        task: TaskArgs,
        #[command(flatten)]
        turn: TurnArgs,
    },
    /// Talk with an agent
    #[command(after_help = examples(&["host chat agent.yaml --session planning"]))]
    Chat {
        #[command(flatten)]
        agent: AgentArgs,
        #[command(flatten)]
        turn: TurnArgs,
    },
    /// Validate a config and show each agent's effective grant, with no model call
    #[command(after_help = examples(&["host check agent.yaml --json"]))]
    Check(AgentArgs),
    /// Resume a run that waits, crashed or was halted
    #[command(after_help = examples(&["host resume RUN --answer 'Use the staging database'", "host resume RUN --approve"]))]
    Resume(ResumeArgs),
    /// Run a tree again from its journal, with no model, network or writes
    #[command(after_help = examples(&["host replay RUN"]))]
    Replay { run: String },
    /// Serve the HTTP API, chat channels and the console
    #[command(after_help = examples(&["host serve agent.yaml --listen 127.0.0.1:8787"]))]
    Serve {
        #[command(flatten)]
        agent: AgentArgs,
        #[command(flatten)]
        service: ServeArgs,
    },
    /// Add, list and remove the people who may use `host serve`
    #[command(after_help = examples(&["host users add ann --role approver", "host users link ann slack:U024BE7LH", "host users remove ann"]))]
    #[command(subcommand)]
    Users(UsersCommand),
    /// List the workers that share a PostgreSQL store
    #[command(after_help = examples(&["host workers --store postgres://host@db/runs"]))]
    Workers,
    /// Copy a store of runs
    #[command(after_help = examples(&["host store copy .host/runs.db postgres://host@db/runs"]))]
    #[command(subcommand)]
    Store(StoreCommand),
    /// Offer the sub-agents to an MCP client over stdio, or log in to an MCP server
    #[command(args_conflicts_with_subcommands = true, after_help = examples(&["host mcp agent.yaml --unattended", "host mcp login linear"]))]
    Mcp {
        #[command(subcommand)]
        command: Option<McpCommand>,
        #[command(flatten)]
        agent: AgentArgs,
        /// Deny what would wait for a person, and go on
        #[arg(long)]
        unattended: bool,
        /// Where the client can't ask a person, take an approval from its model
        #[arg(long, conflicts_with = "unattended")]
        relay_approvals: bool,
    },
    /// See and remove what people have allowed for the project
    #[command(after_help = examples(&["host rules list", "host rules remove 'pytest *'"]))]
    #[command(subcommand)]
    Rules(RulesCommand),
    /// See and clear the labels that agents have left on files
    #[command(after_help = examples(&["host labels list", "host labels clear notes.md"]))]
    Labels {
        #[command(subcommand)]
        command: LabelsCommand,
        /// The root agent's file
        #[arg(long, global = true, value_name = "agent.yaml", default_value = DEFAULT_CONFIG)]
        config: PathBuf,
    },
    /// Look at stored runs, and end or delete them
    #[command(after_help = examples(&["host runs list", "host runs log RUN --follow", "host runs prune --older-than 30d"]))]
    #[command(subcommand)]
    Runs(RunsCommand),
    /// Write, build, inspect and try sub-agents
    #[command(after_help = examples(&["host plugin new counter --lang python", "host plugin build counter", "host plugin call extractor extract '{\"file_path\": \"report.pdf\"}'"]))]
    #[command(subcommand)]
    Plugin(PluginCommand),
    /// Show what works on this machine, and how to fix what doesn't
    #[command(after_help = examples(&["host doctor agent.yaml"]))]
    Doctor {
        /// The root agent's file [default: agent.yaml, if there is one]
        #[arg(value_name = "agent.yaml")]
        config: Option<PathBuf>,
        /// Read variables that the environment lacks from this file
        #[arg(long, value_name = "FILE")]
        env_file: Option<PathBuf>,
    },
    /// Print the JSON Schema of agent.yaml, for an editor
    #[command(after_help = examples(&["host schema > agent.schema.json"]))]
    Schema,
    /// Print a shell's completion script
    #[command(after_help = examples(&["source <(host completions bash)", "host completions fish > ~/.config/fish/completions/host.fish"]))]
    Completions { shell: Shell },
}

#[derive(Args)]
pub struct AgentArgs {
    /// The root agent's file
    #[arg(value_name = "agent.yaml", default_value = DEFAULT_CONFIG)]
    pub config: PathBuf,
    /// Replace the model of every agent in the tree
    #[arg(long, value_name = "PROVIDER/NAME")]
    pub model: Option<String>,
    /// The most that a run may cost, in place of limits.max_cost
    #[arg(long, value_name = "AMOUNT")]
    pub max_cost: Option<f64>,
    /// Read variables that the environment lacks from this file
    #[arg(long, value_name = "FILE")]
    pub env_file: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum McpCommand {
    /// Log in to a remote server of .mcp.json, with OAuth
    Login {
        server: String,
        #[command(flatten)]
        agent: AgentArgs,
    },
    /// Delete a server's tokens
    Logout {
        server: String,
        #[command(flatten)]
        agent: AgentArgs,
    },
}

#[derive(Subcommand)]
pub enum RulesCommand {
    /// List the rules that were kept with "always"
    List,
    /// Ask again for what a rule allows
    Remove { rule: String },
}

#[derive(Subcommand)]
pub enum LabelsCommand {
    /// List the labelled files of the workspace, with where each label came from
    List,
    /// Take the labels off files or folders that you have looked at
    Clear {
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
}

#[derive(Subcommand)]
pub enum RunsCommand {
    /// List root runs, newest first
    List {
        /// How many
        #[arg(long, default_value_t = 50)]
        limit: u32,
        /// Only those whose prompt or answer has these words
        #[arg(long, value_name = "WORDS")]
        search: Option<String>,
        /// Only this user's
        #[arg(long, value_name = "NAME")]
        user: Option<String>,
    },
    /// Draw a run's tree, with status, usage and grants
    Show { run: String },
    /// Print the transcript and the decisions of a run and its descendants
    Log {
        run: String,
        /// Keep printing until the run stops
        #[arg(short, long)]
        follow: bool,
    },
    /// Show all that a run and its descendants changed, by tools, commands and merges
    Diff { run: String },
    /// Take those changes back, sparing files that have changed since
    Undo { run: String },
    /// Print who approved, rejected or answered what, when and why, as JSON lines
    Audit {
        /// Only this run's tree
        run: Option<String>,
    },
    /// Cancel a run and its descendants, or `all`
    Kill { run: String },
    /// Delete ended runs, sparing those that can be resumed
    Prune {
        /// Only those that ended at least this long ago, such as 30d, or 0s for all
        #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
        older_than: Option<Duration>,
        /// Also delete sessions and chats, which could be continued
        #[arg(long)]
        sessions: bool,
    },
}
