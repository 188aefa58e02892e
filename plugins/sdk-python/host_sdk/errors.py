"""Failures that the model, or the parent, is told of."""

from componentize_py_types import Err
from wit_world.imports.types import Error

HostError = Err
"""What an import raises. Its `value` has a `code` and a `message`."""

# It is generated as a frozen dataclass, but a context manager sets the traceback of what passes through it.
Err.__setattr__ = Exception.__setattr__  # type: ignore[method-assign]


def failed(message: str) -> Err[Error]:
    """A failure of the plugin's own, to raise. Say the cause, and what to do instead."""
    return Err(Error("FAILED", message))


def invalid_arguments(message: str) -> Err[Error]:
    """A tool was called wrongly."""
    return Err(Error("INVALID_ARGUMENTS", message))
