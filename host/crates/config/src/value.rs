//! Values that several parts of a file share.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

/// Seconds or money. The upper bound keeps arithmetic on instants from overflowing.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
#[schemars(description = "", extend("exclusiveMinimum" = 0, "maximum" = 1e9))]
pub struct Positive(f64);

impl Positive {
    pub fn get(self) -> f64 {
        self.0
    }
}

impl TryFrom<f64> for Positive {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Self, Self::Error> {
        if value > 0.0 && value <= 1e9 {
            Ok(Self(value))
        } else {
            Err("write a number above 0 and at most 1e9")
        }
    }
}

/// A key with nothing after it is an empty value. Read as absent, it would inherit or default to more.
pub fn even_if_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    d: D,
) -> Result<Option<T>, D::Error> {
    may_be_empty(d).map(Some)
}

/// For a section whose lines have all been commented out.
pub fn may_be_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(d: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(d)?.unwrap_or_default())
}

/// `text` as YAML: in quotes, unless it can only be read as this text.
pub fn yaml_scalar(text: &str) -> String {
    let is_plain = text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
        && !["y", "n", "yes", "no", "on", "off", "true", "false", "null", ".inf", ".nan"]
            .contains(&&*text.to_lowercase());
    // JSON lets these stand as they are, and YAML does not.
    let escape = |c: char| match c {
        '\u{7f}'..='\u{9f}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => format!("\\u{:04x}", u32::from(c)),
        c => c.into(),
    };
    if is_plain { text.into() } else { serde_json::json!(text).to_string().chars().map(escape).collect() }
}
