"""What holds for both clients. The streams here are synthetic."""

import json
import subprocess
import sys
from asyncio import Event
from contextlib import asynccontextmanager

import httpx
import pytest
from openai_support import CLIENTS, delta, endpoint, finish, sse
from responses_support import completed, function_call, streamed_call, text_delta

import runably_provider_openai
from runably_llm.conformance import LlmClientSuite, ScriptedReply


class Body(httpx.AsyncByteStream):
    def __init__(self, data, reply, open_bodies):
        self.data, self.reply, self.open_bodies = data, reply, open_bodies
        open_bodies.add(self)

    async def __aiter__(self):
        yield self.data
        if self.reply is ScriptedReply.BROKEN_STREAM:
            raise httpx.ReadError("dropped")
        if self.reply is ScriptedReply.NEVER_FINISHING:
            await Event().wait()

    async def aclose(self):
        self.open_bodies.discard(self)


class Conformance(LlmClientSuite):
    @asynccontextmanager
    async def open_client(self, reply):
        def answer(request):
            if reply is ScriptedReply.FAILURE_AT_OPEN:
                return httpx.Response(503)
            events = self.calls() if reply is ScriptedReply.PARALLEL_CALLS else self.text()
            if reply in (ScriptedReply.TEXT, ScriptedReply.PARALLEL_CALLS):
                events.append(self.end)
            return httpx.Response(200, stream=Body(sse(*events), reply, self.open_bodies))

        self.open_bodies = set()
        async with httpx.AsyncClient(transport=httpx.MockTransport(answer)) as http:
            yield CLIENTS[self.dialect](endpoint(), http_client=http)

    def open_requests(self, client):
        return len(self.open_bodies)


class TestChatCompletionsClient(Conformance):
    dialect, end = "openai-chat", finish()

    def text(self):
        return [delta(content=character) for character in self.TEXT]

    def calls(self):
        functions = [{"name": name, "arguments": json.dumps(given)} for name, given in self.CALLS]
        return [delta(tool_calls=[{"index": n, "function": f}]) for n, f in enumerate(functions)]


class TestResponsesClient(Conformance):
    dialect, end = "openai-responses", completed()

    def text(self):
        return [*map(text_delta, self.TEXT)]

    def calls(self):
        items = [function_call(name, json.dumps(given), name) for name, given in self.CALLS]
        return [event for n, item in enumerate(items) for event in streamed_call(item, n)]


@pytest.mark.parametrize(
    ("client", "own", "other"),
    [("ChatCompletionsClient", "_chat", "_responses"), ("ResponsesClient", "_responses", "_chat")],
)
def test_one_client_loads_nothing_of_the_other(client, own, other):
    code = f"import sys; from runably_provider_openai import {client}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert f"runably_provider_openai.{own}" in loaded
    assert f"runably_provider_openai.{other}" not in loaded


def test_an_unknown_name_is_an_attribute_error():
    assert not hasattr(runably_provider_openai, "Client")
