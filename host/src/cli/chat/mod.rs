//! `host chat`: a run for each turn, all in one session. On a terminal, the person can type at any time.

mod commands;
mod completion;
mod keyboard;
mod mentions;
mod turns;

use std::io::{self, IsTerminal};

use anyhow::Result;
use completion::Completion;
use futures_util::future::OptionFuture;
use host::text::one_line;
use host::*;
use keyboard::{Keyboard, Typed};

use super::Exit;
use super::ask::{describe, how_to_answer, interpret};
use super::options::{Global, TurnArgs};
use super::output::{note, note_as_is};
use super::progress::Progress;
use super::watcher::{Watcher, explain};

const HISTORY_LENGTH: u32 = 200;

struct Chat<'a> {
    runner: &'a Runner,
    global: &'a Global,
    runs: Runs,
    session: Session<'a>,
    /// The runs of this chat.
    turns: Vec<RunId>,
    /// Of the turns that have ended.
    usage: Usage,
    /// Of the steps of the turn that runs.
    turn_usage: Usage,
    current: Option<(Run, Progress)>,
    /// What the next line answers.
    asked: Option<Interaction>,
}

pub async fn chat(runner: &Runner, turn: TurnArgs, global: &Global) -> Result<Exit> {
    let name = turn.session.clone().unwrap_or_else(commands::new_session_name);
    let runs = runner.runs()?;
    let watcher = Watcher::new(global, turn.unattended)?;
    let session = runner.session(&name, watcher.task(String::new(), &turn)).await?;
    let mut chat = Chat {
        runner,
        global,
        runs,
        session,
        turns: Vec::new(),
        turn_usage: Usage::default(),
        usage: Usage::default(),
        current: None,
        asked: None,
    };
    note(&format!(
        "This is a chat with {} on {}; /help lists its commands.{}",
        runner.name(),
        runner.model(),
        chat.way_back(&name)
    ));
    if io::stdin().is_terminal() { chat.converse(watcher).await } else { chat.read_through(watcher).await }
}

impl Chat<'_> {
    fn way_back(&self, session: &str) -> String {
        let words = |_| format!("\nCome back to it with `host chat --session {session}`.");
        self.runs.name().map(words).unwrap_or_default()
    }

    async fn converse(&mut self, mut watcher: Watcher) -> Result<Exit> {
        self.show_history().await?;
        let completion =
            Completion { commands: self.all_commands()?, workspace: self.runner.workspace().into() };
        let mut keyboard = Some(Keyboard::open(self.runs.recent_prompts(HISTORY_LENGTH).await?, completion)?);
        // Once the person has left, what they had already sent is still answered.
        while keyboard.is_some() || self.current.is_some() || !self.session.is_idle() {
            let event = OptionFuture::from(self.current.as_mut().map(|(run, _)| run.next_event()));
            tokio::select! {
                biased;
                Some(typed) = OptionFuture::from(keyboard.as_mut().map(Keyboard::next)) => {
                    let control = self.current.as_ref().map(|(run, _)| run.control());
                    let stays = match typed {
                        Typed::Line(line) => self.take(&line).await?,
                        Typed::Interrupt => {
                            if let Some(control) = &control {
                                control.cancel();
                            }
                            true
                        }
                        Typed::End => false,
                    };
                    if !stays {
                        keyboard = None;
                        if let Some(control) = control {
                            control.leave();
                        }
                    }
                }
                // Until the person leaves, Ctrl-C is a key.
                () = watcher.interrupted(), if keyboard.is_none() => {
                    if let Some((run, progress)) = self.current.take() {
                        run.control().cancel();
                        watcher.follow(run, progress).await?;
                    }
                    return Ok(Exit::Cancelled);
                }
                Some(event) = event => {
                    if let Some(exit) = self.hear(event).await? {
                        return Ok(exit);
                    }
                }
                () = self.session.due() => {
                    // The last turn has ended, and may still have events to show.
                    while self.current.is_some() {
                        let event = OptionFuture::from(self.current.as_mut().map(|(run, _)| run.next_event())).await;
                        if let Some(exit) = self.hear(event.flatten()).await? {
                            return Ok(exit);
                        }
                    }
                    let started = self.session.start_turn().await;
                    self.begin(started.map(Some))?;
                    for (run, _) in self.current.iter().filter(|_| keyboard.is_none()) {
                        run.control().leave();
                    }
                }
            }
        }
        Ok(Exit::Completed)
    }

    /// Piped lines are turns, one after another.
    async fn read_through(&mut self, mut watcher: Watcher) -> Result<Exit> {
        self.turns = self.session.turns().await?.into_iter().map(|turn| turn.run_id).collect();
        loop {
            if let Some((run, progress)) = self.current.take() {
                let id = run.id().clone();
                let outcome = watcher.follow(run, progress).await?;
                self.usage += outcome.usage;
                if let exit @ (Exit::Waiting | Exit::Cancelled) = explain(&id, &outcome, &self.runs) {
                    return Ok(exit);
                }
            } else if !self.session.is_idle() {
                let started = self.session.start_turn().await;
                self.begin(started.map(Some))?;
            } else {
                let line = tokio::task::block_in_place(|| io::stdin().lines().next()).transpose()?;
                if !self.take(line.as_deref().unwrap_or("/exit")).await? {
                    return Ok(Exit::Completed);
                }
            }
        }
    }

    /// Acts on a line. False if the person is leaving.
    async fn take(&mut self, line: &str) -> Result<bool> {
        let text = match line.trim() {
            "" => return Ok(true),
            "/exit" | "/quit" => return Ok(false),
            text if text.starts_with("//") => &text[1..],
            path if mentions::starts_with_path(path) => path,
            command if command.starts_with('/') => {
                let done = self.command_or_skill(command).await;
                return self.begin(done).map(|()| true);
            }
            text => text,
        };
        let (Some(asked), Some((run, _))) = (&self.asked, &self.current) else {
            let sent = self.send(text.into(), text).await;
            return self.begin(sent.map(|()| None)).map(|()| true);
        };
        match interpret(asked, text) {
            Some(answer) => {
                run.control().answer(&asked.id, answer).unwrap_or_else(|error| note(&error.to_string()));
                self.asked = None;
            }
            None => note(&how_to_answer(asked)),
        }
        Ok(true)
    }

    async fn command_or_skill(&mut self, line: &str) -> Result<Option<Run>, Error> {
        let is_ours = commands::names().any(|name| line.split_whitespace().next() == Some(name));
        match if is_ours { None } else { self.runner.expand_skill(line)? } {
            Some(prompt) => self.send(prompt, line).await.map(|()| None),
            None => self.command(line).await,
        }
    }

    /// Only the words that were `typed` can attach a file.
    async fn send(&mut self, text: String, typed: &str) -> Result<(), Error> {
        let mut message = Inbound::new(text);
        message.attachments = mentions::files_in(typed, self.runner.workspace());
        for path in &message.attachments {
            note(&format!("Attaching {}.", one_line(path, 200)));
        }
        self.session.send(message).await.map(|receipt| acknowledge(&receipt))
    }

    /// Follows the run, if one was started. An error that the person can fix doesn't end the chat.
    fn begin(&mut self, started: Result<Option<Run>, Error>) -> Result<()> {
        match started {
            Ok(None) => {}
            Ok(Some(run)) => {
                self.turns.push(run.id().clone());
                self.current = Some((run, Progress::for_chat(self.global.json)));
            }
            Err(error @ (Error::Request(_) | Error::State(_) | Error::Store(_) | Error::Config(_))) => {
                note(&format!("error: {}", super::advice::explain(&error)))
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// Shows an event of the current turn or, for `None`, its end. Gives an exit if the chat can't go on.
    async fn hear(&mut self, event: Option<Event>) -> Result<Option<Exit>> {
        let Some(event) = event else {
            let Some((run, progress)) = self.current.take() else { return Ok(None) };
            progress.finish();
            self.asked = None;
            let id = run.id().clone();
            let outcome = run.outcome().await;
            self.usage += outcome.usage;
            self.turn_usage = Usage::default();
            let exit = explain(&id, &outcome, &self.runs);
            let summed_up = self.sum_up(&outcome).await;
            self.begin(summed_up.map(|()| None))?;
            return Ok(Some(exit).filter(|exit| *exit == Exit::Waiting));
        };
        match &event.kind {
            EventKind::Activity(Activity::StepEnd { usage, .. })
            | EventKind::SubAgentChunk { chunk: Activity::StepEnd { usage, .. }, .. } => {
                self.turn_usage += *usage
            }
            EventKind::Interaction { interaction, .. } if !self.global.json => {
                note_as_is(&format!("{}{}\n", describe(interaction, true), how_to_answer(interaction)));
                self.asked = Some(interaction.clone());
            }
            EventKind::SubAgentEnd(_) | EventKind::Answered { .. } => {
                drop(self.asked.take_if(|asked| asked.asker_run_id == event.run_id))
            }
            _ => {}
        }
        self.current.as_mut().map(|(_, progress)| progress.show(&event)).transpose()?;
        Ok(None)
    }
}

fn acknowledge(receipt: &Receipt) {
    match receipt.mode {
        None => {}
        Some(QueueMode::Steer) => note("The agent reads this before its next step."),
        Some(QueueMode::Interrupt) => note("Stopping, to take this instead."),
        Some(_) => note("Queued for after this turn."),
    }
    for dropped in &receipt.dropped {
        let fate = if receipt.is_summarized { "Cut short" } else { "Dropped" };
        note(&format!("{fate} from the queue: {}", one_line(&dropped.text, 80)));
    }
}
