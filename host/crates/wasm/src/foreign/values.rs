//! WIT values, from and to JSON.

use host_core::text::{one_line, suggest};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use wasmtime::component::{Type, Val};

use super::schema::cases;

/// The error says what is wrong, and where below `place`.
fn from_json(kind: &Type, value: &Value, place: &str) -> Result<Val, String> {
    let items = || value.as_array().ok_or_else(|| format!("{place} must be a list"));
    let item =
        |kind: &Type, (index, item): (usize, &Value)| from_json(kind, item, &format!("{place}[{index}]"));
    Ok(match kind {
        Type::Bool => Val::Bool(scalar(value, place)?),
        Type::U8 => Val::U8(scalar(value, place)?),
        Type::U16 => Val::U16(scalar(value, place)?),
        Type::U32 => Val::U32(scalar(value, place)?),
        Type::U64 => Val::U64(scalar(value, place)?),
        Type::S8 => Val::S8(scalar(value, place)?),
        Type::S16 => Val::S16(scalar(value, place)?),
        Type::S32 => Val::S32(scalar(value, place)?),
        Type::S64 => Val::S64(scalar(value, place)?),
        Type::Float32 => match scalar::<f32>(value, place)? {
            number if number.is_finite() => Val::Float32(number),
            _ => return Err(format!("{place} must lie within ±{:e}", f32::MAX)),
        },
        Type::Float64 => Val::Float64(scalar(value, place)?),
        Type::Char => Val::Char(scalar(value, place)?),
        Type::String => Val::String(scalar(value, place)?),
        Type::List(list) => {
            let kind = list.ty();
            Val::List(items()?.iter().enumerate().map(|each| item(&kind, each)).collect::<Result<_, _>>()?)
        }
        Type::Tuple(tuple) if items()?.len() != tuple.types().len() => {
            return Err(format!("{place} must have {} items", tuple.types().len()));
        }
        Type::Tuple(tuple) => {
            let pairs = tuple.types().zip(items()?.iter().enumerate());
            Val::Tuple(pairs.map(|(kind, each)| item(&kind, each)).collect::<Result<_, _>>()?)
        }
        Type::Record(record) => {
            let kinds: Vec<_> = record.fields().map(|field| (field.name.to_owned(), field.ty)).collect();
            Val::Record(fields(&kinds, value, place)?)
        }
        Type::Enum(choices) => Val::Enum(choice(&scalar::<String>(value, place)?, choices.names(), place)?),
        Type::Flags(flags) => {
            let given: Vec<String> = scalar(value, place)?;
            Val::Flags(given.iter().map(|flag| choice(flag, flags.names(), place)).collect::<Result<_, _>>()?)
        }
        Type::Option(_) if value.is_null() => Val::Option(None),
        Type::Option(option) => Val::Option(Some(from_json(&option.ty(), value, place)?.into())),
        Type::Variant(_) => case(kind, value, place).map(|(name, payload)| Val::Variant(name, payload))?,
        Type::Result(_) => {
            let (name, payload) = case(kind, value, place)?;
            Val::Result(if name == "ok" { Ok(payload) } else { Err(payload) })
        }
        _ => return Err(format!("{place} has no JSON form")),
    })
}

/// Of a record, or a function's arguments.
pub fn fields(kinds: &[(String, Type)], value: &Value, place: &str) -> Result<Vec<(String, Val)>, String> {
    let given = value.as_object().ok_or_else(|| format!("{place} must be an object"))?;
    let names = || kinds.iter().map(|(name, _)| name.as_str());
    let given = given
        .iter()
        .map(|(key, value)| Ok((choice(key, names(), place)?, value)))
        .collect::<Result<Vec<_>, String>>()?;
    let field = |(name, kind): &(String, Type)| {
        let place = format!("{place}.{name}");
        let mut values = given.iter().filter(|(key, _)| key == name);
        let value = match values.next() {
            Some(_) if values.next().is_some() => return Err(format!("{place} is given twice")),
            Some((_, value)) => from_json(kind, value, &place)?,
            None if matches!(kind, Type::Option(_)) => Val::Option(None),
            None => return Err(format!("{place} is missing")),
        };
        Ok((name.clone(), value))
    };
    kinds.iter().map(field).collect()
}

fn scalar<T: DeserializeOwned>(value: &Value, place: &str) -> Result<T, String> {
    T::deserialize(value).map_err(|error| format!("{place}: {}", one_line(&error.to_string(), 300)))
}

/// Models write WIT's hyphens as underscores.
fn choice<'a>(given: &str, names: impl Iterator<Item = &'a str>, place: &str) -> Result<String, String> {
    let names: Vec<_> = names.collect();
    let meant = given.replace('_', "-");
    match names.contains(&&*meant) {
        true => Ok(meant),
        false => Err(format!("{place} has no `{}`; {}", one_line(given, 80), suggest(given, names))),
    }
}

/// Its name alone, or an object with the name as its one key.
fn case(kind: &Type, value: &Value, place: &str) -> Result<(String, Option<Box<Val>>), String> {
    let entry = value.as_object().filter(|object| object.len() == 1).and_then(|object| object.iter().next());
    let (name, payload) = match (value, entry) {
        (Value::String(name), _) => (name, &Value::Null),
        (_, Some(entry)) => entry,
        _ => return Err(format!("{place} must be a case's name, or an object with that as its one key")),
    };
    let cases = cases(kind);
    let name = choice(name, cases.iter().map(|(name, _)| name.as_str()), place)?;
    let kind = cases.into_iter().find(|(known, _)| *known == name).and_then(|(_, kind)| kind);
    if kind.is_none() && !payload.is_null() {
        return Err(format!("{place}.{name} takes no value; give the name alone"));
    }
    let payload = kind.map(|kind| from_json(&kind, payload, &format!("{place}.{name}"))).transpose()?;
    Ok((name, payload.map(Box::new)))
}

pub fn to_json(value: Val) -> Value {
    let case = |name: &str, payload: Option<Box<Val>>| {
        payload.map_or(json!(name), |payload| json!({name: to_json(*payload)}))
    };
    // JSON has no number for infinity or NaN, so those stay text.
    let number = |text: String| text.parse::<serde_json::Number>().map_or(json!(text), Value::Number);
    match value {
        Val::Bool(value) => value.into(),
        Val::U8(value) => value.into(),
        Val::U16(value) => value.into(),
        Val::U32(value) => value.into(),
        Val::U64(value) => value.into(),
        Val::S8(value) => value.into(),
        Val::S16(value) => value.into(),
        Val::S32(value) => value.into(),
        Val::S64(value) => value.into(),
        Val::Float32(value) => number(format!("{value:?}")),
        Val::Float64(value) => number(format!("{value:?}")),
        Val::Char(value) => json!(value),
        Val::String(text) | Val::Enum(text) => text.into(),
        Val::List(items) | Val::Tuple(items) => items.into_iter().map(to_json).collect(),
        Val::Record(fields) => fields.into_iter().map(|(name, value)| (name, to_json(value))).collect(),
        Val::Flags(names) => names.into(),
        Val::Option(value) => value.map_or(Value::Null, |value| to_json(*value)),
        Val::Variant(name, payload) => case(&name, payload),
        Val::Result(Ok(payload)) => case("ok", payload),
        Val::Result(Err(payload)) => case("err", payload),
        _ => Value::Null,
    }
}
