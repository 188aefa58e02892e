//! A chat's earlier turns: what was said, and what each changed.

use std::fmt::Write;

use console::style;
use host::text::{clean, one_line};
use host::{Changes, Error, FileDiff, Outcome, Status, Turn};
use host_core::text::count;

use super::Chat;
use crate::cli::changes::describe_undo;
use crate::cli::markdown::Markdown;
use crate::cli::output::{note, note_as_is, quoted_diff, seconds, width};

const MAX_TURNS_SHOWN: usize = 10;
const MAX_FILES_SHOWN: usize = 10;

impl Chat<'_> {
    /// For a chat that is taken up again.
    pub(super) async fn show_history(&mut self) -> Result<(), Error> {
        let turns = self.session.turns().await?;
        let hidden = turns.len().saturating_sub(MAX_TURNS_SHOWN);
        if hidden > 0 {
            note(&format!("… after {}", count(hidden as u64, "earlier turn")));
        }
        for Turn { prompt, outcome, .. } in &turns[hidden..] {
            let said = one_line(prompt.split("\n\n").next().unwrap_or_default(), 300);
            let mut markdown = Markdown::new(width());
            let answer = match outcome {
                Some(outcome) if outcome.status == Status::Completed => {
                    markdown.push(&outcome.text) + &markdown.finish()
                }
                Some(outcome) => format!("[{}]\n", outcome.status),
                None => "[unfinished]\n".into(),
            };
            note_as_is(&format!("\n{}\n{answer}", style(format!("> {said}")).for_stderr().bold()));
        }
        turns.iter().filter_map(|turn| turn.outcome.as_ref()).for_each(|outcome| self.usage += outcome.usage);
        self.turns = turns.into_iter().map(|turn| turn.run_id).collect();
        Ok(())
    }

    /// For the last turn: the files that it changed, and what it took.
    pub(super) async fn sum_up(&self, outcome: &Outcome) -> Result<(), Error> {
        let Some(turn) = self.turns.last().filter(|_| !self.global.json) else { return Ok(()) };
        let files = self.runs.changes(turn).await?.files;
        let mut text = String::from("\n");
        for file in files.iter().take(MAX_FILES_SHOWN) {
            let _ = writeln!(text, "  {}  {}", one_line(&file.path, 200), line_counts(file));
        }
        let changed = (!files.is_empty()).then(|| format!("{} changed, ", count(files.len() as u64, "file")));
        let time = seconds(self.runs.show(turn).await?.info.elapsed_ms);
        let _ = write!(text, "{}{}, {time}", changed.unwrap_or_default(), outcome.usage);
        note_as_is(
            &text.lines().map(|line| format!("{}\n", style(line).for_stderr().dim())).collect::<String>(),
        );
        Ok(())
    }

    /// Of the last turn that changed anything, or of `all`.
    pub(super) async fn diff(&self, all: bool) -> Result<(), Error> {
        let mut turns = Vec::<Changes>::new();
        for turn in self.turns.iter().rev() {
            turns.extend(Some(self.runs.changes(turn).await?).filter(still_stand));
            if !all && !turns.is_empty() {
                break;
            }
        }
        if turns.is_empty() {
            note("No turn has changed a file.");
        }
        for changes in turns.iter().rev() {
            changes.files.iter().for_each(|file| note_as_is(&quoted_diff(&file.diff)));
            changes.other.iter().for_each(|what| note(&format!("Not shown: {}.", clean(what))));
        }
        Ok(())
    }

    /// The last turn that changed files and has not been undone.
    pub(super) async fn undo(&mut self) -> Result<String, Error> {
        for turn in self.turns.clone().into_iter().rev() {
            if !still_stand(&self.runs.changes(&turn).await?) {
                continue;
            }
            let undo = self.session.undo(&turn).await?;
            let (files, rest) = describe_undo(&undo);
            if !files.is_empty() || !rest.is_empty() {
                return Ok([files, rest].concat().join("\n"));
            }
        }
        Ok("There is nothing to undo.".into())
    }
}

fn still_stand(changes: &Changes) -> bool {
    !changes.is_undone && (!changes.files.is_empty() || !changes.other.is_empty())
}

fn line_counts(file: &FileDiff) -> String {
    let hunks = || file.diff.lines().skip_while(|line| !line.starts_with("@@"));
    let [added, removed] = ['+', '-'].map(|sign| hunks().filter(|line| line.starts_with(sign)).count());
    format!("+{added} -{removed}")
}
