//! Where a store is: a file, or a PostgreSQL database.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use host_config::{AgentConfig, ConfigError, Env, Source, real_path};
use host_store::{DEFAULT_LEASE, Postgres, Sqlite, Store, StoreError};
use serde_json::Value;

#[derive(Clone)]
pub struct Location {
    /// For a database, what the names of its files on this machine begin with.
    pub path: PathBuf,
    pub url: Option<String>,
    pub lease: Duration,
}

impl Location {
    /// The one that is `given`, or else the config's, or else the default.
    pub fn of(given: Option<PathBuf>, config: Option<&AgentConfig>, env: &Env) -> Result<Self, ConfigError> {
        let configured = config.map(|config| configured(config, env, given.is_none())).transpose()?.flatten();
        let place = given.or(configured).unwrap_or_else(|| ".host/runs.db".into());
        let url = place.to_str().filter(|text| Postgres::is_url(text)).map(String::from);
        let path = real_path(&if url.is_some() { Postgres::path_in(".".as_ref()) } else { place });
        Ok(Self { path, url, lease: DEFAULT_LEASE })
    }

    /// For a command that names no agent.
    pub fn named(given: Option<PathBuf>) -> Result<Self, ConfigError> {
        let file = Path::new("agent.yaml");
        // A slip elsewhere in the file must not lead to another store than the one that it names.
        let may_name_one = given.is_none() && file.exists() && has_session(&Source::read(file)?);
        let config = may_name_one.then(|| AgentConfig::root(file)).transpose()?;
        Self::of(given, config.as_ref(), &Env::default())
    }

    /// It creates what is missing.
    pub fn open(&self) -> Result<Arc<dyn Store>, StoreError> {
        match &self.url {
            Some(url) => Ok(Postgres::open(url, &self.path, self.lease)?.into()),
            // A mistyped URL must not become folders that are named after its password.
            None if self.path.ancestors().any(is_scheme) => Err(StoreError::unknown_scheme()),
            None => Ok(Sqlite::open(&self.path)?.into()),
        }
    }

    /// `None` if there is no such file.
    pub fn open_to_inspect(&self) -> Result<Option<Arc<dyn Store>>, StoreError> {
        if self.url.is_some() || self.path.ancestors().any(is_scheme) {
            return self.open().map(Some);
        }
        Ok(self.path.exists().then(|| Sqlite::open_to_inspect(&self.path)).transpose()?.map(Into::into))
    }
}

fn has_session(source: &Source) -> bool {
    source
        .parse::<Value>()
        .map_or_else(|_| source.text.contains("session"), |keys| keys.get("session").is_some())
}

fn is_scheme(folder: &Path) -> bool {
    folder.as_os_str().as_encoded_bytes().ends_with(b":") && !folder.exists()
}

/// Variables are looked up only if it `is_needed`.
fn configured(config: &AgentConfig, env: &Env, is_needed: bool) -> Result<Option<PathBuf>, ConfigError> {
    let session = &config.file.session;
    let refused = |cause: &str| config.error(&["session", "url"], cause.to_owned());
    match (&session.url, &session.path) {
        (None, path) => Ok(path.as_ref().map(|path| config.source.resolve(path))),
        (Some(_), Some(_)) => Err(refused("give `url` or `path`, not both")),
        (Some(url), None) if Postgres::spells_out_password(url) => Err(refused(
            "agents can read this file, so write the password as a variable, such as ${PGPASSWORD}",
        )),
        (Some(_), None) if !is_needed => Ok(None),
        (Some(url), None) => {
            let (url, _) = env.expand(url).map_err(|cause| refused(&cause))?;
            Postgres::is_url(&url)
                .then(|| Some(url.into()))
                .ok_or_else(|| refused("it must begin with postgres://"))
        }
    }
}
