//! The chat's slash commands.

use std::collections::BTreeSet;

use host::text::{one_line, suggest};
use host::{Error, Run, RunId, RunInfo, Usage};
use host_core::text::count;

use super::Chat;
use crate::cli::output::{note, width};
use crate::cli::runs::log_lines;

const HELP: &str = include_str!("help.txt");

/// The commands' names, each with its slash.
pub fn names() -> impl Iterator<Item = &'static str> {
    HELP.lines()
        .filter_map(|line| line.split(' ').next())
        .filter(|word| word.starts_with('/') && *word != "/SKILL")
}

pub fn new_session_name() -> String {
    format!("chat-{:08x}", fastrand::u32(..))
}

impl Chat<'_> {
    /// Gives the turn, if the command started one.
    pub(super) async fn command(&mut self, line: &str) -> Result<Option<Run>, Error> {
        let mut usage = self.usage;
        usage += self.turn_usage;
        note(&match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["/help"] => HELP.trim_end().into(),
            ["/skills"] => self.skills()?,
            ["/model"] => {
                let aliases: String =
                    self.runner.model_aliases().map(|alias| format!(", or {alias}")).collect();
                format!(
                    "The model is {}. /model takes PROVIDER/NAME{aliases}.",
                    self.session.runner().model()
                )
            }
            ["/model", name] => {
                self.session.set_model(name).await?;
                format!("From the next turn on, every agent uses {}.", self.session.runner().model())
            }
            ["/clear"] => {
                let name = new_session_name();
                self.session.restart(&name).await?;
                (self.turns, self.usage) = (Vec::new(), Usage::default());
                format!("This is a new conversation.{}", self.way_back(&name))
            }
            ["/compact", ref focus @ ..] => {
                let turn = self.session.compact(&focus.join(" ")).await?;
                note("Compacting…");
                return Ok(Some(turn));
            }
            ["/diff"] => return self.diff(false).await.map(|()| None),
            ["/diff", "all"] => return self.diff(true).await.map(|()| None),
            ["/undo"] => self.undo().await?,
            ["/usage"] => {
                format!(
                    "{}: {usage} ({} in, {} out)",
                    count(self.turns.len() as u64, "turn"),
                    usage.input_tokens,
                    usage.output_tokens
                )
            }
            ["/queue", ref words @ ..] => {
                let settings = self.session.settings();
                *settings = if words == ["reset"] {
                    self.runner.queue_settings().clone()
                } else {
                    settings.amended(words).map_err(Error::Request)?
                };
                format!("queue: {settings}")
            }
            ["/subagents", "spawn", agent, ref task @ ..] if !task.is_empty() => {
                return self.session.spawn(agent, &task.join(" ")).await;
            }
            ["/subagents"] | ["/subagents", "list"] => listing(&self.session.children().await?),
            ["/subagents", "log", name] => {
                let child = self.subagent(name).await?;
                self.runs.log(&child, 0).await?.iter().map(|entry| log_lines(entry, name)).collect()
            }
            ["/subagents", "kill", name] => {
                let all = self.session.children().await?.into_iter().map(|child| child.run_id);
                let mut killed = 0u32;
                for child in if name == "all" { all.collect() } else { vec![self.subagent(name).await?] } {
                    killed += u32::from(self.runs.kill(&child).await?);
                }
                format!("killed {}", count(killed, "sub-agent"))
            }
            [name, ..] if names().any(|known| known == name) => HELP
                .lines()
                .filter(|usage| usage.split(' ').next() == Some(name))
                .collect::<Vec<_>>()
                .join("\n"),
            ref words => {
                let all = self.all_commands()?;
                let name = one_line(words.first().unwrap_or(&""), 80);
                format!("{name} is not a command; {}", suggest(&name, all.iter().map(String::as_str)))
            }
        });
        Ok(None)
    }

    /// The skills too.
    pub(super) fn all_commands(&self) -> Result<Vec<String>, Error> {
        let skills = self.runner.skills()?.into_iter().map(|skill| format!("/{}", skill.name));
        Ok(names().map(String::from).chain(skills).collect::<BTreeSet<_>>().into_iter().collect())
    }

    fn skills(&self) -> Result<String, Error> {
        let skills = self.runner.skills()?.into_iter();
        let lines: Vec<_> = skills
            .map(|skill| one_line(&format!("/{}: {}", skill.name, skill.description), width()))
            .collect();
        Ok(if lines.is_empty() { "This agent has no skills.".into() } else { lines.join("\n") })
    }

    async fn subagent(&self, wanted: &str) -> Result<RunId, Error> {
        if let Some(child) = self.session.child(wanted).await? {
            return Ok(child.run_id);
        }
        let all = listing(&self.session.children().await?);
        Err(Error::Request(format!("there is no sub-agent {}.\n{all}", one_line(wanted, 80))))
    }
}

fn listing(children: &[RunInfo]) -> String {
    let line = |(number, info): (usize, &RunInfo)| {
        let name = info.name.as_ref().unwrap_or(&info.agent);
        format!("{number:>3}  {}  {:16}  {name}: {}", info.run_id, info.status.to_string(), info.description)
    };
    if children.is_empty() {
        "There are no sub-agents yet.".into()
    } else {
        (1..).zip(children).map(line).collect::<Vec<_>>().join("\n")
    }
}
