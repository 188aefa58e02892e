//! `host init`.

mod files;
mod hooks;
mod lead;
mod permissions;
mod settings;
mod takeover;
mod yaml;

use std::path::Path;

use anyhow::{Context, Result};
use host::Error;
use host::text::one_line;
use host_config::{Env, default_model, default_models};
use takeover::Takeover;

use super::options::DEFAULT_CONFIG;
use super::output::note;
use super::{Exit, templates};

const STARTER: &str = "agent";

pub fn init(dir: &Path) -> Result<Exit> {
    let (model, need) = match default_models().find(|model| host_model::is_set_up(model, &Env::default())) {
        Some(model) => (model.to_string(), "uses"),
        None => (default_model().to_string(), "needs a key for"),
    };
    let takeover = [".claude", ".mcp.json"]
        .iter()
        .any(|name| dir.join(name).exists())
        .then(|| take_over(dir))
        .transpose()?;
    let files: Vec<_> = match &takeover {
        Some(takeover) => vec![(DEFAULT_CONFIG, yaml::of(takeover, &model))],
        None => templates::of(STARTER).map(|(path, text)| (path, fill(text, &model))).collect(),
    };
    let paths: Vec<_> = files.iter().map(|(path, _)| *path).collect();
    let taken: Vec<_> =
        paths.iter().copied().filter(|path| dir.join(path).symlink_metadata().is_ok()).collect();
    if !taken.is_empty() {
        let dir = dir.display();
        let taken = taken.join(", ");
        return Err(Error::Request(format!(
            "{dir} already has {taken}, so nothing was written; name another folder"
        ))
        .into());
    }
    templates::write(dir, files.into_iter())
        .with_context(|| format!("{} can't be written", dir.display()))?;

    if let Some(takeover) = &takeover {
        list("Taken over:", &takeover.taken);
        list("Not taken over:", &takeover.left);
        list("These limits do NOT hold here. Each is also a comment in agent.yaml:", &takeover.lost_limits);
    }
    let mut steps = Vec::new();
    if dir != Path::new(".") {
        steps.push(format!("cd {}", shlex::try_quote(&dir.to_string_lossy())?));
    }
    steps.push("host check   # what each agent may do".into());
    steps.push(format!("host         # a chat, which {need} {model}"));
    steps.extend(
        takeover
            .is_none()
            .then(|| "host run --model script/demo.yaml -p 'Review this folder'   # needs no key".into()),
    );
    note(&format!("Wrote {}. Next:\n  {}", paths.join(", "), steps.join("\n  ")));
    Ok(Exit::Completed)
}

fn take_over(dir: &Path) -> Result<Takeover, Error> {
    let mut takeover = Takeover::new(host_config::real_path(dir));
    files::read(&mut takeover)?;
    settings::read(&mut takeover)?;
    Ok(takeover)
}

fn fill(template: &str, model: &str) -> String {
    let values = [
        ("model", model.into()),
        ("system", lead::system()),
        ("tools", lead::TOOLS.join(", ")),
        ("agents", lead::AGENTS.join(", ")),
    ];
    values.iter().fold(template.into(), |text, (name, value)| text.replace(&format!("{{{{{name}}}}}"), value))
}

fn list(heading: &str, items: &[String]) {
    if !items.is_empty() {
        note(
            &items
                .iter()
                .fold(format!("{heading}\n"), |text, item| format!("{text}  - {}\n", one_line(item, 400))),
        );
    }
}
