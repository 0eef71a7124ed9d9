"""A tool whose schema is refused costs only itself. The refusals here are synthetic."""

import os

import httpx
import msgspec
import pytest
from http_support import InstantClock, WordDialect, sse

from runably_llm import Endpoint, LlmRequest, Provider
from runably_llm_http import DialectClient, WireRequest
from runably_models import Completed, Message, Role, TextPart, ToolSpec

ODD = {"type": "object", "properties": {"n": {"type": "integer"}, "a": {"odd": True}}}
PLAIN = {"type": "object", "properties": {"n": {"type": "integer"}, "a": {"type": "string"}}}
OWN = ToolSpec("own", "", {"type": "object", "required": []})


class ToolsDialect(WordDialect):
    def encode(self, request):
        return WireRequest(self.endpoint.url("/words"), {}, msgspec.json.encode(request.tools))


class ToolsClient(DialectClient):
    dialect = ToolsDialect


async def taken(says, refuses):
    """The tools of the request that went through, and the requests that the next turn needed."""
    seen = []

    def answer(request):
        seen.append(msgspec.json.decode(request.content, type=list[ToolSpec]))
        for at, tool in enumerate(seen[-1]):
            if refuses(tool):
                message = says.format(at=at, name=tool.name)
                return httpx.Response(400, json={"error": {"message": message}})
        return httpx.Response(200, content=sse("COMPLETED"))

    to = Endpoint(Provider("acme"), "small", "http://127.0.0.1/v1")
    messages = [Message(os.urandom(8).hex(), Role.USER, (TextPart("Hi."),))]
    tools = [ToolSpec("mcp__s__A", "", ODD), OWN, ToolSpec("mcp__s__b", "", ODD)]
    async with httpx.AsyncClient(transport=httpx.MockTransport(answer)) as http:
        client = ToolsClient(to, http_client=http, clock=InstantClock())
        for _ in range(2):
            seen.clear()
            events = [
                each
                async for each in client.stream(
                    LlmRequest(messages=messages, tools=tools, max_retries=1)
                )
            ]
            assert isinstance(events[-1], Completed)
    (only,) = seen
    return only


@pytest.mark.parametrize(
    "says",
    [
        "Invalid schema for function '{name}': odd.",
        "tools.{at}.custom.input_schema: JSON schema is invalid.",
        "Unknown name at 'tools[0].function_declarations[{at}].parameters'",
        "Invalid JSON schema: odd is not supported.",
    ],
)
async def test_the_schema_moves_to_the_description_and_then_the_tool_goes(says):
    first, own, last = await taken(says, lambda tool: tool.parameters == ODD)
    assert (first.parameters, own, last.parameters) == (PLAIN, OWN, PLAIN)
    assert '"odd":true' in first.description
    assert await taken(says, lambda tool: "odd" in repr(tool)) == [OWN]


async def test_a_hosts_own_tool_is_made_plain_last():
    _, own, _ = await taken("Failed to parse grammar.", lambda tool: tool == OWN)
    assert own.parameters == {"type": "object", "properties": {}}
