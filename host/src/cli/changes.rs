//! `host runs diff` and `undo`.

use std::io::{self, IsTerminal};

use anyhow::Result;
use host::text::{one_line, visible};
use host::{RunId, Runs, Undo};

use super::Exit;
use super::options::Global;
use super::output::{note, print, print_json, stream_as_is};

pub async fn diff(runs: &Runs, id: &RunId, global: &Global) -> Result<()> {
    let changes = runs.changes(id).await?;
    if global.json {
        return Ok(print_json(&changes)?);
    }
    // A saved diff must keep the line ends, to apply.
    let line_end = if io::stdout().is_terminal() { "\\r\n" } else { "\r\n" };
    for file in &changes.files {
        stream_as_is(&file.diff.split("\r\n").map(visible).collect::<Vec<_>>().join(line_end))?;
        stream_as_is(if file.diff.ends_with('\n') { "" } else { "\n" })?;
    }
    for what in &changes.other {
        note(&format!("Not shown: {what}."));
    }
    if changes.files.is_empty() && changes.other.is_empty() {
        note("No change is recorded for it.");
    }
    Ok(())
}

pub async fn undo(runs: &Runs, id: &RunId, global: &Global) -> Result<Exit> {
    let undo = runs.undo(id).await?;
    let exit = if undo.spared.is_empty() { Exit::Completed } else { Exit::Failed };
    if global.json {
        print_json(&undo)?;
        return Ok(exit);
    }
    let (files, rest) = describe_undo(&undo);
    files.iter().try_for_each(|line| print(line))?;
    rest.iter().for_each(|line| note(line));
    if undo.restored.is_empty() && undo.spared.is_empty() {
        note("No file was left to restore.");
    }
    Ok(exit)
}

/// A line for each file, and one for each thing that can't be taken back.
pub fn describe_undo(undo: &Undo) -> (Vec<String>, Vec<String>) {
    let restored = undo.restored.iter().map(|path| format!("restored {}", one_line(path, 4096)));
    let spared =
        undo.spared.iter().map(|file| format!("spared {}: {}", one_line(&file.path, 4096), file.reason));
    (restored.chain(spared).collect(), undo.other.iter().map(|what| format!("Not undone: {what}.")).collect())
}
