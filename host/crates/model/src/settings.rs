//! The settings of a request: the nearest to those asked for that the model takes.

use host_config::{ApiStyle, Effort, Family, ModelSpec, TakesTemperature, Thinking, ThinkingFacts};

/// Thinking counts against the cap, so it must hold a long thought and a long answer.
const USUAL_OUTPUT_TOKENS: u32 = 64_000;
/// What nearly every current model takes.
const UNKNOWN_OUTPUT_TOKENS: u32 = 32_000;
const MIN_THINKING_TOKENS: u32 = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    pub reasoning: Reasoning,
    pub temperature: Option<f64>,
    pub max_output: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reasoning {
    /// The request says nothing of it.
    Unset,
    Off,
    /// The model thinks, as much as it does by default.
    On,
    Effort(Effort),
    Budget(u32),
}

impl Reasoning {
    /// For the APIs that take nothing else.
    pub fn effort(self) -> Option<Effort> {
        match self {
            Self::Unset | Self::On => None,
            Self::Off => Some(Effort::None),
            Self::Effort(effort) => Some(effort),
            Self::Budget(tokens) => Some(Thinking::Tokens(tokens).effort()),
        }
    }
}

impl Settings {
    pub fn new(spec: &ModelSpec, style: ApiStyle, max_output: Option<u32>) -> Self {
        let reasoning = match reasoning(spec, style) {
            Reasoning::Budget(tokens) => budget_within(tokens, max_output.unwrap_or(u32::MAX)),
            other => other,
        };
        let takes_temperature = match spec.facts().map(|facts| facts.temperature) {
            None | Some(TakesTemperature::Always) => true,
            Some(TakesTemperature::WithoutThinking) => matches!(reasoning, Reasoning::Unset | Reasoning::Off),
            Some(TakesTemperature::Never) => false,
        };
        Self { reasoning, temperature: spec.temperature.filter(|_| takes_temperature), max_output }
    }
}

/// The most that one call should generate, after `input_tokens`.
pub fn output_tokens(spec: &ModelSpec, input_tokens: u64) -> u32 {
    let most = spec.facts().map(|facts| facts.max_output);
    if let Some(configured) = spec.max_tokens {
        return configured.get().min(most.unwrap_or(u32::MAX));
    }
    let wanted = match spec.thinking {
        Some(Thinking::Effort(Effort::Xhigh | Effort::Max)) => 2 * USUAL_OUTPUT_TOKENS,
        Some(Thinking::Tokens(tokens)) => USUAL_OUTPUT_TOKENS.max(tokens.saturating_add(8192)),
        _ => USUAL_OUTPUT_TOKENS,
    };
    // Some servers refuse a request whose input and cap together pass the window.
    // A smaller one than is listed only makes the agent compact sooner.
    let window = spec.facts().map(|facts| facts.window).max(spec.context_window.map(Into::into));
    let room = window.map_or(u64::MAX, |window| u64::from(window).saturating_sub(input_tokens / 10 * 11));
    let room = u32::try_from(room).unwrap_or(u32::MAX).max(MIN_THINKING_TOKENS);
    wanted.min(most.unwrap_or(UNKNOWN_OUTPUT_TOKENS)).min(room)
}

/// Whether a request carries a cap even with no budget to keep. Claude needs one, and gateways supply a small one.
pub fn needs_cap(spec: &ModelSpec, style: ApiStyle) -> bool {
    spec.max_tokens.is_some() || style == ApiStyle::Messages || spec.family() == Family::Claude
}

fn reasoning(spec: &ModelSpec, style: ApiStyle) -> Reasoning {
    let sends_budgets = style == ApiStyle::Messages;
    match (spec.facts().map(|facts| &facts.thinking), spec.thinking) {
        (Some(Some(takes)), Some(asked)) => nearest(asked, takes, sends_budgets),
        (Some(Some(takes)), None) if takes.by_default => Reasoning::On,
        (Some(_), _) | (None, None) => Reasoning::Unset,
        (None, Some(asked)) => match (asked, asked.effort()) {
            (_, Effort::None) => Reasoning::Off,
            (Thinking::Tokens(tokens), _) if sends_budgets => Reasoning::Budget(tokens),
            (_, Effort::Minimal) if sends_budgets => Reasoning::Effort(Effort::Low),
            (_, effort) => Reasoning::Effort(effort),
        },
    }
}

fn nearest(asked: Thinking, takes: &ThinkingFacts, sends_budgets: bool) -> Reasoning {
    let effort = asked.effort();
    if effort == Effort::None && takes.efforts.contains(&Effort::None) {
        return Reasoning::Off;
    }
    let levels = takes.efforts.iter().copied().filter(|&level| level != Effort::None);
    match (asked, levels.min_by_key(|&level| (level as u8).abs_diff(effort as u8))) {
        (Thinking::Tokens(tokens), _) if takes.budget && sends_budgets => Reasoning::Budget(tokens),
        (_, Some(level)) => Reasoning::Effort(level),
        (_, None) if sends_budgets => Reasoning::Budget(tokens_for(effort)),
        // The gateway turns it into a budget.
        (_, None) => Reasoning::Effort(effort),
    }
}

fn tokens_for(effort: Effort) -> u32 {
    match effort {
        Effort::None | Effort::Minimal => MIN_THINKING_TOKENS,
        Effort::Low => 2048,
        Effort::Medium => 8192,
        Effort::High | Effort::Xhigh | Effort::Max => 20_000,
    }
}

/// A budget has a minimum, and must leave room for the answer.
fn budget_within(tokens: u32, cap: u32) -> Reasoning {
    let budget = if tokens < cap { tokens } else { cap / 2 }.max(MIN_THINKING_TOKENS);
    if budget < cap { Reasoning::Budget(budget) } else { Reasoning::Unset }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn spec(name: &str, thinking: Value) -> ModelSpec {
        let keys = json!({"provider": "openai", "name": name, "thinking": thinking, "temperature": 0.5});
        serde_json::from_value(keys).unwrap()
    }

    fn settings(name: &str, thinking: Value) -> Settings {
        let style = if name.starts_with("claude") { ApiStyle::Messages } else { ApiStyle::Responses };
        Settings::new(&spec(name, thinking), style, Some(64_000))
    }

    #[test]
    fn thinking_is_the_nearest_that_the_model_takes() {
        for (name, asked, sent) in [
            ("claude-sonnet-5-6", json!(null), Reasoning::On),
            ("claude-sonnet-5-6", json!("off"), Reasoning::Effort(Effort::Low)),
            ("claude-sonnet-5-6", json!(10_000), Reasoning::Effort(Effort::Medium)),
            ("claude-sonnet-5", json!("off"), Reasoning::Off),
            ("claude-sonnet-5", json!("minimal"), Reasoning::Effort(Effort::Low)),
            ("claude-sonnet-4-6", json!(null), Reasoning::Unset),
            ("claude-sonnet-4-6", json!(3000), Reasoning::Budget(3000)),
            ("claude-sonnet-4-6", json!("xhigh"), Reasoning::Effort(Effort::High)),
            ("claude-haiku-4-5", json!("medium"), Reasoning::Budget(8192)),
            ("claude-haiku-4-5", json!(100_000), Reasoning::Budget(32_000)),
            ("gpt-6.2-sol", json!(false), Reasoning::Effort(Effort::Low)),
            ("gpt-5.5", json!("max"), Reasoning::Effort(Effort::Xhigh)),
            ("gpt-4.1", json!("high"), Reasoning::Unset),
            ("unlisted", json!("off"), Reasoning::Off),
        ] {
            assert_eq!(settings(name, asked.clone()).reasoning, sent, "{name} {asked}");
        }
    }

    #[test]
    fn a_temperature_goes_only_where_it_is_taken() {
        for (name, thinking, is_sent) in [
            ("claude-sonnet-5-6", json!(null), false),
            ("claude-haiku-4-5", json!(null), true),
            ("claude-haiku-4-5", json!("low"), false),
            ("gpt-6-sol", json!(null), false),
            ("gpt-6-sol", json!("off"), true),
            ("unlisted", json!("high"), true),
        ] {
            assert_eq!(settings(name, thinking).temperature.is_some(), is_sent, "{name}");
        }
    }

    #[test]
    fn the_cap_fits_the_model_and_its_window() {
        let cap = |name, input| output_tokens(&spec(name, Value::Null), input);
        assert_eq!(
            [cap("claude-sonnet-5-6", 0), cap("gpt-4o", 0), cap("unlisted", 0)],
            [64_000, 16_384, 32_000]
        );
        assert_eq!(cap("claude-haiku-4-5", 150_000), 35_000);
        let widened =
            ModelSpec { context_window: 1_000_000.try_into().ok(), ..spec("claude-haiku-4-5", Value::Null) };
        assert_eq!(output_tokens(&widened, 500_000), 64_000);
    }

    #[test]
    fn a_cap_too_small_to_think_in_turns_a_budget_off() {
        assert_eq!(budget_within(8192, 1024), Reasoning::Unset);
        assert_eq!(budget_within(8192, 1500), Reasoning::Budget(1024));
    }
}
