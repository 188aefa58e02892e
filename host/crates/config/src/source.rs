//! One file's text, and errors that point into it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use host_core::text::suggest;
use regex::{Captures, Regex};
use serde::Deserialize;
use serde::de::{self, DeserializeOwned, MapAccess, SeqAccess};
use serde_saphyr::Spanned;

use crate::paths::{read_limited, real_path};

pub const MAX_CONFIG_BYTES: u64 = 1 << 20;

/// A mistake in a file that the operator wrote: where it is, and how to fix it.
#[derive(Clone, Debug, thiserror::Error)]
pub struct ConfigError {
    file: PathBuf,
    line: Option<u64>,
    message: String,
}

impl ConfigError {
    pub fn new(file: &Path, line: Option<u64>, message: impl fmt::Display) -> Self {
        Self { file: shown(file).into(), line, message: message.to_string() }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}", self.file.display(), self.message)
    }
}

fn shown(path: &Path) -> &Path {
    std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path)
}

/// YAML would take a comment in JSON for the start of the next key, and so lose that key. Lines keep their numbers.
fn without_comments(json: &str) -> String {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\]|\\.)*"|://|(//.*|/\*(?s:.*?)\*/)"#).expect("a valid pattern")
    });
    let kept = |token: &Captures| {
        token.get(1).map_or(token[0].into(), |comment| "\n".repeat(comment.as_str().matches('\n').count()))
    };
    TOKEN.replace_all(json, kept).into()
}

#[derive(Clone, Debug)]
pub struct Source {
    pub path: PathBuf,
    pub text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        let bytes = read_limited(path, MAX_CONFIG_BYTES).map_err(|error| {
            ConfigError::new(path, None, format!("can't be read: {error}. Check the path"))
        })?;
        Self::decode(path, &bytes)
    }

    pub fn decode(path: &Path, bytes: &[u8]) -> Result<Self, ConfigError> {
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        if malformed {
            let line = text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER));
            let message = "this is not UTF-8 text; save the file as UTF-8";
            return Err(ConfigError::new(path, line.map(|index| index as u64 + 1), message));
        }
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let is_json = path.extension().is_some_and(|extension| extension == "json");
        Ok(Self { path: path.into(), text: if is_json { without_comments(&text) } else { text } })
    }

    pub fn shown(&self) -> &Path {
        shown(&self.path)
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// A path that this file names.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        real_path(&self.folder().join(path))
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ConfigError> {
        use serde_saphyr::Error;
        serde_saphyr::from_str_with_options(&self.text, yaml_options()).map_err(|error| {
            let line = error.location().map(|location| location.line());
            let message = match error.original_error() {
                Error::SerdeUnknownField { field, expected, .. } => {
                    format!("unknown key `{field}`; {}", suggest(field, expected.iter().copied()))
                }
                Error::SerdeUnknownVariant { variant, expected, .. } => {
                    format!("unknown value `{variant}`; {}", suggest(variant, expected.iter().copied()))
                }
                Error::SerdeMissingField { field, .. } => format!("`{field}` is missing; add it"),
                Error::InvalidScalar { ty: "u32" | "u64", .. } => {
                    "write a whole number, 0 or more, here".into()
                }
                Error::InvalidScalar { ty: "f64" | "floating point", .. } => "write a number here".into(),
                Error::Unexpected { expected: "sequence start", .. } => {
                    "write a list here, like [a, b]".into()
                }
                Error::Unexpected { expected: "mapping start", .. } => {
                    "write `key: value` pairs here, like `tools: {builtin: [file.read]}`".into()
                }
                Error::SerdeInvalidValue { expected, .. } if expected.contains("nonzero") => {
                    "write 1 or more here".into()
                }
                Error::UnknownAnchor { .. } => "put quotes around a value that starts with `*`".into(),
                Error::Message { msg, .. } => msg.clone(),
                other => other.render_with_formatter(&serde_saphyr::UserMessageFormatter),
            };
            let written = line
                .and_then(|line| self.text.lines().nth((line as usize).checked_sub(1)?))
                .unwrap_or_default();
            let hint = if written.contains('\u{a0}') {
                ". This line has a no-break space; retype its spaces"
            } else if message.contains("mapping values are not allowed") {
                ". Put quotes around a value that has `: ` in it, and check the indentation"
            } else {
                ""
            };
            ConfigError::new(&self.path, line, message + hint)
        })
    }

    /// Where the file sets which keys. It is empty for a broken file, so it only ever words an error.
    pub fn keys(&self) -> Keys {
        self.parse().unwrap_or_default()
    }

    /// An error at the line of `key`, a path such as `["permissions", "workspace"]`.
    pub fn error(&self, key: &[&str], message: impl fmt::Display) -> ConfigError {
        let keys = self.keys();
        let line = (1..=key.len()).rev().find_map(|depth| keys.line(&key[..depth]));
        ConfigError::new(&self.path, line, message)
    }
}

/// Where no number is asked for, `.inf` is text.
fn yaml_options() -> serde_saphyr::Options {
    serde_saphyr::options! { non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString }
}

/// The keys of a YAML mapping, at every depth, each with its line.
#[derive(Default)]
pub struct Keys(Vec<(Spanned<String>, Keys)>);

impl Keys {
    pub fn line(&self, key: &[&str]) -> Option<u64> {
        let (first, rest) = key.split_first()?;
        let (name, below) = self.0.iter().find(|(name, _)| name.value == *first)?;
        if rest.is_empty() { Some(name.referenced.line()) } else { below.line(rest) }
    }
}

impl<'de> Deserialize<'de> for Keys {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

macro_rules! scalars_have_no_keys {
    ($($visit:ident($($value:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $value)?) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'de> de::Visitor<'de> for Keys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("YAML")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<Self, A::Error> {
        de::IgnoredAny.visit_seq(seq).map(|_| self)
    }

    scalars_have_no_keys!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );
}
