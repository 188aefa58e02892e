//! Tool calls as a chat shows them: what each does, what a command printed, and what an edit changed.

use std::collections::HashMap;

use console::{style, truncate_str};
use host::RunId;
use host::text::{clean, one_line};
use host_core::text::count;
use serde_json::Value;
use similar::TextDiff;

use super::board::call_summary;
use crate::cli::output::{quoted, quoted_diff, width};

const MAX_OUTPUT_LINES: usize = 10;
const MAX_EDIT_LINES: usize = 16;
const COMMANDS: [&str; 2] = ["exec_command", "verify"];

type Key = (RunId, String);

#[derive(Default)]
pub struct Calls {
    open: HashMap<Key, Call>,
    /// The call whose heading is the last thing on the screen.
    last: Option<Key>,
}

struct Call {
    heading: String,
    /// `None` once the person has seen it, to approve it.
    edit: Option<String>,
}

/// All that it gives is safe to print as it is.
impl Calls {
    pub fn start(&mut self, key: Key, who: Option<&str>, tool: &str, arguments: &str) -> String {
        let fields: Value = serde_json::from_str(arguments).unwrap_or_default();
        let what = match fields["command"].as_str().filter(|_| COMMANDS.contains(&tool)) {
            Some(command) => format!("$ {}", one_line(command, 300)),
            None => call_summary(tool, arguments),
        };
        let who = who.map(|who| format!("{} ", style(format!("{who}:")).for_stderr().dim()));
        let heading = format!("{} {}{what}", style("●").for_stderr().blue(), who.unwrap_or_default());
        self.open.insert(key.clone(), Call { heading: heading.clone(), edit: edit_of(tool, &fields) });
        self.last = Some(key);
        heading
    }

    pub fn end(&mut self, key: Key, tool: &str, result: Result<&str, &str>) -> Option<String> {
        let call = self.open.remove(&key)?;
        let body = match result {
            Ok(output) | Err(output) if COMMANDS.contains(&tool) => command_output(output),
            Ok(_) => quoted_diff(&call.edit?),
            Err(error) => format!("  {}", style(one_line(error, 400)).for_stderr().red()),
        };
        let heading = (self.last.take() != Some(key)).then(|| call.heading + "\n");
        Some(heading.unwrap_or_default() + body.trim_end())
    }

    /// Its agent has put it to the person.
    pub fn asked(&mut self, run: &RunId) {
        self.open.iter_mut().filter(|((own, _), _)| own == run).for_each(|(_, call)| call.edit = None);
    }

    /// Something else has been printed.
    pub fn interrupt(&mut self) {
        self.last = None;
    }
}

/// Its first line says how the command ended.
fn command_output(output: &str) -> String {
    let output = clean(output);
    let (ending, printed) = output.split_once('\n').unwrap_or((&output, ""));
    let lines: Vec<_> = printed.trim_end().lines().collect();
    let hidden = lines.len().saturating_sub(MAX_OUTPUT_LINES);
    let tail = lines[hidden..].iter().map(|line| fitted(line));
    let shown: Vec<_> = (hidden > 0).then(|| "…".into()).into_iter().chain(tail).collect();
    format!("{}  {}", style(quoted(&shown.join("\n"))).for_stderr().dim(), one_line(ending, 400))
}

fn edit_of(tool: &str, fields: &Value) -> Option<String> {
    let (old, new) = match tool {
        "edit_file" => (fields["old_string"].as_str()?, fields["new_string"].as_str()?),
        "write_file" => ("", fields["content"].as_str()?),
        _ => return None,
    };
    let (old, new): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
    let diff = TextDiff::configure().timeout(std::time::Duration::from_millis(100)).diff_slices(&old, &new);
    let changes =
        diff.grouped_ops(1).concat().into_iter().flat_map(|op| diff.iter_changes(&op).collect::<Vec<_>>());
    let mut lines: Vec<_> =
        changes.map(|change| fitted(&format!("{}{}", change.tag(), change.value()))).collect();
    if let Some(more @ 1..) = lines.len().checked_sub(MAX_EDIT_LINES) {
        lines.truncate(MAX_EDIT_LINES);
        lines.push(format!("… and {}", count(more as u64, "line")));
    }
    Some(lines.join("\n")).filter(|text| !text.is_empty())
}

fn fitted(line: &str) -> String {
    truncate_str(&line.replace('\t', "    "), width().saturating_sub(5).max(20), "…").into()
}
