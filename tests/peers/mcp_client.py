"""Drives `host mcp` with the official SDK, and prints what it saw."""

import asyncio
import json
import subprocess
import sys

from mcp import Client, StdioServerParameters, stdio_client
from mcp.types import ElicitResult

host, cache, mode, prompts = sys.argv[1], sys.argv[2], sys.argv[3], json.loads(sys.argv[4])
args = ["mcp", "agent.yaml", "--store", "mcp.db"]
server = StdioServerParameters(command=host, args=args, env={"XDG_CACHE_HOME": cache})
seen = {"progress": [], "asked": []}


async def note_progress(progress, total, message):
    if message != "still working":
        seen["progress"].append(message)


async def answer(context, params):
    seen["asked"].append(params.message.splitlines()[0])
    is_question = "answer" in params.requested_schema["properties"]
    return ElicitResult(action="accept", content={"answer": "teal"} if is_question else {"approve": True})


async def main():
    async with Client(stdio_client(server), mode=mode) as client:
        seen["tools"] = [tool.name for tool in (await client.list_tools()).tools]
        result = await client.call_tool("explore", {"prompt": prompts["read"]}, progress_callback=note_progress)
        seen["read"] = result.content[0].text
        ends = [(await client.call_tool("general-purpose", {"prompt": prompts["ask"]})).structured_content]
        for word in [{"answer": "red"}, {"approve": False}]:
            ends.append((await client.call_tool("resume", {"run_id": ends[0]["run_id"], **word})).structured_content)
        seen["resumed"] = [end["status"] for end in ends]

        waiting = (await client.call_tool("general-purpose", {"prompt": prompts["write"]})).structured_content
        run = {"run_id": waiting["run_id"]}
        refusal = (await client.call_tool("resume", {**run, "approve": True})).content[0].text
        subprocess.run([host, *refusal.split("`")[1].split()[1:]], env=server.env, check=True, capture_output=True)
        seen["approved"] = (await client.call_tool("resume", run)).content[0].text

    relaying = server.model_copy(update={"args": [*server.args, "--relay-approvals"]})
    async with Client(stdio_client(relaying), mode=mode) as client:
        waiting = (await client.call_tool("general-purpose", {"prompt": prompts["relay"]})).structured_content
        relayed = await client.call_tool("resume", {"run_id": waiting["run_id"], "approve": True})
        seen["relayed"] = relayed.content[0].text

    async with Client(stdio_client(server), mode=mode, elicitation_callback=answer) as client:
        seen["elicited"] = (await client.call_tool("general-purpose", {"prompt": prompts["ask"]})).content[0].text
        started = asyncio.Event()

        async def on_progress(*_):
            started.set()

        call = asyncio.create_task(
            client.call_tool("explore", {"prompt": prompts["hang"]}, progress_callback=on_progress)
        )
        await started.wait()
        call.cancel()
        await client.list_tools()
    print(json.dumps(seen))


asyncio.run(asyncio.wait_for(main(), 120))
