"""Python's values, from and to JSON."""

import dataclasses
import json
from contextlib import suppress
from datetime import date, datetime
from enum import Enum
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints, is_typeddict

from .schema import mismatch, schema_of


def dumps(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, default=plain)


def dumps_answer(value: object) -> str:
    """The host holds an answer to its schema, where a time has a zone."""

    def zoned(part: object) -> object:
        if isinstance(part, datetime) and part.tzinfo is None:
            raise ValueError(f"the time {part} in the answer has no zone; give it one, as datetime.now(UTC) does")
        return plain(part)

    return json.dumps(value, ensure_ascii=False, allow_nan=False, default=zoned)


def plain(value: Any) -> object:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, date):
        return value.isoformat()
    raise TypeError(f"{type(value).__name__} has no JSON form")


def load(hint: Any, value: object, path: str) -> Any:
    """`value` as the type `hint`. A `ValueError` says where it does not fit."""
    if fault := mismatch(value, schema_of(hint), path):
        raise ValueError(fault)
    return convert(hint, value)


def convert(hint: Any, value: Any) -> Any:
    """The same for a value that is known to fit."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return convert(arguments[0], value)
    if origin in (Union, UnionType):
        *others, last = (option for option in arguments if not mismatch(value, schema_of(option), ""))
        for option in others:
            with suppress(ValueError):
                return convert(option, value)
        return convert(last, value)
    if origin is list:
        return [convert(arguments[0], item) for item in value]
    if origin is dict:
        return {key: convert(arguments[1], item) for key, item in value.items()}
    if hint in (date, datetime):
        return hint.fromisoformat(value)
    if is_typeddict(hint) or dataclasses.is_dataclass(hint):
        hints = get_type_hints(hint)
        return hint(**{name: convert(hints[name], item) for name, item in value.items()})
    return hint(value) if hint is int or isinstance(hint, type) and issubclass(hint, Enum) else value
