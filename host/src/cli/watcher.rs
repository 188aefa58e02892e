//! Follows runs for the person: shows their events, asks their questions, and hears Ctrl-C.

use std::io;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::OptionFuture;
use host::*;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::Exit;
use super::advice::resume_command;
use super::ask::{Terminal, describe, describe_rule};
use super::options::{Global, TurnArgs};
use super::output::{note, note_as_is, print, print_json, quoted};
use super::progress::Progress;

const REDRAW_INTERVAL: Duration = Duration::from_millis(100);

pub struct Watcher {
    json: bool,
    pub attendance: Attendance,
    terminal: Option<Terminal>,
    interrupts: Signal,
}

impl Watcher {
    pub fn new(global: &Global, unattended: bool) -> io::Result<Self> {
        let terminal = Terminal::open().filter(|_| !global.json);
        let attendance = match terminal {
            _ if unattended => Attendance::Unattended,
            Some(_) => Attendance::Present,
            None => Attendance::Away,
        };
        Ok(Self { json: global.json, attendance, terminal, interrupts: signal(SignalKind::interrupt())? })
    }

    pub fn task(&self, prompt: String, turn: &TurnArgs) -> Task {
        let mut task = Task::new(prompt);
        task.session = turn.session.clone();
        task.skills = turn.skills.clone();
        task.attendance = self.attendance;
        task
    }

    pub async fn interrupted(&mut self) {
        self.interrupts.recv().await;
    }

    pub async fn finish(mut self, mut run: Run, runs: &Runs) -> Result<Exit> {
        let id = run.id().clone();
        loop {
            let outcome = self.follow(run, Progress::new(self.json)).await?;
            match self.resume_if_answered(&id, runs).await? {
                Some(next) => run = next,
                None => return self.report(&id, &outcome, runs),
            }
        }
    }

    /// For a run that another process works on.
    pub async fn wait_for(mut self, id: &RunId, runs: &Runs) -> Result<Exit> {
        loop {
            while runs.is_running(id).await? {
                tokio::select! {
                    () = tokio::time::sleep(REDRAW_INTERVAL) => {}
                    _ = self.interrupts.recv() => return Ok(Exit::Cancelled),
                }
            }
            if let Some(run) = self.resume_if_answered(id, runs).await? {
                return self.finish(run, runs).await;
            }
            match runs.outcome(id).await? {
                Some(outcome) => {
                    if self.json {
                        print_json(&Event {
                            kind: EventKind::RunEnd(outcome.clone()),
                            run_id: id.clone(),
                            child: None,
                        })?;
                    }
                    return self.report(id, &outcome, runs);
                }
                None if runs.is_running(id).await? => {}
                None => anyhow::bail!("the process of {id} has died; resume it with `host resume {id}`"),
            }
        }
    }

    /// An answer from elsewhere may have come just as the run came to rest.
    async fn resume_if_answered(&self, id: &RunId, runs: &Runs) -> Result<Option<Run>> {
        if !runs.has_answer(id).await.unwrap_or(false) {
            return Ok(None);
        }
        let mut resume = Resume::default();
        resume.attendance = self.attendance;
        match runs.resume(id, resume).await {
            // Whoever answered has been quicker.
            Err(Error::State(_)) => Ok(None),
            resumed => Ok(Some(resumed?)),
        }
    }

    fn report(&self, id: &RunId, outcome: &Outcome, runs: &Runs) -> Result<Exit> {
        if outcome.status == Status::Completed && !self.json {
            print(&outcome.text)?;
        } else if outcome.status != Status::Completed && !outcome.text.is_empty() {
            note_as_is(&format!("Its last words:\n{}", quoted(&outcome.text)));
        }
        Ok(explain(id, outcome, runs))
    }

    pub async fn follow(&mut self, mut run: Run, mut progress: Progress) -> Result<Outcome> {
        let control = run.control();
        let terminal = self.terminal.as_ref();
        let mut redraws = tokio::time::interval(REDRAW_INTERVAL);
        let mut asking = None;
        let mut asker = None;
        let mut interrupted = false;
        let mut written = Ok(());
        loop {
            tokio::select! {
                event = run.next_event() => {
                    let Some(event) = event else { break };
                    match (&event.kind, terminal) {
                        (EventKind::Interaction { interaction, .. }, Some(terminal)) if self.attendance == Attendance::Present => {
                            progress.hold();
                            let interaction = interaction.clone();
                            asking = Some(Box::pin(async move { (terminal.ask(&interaction).await, interaction.id) }));
                            asker = Some(event.run_id.clone());
                        }
                        // Killed or answered from elsewhere, so its question is void.
                        (EventKind::SubAgentEnd(_) | EventKind::Answered { .. }, _) if asker.as_ref() == Some(&event.run_id) => {
                            asking = None;
                            progress.release();
                        }
                        _ => {}
                    }
                    // If nobody reads the events any more, the run still ends in good order.
                    written = written.and_then(|()| progress.show(&event)).inspect_err(|_| control.cancel());
                }
                Some((answer, id)) = OptionFuture::from(asking.as_mut()) => {
                    asking = None;
                    asker = None;
                    progress.release();
                    match answer {
                        Some(answer) => control.answer(&id, answer).unwrap_or_else(|error| note(&error.to_string())),
                        None => {
                            self.attendance = Attendance::Away;
                            control.leave();
                        }
                    }
                }
                _ = redraws.tick(), if progress.is_live() => progress.redraw(),
                _ = self.interrupts.recv() => {
                    if std::mem::replace(&mut interrupted, true) {
                        std::process::exit(Exit::Cancelled as i32);
                    }
                    control.cancel();
                }
            }
        }
        progress.finish();
        written?;
        Ok(run.outcome().await)
    }
}

/// Says why a run did not complete, and the exact command that takes it further.
pub fn explain(id: &RunId, outcome: &Outcome, runs: &Runs) -> Exit {
    let resume = resume_command(id, runs);
    for interaction in &outcome.interactions {
        let which = if outcome.interactions.len() > 1 {
            format!(" --interaction {}", interaction.id)
        } else {
            String::new()
        };
        let word = if interaction.kind == InteractionKind::Question { "--answer TEXT" } else { "--approve" };
        note_as_is(&format!("\n{}", describe(interaction, false)));
        note(&format!(
            "The run is waiting. Resume it with one of:\n  {resume}{which} {word}\n  {resume}{which} --reject [--reason TEXT]"
        ));
        if let Some(rule) = &interaction.rule {
            let project =
                if interaction.accepts(&Answer::Always(RuleScope::Project)) { "|project" } else { "" };
            note(&format!("With --approve, --always session{project} also allows {}.", describe_rule(rule)));
        }
    }
    if !outcome.denied.is_empty() {
        note(&format!("Denied, since nobody could be asked:\n  {}", outcome.denied.join("\n  ")));
    }
    match (outcome.status, &outcome.error) {
        (Status::Cancelled, _) => note("cancelled"),
        (status, Some(cause)) => note(&format!("{status}: {cause}")),
        _ => {}
    }
    match outcome.status {
        Status::Completed => Exit::Completed,
        Status::Waiting => {
            if outcome.interactions.is_empty() {
                note(&format!("The child that was waiting has been killed. Resume with:\n  {resume}"));
            }
            Exit::Waiting
        }
        Status::Cancelled => Exit::Cancelled,
        _ => {
            if outcome.resumable {
                note(&format!("Once that is fixed, resume with:\n  {resume}"));
            }
            Exit::Failed
        }
    }
}
