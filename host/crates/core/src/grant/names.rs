//! A built-in list of file names, in the part of .gitignore's syntax that has `*`, `!` and `**/folder/name`.
//! A .gitignore matcher would compile regexes for it, which takes milliseconds at each start.

use std::path::Path;

use wildmatch::WildMatch;

pub struct Names {
    text: &'static str,
    patterns: Vec<Pattern>,
}

struct Pattern {
    is_exception: bool,
    /// How the path of its folder ends.
    folder: &'static Path,
    /// What is before its first `*` and after its last. These rule out most names at once.
    start: String,
    end: String,
    name: WildMatch,
}

impl Names {
    pub fn parse(text: &'static str) -> Self {
        let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        Self { text, patterns: lines.map(Pattern::parse).collect() }
    }

    /// Of `path` itself, and in any case, since some file systems open `.ENV` as `.env`.
    pub fn matches(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let folder = path.parent().unwrap_or(path);
        let last = self.patterns.iter().rfind(|pattern| pattern.matches(folder, &name));
        last.is_some_and(|pattern| !pattern.is_exception)
    }

    pub fn plain(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.text.lines().filter(|line| !line.is_empty() && !line.contains(['#', '*', '!']))
    }
}

impl Pattern {
    fn parse(line: &'static str) -> Self {
        let path = line.trim_start_matches('!').trim_start_matches("**/");
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let name = name.to_ascii_lowercase();
        Self {
            is_exception: line.starts_with('!'),
            folder: Path::new(folder),
            start: name.split('*').next().unwrap_or_default().into(),
            end: name.rsplit('*').next().unwrap_or_default().into(),
            name: WildMatch::new(&name),
        }
    }

    fn matches(&self, folder: &Path, name: &str) -> bool {
        name.starts_with(&self.start)
            && name.ends_with(&self.end)
            && self.name.matches(name)
            && ends_in_any_case(folder, self.folder)
    }
}

pub fn ends_in_any_case(path: &Path, ending: &Path) -> bool {
    let mut parts = path.iter().rev();
    ending.iter().rev().all(|wanted| parts.next().is_some_and(|part| part.eq_ignore_ascii_case(wanted)))
}

#[cfg(test)]
mod tests {
    use ignore::gitignore::GitignoreBuilder;

    use super::*;

    #[test]
    fn each_list_matches_what_a_gitignore_matcher_does() {
        for text in [include_str!("secrets.gitignore"), include_str!("guarded.gitignore")] {
            let names = Names::parse(text);
            let mut builder = GitignoreBuilder::new(".");
            builder.case_insensitive(true).unwrap();
            for line in text.lines() {
                builder.add_line(None, line).unwrap();
            }
            let reference = builder.build().unwrap();

            let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
            for line in lines.map(|line| line.trim_start_matches('!').replace("**", "a")) {
                assert!(!line.contains(['[', '?', '\\']) && !line.ends_with('/'), "{line}");
                for filling in ["", "x", ".example", "rsa.pub", "é.tfstate."] {
                    let path = line.replace('*', filling);
                    let name = path.rsplit('/').next().unwrap();
                    let near =
                        [format!("x{name}"), format!("{path}x"), format!("{path}/x"), format!("b/{name}")];
                    for path in near.into_iter().chain([path.to_ascii_uppercase(), path.clone()]) {
                        let path = Path::new("/work").join(path);
                        assert_eq!(
                            names.matches(&path),
                            reference.matched(&path, false).is_ignore(),
                            "{path:?}"
                        );
                    }
                }
            }
        }
    }
}
