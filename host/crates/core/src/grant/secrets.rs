//! The files that commonly hold keys, known by their names.

use std::path::Path;
use std::sync::LazyLock;

use super::names::Names;

static SECRETS: LazyLock<Names> = LazyLock::new(|| Names::parse(include_str!("secrets.gitignore")));

/// How a copy's name ends.
const COPIES: &[&str] = &[
    "~", ".bak", ".backup", ".old", ".orig", ".save", ".tmp", ".swp", ".swo", ".un", ".copy", " - copy",
    " copy",
];

/// Whether `hide_secrets` hides this very file or folder.
pub fn is_secret(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let mut copied = std::iter::successors(original(&name), |name| original(name));
    // Vim and Emacs also put a dot in front.
    let names_one = |name: String| {
        [&name, name.trim_start_matches('.')].iter().any(|name| SECRETS.matches(&path.with_file_name(name)))
    };
    SECRETS.matches(path) || copied.any(names_one)
}

/// The name that `name` is a copy of. File managers put their mark before the extension.
fn original(name: &str) -> Option<String> {
    let marked_stem = || {
        let (stem, extension) = name.rsplit_once('.')?;
        Some(format!("{}.{extension}", unmarked(stem)?))
    };
    unmarked(name).map(String::from).or_else(marked_stem)
}

fn unmarked(name: &str) -> Option<&str> {
    let auto_saved = || name.strip_prefix('#')?.strip_suffix('#');
    let numbered = || Some(name.strip_suffix(')')?.rsplit_once('(')?.0.trim_end());
    let original =
        COPIES.iter().find_map(|ending| name.strip_suffix(ending)).or_else(auto_saved).or_else(numbered);
    original.filter(|name| !name.trim_matches('.').is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn key_files_and_their_copies_are_secret_and_their_namesakes_are_not() {
        let is_hidden = |name: &str| is_secret(&Path::new("/work").join(name));
        let secret = ".ENV|.env~|#.env#|.env copy|.env (2)|prod.env.bak|.prod.env.swp|.id_rsa.un~|key.pem.old.bak|\
                      a/.claude/settings.local.json|terraform.tfstate.backup|.env-local|credentials (1).json|secrets copy.json|\
                      credentials - Copy.json|credentials.old.json|.env.BAK|key.pem.BAK|id_rsa_work";
        for name in secret.split('|') {
            assert!(is_hidden(name), "{name}");
        }
        for name in
            ".env.example|.env-sample|vite.env.d.ts|main.rs~|settings.local.json|id_rsa.pub|id_rsa_work.pub|notes (1).md|~|.bak".split('|')
        {
            assert!(!is_hidden(name), "{name}");
        }
    }
}
