//! A service's JSON has many shapes and gains more, so it is read field by field.

use serde_json::Value;

pub trait Fields {
    /// Empty unless it is a string.
    fn text(&self) -> &str;

    /// A number, or a string that is not empty.
    fn id(&self) -> Option<String>;

    fn items(&self) -> &[Value];

    /// Those of `keys` that have text, on a line each.
    fn lines(&self, keys: &[&str]) -> Option<String>;
}

impl Fields for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn id(&self) -> Option<String> {
        if self.is_number() {
            Some(self.to_string())
        } else {
            Some(self.text().to_owned()).filter(|id| !id.is_empty())
        }
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn lines(&self, keys: &[&str]) -> Option<String> {
        keys.iter().filter_map(|key| self[*key].id()).reduce(|all, line| format!("{all}\n{line}"))
    }
}
