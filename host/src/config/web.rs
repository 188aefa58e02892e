//! `web` and `browser` in agent.yaml.

use std::collections::BTreeMap;
use std::path::PathBuf;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::schema::{Positive, may_be_empty};
use super::{AgentConfig, ConfigError, Env};
use crate::grant::{HostPattern, Hosts};
use crate::secrets::Secrets;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WebKeys {
    timeout_seconds: Option<Positive>,
    #[serde(deserialize_with = "may_be_empty")]
    headers: BTreeMap<HostPattern, BTreeMap<String, String>>,
    search: Option<SearchKeys>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SearchKeys {
    provider: SearchProvider,
    base_url: Option<String>,
    api_key_env: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SearchProvider {
    Searxng,
    Brave,
    Tavily,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BrowserKeys {
    executable: Option<PathBuf>,
    #[serde(deserialize_with = "may_be_empty")]
    secrets: BTreeMap<String, LoginSecret>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LoginSecret {
    pub host: HostPattern,
    pub value: String,
}

/// Both sections, with their variables filled in.
#[derive(Default)]
pub struct WebSettings {
    pub timeout_seconds: f64,
    pub headers: Vec<(HostPattern, HeaderMap)>,
    pub search: Option<SearchEngine>,
    pub browser: Option<PathBuf>,
    pub logins: BTreeMap<String, LoginSecret>,
    pub secrets: Secrets,
}

pub struct SearchEngine {
    pub provider: SearchProvider,
    pub base_url: String,
    pub key: String,
}

impl HostPattern {
    /// Whether a secret that is bound to this may go to `url`. Over the internet that takes TLS.
    pub fn may_be_sent(&self, url: &Url) -> bool {
        let is_covered = url
            .host_str()
            .zip(url.port_or_known_default())
            .is_some_and(|(host, port)| Hosts::from_iter([self.clone()]).allow(host, port));
        is_covered && (url.scheme() == "https" || self.is_private() || self.to_string().contains(':'))
    }
}

/// Also adds the values of its variables to `secrets`.
pub fn header_map(
    written: &BTreeMap<String, String>,
    env: &Env,
    secrets: &mut Secrets,
) -> Result<HeaderMap, String> {
    let header = |(name, value): (&String, &String)| {
        let (value, variables) = env.expand(value)?;
        secrets.add(if variables.is_empty() && value.len() >= 16 && !value.contains('/') {
            vec![value.clone()]
        } else {
            variables
        });
        let (name, mut value) = HeaderName::try_from(name)
            .ok()
            .zip(HeaderValue::try_from(value).ok())
            .ok_or(format!("write the header `{name}` as Name: value, on one line"))?;
        value.set_sensitive(true);
        Ok((name, value))
    };
    written.iter().map(header).collect()
}

impl AgentConfig {
    pub fn web_settings(&self, env: &Env) -> Result<WebSettings, ConfigError> {
        let (web, browser) = (&self.file.web, &self.file.browser);
        let mut settings = WebSettings {
            timeout_seconds: web.timeout_seconds.map_or(60.0, Positive::get),
            ..WebSettings::default()
        };
        let everywhere =
            |host: &HostPattern| !host.to_string().contains('.') && host.to_string().starts_with('*');
        for (host, written) in &web.headers {
            let headers = if everywhere(host) {
                Err("`*` would give a secret to every server; name its host".into())
            } else {
                header_map(written, env, &mut settings.secrets)
            };
            settings
                .headers
                .push((host.clone(), headers.map_err(|cause| self.error(&["web", "headers"], cause))?));
        }
        for (name, LoginSecret { host, value }) in &browser.secrets {
            let value = if everywhere(host) {
                Err("`*` would give a secret to every server; name its host".into())
            } else {
                env.expand(value)
            };
            let (value, _) = value.map_err(|cause| self.error(&["browser", "secrets", name], cause))?;
            settings.secrets.add([value.clone()]);
            settings.logins.insert(name.clone(), LoginSecret { host: host.clone(), value });
        }
        settings.search = web
            .search
            .as_ref()
            .map(|keys| keys.engine(env))
            .transpose()
            .map_err(|cause| self.error(&["web", "search"], cause))?;
        settings.secrets.add(settings.search.iter().map(|engine| engine.key.clone()));
        settings.browser = browser.executable.as_ref().map(|path| self.source.resolve(path));
        Ok(settings)
    }
}

impl SearchKeys {
    fn engine(&self, env: &Env) -> Result<SearchEngine, String> {
        let (usual_url, usual_variable) = match self.provider {
            SearchProvider::Searxng => (None, None),
            SearchProvider::Brave => (Some("https://api.search.brave.com"), Some("BRAVE_API_KEY")),
            SearchProvider::Tavily => (Some("https://api.tavily.com"), Some("TAVILY_API_KEY")),
        };
        let base_url =
            self.base_url.as_deref().or(usual_url).ok_or("add the `base_url` of your SearXNG instance")?;
        let key = |name| {
            env.get(name).ok_or(format!("the search needs a key: export {name}, or put it in an --env-file"))
        };
        let key = self.api_key_env.as_deref().or(usual_variable).map(key).transpose()?.unwrap_or_default();
        Ok(SearchEngine {
            provider: self.provider,
            base_url: env.expand(base_url)?.0.trim_end_matches('/').into(),
            key,
        })
    }
}
