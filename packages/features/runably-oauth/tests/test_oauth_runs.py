"""A whole run on each subscription, whose token is revoked halfway. The replies are synthetic."""

import json

import httpx
import pytest
from oauth_support import plain_client, world_fixture  # noqa: F401

from runably_oauth import OAuthEndpoints, Subscription
from runably_sdk import PROVIDERS, RunablySDK

CHATGPT, CLAUDE, CODE_ASSIST, CODEX, COPILOT = Subscription
COPILOT_API = "https://api.individual.githubcopilot.com"
ORIGINS = {getattr(OAuthEndpoints(), name): name for name in OAuthEndpoints.__struct_fields__}
ORIGINS[COPILOT_API] = "copilot_api"


def messages(block, reason):
    return [
        {"type": "message_start", "message": {"id": "msg"}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "message_delta", "delta": {"stop_reason": reason}},
        {"type": "message_stop"},
    ]


def responses(item):
    return [
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {"output": []}},
    ]


def wrapped(part):
    return [{"response": {"candidates": [{"content": {"parts": [part]}, "finishReason": "STOP"}]}}]


def chat(delta):
    return [{"choices": [{"delta": delta, "finish_reason": "stop"}]}]


MESSAGES = [
    messages({"type": "tool_use", "id": "a", "name": "revoke"}, "tool_use"),
    messages({"type": "text", "text": "Done."}, "end_turn"),
]
RESPONSES = [
    responses({"type": "function_call", "call_id": "a", "name": "revoke", "arguments": "{}"}),
    responses({"type": "message", "content": [{"text": "Done."}]}),
]
GEMINI = [wrapped({"functionCall": {"name": "revoke"}}), wrapped({"text": "Done."})]
CHAT = [
    chat({"tool_calls": [{"id": "a", "function": {"name": "revoke", "arguments": "{}"}}]}),
    chat({"content": "Done."}),
]


class Loopback(httpx.AsyncBaseTransport):
    """Takes what is meant for a vendor to its stand-in. Any other address is a `KeyError`."""

    def __init__(self, base, client):
        self.base, self.client, self.requests = base, client, []

    async def handle_async_request(self, request):
        self.requests.append(request)
        url = request.url
        there = f"{self.base}/{ORIGINS[f'{url.scheme}://{url.host}']}{url.raw_path.decode()}"
        return await self.client.request(
            request.method, there, headers=request.headers, content=request.content
        )


@pytest.mark.parametrize(
    ("subscription", "model", "replies", "url", "headers", "fields"),
    [
        (
            CLAUDE,
            "anthropic/claude-sonnet-4-6",
            MESSAGES,
            "https://api.anthropic.com/v1/messages",
            {"anthropic-beta": "oauth-2025-04-20", "x-api-key": None},
            {"stream": True},
        ),
        (
            CHATGPT,
            "openai/gpt-5.5",
            RESPONSES,
            "https://api.openai.com/v1/responses",
            {"chatgpt-account-id": None},
            {"store": False, "stream": True},
        ),
        (
            CODEX,
            "openai/gpt-5.5",
            RESPONSES,
            "https://chatgpt.com/backend-api/codex/responses",
            {"chatgpt-account-id": "chatgpt-account"},
            {"store": False, "stream": True},
        ),
        (
            CODE_ASSIST,
            "google/gemini-3.5-flash",
            GEMINI,
            "https://cloudcode-pa.googleapis.com/v1internal:streamGenerateContent?alt=sse",
            {"x-goog-api-key": None},
            {"model": "gemini-3.5-flash", "project": "managed-project"},
        ),
        (
            COPILOT,
            "github-copilot/gpt-4o",
            CHAT,
            f"{COPILOT_API}/chat/completions",
            {"x-initiator": "agent"},
            {"model": "gpt-4o"},
        ),
        (
            COPILOT,
            "github-copilot/gpt-5.5",
            RESPONSES,
            f"{COPILOT_API}/responses",
            {"x-initiator": "agent"},
            {"model": "gpt-5.5"},
        ),
    ],
)
async def test_a_run_outlives_its_token(
    world, monkeypatch, subscription, model, replies, url, headers, fields
):
    def revoke() -> str:
        """Revoke the token."""
        world.vendors.access_tokens.clear()
        return "Revoked."

    old = await world.sign_in(subscription)
    for variable in PROVIDERS[old.provider].key_variables:
        monkeypatch.delenv(variable, raising=False)
    world.vendors.replies = [*replies]
    async with plain_client() as client:
        loopback = Loopback(world.vendors.base, client)
        builder = RunablySDK.builder().with_provider(old.provider).with_model(model)
        builder.with_http(httpx.AsyncClient(transport=loopback)).with_credentials(world.store)
        async with builder.with_toolsets([revoke]).build() as sdk:
            run = await sdk.send(await sdk.create_session(), "Go.")
    assert (run.error, run.text) == (None, "Done.")

    new = await world.store.get(old.name)
    first, refused, _refresh, again = loopback.requests
    assert new.access_token != old.access_token
    for request, sign_in in ((first, old), (refused, old), (again, new)):
        assert request.url == url
        assert request.headers["authorization"] == f"Bearer {sign_in.access_token.reveal()}"
    assert again.content == refused.content
    assert b"Revoked." in again.content
    assert {name: again.headers.get(name) for name in headers} == headers
    assert json.loads(again.content).items() >= fields.items()
