"""From type hints to JSON Schema, and checking a value against it."""

import dataclasses
import inspect
from collections.abc import Callable
from datetime import date, datetime
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

Schema = dict[str, Any]

JSON_TYPES: dict[object, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
    NoneType: "null",
}


def schema_of_function(function: Callable[..., object]) -> Schema:
    hints = get_type_hints(function, include_extras=True)
    parameters = inspect.signature(function).parameters
    if untyped := [name for name in parameters if name not in hints]:
        raise TypeError(f"give `{untyped[0]}` of {function.__name__} a type hint")
    required = [name for name, parameter in parameters.items() if parameter.default is parameter.empty]
    return schema_of_fields({name: hints[name] for name in parameters}, required)


def schema_of_fields(hints: dict[str, Any], required: list[str]) -> Schema:
    properties = {name: schema_of(hint) for name, hint in hints.items()}
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def schema_of(hint: Any) -> Schema:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        notes = [note for note in arguments[1:] if isinstance(note, str)]
        return schema_of(arguments[0]) | ({"description": " ".join(notes)} if notes else {})
    if origin in (Union, UnionType):
        return {"anyOf": [schema_of(option) for option in arguments]}
    if origin is Literal or isinstance(hint, type) and issubclass(hint, Enum):
        choices = list(arguments or (member.value for member in hint))
        kinds = dict.fromkeys(JSON_TYPES[type(choice)] for choice in choices)
        options = [{"type": kind, "enum": [own for own in choices if JSON_TYPES[type(own)] == kind]} for kind in kinds]
        return options[0] if len(options) == 1 else {"anyOf": options}
    if hint in (date, datetime):
        return {"type": "string", "format": "date" if hint is date else "date-time"}
    if hint in (Any, object):
        return {}
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        hints = get_type_hints(hint, include_extras=True)
        fields = [field for field in dataclasses.fields(hint) if field.init]
        required = [field.name for field in fields if field.default is field.default_factory is dataclasses.MISSING]
        schema = schema_of_fields({field.name: hints[field.name] for field in fields}, required)
        for field in fields:
            if type(field.default) in JSON_TYPES:
                schema["properties"][field.name]["default"] = field.default
        return schema
    if origin is list:
        return {"type": "array", "items": schema_of(arguments[0])}
    if origin is dict:
        if arguments[0] not in (str, Any) and get_origin(arguments[0]) is not Literal:
            raise TypeError(f"{hint} has no JSON form; a dict's keys must be str")
        return {"type": "object", "additionalProperties": schema_of(arguments[1])}
    if is_typeddict(hint):
        return schema_of_fields(get_type_hints(hint, include_extras=True), sorted(hint.__required_keys__))
    if hint in JSON_TYPES:
        return {"type": JSON_TYPES[hint]}
    raise TypeError(f"{hint} has no JSON form; use str, int, float, bool, list, dict, a union or a dataclass")


def mismatch(value: Any, schema: Schema, path: str) -> str | None:
    """How `value` departs from a schema made here, if it does."""
    if "type" not in schema and "anyOf" not in schema:
        return None
    if "anyOf" in schema:
        faults = [mismatch(value, option, path) for option in schema["anyOf"]]
        return faults[0] if all(faults) else None
    found = "integer" if isinstance(value, float) and value.is_integer() else JSON_TYPES[type(value)]
    if found != schema["type"] and (found, schema["type"]) != ("integer", "number"):
        return f"{path} must be of type {schema['type']}, not {found}"
    if "enum" in schema and value not in schema["enum"]:
        return f"{path} must be one of {schema['enum']}"
    if missing := [name for name in schema.get("required", []) if name not in value]:
        return f"{path}.{missing[0]} is missing"
    for key, item in enumerate(value) if found == "array" else value.items() if found == "object" else ():
        inner = schema.get("properties", {}).get(key, schema.get("items", schema.get("additionalProperties")))
        if inner is False:
            return f"{path}.{key} is unknown; use {', '.join(schema['properties'])}"
        if fault := inner and mismatch(item, inner, f"{path}.{key}"):
            return str(fault)
    return None
