//! The header of a SKILL.md or an agent .md. Many in the wild are not quite YAML.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Map, Value};

use crate::{ConfigError, Source};

/// The keys that end a description which runs on over unindented lines.
const KNOWN_KEYS: &[&str] = &[
    "name",
    "description",
    "tools",
    "allowedtools",
    "disallowedtools",
    "model",
    "color",
    "permissionmode",
    "maxturns",
    "skills",
    "mcpservers",
    "hooks",
    "memory",
    "background",
    "isolation",
    "effort",
    "license",
    "version",
    "metadata",
    "compatibility",
    "argumenthint",
    "disablemodelinvocation",
    "userinvocable",
    "initialprompt",
    "outputschema",
];

/// Limits as other programs spell them, and hooks that have lost their indentation.
const FOREIGN_LIMITS: &[&str] =
    &["permission", "permissions", "readonly", "pretooluse", "permissionrequest", "userpromptsubmit"];

/// Keys that limit an agent. To misread one would widen it.
const LIMITING_KEYS: &[&str] =
    &["tools", "allowedtools", "disallowedtools", "permissionmode", "maxturns", "hooks", "isolation"];

fn looks_like_a_limit(key: &str) -> bool {
    let is_typo_of = |limit: &&str| strsim::osa_distance(key, limit) <= if limit.len() > 8 { 2 } else { 1 };
    FOREIGN_LIMITS.contains(&key) || LIMITING_KEYS.iter().any(is_typo_of)
}

pub fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
}

/// The line and name of the key that stands for agent.yaml's `key`.
pub fn locate(source: &Source, key: &str) -> Option<(u64, &'static str)> {
    let theirs = match key {
        "tools.builtin" | "permissions.commands.only" => "tools",
        "limits.max_steps" => "maxTurns",
        "permissions.writes" | "permissions.execute" => "permissionMode",
        _ => return None,
    };
    Some((FrontMatter::parse(source).ok()??.line(&theirs.to_lowercase())?, theirs))
}

pub struct FrontMatter<'a> {
    source: &'a Source,
    header: &'a str,
    fields: BTreeMap<String, Value>,
    pub body: &'a str,
}

impl<'a> FrontMatter<'a> {
    /// `None` where the file has no header at all.
    pub fn parse(source: &'a Source) -> Result<Option<Self>, ConfigError> {
        let text = source.text.trim_start();
        let mut lines = text.split_inclusive('\n');
        let Some(opening) = lines.next().filter(|line| line.trim_end() == "---") else { return Ok(None) };
        let length: usize = lines.take_while(|line| line.trim_end() != "---").map(str::len).sum();
        let (header, rest) = text[opening.len()..].split_at(length);
        if rest.is_empty() {
            return Err(ConfigError::new(
                &source.path,
                Some(1),
                "the front matter never ends; close it with `---`",
            ));
        }
        let body = rest.split_once('\n').map_or("", |(_, body)| body.trim());
        let mut this = Self { source, header, fields: BTreeMap::new(), body };

        // A dialogue in a description can parse as YAML, with its speakers as keys.
        let strict = parse_yaml(header)
            .filter(|fields| !fields.contains_key("user") && !fields.contains_key("assistant"));
        let entries = match strict {
            Some(fields) => fields.into_iter().collect(),
            None => this.parse_loosely()?,
        };
        for (key, value) in entries {
            let key = normalise(&key);
            if this.fields.insert(key.clone(), value).is_some() && LIMITING_KEYS.contains(&key.as_str()) {
                return Err(this.error(&key, format!("`{key}` is given twice; keep one")));
            }
        }
        this.refuse_swallowed_limits()?;
        Ok(Some(this))
    }

    fn parse_loosely(&self) -> Result<Vec<(String, Value)>, ConfigError> {
        let mut entries: Vec<(String, String)> = Vec::new();
        for line in self.header.split_inclusive('\n') {
            let in_description = entries.last().is_some_and(|(key, _)| key == "description");
            let key = key_of(line).filter(|_| !line.starts_with(char::is_whitespace));
            match (
                key.filter(|key| {
                    !in_description || KNOWN_KEYS.contains(&key.as_str()) || looks_like_a_limit(key)
                }),
                entries.last_mut(),
            ) {
                (Some(key), _) => entries.push((key, line.into())),
                (None, Some((_, text))) => text.push_str(line),
                (None, None) => {}
            }
        }
        let parse = |(key, text): (String, String)| {
            let alone = parse_yaml(&text).filter(|fields| fields.len() == 1);
            match alone.and_then(|fields| fields.into_values().next()) {
                Some(value) => Ok((key, value)),
                None if LIMITING_KEYS.contains(&key.as_str()) => Err(self.unreadable(&key)),
                None => Ok((key, text.split_once(':').map_or("", |(_, value)| value.trim()).into())),
            }
        };
        entries.into_iter().map(parse).collect()
    }

    /// A limit that a slip of indentation or quoting turned into part of another value.
    fn refuse_swallowed_limits(&self) -> Result<(), ConfigError> {
        let nested =
            |key: &str| self.fields.values().filter_map(Value::as_object).any(|map| map.contains_key(key));
        let is_lost = |line: &str, key: &str| {
            LIMITING_KEYS.contains(&key)
                && !self.fields.contains_key(key)
                && !(line.starts_with(' ') && nested(key))
        };
        match self.header.lines().find_map(|line| key_of(line).filter(|key| is_lost(line, key))) {
            Some(key) => {
                Err(self.error(&key, format!("`{key}` is inside another value; start it at the left margin, with a space after its colon")))
            }
            None => Ok(()),
        }
    }

    /// A key that means nothing here, and looks like a limit.
    pub fn lost_limit(&self) -> Option<&str> {
        self.unknown_keys().find(|key| looks_like_a_limit(key))
    }

    /// Each unknown key that is one slip from a known one, with that one.
    pub fn typos(&self) -> impl Iterator<Item = (&str, &str)> {
        let meant = |key| KNOWN_KEYS.iter().find(|known| strsim::osa_distance(key, known) == 1);
        self.unknown_keys().filter_map(move |key| Some((key, *meant(key)?)))
    }

    fn unknown_keys(&self) -> impl Iterator<Item = &str> {
        self.fields.keys().map(String::as_str).filter(|key| !KNOWN_KEYS.contains(key))
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.text(key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// A YAML list, or names parted by commas or spaces. `Bash(git add:*)` is one name.
    pub fn list(&self, key: &str) -> Result<Option<Vec<String>>, ConfigError> {
        let items = match self.get(key) {
            None => return Ok(None),
            Some(Value::Null) => &[],
            Some(Value::Array(items)) => items.as_slice(),
            Some(one) => std::slice::from_ref(one),
        };
        // YAML parts `[Agent(a, b)]` at its comma.
        let texts = items.iter().map(|item| item.as_str().ok_or_else(|| self.unreadable(key)));
        let text = texts.collect::<Result<Vec<_>, _>>()?.join(", ");
        let mut depth = 0;
        let parts = text.split(|c: char| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0 && (c == ',' || c == ';' || c.is_whitespace())
        });
        let names = parts.filter(|name| !name.is_empty()).map(String::from).collect();
        if depth == 0 { Ok(Some(names)) } else { Err(self.unreadable(key)) }
    }

    /// An error for each limit that it sets, since no limit is obeyed in a skill.
    pub fn limits_of_a_skill(&self) -> impl Iterator<Item = ConfigError> {
        let set = ["disallowedtools", "hooks"].into_iter().filter(|key| self.text(key).is_some());
        set.map(|key| {
            self.error(key, format!("`{key}` is not obeyed in a skill; set that limit in agent.yaml"))
        })
    }

    /// `key` is in lower case, without `-` or `_`.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.fields.get(key)
    }

    pub fn text(&self, key: &str) -> Option<String> {
        let text = match self.get(key)? {
            Value::Null => return None,
            Value::String(text) => text.trim().to_owned(),
            other => other.to_string(),
        };
        (!text.is_empty()).then_some(text)
    }

    pub fn unreadable(&self, key: &str) -> ConfigError {
        self.error(
            key,
            format!(
                "`{key}` can't be read; write it on one line, like `tools: Read, Grep` or `maxTurns: 10`"
            ),
        )
    }

    pub fn line(&self, key: &str) -> Option<u64> {
        let has_key = |line: &str| key_of(line).is_some_and(|found| found == key);
        let index =
            self.source.text.lines().position(has_key).filter(|_| self.header.lines().any(has_key))?;
        Some(index as u64 + 1)
    }

    pub fn error(&self, key: &str, message: impl std::fmt::Display) -> ConfigError {
        ConfigError::new(&self.source.path, self.line(key), message)
    }
}

fn parse_yaml(text: &str) -> Option<Map<String, Value>> {
    // `name: no` is a name.
    let options = serde_saphyr::options! { strict_booleans: true };
    serde_saphyr::from_str_with_options::<Option<_>>(text, options).ok().map(Option::unwrap_or_default)
}

fn key_of(line: &str) -> Option<String> {
    let key = line.split_once(':')?.0.trim().trim_matches(['"', '\'']);
    host_core::text::is_identifier(key).then(|| normalise(key))
}

/// `disallowedTools`, `disallowed-tools` and `disallowed_tools` are one key.
fn normalise(key: &str) -> String {
    key.replace(['-', '_'], "").to_lowercase()
}
