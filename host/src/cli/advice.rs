//! The library's errors, with what to type next.

use std::path::Path;

use host::{Error, InteractionKind, RunId, Runs, StateError};

pub fn explain(error: &Error) -> String {
    match error {
        Error::State(error) => explain_state(error) + &error.open_interactions(),
        Error::UnknownSkill(error) => format!("--skill: {error}"),
        Error::Store(error) if error.is_permanent() => format!("{error}, or choose another with --store"),
        _ => error.to_string(),
    }
}

/// As it is typed in this folder.
pub fn resume_command(id: &RunId, runs: &Runs) -> String {
    let default = std::fs::canonicalize(".host/runs.db").ok();
    let other = runs.path().filter(|path| default.as_deref() != Some(path)).map(Path::to_string_lossy);
    let flag = other.map(|path| format!(" --store {}", shlex::try_quote(&path).unwrap_or_default()));
    format!("host resume {id}{}", flag.unwrap_or_default())
}

fn explain_state(error: &StateError) -> String {
    let advice = match error {
        StateError::UnknownRun { store, .. } => {
            let store = store.as_deref().unwrap_or("memory".as_ref()).display();
            return format!("{error} in {store}; see `host runs list`, or name another --store");
        }
        StateError::WrongAnswer { interaction, kind, .. } => {
            let flag = if *kind == InteractionKind::Question { "--answer TEXT" } else { "--approve" };
            return format!("{interaction} takes {flag} or --reject");
        }
        StateError::ResumeOfChild { root, .. } => format!("resume its root: host resume {root}"),
        StateError::SessionOfChild { root, .. } => format!("continue its root with --session {root}"),
        StateError::StillRunning { .. } => "try again when it has ended".into(),
        StateError::RunningElsewhere { run } => format!("wait for it, or `host runs kill {run}`"),
        StateError::StillStopping { run } => format!("look at it with `host runs show {run}`"),
        StateError::HasEnded { run, .. } => format!("see it with `host runs show {run}`"),
        StateError::SessionBusy { .. } => "wait for it to end".into(),
        StateError::SessionUnfinished { run, .. } => {
            format!("resume it with `host resume {run}`, or end it with `host runs kill {run}`")
        }
        StateError::NotWaiting { .. } => "resume it without one".into(),
        StateError::SeveralWaiting { .. } => "choose one with --interaction".into(),
        _ => return error.to_string(),
    };
    format!("{error}; {advice}")
}
