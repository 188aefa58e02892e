//! Files that something with more authority obeys. To change one needs approval, even under `writes: allow`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::names::{Names, ends_in_any_case};

static OBEYED: LazyLock<Names> = LazyLock::new(|| Names::parse(include_str!("guarded.gitignore")));

/// One root's rule.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Guard {
    /// The root's workspace. The folders above it don't count.
    pub anchor: PathBuf,
    /// Further files, each by its whole path or by how that ends.
    pub also: BTreeSet<PathBuf>,
    /// What the root's `writable` names.
    pub except: BTreeSet<PathBuf>,
}

impl Guard {
    /// The guarded names that are no patterns.
    pub fn names() -> impl Iterator<Item = &'static str> {
        OBEYED.plain()
    }

    pub fn covers(&self, path: &Path) -> bool {
        let is_listed = |path: &Path| {
            let mut endings = self.also.iter().filter(|ending| ending.file_name().is_some());
            OBEYED.matches(path) || endings.any(|ending| ends_in_any_case(path, ending))
        };
        let mut way = path.ancestors().take_while(|above| *above != self.anchor);
        path.starts_with(&self.anchor) && !self.except.contains(path) && way.any(is_listed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_others_obey_is_guarded_at_any_depth_and_build_files_are_not() {
        let guard = Guard {
            anchor: "/home/.claude/work".into(),
            also: ["notes/style.md".into(), "/home/.claude/work/linked.md".into(), "".into()].into(),
            except: ["/home/.claude/work/CLAUDE.md".into(), "/home/.claude/work/.vscode".into()].into(),
        };
        let covers = |path: &str| guard.covers(&guard.anchor.join(path));
        for path in ["a/agents.md", "a/CLAUDE.md", ".vscode/tasks.json", "a/notes/Style.md", "linked.md"] {
            assert!(covers(path), "{path}");
        }
        for path in ["CLAUDE.md", "style.md", "a/linked.md", "Makefile", "package.json", "src/main.rs"] {
            assert!(!covers(path), "{path}");
        }
    }
}
