//! `host labels`.

use anyhow::Result;
use host::text::one_line;
use host::{Labels, Runner};
use host_core::text::count;
use serde_json::json;

use super::Exit;
use super::args::LabelsCommand;
use super::options::Global;
use super::output::{note, print, print_json};

pub fn labels(runner: &Runner, command: LabelsCommand, global: &Global) -> Result<Exit> {
    match command {
        LabelsCommand::List => {
            let files = runner.file_labels()?;
            if global.json {
                print_json(&files)?;
            } else if files.is_empty() {
                note("No file has a label.");
            }
            for (path, labels) in files.iter().filter(|_| !global.json) {
                let lines: String =
                    lines(labels).map(|(label, source)| format!("  {label}: {source}\n")).collect();
                print(&format!("{}\n{lines}", one_line(&path.to_string_lossy(), 4096)))?;
            }
        }
        LabelsCommand::Clear { paths } => {
            let cleared: usize =
                paths.iter().map(|path| runner.clear_file_labels(path)).sum::<Result<_, _>>()?;
            if global.json {
                print_json(&json!({"cleared": cleared}))
            } else {
                print(&format!("cleared {}", count(cleared as u64, "path")))
            }?;
        }
    }
    Ok(Exit::Completed)
}

/// Each source after its label's name, safe to print.
pub fn lines(labels: &Labels) -> impl Iterator<Item = (&'static str, String)> {
    labels.sources().map(|(label, source)| (label, one_line(&source.to_string(), 600)))
}
