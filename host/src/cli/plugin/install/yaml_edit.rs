//! Adding to a YAML file while all of its comments and layout stay. Each way to write the addition is tried, and
//! only one that reads back as intended is taken.

use host_config::{Source, yaml_scalar};
use serde_json::{Value, json};

pub enum Addition {
    /// The value of the last key, which is not there yet.
    Value(Value),
    /// A new first item of the list at the last key.
    Item(Value),
}

/// The error tells the operator what to write.
pub fn add(source: &Source, path: &[&str], addition: Addition) -> Result<Source, String> {
    let read = |source: &Source| source.parse::<Value>().ok();
    let old = read(source).unwrap_or_default();
    let depth = (0..path.len()).take_while(|&last| at(&old, &path[..=last]).is_some()).count();
    let (value, whole) = match addition {
        Addition::Value(value) => (value.clone(), value),
        Addition::Item(item) => {
            let rest = at(&old, path).and_then(Value::as_array).cloned().unwrap_or_default();
            (json!([item]), [item].into_iter().chain(rest).collect())
        }
    };
    let added = path[depth..].iter().rfold(value, |inner, key| json!({*key: inner}));
    let mut wanted = old.clone();
    let slot = path
        .iter()
        .try_fold(&mut wanted, |value, key| (value.is_object() || value.is_null()).then(|| &mut value[key]));
    let is_possible = slot.map(|slot| *slot = whole).is_some();

    let line = source.keys().line(&path[..depth]).filter(|_| depth > 0);
    let mut edits = candidates(&source.text, line, &added)
        .into_iter()
        .map(|text| Source { text, path: source.path.clone() });
    edits.find(|edited| is_possible && read(edited).as_ref() == Some(&wanted)).ok_or_else(|| {
        let place = if depth == 0 {
            "at its top level".into()
        } else {
            format!("under `{}`", path[..depth].join("."))
        };
        format!(
            "{} is laid out in a way that can't be edited; add {} {place}",
            source.path.display(),
            flow(&added)
        )
    })
}

fn at<'a>(value: &'a Value, path: &[&str]) -> Option<&'a Value> {
    path.iter().try_fold(value, |value, key| value.get(key))
}

/// `line` is that of the key that `added` goes under, counted from 1.
fn candidates(text: &str, line: Option<u64>, added: &Value) -> Vec<String> {
    let text = if text.is_empty() || text.ends_with('\n') { text.into() } else { format!("{text}\n") };
    let inserted = |at: usize, new: &str| format!("{}{new}{}", &text[..at], &text[at..]);
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let start_of = |line: usize| lines.iter().take(line).map(|line| line.len()).sum::<usize>();
    let indent_of = |line: &&str| line.len() - line.trim_start().len();
    let block = |indent: usize| block(added, indent);

    let line = line.unwrap_or(0) as usize;
    let mut all = if line == 0 {
        vec![inserted(text.len(), &block(0))]
    } else {
        let next =
            lines.iter().skip(line).find(|line| !line.trim().is_empty() && !line.trim().starts_with('#'));
        let indents = [lines.get(line - 1).map(|own| indent_of(own) + 2), next.map(indent_of)];
        indents.into_iter().flatten().map(|indent| inserted(start_of(line), &block(indent))).collect()
    };
    let whole = flow(added);
    let Some(inner) = whole.strip_prefix(['{', '[']).and_then(|rest| rest.strip_suffix(['}', ']'])) else {
        return all;
    };
    let from = start_of(line.saturating_sub(1));
    for (offset, _) in text[from..].match_indices(&whole[..1]).take(32) {
        all.extend([inner.into(), format!("{inner}, ")].map(|new: String| inserted(from + offset + 1, &new)));
    }
    all
}

pub fn block(value: &Value, indent: usize) -> String {
    let margin = " ".repeat(indent);
    let entry = |(key, value): (&String, &Value)| match value {
        Value::Object(fields) if !fields.is_empty() => {
            format!("{margin}{}:\n{}", yaml_scalar(key), block(value, indent + 2))
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            format!("{margin}{}:\n{}", yaml_scalar(key), block(value, indent + 2))
        }
        _ => format!("{margin}{}: {}\n", yaml_scalar(key), flow(value)),
    };
    match value {
        Value::Object(fields) => fields.iter().map(entry).collect(),
        _ => {
            value.as_array().into_iter().flatten().map(|item| format!("{margin}- {}\n", flow(item))).collect()
        }
    }
}

fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => yaml_scalar(text),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let fields: Vec<_> =
                fields.iter().map(|(key, value)| format!("{}: {}", yaml_scalar(key), flow(value))).collect();
            format!("{{{}}}", fields.join(", "))
        }
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn added(text: &str) -> Result<String, String> {
        let source = Source { path: "agent.yaml".into(), text: text.into() };
        add(&source, &["tools", "plugins"], Addition::Item(json!({"plugin": "a.wasm"})))
            .map(|edited| edited.text)
    }

    #[test]
    fn a_value_that_is_there_is_not_replaced() {
        let source = Source { path: "agent.yaml".into(), text: "name: old".into() };
        assert!(add(&source, &["name"], Addition::Value("o".into())).is_err());
    }

    #[test]
    fn an_addition_takes_the_style_of_its_place_and_all_else_stays() {
        for (old, new) in [
            ("name: a # me", "name: a # me\ntools:\n  plugins:\n    - {plugin: a.wasm}\n"),
            (
                "tools:\n    # Why\n    builtin: []\n",
                "tools:\n    plugins:\n      - {plugin: a.wasm}\n    # Why\n    builtin: []\n",
            ),
            ("tools: {builtin: [a]}\n", "tools: {plugins: [{plugin: a.wasm}], builtin: [a]}\n"),
            ("tools: {builtin: [a], plugins: []}\n", "tools: {builtin: [a], plugins: [{plugin: a.wasm}]}\n"),
            (
                "tools:\n  plugins:\n  - plugin: b\n",
                "tools:\n  plugins:\n  - {plugin: a.wasm}\n  - plugin: b\n",
            ),
            ("tools:\nname: a\n", "tools:\n  plugins:\n    - {plugin: a.wasm}\nname: a\n"),
            ("{\"name\": \"a\"}\n", "{tools: {plugins: [{plugin: a.wasm}]}, \"name\": \"a\"}\n"),
        ] {
            assert_eq!(added(old).as_deref(), Ok(new));
        }
    }

    #[test]
    fn any_text_reads_back_as_itself() {
        for text in ["a\u{7f}", "\u{85}\u{9e}", "\u{feff}\u{ffff}", "no", "inf", "NaN", "Infinity"] {
            let value = json!({"name": text});
            let source = Source { path: "agent.yaml".into(), text: block(&value, 0) };
            assert_eq!(source.parse::<Value>().ok(), Some(value));
        }
    }

    #[test]
    fn what_cannot_be_edited_safely_is_left_to_the_operator() {
        for text in ["tools: null\n", "tools: 5\n", "other: &same {builtin: []}\ntools: *same\n"] {
            assert!(
                added(text).unwrap_err().contains("add {plugins: [{plugin: a.wasm}]} under `tools`"),
                "{text}"
            );
        }
    }
}
