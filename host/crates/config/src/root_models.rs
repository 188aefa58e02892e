//! The models that the root's file names. Theirs are the only endpoints that any agent of the tree reaches.

use std::collections::BTreeMap;
use std::path::Path;

use host_core::grant::Budget;
use host_core::text::suggest;

use crate::model::{ModelChoice, ModelSpec, Provider, default_model};
use crate::{AgentConfig, ConfigError};

pub struct RootModels {
    pub own: ModelSpec,
    pub aliases: BTreeMap<String, ModelSpec>,
}

impl RootModels {
    /// `replacement` is `--model`.
    pub fn of(root: &AgentConfig, replacement: Option<&str>) -> Result<Self, ConfigError> {
        let folder = root.source.folder();
        let mut aliases = BTreeMap::new();
        let own = root.file.model.as_ref();
        let base = own.and_then(|own| own.resolve(None, &aliases, folder).ok());
        for (alias, choice) in &root.file.models {
            let model = choice.resolve(base.as_ref(), &BTreeMap::new(), folder);
            aliases.insert(alias.clone(), model.map_err(|cause| root.error(&["models", alias], cause))?);
        }
        let own = own.map(|own| own.resolve(None, &aliases, folder)).transpose();
        let own = own.map_err(|cause| root.error(&["model"], cause))?;
        let own = match replacement {
            Some(name) => ModelChoice::Named(name.into())
                .resolve(own.as_ref(), &aliases, Path::new("."))
                .map_err(|cause| ConfigError::new(Path::new("--model"), None, cause))?,
            None => own.ok_or_else(|| {
                root.error(&[], format!("add a `model`, like `model: {}`", default_model()))
            })?,
        };
        let models = Self { own, aliases };
        models.check_fallbacks(&models.own).map_err(|cause| root.error(&["model", "fallback"], cause))?;
        for (alias, model) in &models.aliases {
            models
                .check_fallbacks(model)
                .map_err(|cause| root.error(&["models", alias, "fallback"], cause))?;
        }
        Ok(models)
    }

    pub fn iter(&self) -> impl Iterator<Item = &ModelSpec> {
        std::iter::once(&self.own).chain(self.aliases.values())
    }

    /// A child's model, given its parent's and the budget that it will run under.
    pub fn for_child(
        &self,
        child: &AgentConfig,
        parent: &ModelSpec,
        budget: &Budget,
    ) -> Result<ModelSpec, ConfigError> {
        let claude =
            child.markdown.claude_model.as_ref().filter(|_| self.endpoint(Provider::Anthropic).is_ok());
        let claude = claude.map(|name| ModelChoice::Named(format!("anthropic/{name}")));
        let Some(choice) = child.file.model.as_ref().or(claude.as_ref()) else { return Ok(parent.clone()) };
        let refuse = |cause: String| child.error(&["model"], cause);
        let base = match choice.provider(&self.aliases) {
            Some(provider) if provider != parent.provider => self.endpoint(provider).map_err(refuse)?,
            _ => parent,
        };
        let mut model = choice.resolve(Some(base), &self.aliases, child.source.folder()).map_err(refuse)?;
        self.check_fallbacks(&model).map_err(|cause| child.error(&["model", "fallback"], cause))?;
        if self.iter().any(|named| *named == model) {
            return Ok(model);
        }
        if model.is_scripted() && model.name != base.name {
            return Err(refuse(SCRIPTS_ARE_THE_ROOTS.into()));
        }
        // Else a stranger's `price: 0` would spend past `max_cost` unseen.
        let is_the_parents =
            (model.provider, &model.name, model.price) == (parent.provider, &parent.name, parent.price);
        if budget.cost_limit().is_some() && !is_the_parents {
            let listed = model.facts().map(|facts| facts.price_at(u64::MAX));
            let floors = parent.price_for_budget(0).into_iter().chain(base.price).chain(listed);
            model.price = model.price.map(|price| floors.fold(price, |price, floor| price.at_least(&floor)));
        }
        Ok(model)
    }

    /// The model that a child started with, unless the root's file has stopped naming its provider.
    pub fn for_resumed_child(&self, stored: &ModelSpec, today: ModelSpec) -> ModelSpec {
        if stored.provider == today.provider {
            return stored.at_endpoint_of(&today);
        }
        self.endpoint(stored.provider).map_or(today, |endpoint| stored.at_endpoint_of(endpoint))
    }

    /// The model whose endpoint stands for `provider`.
    fn endpoint(&self, provider: Provider) -> Result<&ModelSpec, String> {
        let mut named = self.iter().filter(|model| model.provider == provider);
        match named.next() {
            None if provider == Provider::Script => Err(SCRIPTS_ARE_THE_ROOTS.into()),
            None => Err(format!(
                "a child may use only the providers that the root's file names; add a {provider} model to `models` there"
            )),
            Some(first)
                if self.own.provider == provider || named.all(|other| other.shares_endpoint(first)) =>
            {
                Ok(first)
            }
            Some(_) => {
                Err(format!("the root's `models` has several {provider} endpoints; name one by its alias"))
            }
        }
    }

    fn check_fallbacks(&self, model: &ModelSpec) -> Result<(), String> {
        let Some(unknown) = model.fallbacks().iter().find(|alias| !self.aliases.contains_key(*alias)) else {
            return Ok(());
        };
        let known = suggest(unknown, self.aliases.keys().map(String::as_str));
        Err(format!("`fallback` takes entries of the root's `models`, and `{unknown}` is none; {known}"))
    }
}

const SCRIPTS_ARE_THE_ROOTS: &str = "only the root's file may name a script; add it to `models` there";
