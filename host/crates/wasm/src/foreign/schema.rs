//! WIT types as JSON Schema.

use serde_json::{Map, Value, json};
use wasmtime::component::Type;

/// `None` for a type that has no JSON form.
pub fn of(kind: &Type) -> Option<Value> {
    let integer =
        |minimum: i64, maximum: i64| json!({"type": "integer", "minimum": minimum, "maximum": maximum});
    Some(match kind {
        Type::Bool => json!({"type": "boolean"}),
        Type::U8 => integer(0, u8::MAX.into()),
        Type::U16 => integer(0, u16::MAX.into()),
        Type::S8 => integer(i8::MIN.into(), i8::MAX.into()),
        Type::S16 => integer(i16::MIN.into(), i16::MAX.into()),
        Type::U32 | Type::U64 => json!({"type": "integer", "minimum": 0}),
        Type::S32 | Type::S64 => json!({"type": "integer"}),
        Type::Float32 | Type::Float64 => json!({"type": "number"}),
        Type::Char => json!({"type": "string", "minLength": 1, "maxLength": 1}),
        Type::String => json!({"type": "string"}),
        Type::List(list) => json!({"type": "array", "items": of(&list.ty())?}),
        Type::Record(record) => {
            of_fields(&record.fields().map(|field| (field.name.into(), field.ty)).collect::<Vec<_>>())?
        }
        Type::Tuple(tuple) => {
            let items = tuple.types().map(|item| of(&item)).collect::<Option<Vec<_>>>()?;
            // For providers that know no `prefixItems`. To repeat nested types too would double the size at each level.
            let is_flat = items
                .iter()
                .all(|item| ["items", "properties", "anyOf"].iter().all(|key| item[key].is_null()));
            let any = if is_flat { json!({"anyOf": items}) } else { json!({}) };
            json!({"type": "array", "prefixItems": items, "items": any, "minItems": items.len(), "maxItems": items.len()})
        }
        Type::Enum(choices) => json!({"type": "string", "enum": choices.names().collect::<Vec<_>>()}),
        Type::Flags(flags) => {
            json!({"type": "array", "items": {"type": "string", "enum": flags.names().collect::<Vec<_>>()}})
        }
        Type::Option(option) => json!({"anyOf": [of(&option.ty())?, {"type": "null"}]}),
        Type::Variant(_) | Type::Result(_) => {
            let case = |(name, payload): (String, Option<Type>)| match payload {
                Some(payload) => of_fields(&[(name, payload)]),
                None => Some(json!({"type": "string", "enum": [name]})),
            };
            json!({"anyOf": cases(kind).into_iter().map(case).collect::<Option<Vec<_>>>()?})
        }
        _ => return None,
    })
}

/// A field that is an `option` may be left out.
pub fn of_fields(fields: &[(String, Type)]) -> Option<Value> {
    let properties =
        fields.iter().map(|(name, kind)| Some((name.clone(), of(kind)?))).collect::<Option<Map<_, _>>>()?;
    let required: Vec<_> =
        fields.iter().filter(|(_, kind)| !matches!(kind, Type::Option(_))).map(|(name, _)| name).collect();
    Some(
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false}),
    )
}

/// Of a variant or a result, each with its payload.
pub fn cases(kind: &Type) -> Vec<(String, Option<Type>)> {
    match kind {
        Type::Variant(variant) => variant.cases().map(|case| (case.name.into(), case.ty)).collect(),
        Type::Result(result) => vec![("ok".into(), result.ok()), ("err".into(), result.err())],
        _ => Vec::new(),
    }
}
