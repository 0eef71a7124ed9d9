"""A real model on a real llama.cpp server, which `.ci/with-local-model` starts.

The model is tiny, and calls a tool only after it has seen examples. So this proves the path from
the wire to the file and back, not the agent's skill.
"""

import json
import os
from dataclasses import dataclass
from typing import Literal

import pytest
from msgspec.structs import replace

from runably_sdk import (
    PROVIDERS,
    Agent,
    AnthropicClient,
    ChatCompletionsClient,
    Endpoint,
    LoopConfig,
    MemoryStorage,
    MessageUpdated,
    MockLlmClient,
    ModelSettings,
    ReadTool,
    ResponsesClient,
    SystemPrompt,
    ToolCallChunk,
    ToolEnded,
    ToolSuccess,
    ToolUpdated,
    Turn,
)

pytestmark = pytest.mark.slow

DIALECTS = {
    "openai-compatible": ChatCompletionsClient,
    "openai": ResponsesClient,
    "anthropic": AnthropicClient,
}
EXAMPLES = {"fruit.txt": "apple", "colour.txt": "green"}


class SamePromptEachRun:
    """Replaces the system prompt, which names the workspace: a new temporary folder each time."""

    def __init__(self, client):
        self._client = client

    def stream(self, request):
        system = SystemPrompt(("Read the file, then answer.",))
        return self._client.stream(replace(request, system=system))


def question(file):
    return f"What is the word in {file}?"


@pytest.fixture
def url(require):
    url = os.environ.get("RUNABLY_TEST_LLAMA_URL")
    require(url, "needs a local model: run the tests through .ci/with-local-model")
    return url


@pytest.fixture(params=DIALECTS)
def model(request, url):
    endpoint = Endpoint(PROVIDERS[request.param], "tiny", url)
    return SamePromptEachRun(DIALECTS[request.param](endpoint))


@pytest.fixture
async def primed(tmp_path):
    """The options of an `Agent` whose conversation already holds the example exchanges."""
    options = {
        "tools": [ReadTool()],
        "workspace": tmp_path,
        "storage": MemoryStorage(),
        "conversation": "words",
    }
    for file, word in EXAMPLES.items():
        (tmp_path / file).write_text(f"{word}\n")
        teacher = MockLlmClient.from_turns(
            Turn().tool_call("read", {"path": file}), Turn().text(f"The word is {word}.")
        )
        async with Agent(teacher, **options) as agent:
            assert (await agent.prompt(question(file))).text == f"The word is {word}."
    return options


@dataclass
class Fruit:
    name: Literal["apple", "pear"]


async def test_the_server_holds_a_model_that_writes_no_json_to_the_type(url):
    config = LoopConfig(max_output_retries=0, settings=ModelSettings(max_output_tokens=40))
    async with Agent("openai-compatible/tiny", base_url=url, config=config) as agent:
        run = await agent.prompt("Tell me a story.", output=Fruit)
    assert run.output in (Fruit("apple"), Fruit("pear"))


# Two words for one question, so that a lucky guess cannot pass.
@pytest.mark.parametrize("word", ["tiger", "window"])
async def test_the_model_reads_a_file_and_answers_from_it(model, primed, tmp_path, word):
    (tmp_path / "secret.txt").write_text(f"{word}\n")

    chunks, results, deltas = [], [], []
    async with Agent(model, **primed) as agent, agent.stream(question("secret.txt")) as stream:
        async for event in stream:
            match event:
                case ToolUpdated(update=ToolCallChunk(text=text)):
                    chunks.append(text)
                case ToolEnded(tool=tool, result=result):
                    results.append((tool, type(result)))
                case MessageUpdated(delta=delta):
                    deltas.append(delta.text)

    assert stream.result.text == "".join(deltas) == f"The word is {word}."
    assert json.loads("".join(chunks)) == {"path": "secret.txt"}
    assert results == [("read", ToolSuccess)]
    assert len(chunks) > 1
    assert len(deltas) > 1
    assert stream.result.usage.output_tokens > 0
