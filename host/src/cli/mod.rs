//! The command line. It runs agents through the library's public API. Data goes to stdout and all else to stderr.

mod advice;
mod args;
mod ask;
mod changes;
mod chat;
mod check;
mod doctor;
mod init;
mod input;
mod labels;
mod markdown;
mod mcp;
mod options;
mod output;
mod plugin;
mod progress;
mod rules;
mod run;
mod runs;
mod serve;
mod store;
mod templates;
mod users;
mod watcher;

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use args::{AgentArgs, Cli, Command, McpCommand};
use clap::{CommandFactory, Parser};
use host::{Builder, Error, Runner, Runs};
use options::{DEFAULT_CONFIG, Global};

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Completed = 0,
    Failed = 1,
    Usage = 2,
    Waiting = 3,
    Cancelled = 130,
}

pub fn main() -> ExitCode {
    host_wasm::compile_apart();
    let cli = Cli::parse();
    let level = std::env::var("HOST_LOG").ok().and_then(|level| level.parse::<tracing::Level>().ok());
    let logs = tracing_subscriber::fmt()
        .with_max_level(level.unwrap_or(tracing::Level::INFO))
        .with_writer(io::stderr);
    match cli.command {
        Some(Command::Serve { .. }) => logs.json().flatten_event(true).init(),
        _ if level.is_some() => logs.init(),
        _ => {}
    }
    host_wasm::on_compile(progress::show_compile);
    // Each live child holds a connection, and the usual soft limit is 1,024.
    let _ = host_linux::raise_limit(host_linux::Resource::Nofile);

    let result = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        // On a worker, so that an event doesn't have to wake another thread.
        let result = runtime.block_on(runtime.spawn(dispatch(cli)));
        // A compile or a scan that nobody waits for any more must not hold up the exit.
        runtime.shutdown_background();
        result?
    });
    ExitCode::from(result.unwrap_or_else(|error| report(&error)) as u8)
}

async fn dispatch(Cli { command, global }: Cli) -> Result<Exit> {
    let command = match command {
        Some(command) => command,
        None if Path::new(DEFAULT_CONFIG).exists() => {
            Cli::parse_from(["host", "chat"]).command.expect("it names one")
        }
        None => {
            output::note(&format!(
                "{}\nThere is no {DEFAULT_CONFIG} here. `host init` writes one.",
                Cli::command().render_help()
            ));
            return Ok(Exit::Usage);
        }
    };
    match command {
        Command::Init { dir } => init::init(&dir),
        Command::Schema => printed(&serde_json::to_string_pretty(&host_config::json_schema())?),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "host", &mut script);
            printed(&String::from_utf8(script)?)
        }
        Command::Run { agent, task, turn } => {
            let runner = builder(agent, &global).verify(turn.verify.clone()).build()?;
            if task.prompt.is_some() || !io::stdin().is_terminal() {
                return run::run(&runner, task, turn, &global).await;
            }
            if !task.attachments.is_empty() {
                return Err(Error::Request("--attach goes with -p; in a chat, write @FILE".into()).into());
            }
            if task.output_schema.is_some() {
                return Err(Error::Request("--output-schema goes with -p, or with piped input".into()).into());
            }
            chat::chat(&runner, turn, &global).await
        }
        Command::Chat { agent, turn } => {
            chat::chat(&builder(agent, &global).verify(turn.verify.clone()).build()?, turn, &global).await
        }
        Command::Check(agent) => check::check(&builder(agent, &global).build()?, &global).await,
        Command::Doctor { config, env_file } => doctor::doctor(config, env_file, &global).await,
        Command::Resume(args) => run::resume(&stored_runs(&global)?, args, &global).await,
        Command::Replay { run } => run::replay(&stored_runs(&global)?, &run, &global).await,
        Command::Mcp { command, agent, unattended, relay_approvals } => match command {
            None => mcp::serve(builder(agent, &global).build()?, unattended, relay_approvals).await,
            Some(McpCommand::Login { server, agent }) => {
                mcp::log_in(&builder(agent, &global).build()?, &server).await
            }
            Some(McpCommand::Logout { server, agent }) => {
                mcp::log_out(&builder(agent, &global).build()?, &server)
            }
        },
        Command::Labels { command, config } => {
            labels::labels(&Runner::builder(config).build()?, command, &global)
        }
        Command::Rules(command) => rules::rules(command, &global).await,
        Command::Serve { agent, service } => {
            serve::serve(builder(agent, &global).build()?, service, global.json).await
        }
        Command::Users(command) => users::users(command, &global).await,
        Command::Workers => store::workers(&stored_runs(&global)?, &global).await,
        Command::Store(command) => store::store(command, &global).await,
        Command::Plugin(command) => plugin::plugin(command, &global).await,
        Command::Runs(command) => runs::runs(command, &global).await,
    }
}

fn printed(text: &str) -> Result<Exit> {
    output::print(text)?;
    Ok(Exit::Completed)
}

fn builder(agent: AgentArgs, global: &Global) -> Builder {
    Runner::builder(agent.config)
        .model(agent.model)
        .max_cost(agent.max_cost)
        .env_file(agent.env_file)
        .store(global.store.clone())
}

fn stored_runs(global: &Global) -> Result<Runs, Error> {
    let place =
        global.store.as_ref().map_or("in this folder".into(), |path| format!("at {}", path.display()));
    Runs::open(global.store.clone())?
        .ok_or_else(|| Error::Request(format!("there is no store {place}; name it with --store")))
}

fn report(error: &anyhow::Error) -> Exit {
    // The reader of a pipe, such as `head`, has had enough.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return Exit::Failed;
    }
    let Some(error) = error.downcast_ref::<Error>() else {
        output::note(&format!("error: {error:#}"));
        return Exit::Failed;
    };
    output::note(&format!("error: {}", advice::explain(error)));
    if error.is_callers() { Exit::Usage } else { Exit::Failed }
}
