"""Handing work to sub-agents. It needs the capability `subagent`."""

import json
from collections.abc import Iterable
from typing import Any, TypeVar, overload

from componentize_py_types import Err
from wit_world.imports import toolbox
from wit_world.imports.types import Error, ToolCall, ToolResult

from .errors import failed
from .schema import schema_of
from .values import convert, dumps

T = TypeVar("T")


class Delegation:
    """One task for one sub-agent. `options` are the `subagent` tool's, such as `workspace` or `timeout_seconds`."""

    def __init__(self, agent: str, prompt: str, **options: object) -> None:
        self.arguments = {"agent": agent, "prompt": prompt, **options}


@overload
def delegate(task: Delegation) -> str: ...
@overload
def delegate(task: Delegation, returns: type[T]) -> T: ...
def delegate(task: Delegation, returns: Any = str) -> Any:
    """Wait for the child's answer, which the host holds to `returns`. A child that does not complete is an error."""
    [result] = delegate_all([task], returns)
    if isinstance(result, Err):
        raise result
    return result


@overload
def delegate_all(tasks: Iterable[Delegation]) -> list[str | Err[Error]]: ...
@overload
def delegate_all(tasks: Iterable[Delegation], returns: type[T]) -> list[T | Err[Error]]: ...
def delegate_all(tasks: Iterable[Delegation], returns: Any = str) -> list[Any]:
    """Run the tasks side by side, and give each one's answer or its `HostError`, in their order."""
    typed = {} if returns is str else {"output_schema": schema_of(returns)}
    calls = [
        ToolCall(f"delegation-{n}", "subagent", dumps(task.arguments | typed), False) for n, task in enumerate(tasks)
    ]
    return [answer(result, returns) for result in toolbox.call(calls)]


def answer(result: ToolResult, returns: Any) -> Any:
    if isinstance(result.output, Err):
        return result.output
    report = json.loads(result.output.value.text)
    if report["status"] != "completed":
        return failed(f"{report['agent_selector']} did not complete ({report['status']}): {report.get('error')}")
    if returns is str and "child_text" in report and not report.get("is_cut"):
        return report["child_text"]
    if "output" not in report:
        return Err(Error("TOO_LARGE", "the child's answer is too large; ask for less"))
    output = report["output"]
    if returns is str:
        return output if isinstance(output, str) else dumps(output)
    try:
        return convert(returns, output)
    except ValueError as error:
        return failed(f"the child's answer does not fit: {error}")
