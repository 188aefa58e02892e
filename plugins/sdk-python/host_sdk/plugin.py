"""A plugin's description, and the three exports that follow from it."""

import inspect
import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast, get_type_hints

from wit_world.exports.agent import PluginManifest, Task
from wit_world.imports import declaration
from wit_world.imports import settings as host_settings
from wit_world.imports.types import Content, ToolSpec

from .errors import invalid_arguments
from .loop import stock_loop
from .schema import Schema, mismatch, schema_of, schema_of_function
from .values import convert, dumps, dumps_answer, load

Function = TypeVar("Function", bound=Callable[..., object])
if TYPE_CHECKING:
    import typing_extensions

    # Without the default, a plugin that has no settings would need an annotation.
    Settings = typing_extensions.TypeVar("Settings", default=None)
else:
    Settings = TypeVar("Settings")


class Plugin(Generic[Settings]):
    """A sub-agent. `description` tells a parent when to pick it, and `capabilities` names the host's tools.

    `settings` and `output` are the dataclasses of what it is told and what it answers. `hosts` are the only ones
    that it reaches, and `child_capabilities` the only tools of the host's that its children get.
    """

    def __init__(
        self,
        name: str,
        description: str,
        *,
        prompt: str = "",
        max_steps: int = 20,
        capabilities: Sequence[str] = (),
        settings: type[Settings] | None = None,
        output: type | None = None,
        hosts: Sequence[str] | None = None,
        child_capabilities: Sequence[str] | None = None,
        version: str = "",
        source: str = "",
        license: str = "",
    ) -> None:
        for key, names in {
            "capabilities": capabilities,
            "hosts": hosts,
            "child_capabilities": child_capabilities,
        }.items():
            if isinstance(names, str):
                raise TypeError(f"{key} is a list, like [{names!r}]")
        self._manifest = PluginManifest(name, description, prompt, max_steps, list(capabilities), [])
        self._settings = settings
        self._settings_schema = None if settings is None else schema_of(settings)
        self._output_schema = None if output is None else schema_of(output)
        self._hosts, self._child_capabilities = hosts, child_capabilities
        self._version, self._source, self._license = version, source, license
        self._tools: dict[str, tuple[Callable[..., object], Schema]] = {}
        self._run: Callable[[Task], object] = stock_loop
        self._returns: Any = str

    @property
    def settings(self) -> Settings:
        """What the operator has set. Read it in a function, since there is none while the plugin is built."""
        return cast(Settings, load(self._settings or Any, json.loads(host_settings.get()), "settings"))

    def tool(self, function: Function) -> Function:
        """Add a tool. Its schema comes from the type hints, and its description from the docstring.

        It returns text, a `Content`, or a value that is sent as JSON, such as a dataclass.
        """
        refuse_async(function)
        schema = schema_of_function(function)
        self._manifest.tools.append(ToolSpec(function.__name__, inspect.getdoc(function) or "", dumps(schema)))
        self._tools[function.__name__] = function, schema
        return function

    def run(self, function: Function) -> Function:
        """Replace the stock loop with a loop or a fixed workflow of your own. Its return type is its `output`."""
        refuse_async(function)
        self._run = function
        self._returns = get_type_hints(function, include_extras=True).get("return", str)
        if self._returns is not str:
            self._output_schema = schema_of(self._returns)
        return function

    def manifest(self) -> PluginManifest:
        declaration.version(self._version)
        declaration.source(self._source)
        declaration.license(self._license)
        if self._settings_schema is not None:
            declaration.settings_schema(dumps(self._settings_schema))
        if self._output_schema is not None:
            declaration.output_schema(dumps(self._output_schema))
        if self._hosts is not None:
            declaration.hosts(list(self._hosts))
        if self._child_capabilities is not None:
            declaration.child_capabilities(list(self._child_capabilities))
        return self._manifest

    def call_tool(self, name: str, arguments: str) -> Content:
        function, schema = self._tools[name]
        values = json.loads(arguments)
        if fault := mismatch(values, schema, "arguments"):
            raise invalid_arguments(fault)
        hints = get_type_hints(function)
        try:
            converted = {name: convert(hints[name], value) for name, value in values.items()}
        except ValueError as error:
            raise invalid_arguments(str(error)) from None
        result = function(**converted)
        if isinstance(result, Content):
            return result
        return Content(result if isinstance(result, str) else dumps(result), [])

    def start(self, task: Task) -> str:
        answer = self._run(task)
        if self._returns is not str:
            return dumps_answer(answer)
        if not isinstance(answer, str):
            raise TypeError(f"run returned a {type(answer).__name__}; return a str, or give it a return type")
        return answer


def refuse_async(function: Callable[..., object]) -> None:
    if inspect.iscoroutinefunction(function):
        raise TypeError(f"{function.__name__} is async; make it a plain function, since imports block")
