//! Which model an agent uses, and with what settings.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU32;
use std::path::Path;

use schemars::{JsonSchema, Schema};
use serde::de::{self, IntoDeserializer};
use serde::{Deserialize, Serialize};

use super::real_path;
use super::schema::Positive;
use crate::text::suggest;
use crate::types::Usage;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    Openai,
    Anthropic,
    Deepseek,
    Gemini,
    Openrouter,
    Ollama,
    Script,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ApiStyle {
    ChatCompletions,
    Responses,
    Messages,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "write off, minimal, low, medium, high, xhigh, max, or a number of tokens")]
pub enum Thinking {
    Switch(bool),
    Tokens(u32),
    Effort(Effort),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(transform = with_off)]
pub enum Effort {
    #[serde(alias = "off")]
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

/// A derived schema leaves out aliases.
fn with_off(schema: &mut Schema) {
    schema
        .get_mut("enum")
        .and_then(|names| names.as_array_mut())
        .into_iter()
        .for_each(|names| names.push("off".into()));
}

impl Thinking {
    pub fn effort(self) -> Effort {
        match self {
            Self::Effort(effort) => effort,
            Self::Switch(false) | Self::Tokens(0) => Effort::None,
            Self::Tokens(..=4096) => Effort::Low,
            Self::Switch(true) | Self::Tokens(..=16_384) => Effort::Medium,
            Self::Tokens(_) => Effort::High,
        }
    }
}

/// Per million tokens. Cached tokens cost as much as other input unless priced apart.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    input: f64,
    output: f64,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
}

impl Price {
    fn rates(&self) -> [f64; 4] {
        [
            self.input,
            self.output,
            self.cache_read.unwrap_or(self.input),
            self.cache_write.unwrap_or(self.input),
        ]
    }

    pub fn of(&self, usage: &Usage) -> f64 {
        let uncached = usage
            .input_tokens
            .saturating_sub(usage.cache_read_tokens)
            .saturating_sub(usage.cache_write_tokens);
        let tokens = [uncached, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens];
        tokens.iter().zip(self.rates()).map(|(&tokens, rate)| tokens as f64 * rate).sum::<f64>() / 1e6
    }

    pub fn at_least(&self, floor: &Self) -> Self {
        let [input, output, read, write] = std::array::from_fn(|i| self.rates()[i].max(floor.rates()[i]));
        Self { input, output, cache_read: Some(read), cache_write: Some(write) }
    }
}

/// A model and its settings. It holds no secret: `base_url` keeps its `${VAR}` until a request is made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
#[serde(deny_unknown_fields)]
pub struct ModelSpec<P = Provider, N = String> {
    pub provider: P,
    pub name: N,
    pub base_url: Option<String>,
    pub api_style: Option<ApiStyle>,
    pub api_key_env: Option<String>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<NonZeroU32>,
    pub timeout: Option<Positive>,
    pub thinking: Option<Thinking>,
    pub context_window: Option<NonZeroU32>,
    pub price: Option<Price>,
}

impl fmt::Display for ModelSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.provider.serialize(&mut *f)?;
        let file_name = self.name.rsplit('/').next().filter(|_| self.is_scripted());
        write!(f, "/{}", file_name.unwrap_or(&self.name))
    }
}

impl ModelSpec {
    pub fn is_scripted(&self) -> bool {
        self.provider == Provider::Script
    }

    /// A resumed run keeps its model, and finds it where today's config says that its provider is.
    /// If it had no price it takes today's, so that a cost cap can be added.
    pub fn at_endpoint_of(&self, today: &Self) -> Self {
        let endpoint = if today.provider == self.provider { today } else { self };
        Self {
            base_url: endpoint.base_url.clone(),
            api_key_env: endpoint.api_key_env.clone(),
            price: self.price.or(endpoint.price.filter(|_| endpoint.name == self.name)),
            ..self.clone()
        }
    }
}

type ModelTable = ModelSpec<Option<Provider>, Option<String>>;

/// `model:` as it was written.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(untagged, description = "")]
pub enum ModelChoice {
    /// `PROVIDER/NAME`, or an alias from `models`.
    Named(String),
    Table(Box<ModelTable>),
}

impl ModelChoice {
    /// What is left out comes from `base`: the endpoint if the provider is the same, and the
    /// settings if the model is. `folder` is where a script's path starts.
    pub fn resolve(
        &self,
        base: Option<&ModelSpec>,
        aliases: &BTreeMap<String, ModelSpec>,
        folder: &Path,
    ) -> Result<ModelSpec, String> {
        let own = match self {
            Self::Table(table) => (**table).clone(),
            Self::Named(name) => match (aliases.get(name), base) {
                (Some(model), _) => return Ok(model.clone()),
                (None, Some(base)) if name == "inherit" => return Ok(base.clone()),
                _ => parse_name(name, aliases)?,
            },
        };
        let provider =
            own.provider.or(base.map(|base| base.provider)).ok_or("add `provider` to the model")?;
        let same_provider = base.filter(|base| base.provider == provider);
        let name = match own.name.filter(|name| !name.is_empty()) {
            Some(path) if provider == Provider::Script => {
                real_path(&folder.join(path)).to_string_lossy().into()
            }
            name => name.or(same_provider.map(|base| base.name.clone())).ok_or("give the model's `name`")?,
        };
        // A key belongs to its endpoint, and must not follow a model to another.
        let same_endpoint =
            same_provider.filter(|base| own.base_url.is_none() || own.base_url == base.base_url);
        let same_model = same_endpoint.filter(|base| base.name == name);
        if own.price.is_some_and(|price| price.rates().iter().any(|rate| !(0.0..=1e9).contains(rate))) {
            return Err("write each `price` as a number, 0 or more, per million tokens".into());
        }
        Ok(ModelSpec {
            provider,
            name,
            base_url: own.base_url.or_else(|| same_endpoint?.base_url.clone()),
            api_style: own.api_style.or_else(|| same_endpoint?.api_style),
            api_key_env: own.api_key_env.or_else(|| same_endpoint?.api_key_env.clone()),
            timeout: own.timeout.or_else(|| same_endpoint?.timeout),
            temperature: own.temperature.or_else(|| same_model?.temperature),
            max_tokens: own.max_tokens.or_else(|| same_model?.max_tokens),
            thinking: own.thinking.or_else(|| same_model?.thinking),
            context_window: own.context_window.or_else(|| same_model?.context_window),
            price: own.price.or_else(|| same_model?.price),
        })
    }
}

fn parse_name(text: &str, aliases: &BTreeMap<String, ModelSpec>) -> Result<ModelTable, String> {
    let Some((provider, name)) = text.split_once('/').filter(|(_, name)| !name.is_empty()) else {
        let aliases: String = aliases.keys().map(|alias| format!(", or `{alias}`")).collect();
        return Err(format!(
            "`{text}` is not a model; write PROVIDER/NAME, like anthropic/claude-sonnet-4-5{aliases}"
        ));
    };
    let parsed: Result<_, de::value::Error> = Provider::deserialize(provider.into_deserializer());
    let providers = ["openai", "anthropic", "deepseek", "gemini", "openrouter", "ollama", "script"];
    let provider =
        parsed.map_err(|_| format!("unknown provider `{provider}`; {}", suggest(provider, providers)))?;
    Ok(ModelTable { provider: Some(provider), name: Some(name.into()), ..Default::default() })
}

// By hand, since an untagged enum would lose the line and name of a wrong key.
impl<'de> Deserialize<'de> for ModelChoice {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = ModelChoice;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("PROVIDER/NAME, or a mapping with `provider` and `name`")
            }

            fn visit_str<E>(self, name: &str) -> Result<ModelChoice, E> {
                Ok(ModelChoice::Named(name.into()))
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<ModelChoice, A::Error> {
                Deserialize::deserialize(de::value::MapAccessDeserializer::new(map)).map(ModelChoice::Table)
            }
        }

        deserializer.deserialize_any(Visitor)
    }
}
