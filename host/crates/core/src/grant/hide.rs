//! Paths that can't be read, listed or written.

use std::cmp::Ordering;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_secret;

/// One config's rule. Rules never merge, so a child's `!pattern` can't reveal what its parent hid.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Hide {
    /// The workspace that declared the rule, however far a descendant's has been narrowed.
    pub anchor: PathBuf,
    pub rule: HideRule,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HideRule {
    Patterns(Patterns),
    /// `hide_secrets`.
    Secrets,
    /// The same, with `unhide`.
    SecretsExcept(Patterns),
    /// Every `.host` folder, since other runs keep their stores there.
    Stores,
    /// The anchor itself.
    Whole,
}

impl Hide {
    pub fn covers(&self, path: &Path, is_dir: bool) -> bool {
        let Ok(relative) = path.strip_prefix(&self.anchor) else { return false };
        match &self.rule {
            HideRule::Patterns(patterns) => patterns.cover(relative, is_dir),
            HideRule::Secrets | HideRule::SecretsExcept(_) => {
                let mut way = relative.ancestors().take(relative.iter().count()).enumerate();
                way.any(|(height, part)| self.is_secret(part, is_dir || height > 0))
            }
            HideRule::Stores => relative.iter().any(|part| part.eq_ignore_ascii_case(".host")),
            HideRule::Whole => true,
        }
    }

    /// The same for each entry of a folder that is not itself covered. `None` if it covers none.
    pub fn within(&self, folder: &Path) -> Option<impl Fn(&OsStr, bool) -> bool + use<'_>> {
        let relative = match self.rule {
            HideRule::Whole => (self.anchor.parent() == Some(folder)).then(PathBuf::new)?,
            _ => folder.strip_prefix(&self.anchor).ok()?.to_owned(),
        };
        Some(move |name: &OsStr, is_dir| match &self.rule {
            HideRule::Patterns(patterns) => patterns.matcher.matched(relative.join(name), is_dir).is_ignore(),
            HideRule::Secrets | HideRule::SecretsExcept(_) => self.is_secret(&relative.join(name), is_dir),
            HideRule::Stores => name.eq_ignore_ascii_case(".host"),
            HideRule::Whole => self.anchor.file_name() == Some(name),
        })
    }

    fn is_secret(&self, relative: &Path, is_dir: bool) -> bool {
        is_secret(&self.anchor.join(relative))
            && !matches!(&self.rule, HideRule::SecretsExcept(shown) if shown.cover(relative, is_dir))
    }
}

impl HideRule {
    pub fn is_for_secrets(&self) -> bool {
        matches!(self, Self::Secrets | Self::SecretsExcept(_))
    }
}

/// Lines of a .gitignore file.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Patterns {
    pub lines: Arc<[String]>,
    matcher: Arc<Gitignore>,
}

impl Patterns {
    /// As in git, nothing inside a hidden folder can be revealed again.
    fn cover(&self, relative: &Path, is_dir: bool) -> bool {
        let mut paths = relative.ancestors().take_while(|path| !path.as_os_str().is_empty()).enumerate();
        paths.any(|(height, path)| self.matcher.matched(path, is_dir || height > 0).is_ignore())
    }
}

impl TryFrom<Vec<String>> for Patterns {
    type Error = String;

    fn try_from(lines: Vec<String>) -> Result<Self, String> {
        let mut builder = GitignoreBuilder::new(".");
        builder.allow_unclosed_class(false);
        for line in &lines {
            // Git lets these match nothing, which here would leave a secret in view.
            if line.starts_with(['#', '~']) && !line.starts_with("~$")
                || line.split('/').any(|part| part == "..")
            {
                return Err(format!(
                    "`{line}` would hide nothing: write it relative to the workspace, like `customers/`"
                ));
            }
            if line.split('\\').skip(1).any(|rest| rest.starts_with(char::is_alphanumeric)) {
                return Err(format!("`{line}` would hide nothing: part folders with `/`"));
            }
            let anchored = line.strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(line);
            builder.add_line(None, anchored).map_err(|error| error.to_string())?;
        }
        let matcher = builder.build().map_err(|error| error.to_string())?;
        Ok(Self { lines: lines.into(), matcher: matcher.into() })
    }
}

impl From<Patterns> for Vec<String> {
    fn from(patterns: Patterns) -> Self {
        patterns.lines.to_vec()
    }
}

impl PartialEq for Patterns {
    fn eq(&self, other: &Self) -> bool {
        self.lines == other.lines
    }
}

impl Eq for Patterns {}

impl PartialOrd for Patterns {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Patterns {
    fn cmp(&self, other: &Self) -> Ordering {
        self.lines.cmp(&other.lines)
    }
}
