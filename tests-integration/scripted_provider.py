"""A provider that a function plays, behind the real clients. Replies built here are synthetic."""

import json
from contextlib import asynccontextmanager

import httpx
from strict_converse import block, frame

from runably_sdk import (
    AgentDefinition,
    FakeClock,
    LoopConfig,
    MockCatalog,
    ModelSettings,
    Provider,
    Quirk,
    RunablySDK,
)

ROUTER = Provider("router", quirks=frozenset({Quirk.OPENROUTER, Quirk.PDFS}))


def stream(*events, done=False):
    lines = [*map(json.dumps, events), *(["[DONE]"] if done else [])]
    return httpx.Response(200, text="".join(f"data: {line}\n\n" for line in lines))


def refusal(message, status=400, **fields):
    return httpx.Response(status, json={"error": {"message": message, **fields}})


def chat(*deltas, finish="stop", read=None, done=True):
    deltas = [{"content": each} if isinstance(each, str) else each for each in deltas]
    usage = read and {"prompt_tokens": read, "completion_tokens": 5}
    last = {"choices": [{"finish_reason": finish}], "usage": usage}
    return stream(*({"choices": [{"delta": each}]} for each in deltas), last, done=done)


def chat_call(name, arguments="{}", **fields):
    function = {"name": name, "arguments": arguments}
    return {"tool_calls": [{"index": 0, "id": "call_1", "function": function, **fields}]}


def messages(*blocks, stop="end_turn", **fields):
    blocks = [{"type": "text", "text": each} if isinstance(each, str) else each for each in blocks]
    return stream(
        {"type": "message_start", "message": {"id": "msg_1", "content": blocks}},
        {"type": "message_delta", "delta": {"stop_reason": stop, **fields}},
        {"type": "message_stop"},
    )


def responses(*items):
    def item(each):
        content = [{"type": "output_text", "text": each}]
        return {"type": "message", "id": "m", "content": content} if isinstance(each, str) else each

    response = {"status": "completed", "output": [*map(item, items)]}
    return stream({"type": "response.completed", "response": response})


def gemini(*parts, finish="STOP", **fields):
    parts = [{"text": each} if isinstance(each, str) else each for each in parts]
    return stream({"candidates": [{"content": {"parts": parts}, "finishReason": finish, **fields}]})


def frames(*events):
    return httpx.Response(200, content=b"".join(frame(*event) for event in events))


def converse(text):
    return frames(*block(0, {"text": text}), ("messageStop", {"stopReason": "end_turn"}))


def hello(model):
    """A plain answer in that model's dialect."""
    dialects = {"anthropic": messages, "bedrock": converse, "google": gemini, "openai": responses}
    return dialects.get(model.partition("/")[0], chat)("Hello.")


def in_turn(*replies):
    waiting = iter(replies)
    return lambda body: next(waiting)


class Served:
    def __init__(self):
        self.bodies = []
        self.events = []
        self.clock = FakeClock(autojump=True)

    async def send(self, prompt="Hi", conversation="c", agent="plain", **options):
        return await self.sdk.send(
            self.session, prompt, conversation=conversation, agent=agent, **options
        )

    def only(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


@asynccontextmanager
async def serving(
    model,
    answer,
    *,
    tools=(),
    info=None,
    config=None,
    build=None,
    on_get=None,
    system="House rules.",
    **settings,
):
    def handle(request):
        if request.method == "GET":
            return on_get(request) if on_get else httpx.Response(404, text="Not here.")
        served.bodies.append(json.loads(request.content))
        return answer(served.bodies[-1])

    served = Served()
    config = LoopConfig(settings=ModelSettings(**settings), **config or {})
    async with httpx.AsyncClient(transport=httpx.MockTransport(handle)) as http:
        builder = RunablySDK.builder().with_http(http).with_clock(served.clock).with_model(model)
        for name in (model, *config.fallback_models):
            provider = name.split("/")[0]
            builder.with_provider(
                ROUTER if provider == ROUTER.id else provider,
                api_key="sk-1",
                base_url="http://127.0.0.1/v1",
            )
        builder.with_catalog(MockCatalog(*[info] if info else [])).with_config(config)
        builder.with_toolsets(list(tools)).with_agents(AgentDefinition("plain", system))
        async with (build(builder) if build else builder).build() as served.sdk:
            served.session = await served.sdk.create_session()
            served.sdk.subscribe(served.events.append)
            yield served
