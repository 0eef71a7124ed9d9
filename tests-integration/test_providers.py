"""One string changes the provider, even in the middle of a conversation."""

import asyncio
import base64
import json
from dataclasses import dataclass

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strict_server import MODELS, StrictServer

from runably_sdk import (
    PROVIDERS,
    Agent,
    Answer,
    CatalogError,
    ConfigurationError,
    ErrorKind,
    FakeClock,
    FileCredentialStore,
    FilePart,
    ImagePart,
    LoopConfig,
    MockCatalog,
    ModelInfo,
    ModelRef,
    RunablySDK,
    SqliteStorage,
    save_api_key,
    tool,
)

PIXEL = ImagePart(
    "image/png",
    base64.b64decode(
        "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
    ),
)
PDF = FilePart("a.pdf", "application/pdf", b"%PDF-1.4\n%%EOF\n")


def look(what: str = "") -> str:
    """Look."""
    return what


def photograph() -> ImagePart:
    """Take a picture."""
    return PIXEL


@tool(approval=True)
def pay() -> str:
    """Pay."""
    return "Paid."


@pytest.fixture(scope="module")
def running_server():
    with StrictServer() as server:
        yield server


@pytest.fixture
def server(running_server, monkeypatch):
    for row in PROVIDERS.values():
        for variable in row.key_variables:
            monkeypatch.delenv(variable, raising=False)
    running_server.replies, running_server.requests, running_server.refusals = [], [], []
    yield running_server
    assert running_server.refusals == []


def builder(server, api_key="a-secret-key"):
    made = RunablySDK.builder().with_toolsets([look, photograph, pay])
    for model in MODELS:
        made.with_provider(model.partition("/")[0], api_key=api_key, base_url=server.url)
    return made


CALLS = [("look", {"what": "é"}), ("look", {}), ("photograph", {}), ("pay", {}), ("no.such", {})]
replies = st.fixed_dictionaries(
    {
        "reasoning": st.sampled_from([None, "Hm."]),
        "text": st.sampled_from([None, " ", "Well."]),
        "calls": st.lists(st.sampled_from(CALLS), max_size=3),
        "share": st.sampled_from([1, 1, 1, 0.3, 0.6, 0.8]),
    }
)
steps = st.tuples(
    st.sampled_from(MODELS),
    st.sampled_from(["Go.", ["See.", PIXEL], [PDF], "allow", "deny"]),
    st.lists(replies | st.just(500), max_size=3),
    st.sampled_from(["code", "code", None]),
)


@pytest.mark.slow
@settings(max_examples=40)
@given(st.lists(steps, min_size=2, max_size=6))
def test_a_conversation_moves_across_every_dialect_unrefused(
    running_server, tmp_path_factory, plan
):
    async def converse(server, store):
        session = None
        for model, action, server.replies, agent in plan:
            # A new runtime each time, so that signatures come back from the store.
            made = builder(server).with_storage(SqliteStorage(store))
            async with made.with_config(LoopConfig(max_retries=0)).build() as sdk:
                waits = await sdk.waits("c")
                session = session or await sdk.create_session()
                if waits and action in ("allow", "deny"):
                    answers = [getattr(Answer, action)(wait.id) for wait in waits]
                    run = await sdk.resume("c", answers, model=model)
                else:
                    run = await sdk.send(
                        session, action, conversation="c", model=model, agent=agent
                    )
            assert server.refusals == []
            if run.error and "cannot be sent" not in run.error.message:  # As a PDF to Cohere.
                failure = run.error.kind
                assert failure is ErrorKind.BAD_GENERATION or failure.retryable, run.error

    running_server.refusals = []
    asyncio.run(converse(running_server, tmp_path_factory.mktemp("moves") / "db"))


@dataclass
class City:
    name: str


@pytest.mark.parametrize("model", MODELS)
async def test_typed_output_and_a_tool_work_on_each_dialect(server, model):
    server.replies += [{"calls": [("look", {})]}, {"text": '{"name": "Oslo"}'}]
    agent = Agent(model, tools=[look], base_url=server.url, api_key="a-secret-key")
    assert (await agent.prompt("Which?", output=City)).output == City("Oslo")


async def test_a_fallback_has_its_own_key_and_takes_over_after_the_clients_retries(server):
    server.replies += [503, 503]
    config = LoopConfig(max_retries=1, fallback_models=[MODELS[0]])
    made = builder(server).with_provider("anthropic", api_key="its-own", base_url=server.url)
    sdk = made.with_clock(FakeClock(autojump=True)).with_config(config).build()
    assert (await sdk.agent(MODELS[1]).prompt("Go.")).text == "Done."
    assert [headers.get("x-api-key") for headers, _ in server.requests] == [None, None, "its-own"]


async def test_keys_are_found_in_order(server, tmp_path, monkeypatch):
    async def key_used(api_key=None, **session):
        sdk = builder(server, api_key).with_home(tmp_path).build()
        await sdk.send(await sdk.create_session(**session), "Go.", model=MODELS[0])
        return server.requests[-1][0]["x-api-key"]

    store = FileCredentialStore(tmp_path / "credentials")
    await save_api_key("anthropic", store, "stored")
    await save_api_key("anthropic", store, "the-tenants", name="tenant")
    assert await key_used() == "stored"
    monkeypatch.setenv("ANTHROPIC_API_KEY", "environment")
    assert await key_used() == "environment"
    assert await key_used("argument") == "argument"
    assert await key_used("argument", credential="tenant") == "the-tenants"
    with pytest.raises(ConfigurationError, match="no stored credential"):
        await key_used("argument", credential="another tenant")


async def test_a_host_brings_its_own_client_credentials_and_catalog(server, tmp_path):
    store = FileCredentialStore(tmp_path)
    await save_api_key("anthropic", store, "stored")
    known = ModelInfo(ModelRef.parse(MODELS[0]), output_limit=1234)
    async with httpx.AsyncClient(headers={"x-team": "search"}) as client:
        made = builder(server, None).with_http(client).with_credentials(store)
        sdk = made.with_catalog(MockCatalog(known)).build()
        await sdk.agent(MODELS[0]).prompt("Go.")
    [(headers, body)] = server.requests
    assert (headers["x-team"], headers["x-api-key"], body["max_tokens"]) == (
        "search",
        "stored",
        1234,
    )
    assert list(await sdk.list_models()) == [known]


async def test_offline_the_catalog_is_empty_and_says_why(server):
    sdk = builder(server).build()
    assert list(await sdk.list_models()) == []
    with pytest.raises(CatalogError, match="RUNABLY_OFFLINE"):
        await sdk.refresh_catalog()


async def test_a_key_reaches_no_event_error_or_transcript(server):
    server.replies.append(401)
    agent, events = Agent(MODELS[1], base_url=server.url, api_key="a-secret-key"), []
    agent.subscribe(events.append)
    assert (await agent.prompt("Go.")).error.kind is ErrorKind.AUTH
    assert "a-secret-key" not in repr((events, await agent.state()))


async def test_the_test_provider_plays_a_scenario_file(tmp_path):
    (tmp_path / "s.json").write_text(json.dumps({"turns": ["Paris."]}))
    assert (await Agent(f"test/{tmp_path}/s.json").prompt("Capital?")).text == "Paris."
