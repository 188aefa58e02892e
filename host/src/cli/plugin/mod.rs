//! `host plugin`.

mod build;
mod inspect;
mod install;
mod language;
mod scaffold;
mod test;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use host::{Runner, Standalone};
use language::Language;
use serde_json::{Map, Value};

use super::Exit;
use super::input::{Input, Wait};
use super::options::{DEFAULT_CONFIG, Global, TurnArgs};
use super::output::{note, print, print_json};

#[derive(Subcommand)]
pub enum PluginCommand {
    /// Write a small working sub-agent, with a tool, a prompt and a test
    New {
        dir: PathBuf,
        #[arg(long, value_enum, default_value = "rust")]
        lang: Language,
    },
    /// Build a plugin's folder to DIR/plugin.wasm
    Build {
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
    /// Show a plugin's manifest, tools, imports and digest, before you trust it
    Inspect {
        /// A built-in, a .wasm file, a folder with plugin.wasm, or oci://…
        plugin: String,
        /// Also show what it would be granted as a child of this agent
        #[arg(value_name = "agent.yaml")]
        config: Option<PathBuf>,
    },
    /// Run one of a plugin's tools in its sandbox, with no model
    Call {
        #[command(flatten)]
        target: Target,
        tool: String,
        /// Its arguments
        #[arg(default_value = "{}", value_name = "JSON")]
        arguments: String,
    },
    /// Run a plugin as a sub-agent, with no parent and no YAML
    Run {
        #[command(flatten)]
        target: Target,
        /// The task
        #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
        prompt: String,
        /// Wait for the end of piped input, however long it is silent
        #[arg(long)]
        stdin: bool,
        #[arg(long, value_name = "PROVIDER/NAME")]
        model: String,
        /// Read variables that the environment lacks from this file
        #[arg(long, value_name = "FILE")]
        env_file: Option<PathBuf>,
        /// Deny what would wait for a person, and go on
        #[arg(long)]
        unattended: bool,
    },
    /// Run DIR/plugin.wasm against the scripted cases in DIR/tests.yaml
    Test {
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
    /// Publish a plugin to a registry, with Docker's credentials, and print the reference that pins it
    Push {
        /// A .wasm file, or a folder with plugin.wasm
        plugin: String,
        #[arg(value_name = "oci://REGISTRY/NAME:TAG")]
        reference: String,
    },
    /// Fetch a plugin from a registry, and print the reference that pins it
    Pull {
        #[arg(value_name = "oci://REGISTRY/NAME:TAG")]
        reference: String,
    },
    /// Show what a plugin may do, and add it to an agent's config, pinned
    Add {
        /// oci://REGISTRY/NAME:TAG, a .wasm file, or a folder with plugin.wasm
        plugin: String,
        #[arg(value_name = "agent.yaml", default_value = DEFAULT_CONFIG)]
        config: PathBuf,
        /// What to call it
        #[arg(long)]
        name: Option<String>,
        /// Give the agent its tools, in place of a sub-agent
        #[arg(long)]
        tools: bool,
        /// Its settings
        #[arg(long, value_name = "JSON", value_parser = settings)]
        settings: Option<Map<String, Value>>,
    },
    /// Pin a newer build of a plugin that has been added, and show what has widened
    Upgrade {
        /// Its name, to follow its tag, or oci://REGISTRY/NAME:TAG
        plugin: String,
        #[arg(value_name = "agent.yaml", default_value = DEFAULT_CONFIG)]
        config: PathBuf,
        /// Go ahead even if it asks for more than before
        #[arg(short, long)]
        yes: bool,
    },
}

fn settings(text: &str) -> Result<Map<String, Value>, String> {
    serde_json::from_str(text)
        .map_err(|error| format!("{error}; write a JSON object, like '{{\"limit\": 5}}'"))
}

#[derive(Args)]
pub struct Target {
    /// A built-in, a .wasm file, a folder with plugin.wasm, or oci://…
    plugin: String,
    /// The folder that it may read
    #[arg(long, default_value = ".", value_name = "DIR")]
    workspace: PathBuf,
    /// Let it change files in that folder
    #[arg(long)]
    allow_writes: bool,
    /// Let it run sandboxed commands without asking
    #[arg(long)]
    allow_commands: bool,
    /// Let it reach this host, such as docs.rs or 127.0.0.1:8080
    #[arg(long = "allow-host", value_name = "HOST")]
    hosts: Vec<String>,
    /// Let it delegate to the built-in sub-agents
    #[arg(long)]
    allow_subagents: bool,
    /// Its settings, as in a child's file
    #[arg(long, value_name = "JSON", value_parser = settings)]
    settings: Option<Map<String, Value>>,
}

impl Target {
    async fn standalone(self) -> Result<Standalone> {
        Ok(standalone(&self.plugin)
            .await?
            .workspace(self.workspace)
            .allow_writes(self.allow_writes)
            .allow_commands(self.allow_commands)
            .allow_subagents(self.allow_subagents)
            .settings(self.settings)
            .network(self.hosts)?)
    }
}

/// A bare name is a built-in's, unless there is none such and a folder has it.
async fn standalone(plugin: &str) -> Result<Standalone> {
    if plugin.starts_with(host_config::OCI_SCHEME) {
        return Ok(Standalone::new(Standalone::pull(plugin).await?));
    }
    let is_folder = !host_wasm::is_builtin_name(plugin) && PathBuf::from(plugin).is_dir();
    let built = PathBuf::from(plugin).join(build::OUTPUT);
    Ok(Standalone::new(if is_folder { built.to_string_lossy() } else { plugin.into() }))
}

pub async fn plugin(command: PluginCommand, global: &Global) -> Result<Exit> {
    match command {
        PluginCommand::New { dir, lang } => scaffold::new(&dir, lang)?,
        PluginCommand::Build { dir } => build::build(&dir).await?,
        PluginCommand::Inspect { plugin, config } => {
            let parent = config.map(|config| Runner::builder(config).build()).transpose()?;
            let inspection = standalone(&plugin).await?.inspect(parent.as_ref()).await?;
            inspect::warn_of_unknown_capabilities(&inspection);
            if global.json { print_json(&inspection) } else { print(&inspect::describe(&inspection)) }?;
        }
        PluginCommand::Call { target, tool, arguments } => {
            let outcome = target.standalone().await?.call(&tool, &arguments).await?;
            show_guest_output(&outcome.output);
            match (global.json, &outcome.error) {
                (true, _) => print_json(&outcome)?,
                (_, Some(error)) => note(error),
                (_, None) => print(&outcome.text)?,
            }
            if outcome.error.as_ref().is_some_and(|error| error.contains("permissions.writes is deny")) {
                note("To let it write, add --allow-writes.");
            }
            return Ok(if outcome.error.is_some() { Exit::Failed } else { Exit::Completed });
        }
        PluginCommand::Run { target, prompt, stdin, model, env_file, unattended } => {
            let runner = target
                .standalone()
                .await?
                .runner(model)
                .env_file(env_file)
                .store(global.store.clone())
                .build()?;
            let input = Input::read(if stdin { Wait::ForTheEnd } else { Wait::WhileItFlows }).await?;
            let watcher = super::watcher::Watcher::new(global, unattended)?;
            let mut task = watcher
                .task(prompt, &TurnArgs { session: None, skills: Vec::new(), unattended, verify: None });
            task.input = Some(input.text().into());
            let run = runner.run(task).await?;
            let id = run.id().clone();
            let runs = runner.runs()?;
            let exit = watcher.finish(run, &runs).await?;
            show_guest_output(&runs.guest_output(&id).await?);
            return Ok(input.judge(exit));
        }
        PluginCommand::Test { dir } => return test::test(&dir, global).await,
        PluginCommand::Push { plugin, reference } => {
            print_pin(&standalone(&plugin).await?.push(&reference).await?, global)?
        }
        PluginCommand::Add { plugin, config, name, tools, settings } => {
            install::add(&config, install::Addition { plugin, name, as_tools: tools, settings }).await?
        }
        PluginCommand::Upgrade { plugin, config, yes } => {
            return install::upgrade(&config, &plugin, yes).await;
        }
        PluginCommand::Pull { reference } => {
            let pinned = Standalone::pull(&reference).await?;
            // This refuses what is no plugin, and compiles it before a run has to wait for that.
            Standalone::new(&pinned).inspect(None).await?;
            print_pin(&pinned, global)?
        }
    }
    Ok(Exit::Completed)
}

fn print_pin(reference: &str, global: &Global) -> std::io::Result<()> {
    if global.json { print_json(&serde_json::json!({"plugin": reference})) } else { print(reference) }
}

fn show_guest_output(output: &str) {
    if !output.is_empty() {
        note(&format!("The plugin's output:\n{}", super::output::quoted(output).trim_end()));
    }
}
