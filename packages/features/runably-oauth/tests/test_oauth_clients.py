import asyncio
import hashlib
import uuid
from contextlib import aclosing

import pytest
import rich.pretty
from aiohttp import web
from msgspec.structs import astuple, replace
from oauth_support import (
    CLAUDE_TOKEN,
    REQUEST,
    a_sign_in,
    output_of,
    world_fixture,  # noqa: F401
)

from runably_llm import Endpoint, Provider, Quirk
from runably_llm.conformance import check_stream
from runably_models import (
    Completed,
    ConfigurationError,
    Created,
    Error,
    ErrorInfo,
    ErrorKind,
    Retrying,
    TextDelta,
)
from runably_oauth import (
    Credentials,
    RefreshingLlmClient,
    RequestIds,
    Secret,
    Subscription,
    save_api_key,
)
from runably_provider_openai import ChatCompletionsClient

CHATGPT, CLAUDE, CODE_ASSIST, CODEX, COPILOT = Subscription
ROWS = {
    "anthropic": Provider("anthropic", "anthropic-messages", "https://api.anthropic.com"),
    "github-copilot": Provider("github-copilot", base_url="https://api.githubcopilot.com"),
    "google": Provider("google", "gemini", "https://generativelanguage.googleapis.com"),
    "openai": Provider("openai", base_url="https://api.openai.com/v1"),
}
HELLO = [Created(), TextDelta("Hello."), Completed()]
REFUSED = Error(ErrorInfo(ErrorKind.AUTH, "HTTP 401."))


class Model:
    """Accepts the tokens that the vendors know, and then plays its script."""

    def __init__(self, world, script=HELLO):
        self.world, self.script = world, script
        self.connections = self.requests = self.open_streams = 0

    def client(self, sign_in):
        return RefreshingLlmClient(sign_in, self.world.refresher(), self.connect)

    def connect(self, sign_in):
        self.connections += 1
        model = self

        class Client:
            async def stream(self, request):
                assert request is REQUEST
                model.requests += 1
                model.open_streams += 1
                known = sign_in.access_token.reveal() in model.world.vendors.access_tokens
                try:
                    for event in model.script if known else [REFUSED]:
                        yield event
                finally:
                    model.open_streams -= 1

        return Client()


async def reply_of(client):
    events = [event async for event in client.stream(REQUEST)]
    check_stream(events)
    assert "SECRET" not in repr(events)
    return events


async def test_a_good_token_costs_no_refresh_and_a_due_one_is_replaced_before_use(world):
    model = Model(world)
    client = model.client(await world.sign_in())
    for hours in (0, 0, 1, 0):
        world.clock.time += 3600 * hours
        assert await reply_of(client) == HELLO
    assert (model.requests, model.connections, world.vendors.refreshes) == (4, 2, 1)


async def test_many_refused_requests_share_one_refresh(world):
    model = Model(world)
    clients = [model.client(await world.sign_in())] * 5
    clients += [model.client(await world.store.get("anthropic")) for _ in range(5)]
    world.vendors.access_tokens.clear()
    assert await asyncio.gather(*map(reply_of, clients)) == [HELLO] * 10
    assert (model.requests, model.open_streams, world.vendors.refreshes) == (20, 0, 1)


async def test_a_second_refusal_is_final(world):
    retrying = Retrying(1, 0.5, ErrorInfo(ErrorKind.SERVER, "Busy."))
    model = Model(world, [retrying, REFUSED])
    *before, last = await reply_of(model.client(await world.sign_in()))
    assert before == [retrying, retrying]
    assert last.error == ErrorInfo(
        ErrorKind.AUTH,
        "The sign-in 'anthropic' was refused, also with a new token. "
        "Sign in again, with `runably login anthropic`. HTTP 401.",
    )
    assert (model.requests, world.vendors.refreshes) == (2, 1)


@pytest.mark.parametrize(
    "script",
    [[Error(ErrorInfo(kind, "No."))] for kind in ErrorKind if kind is not ErrorKind.AUTH]
    + [[TextDelta("Half"), REFUSED]],
)
async def test_nothing_else_is_handled(world, script):
    model = Model(world, script)
    assert await reply_of(model.client(await world.sign_in())) == script
    assert (model.requests, world.vendors.refreshes) == (1, 0)


async def test_a_refresh_that_fails_is_an_error_event_of_its_own_kind(world):
    client = Model(world).client(await world.sign_in())
    world.vendors.access_tokens.clear()
    world.vendors.faults[CLAUDE_TOKEN] = [web.Response(status=503), web.Response(status=400)]
    kinds = [(await reply_of(client))[0].error.kind for _ in range(2)]
    next(world.store.folder.glob("*.json")).write_text("damaged")
    kinds.append((await reply_of(client))[0].error.kind)
    assert kinds == [ErrorKind.SERVER, ErrorKind.AUTH, ErrorKind.STORAGE]


async def test_closing_the_stream_closes_the_one_within(world):
    model = Model(world)
    async with aclosing(model.client(await world.sign_in()).stream(REQUEST)) as stream:
        await anext(stream)
        assert model.open_streams == 1
    assert model.open_streams == 0


async def test_from_sign_in_through_a_revoked_token_to_a_reply_over_http(world):
    world.vendors.proxy_ep = ""
    await world.sign_in(COPILOT)

    def connect(endpoint):
        assert endpoint.base_url == world.endpoints.copilot_api
        return ChatCompletionsClient(endpoint, http_client=world.wiring["http_client"])

    client = await Credentials(world.store, **world.wiring).client(
        ROWS["github-copilot"], "gpt-4.1", name=None, base_url=None, connect=connect
    )
    world.vendors.access_tokens.clear()
    assert TextDelta("Hello.") in await reply_of(client)
    assert len(world.vendors.sent_to("/chat/completions")) == 2


async def endpoint_for(world, row, model="model", name=None, base_url=None):
    """With the real addresses, which is safe since the client that it makes cannot send."""
    made = []
    client = await Credentials(world.store).client(
        row, model, name=name, base_url=base_url, connect=lambda to: made.append(to) or object()
    )
    assert len(made) == (client is not None)
    return made[0] if made else None


async def test_with_nothing_stored(world):
    assert await endpoint_for(world, ROWS["openai"]) is None
    await save_api_key("openai", world.store, "SECRET-default")
    for name in ("alice", ""):
        with pytest.raises(ConfigurationError, match=f"no stored credential '{name}'"):
            await endpoint_for(world, ROWS["openai"], name=name)


async def test_a_key_goes_to_the_row_or_to_the_base_url(world):
    row = ROWS["openai"]
    await save_api_key("openai", world.store, "default-key")
    await save_api_key("openai", world.store, "own-key", name="alice")
    assert await endpoint_for(world, row) == Endpoint(row, "model", row.base_url, "default-key")
    assert await endpoint_for(world, row, name="alice", base_url="http://proxy.test") == Endpoint(
        row, "model", "http://proxy.test", "own-key"
    )


@pytest.mark.parametrize("name", ["alice", None])
async def test_another_providers_credential_is_refused(world, name):
    await world.store.put(a_sign_in(CLAUDE, name=name or "openai"))
    with pytest.raises(ConfigurationError, match="is for anthropic, not openai"):
        await endpoint_for(world, ROWS["openai"], name=name)


IDS = RequestIds.derive("cred_1")


@pytest.mark.parametrize(
    ("subscription", "url", "dialect", "quirk", "headers"),
    [
        (CHATGPT, "api.openai.com/v1", "openai-responses", Quirk.CHATGPT_PLAN, {}),
        (
            CLAUDE,
            "api.anthropic.com",
            "anthropic-messages",
            Quirk.BEARER_KEY,
            {"anthropic-beta": "oauth-2025-04-20"},
        ),
        (CODE_ASSIST, "cloudcode-pa.googleapis.com", "gemini", Quirk.CODE_ASSIST, {}),
        (
            CODEX,
            "chatgpt.com/backend-api/codex",
            "openai-responses",
            Quirk.CODEX_BACKEND,
            {"chatgpt-account-id": "account", "originator": "runably", "session_id": IDS.session},
        ),
        (
            COPILOT,
            "api.githubcopilot.com",
            "openai-chat",
            Quirk.COPILOT_HEADERS,
            {
                "editor-version": "Runably/1",
                "editor-device-id": IDS.device,
                "x-client-machine-id": IDS.machine,
                "x-client-session-id": IDS.session,
            },
        ),
    ],
)
async def test_each_subscription_has_its_own_endpoint(
    world, subscription, url, dialect, quirk, headers
):
    await world.store.put(sign_in := a_sign_in(subscription, account_id="account", project="p"))
    row = replace(ROWS[sign_in.provider], quirks=frozenset({Quirk.PDFS}), key_variables=("KEY",))
    endpoint = await endpoint_for(world, row)
    derived = Provider(row.id, dialect, f"https://{url}", quirks=frozenset({Quirk.PDFS, quirk}))
    assert endpoint == Endpoint(
        derived, "model", derived.base_url, "SECRET-access", headers=headers, project="p"
    )
    assert "SECRET" not in rich.pretty.pretty_repr(endpoint)


@pytest.mark.parametrize(
    "url",
    [
        "http://localhost:8080/v1",
        "http://api.openai.com/v1",
        "https://api.openai.com.proxy.test/v1",
        "https://api.openai.com@proxy.test/v1",
        "https://api.openai.com:8443/v1",
        "https://proxy.test/https://api.openai.com/",
        "https://api.anthropic.com",
    ],
)
async def test_a_sign_in_never_goes_to_a_custom_address(world, url):
    await world.store.put(a_sign_in(CHATGPT))
    for row, base_url in ((ROWS["openai"], url), (Provider("openai", base_url=url), None)):
        assert await endpoint_for(world, row, base_url=base_url) is None
        with pytest.raises(ConfigurationError, match="only to openai's own hosts"):
            await endpoint_for(world, row, name="openai", base_url=base_url)


async def test_the_providers_own_address_is_not_a_custom_one(world):
    await world.store.put(a_sign_in(CHATGPT))
    endpoint = await endpoint_for(world, ROWS["openai"], base_url=" HTTPS://API.openai.com/v1/")
    assert endpoint.base_url == "https://api.openai.com/v1"


@pytest.mark.parametrize(
    ("named", "host"),
    [
        ("proxy.business.githubcopilot.com", "api.business.githubcopilot.com"),
        ("proxy.individual.githubcopilot.com;sku=x", "api.individual.githubcopilot.com"),
        ("proxy.elsewhere.test", "api.githubcopilot.com"),
        ("proxy.notgithubcopilot.com", "api.githubcopilot.com"),
        ("proxy.a.githubcopilot.com.elsewhere.test", "api.githubcopilot.com"),
        ("proxy.a.githubcopilot.com@elsewhere.test", "api.githubcopilot.com"),
        ("proxy.elsewhere.test/.githubcopilot.com", "api.githubcopilot.com"),
    ],
)
async def test_the_host_in_a_copilot_token_is_checked(world, named, host):
    await world.store.put(a_sign_in(COPILOT, access_token=Secret(f"tid=1;proxy-ep={named}")))
    assert (await endpoint_for(world, ROWS["github-copilot"])).base_url == f"https://{host}"


async def test_copilots_dialect_goes_by_the_model(world):
    await world.store.put(a_sign_in(COPILOT))
    expected = dict.fromkeys(["gpt-5", "GPT-5.1-codex-mini", "gpt-6"], "openai-responses")
    expected |= dict.fromkeys(["gpt-4o", "gpt-5-mini", "claude-opus-4.7"], "openai-chat")
    for model, dialect in expected.items():
        endpoint = await endpoint_for(world, ROWS["github-copilot"], model)
        assert endpoint.provider.dialect == dialect


def test_request_ids_come_from_the_credentials_id_alone():
    for purpose in ("device", "session", "machine"):
        digest = hashlib.sha256(f"runably:{purpose}:cred_1".encode()).digest()
        assert getattr(IDS, purpose) == str(uuid.UUID(bytes=digest[:16], version=4))
    assert len({*astuple(IDS), *astuple(RequestIds.derive("cred_2"))}) == 6


async def test_a_run_with_nothing_to_refresh_loads_nothing_heavy(world):
    await world.sign_in()
    await save_api_key("groq", world.store, "key")
    script = """
from runably_llm import Provider
from runably_models import Completed
class Client:
    def __init__(self, endpoint): pass
    async def stream(self, request): yield Completed()
async def main():
    for row in Provider("anthropic"), Provider("groq", base_url="http://a.test"), Provider("xai"):
        credentials = Credentials(store, endpoints=endpoints)
        client = await credentials.client(row, "m", name=None, base_url=None, connect=Client)
        print(client and len([event async for event in client.stream(None)]), end=" ")
asyncio.run(main())
print({"cryptography", "filelock", "httpx", "jwt", "keyring"} & {*sys.modules})
"""
    async with world.python(script) as child:
        assert await output_of(child) == "1 1 None set()"
