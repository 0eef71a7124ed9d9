"""A new process pays for each module that it loads, and for each pattern that it compiles."""

import asyncio
import json
import sys
from subprocess import PIPE

from aiohttp import web
from aiohttp.test_utils import RawTestServer

PROGRAM = """
import asyncio, json, re, sys
import aiohttp, msgspec

before, patterns, compile = set(sys.modules), [], re.compile
re.compile = lambda pattern, flags=0: patterns.append(len(pattern)) or compile(pattern, flags)

from runably_sdk import Agent

async def lookup(key: str) -> str:
    "Look a key up."
    return key

async def main():
    agent = Agent("openai-compatible/small", base_url=sys.argv[1], api_key="k", tools=[lookup])
    async with agent, agent.stream("Hello.") as stream:
        return [text async for text in stream.text()]

print(json.dumps([asyncio.run(main()), sorted(set(sys.modules) - before), patterns]))
"""
OURS = """
agents catalog compaction disk engine event functions hooks input llm llm_http log loop models
permissions plumbing prompt provider_openai queue routing runner sdk snapshots storage
storage_memory tool workspace
"""
SLOW_IN_PYTHON = {"argparse", "ctypes", "difflib", "multiprocessing", "sqlite3", "tomllib"}


async def reply(request):
    event = {"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}]}
    body = f"data: {json.dumps(event)}\n\ndata: [DONE]\n\n"
    return web.Response(text=body, content_type="text/event-stream")


async def test_one_reply_over_http_loads_only_what_it_needs():
    async with RawTestServer(reply) as server:
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-c", PROGRAM, str(server.make_url("/v1")), stdout=PIPE
        )
        text, modules, pattern_lengths = json.loads((await process.communicate())[0])
    assert text == ["Hi."]
    packages = {name.partition(".")[0] for name in modules}
    allowed = {"msgspec", "platformdirs", *(f"runably_{name}" for name in OURS.split())}
    assert packages - (sys.stdlib_module_names - SLOW_IN_PYTHON) - allowed == set()
    assert not {"runably_sdk._records", "runably_agents._markdown"} & set(modules)
    assert sum(pattern_lengths) < 1500, "Use `lazy_regex` for what such a run does not match."
