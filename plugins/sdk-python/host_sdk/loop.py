"""Ways to use the model."""

import json
import re
from typing import Any, TypeVar, overload

from wit_world.exports.agent import Task
from wit_world.imports import toolbox
from wit_world.imports.model import Conversation, Input, Input_ToolResult, Input_User
from wit_world.imports.types import Content

from .errors import failed
from .schema import schema_of
from .values import dumps, load

T = TypeVar("T")

MAX_ATTEMPTS = 3


def stock_loop(task: Task) -> str:
    """Offer the model every tool in the toolbox, and run its calls until it answers without one."""
    with Conversation.open(task.system, toolbox.tools()) as conversation:
        inputs: list[Input] = [Input_User(Content(task.prompt, []))]
        while (reply := conversation.step(inputs)).calls:
            inputs = [Input_ToolResult(result) for result in toolbox.call(reply.calls)]
    return reply.text


@overload
def ask_model(system: str, prompt: str) -> str: ...
@overload
def ask_model(system: str, prompt: str, returns: type[T]) -> T: ...
def ask_model(system: str, prompt: str, returns: Any = str) -> Any:
    """One step in a conversation of its own, with no tools: the piece that a fixed workflow is made of.

    A reply that is no `returns` goes back to the model, for up to three steps in all.
    """
    if returns is not str:
        system += f"\n\nFor now, reply with only JSON that fits this schema:\n{dumps(schema_of(returns))}"
    with Conversation.open(system, []) as conversation:
        for _ in range(MAX_ATTEMPTS):
            reply = conversation.step([Input_User(Content(prompt, []))]).text
            try:
                return reply if returns is str else load(returns, json.loads(without_fence(reply)), "reply")
            except ValueError as error:
                fault = str(error)
            prompt = f"That does not fit the schema: {fault}. Reply with only the JSON."
    raise failed(f"the model's reply does not fit: {fault}")


def without_fence(reply: str) -> str:
    block = re.fullmatch(r"```[^\n]*\n(.*)```", reply.strip(), re.DOTALL)
    return block[1] if block else reply
