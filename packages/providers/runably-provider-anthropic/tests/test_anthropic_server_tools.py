"""Which of its own tools each service runs for Claude."""

import pytest
from anthropic_support import OLD, body_of, endpoint

from runably_llm import LlmRequest, Quirk
from runably_models import ErrorKind, ModelSettings, ProviderToolSpec
from runably_provider_anthropic import AnthropicClient

SEARCH = ProviderToolSpec("web_search")


@pytest.mark.parametrize("name", ["web_fetch", "code_execution"])
async def test_vertex_has_only_search(name):
    client = AnthropicClient(endpoint(OLD, Quirk.VERTEX))
    request = LlmRequest(messages=[], provider_tools=[SEARCH, ProviderToolSpec(name)])
    [refused] = [event async for event in client.stream(request)]
    assert refused.error.kind is ErrorKind.CONFIGURATION
    assert "only web search" in refused.error.message


async def test_a_definition_in_extra_replaces_ours():
    newer = {"type": "web_search_20260318", "name": "web_search"}
    body = await body_of(provider_tools=[SEARCH], settings=ModelSettings(extra={"tools": [newer]}))
    assert body["tools"] == [newer]
