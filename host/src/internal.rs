//! What only the `host` command needs. It is no part of the API, and may change in any release.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::Error;
use crate::config::Source;
pub use crate::config::json_schema as config_schema;
pub use crate::sandbox::{WIT_VERSION, is_builtin_name, on_compile};
pub use crate::store::FORMAT_VERSION as STORE_VERSION;

/// Reads a YAML file as configs are read: with their limits, and errors that give the line and the fix.
pub fn read_yaml<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    Ok(Source::read(path)?.parse()?)
}
