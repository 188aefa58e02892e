//! `host plugin new`.

use std::path::Path;

use anyhow::{Context, Result};
use host::Error;

use super::Language;
use crate::cli::output::note;

pub fn new(dir: &Path, language: Language) -> Result<()> {
    let is_empty =
        |mut entries: std::fs::ReadDir| entries.all(|entry| entry.is_ok_and(|e| e.file_name() == ".git"));
    if dir.exists() && !dir.read_dir().is_ok_and(is_empty) {
        return Err(Error::Request(format!("{} is in use; name a new or empty folder", dir.display())).into());
    }
    let absolute = std::path::absolute(dir)?;
    let name = absolute.file_name().unwrap_or_default().to_string_lossy();
    if let Some(rule) = broken_rule(&name) {
        return Err(
            Error::Request(format!("the folder's name, `{name}`, becomes the plugin's; {rule}")).into()
        );
    }

    language
        .write_templates(dir, &name)
        .and_then(|()| language.write_missing_kit(dir))
        .with_context(|| format!("{} can't be written", dir.display()))?;
    let dir = dir.to_string_lossy();
    let dir = shlex::try_quote(&dir)?;
    note(&format!("Wrote the plugin {name}. Next:\n  host plugin build {dir}\n  host plugin test {dir}"));
    Ok(())
}

fn broken_rule(name: &str) -> Option<&'static str> {
    if !host::text::is_identifier(name) || !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        return Some("start it with a letter, and use only letters, digits, `_` and `-`");
    }
    host_wasm::is_builtin_name(name).then_some("choose one that no built-in has")
}
