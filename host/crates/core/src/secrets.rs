//! Values that the host uses on an agent's behalf, and that a server may echo.

use regex::bytes::{Regex, RegexBuilder};

/// A shorter value is a placeholder or a port, and to replace it would garble the text.
const MIN_BYTES: usize = 6;
const MIN_RANDOM_BYTES: usize = 20;
const REDACTED: &[u8] = b"[redacted]";

/// The longest first, since one may hold another.
#[derive(Clone, Default)]
pub struct Secrets(Vec<(String, Regex)>);

impl Secrets {
    /// Each is known however a URL, JSON or HTML would escape it.
    pub fn add(&mut self, values: impl IntoIterator<Item = String>) {
        for value in values.into_iter().filter(|value| value.len() >= MIN_BYTES) {
            if self.0.iter().all(|(known, _)| *known != value) {
                let pattern: String = value.chars().map(spellings).collect();
                let regex = RegexBuilder::new(&pattern).size_limit(usize::MAX).build();
                self.0.push((value, regex.expect("each character is escaped")));
            }
        }
        self.0.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
    }

    pub fn redact(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.redact_bytes(text.into())).into()
    }

    pub fn redact_bytes(&self, bytes: Vec<u8>) -> Vec<u8> {
        self.0.iter().fold(bytes, |bytes, (_, regex)| {
            if regex.is_match(&bytes) { regex.replace_all(&bytes, REDACTED).into() } else { bytes }
        })
    }
}

/// The part of a variable's value that must not be shown, by its name or by its look. `production` is none.
pub fn secret_part<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    const TELLING: &[&str] = &[
        "key",
        "token",
        "secret",
        "pass",
        "pwd",
        "credential",
        "auth",
        "cookie",
        "webhook",
        "dsn",
        "private",
    ];
    let name = name.to_lowercase();
    let is_named =
        TELLING.iter().any(|word| name.contains(word)) || name.split(['_', '-']).any(|word| word == "pat");
    let password =
        value.split_once("://").and_then(|(_, rest)| Some(rest.rsplit_once('@')?.0.split_once(':')?.1));
    let is_random = |word: &&str| {
        word.len() >= MIN_RANDOM_BYTES
            && word.contains(|c: char| c.is_ascii_digit())
            && word.contains(|c: char| c.is_ascii_alphabetic())
    };
    let random = value.split([' ', '/', '?', '&', '=', ':']).find(is_random);
    // A key in base64 may start with a slash too.
    let is_path = (value.starts_with(['/', '~']) || value.starts_with("./"))
        && (!is_named
            || ["file", "path", "dir"].iter().any(|word| name.ends_with(word))
            || value.contains('.'));
    if is_path {
        None
    } else if value.contains("://") {
        password.or(random).or(is_named.then_some(value))
    } else {
        (is_named || random.is_some()).then_some(value)
    }
}

/// A pattern for `c`. Encoders differ in what they escape, but none escapes a letter or a digit.
fn spellings(c: char) -> String {
    if c.is_ascii_alphanumeric() {
        return c.into();
    }
    let text = c.to_string();
    let code = u32::from(c);
    let in_url: String = text.bytes().map(|byte| format!("%(?:25)?{byte:02x}")).collect();
    let in_json: String = text.encode_utf16().map(|unit| format!(r"\\+u{unit:04x}")).collect();
    let short = match c {
        ' ' => r"|\+",
        '\n' => r"|\\+n",
        '\r' => r"|\\+r",
        '\t' => r"|\\+t",
        _ => "",
    };
    // Any named entity will do, since the rest of the secret must match around it.
    let in_html = format!("&(?:amp;)?(?:#0*{code}|#x0*{code:x}|[a-z]{{2,8}});");
    format!(r"(?:(?i-u:{in_url}|{in_json}|{in_html}){short}|\\*{})", regex::escape(&text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_known_by_its_name_or_its_look() {
        for (name, value, secret) in [
            ("NODE_ENV", "production", None),
            ("AWS_REGION", "eu-central-1", None),
            ("API_URL", "https://api.example.com/v1", None),
            ("KEY_FILE", "/home/me/key.json", None),
            ("GOOGLE_APPLICATION_CREDENTIALS", "/home/me/key.json", None),
            ("AWS_SECRET_ACCESS_KEY", "/JalrXU/K7MDENG", Some("/JalrXU/K7MDENG")),
            ("GITHUB_PAT", "letmein", Some("letmein")),
            ("Authorization", "Basic abc", Some("Basic abc")),
            ("X", "ghp_a1b2c3d4e5f6g7h8i9j0", Some("ghp_a1b2c3d4e5f6g7h8i9j0")),
            ("DATABASE_URL", "postgres://app:p@ssw0rd@db/app", Some("p@ssw0rd")),
            ("URL", "https://example.com/s/a1b2c3d4e5f6g7h8i9j0/mcp", Some("a1b2c3d4e5f6g7h8i9j0")),
        ] {
            assert_eq!(secret_part(name, value), secret, "{name}");
        }
    }

    #[test]
    fn a_secret_is_redacted_in_every_escape_and_its_neighbours_stay() {
        let mut secrets = Secrets::default();
        secrets.add(["k/e+y <&\"é😀=".to_owned(), "short".into()]);
        for spelled in [
            "k/e+y <&\"é😀=",
            "k%2Fe%2by+%3C%26%22%C3%A9%F0%9F%98%80%3D",
            r#"k\/e\u002By \u003c\u0026\"\u00e9\ud83d\ude00\u003d"#,
            r#"k\\/e+y <&\\\"é😀="#,
            "k&#x2F;e&#43;y &lt;&amp;&quot;&eacute;&#128512;&#x3d;",
        ] {
            assert_eq!(secrets.redact(&format!("a short {spelled}!")), "a short [redacted]!");
        }
        assert_eq!(secrets.redact("K/e+y <&\"é😀="), "K/e+y <&\"é😀=");
    }
}
