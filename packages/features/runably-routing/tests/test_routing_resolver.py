import json

import pytest

from runably_llm import Endpoint, NoCatalog, Provider
from runably_models import ConfigurationError, ModelRef
from runably_routing import PROVIDERS, ProviderResolver, default_model

LOCAL = "http://127.0.0.1:8080/v1"


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for row in PROVIDERS.values():
        for variable in row.key_variables:
            monkeypatch.delenv(variable, raising=False)


class NothingStored:
    async def client(self, row, model, **_):
        return None


def new_resolver():
    dialects = {row.dialect: lambda endpoint: endpoint for row in PROVIDERS.values()}
    return ProviderResolver(
        dialects, catalog=NoCatalog(), credentials=NothingStored(), load_scenario=str
    )


def resolver_with(provider, **options):
    """Its "clients" are the endpoints themselves."""
    resolver = new_resolver()
    resolver.add(provider, **options)
    return resolver


async def resolve(provider, model_url=None, **options):
    name = provider.id if isinstance(provider, Provider) else provider
    return await resolver_with(provider, **options).resolve(ModelRef.parse(f"{name}/m", model_url))


async def test_the_key_is_read_at_resolve_time_and_trimmed(monkeypatch):
    resolver = resolver_with("Groq")
    monkeypatch.setenv("GROQ_API_KEY", "\ufeffgsk-1\r\n")
    assert await resolver.resolve(ModelRef.parse("groq/openai/gpt-oss-20b")) == Endpoint(
        PROVIDERS["groq"], "openai/gpt-oss-20b", "https://api.groq.com/openai/v1", "gsk-1"
    )


async def test_the_nearest_key_and_url_win(monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "from-environment")
    endpoint = await resolve("groq", api_key="given", base_url=LOCAL)
    assert (endpoint.api_key, endpoint.base_url) == ("given", LOCAL)
    assert (await resolve("groq", f"{LOCAL}2", base_url=LOCAL)).base_url == f"{LOCAL}2"


async def test_a_blank_key_from_the_host_does_not_fall_back_to_the_environment(monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "from-environment")
    with pytest.raises(ConfigurationError, match="`api_key` that was passed is blank"):
        await resolve("groq", api_key="")


async def test_a_host_adds_a_row_of_its_own(monkeypatch):
    monkeypatch.setenv("ACME_KEY", " ")
    monkeypatch.setenv("ACME_TOKEN", "second")
    row = Provider("Acme", base_url=LOCAL, key_variables=("ACME_KEY", "ACME_TOKEN"))
    assert await resolve(row) == Endpoint(row, "m", LOCAL, "second")


@pytest.mark.parametrize(("provider", "url"), [("ollama", None), ("openai", LOCAL)])
async def test_a_local_or_custom_address_needs_no_key(provider, url):
    assert (await resolve(provider, url)).api_key is None


async def test_a_compatible_server_gets_only_its_own_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "openai's")
    assert (await resolve("openai-compatible", LOCAL)).api_key is None
    monkeypatch.setenv("OPENAI_COMPATIBLE_API_KEY", "own")
    assert (await resolve("openai-compatible", LOCAL)).api_key == "own"


@pytest.mark.parametrize(
    ("provider", "url", "says"),
    [
        ("groq", None, "groq needs a key. Set GROQ_API_KEY"),
        ("openai", "https://api.openai.com/v1/", "Set OPENAI_API_KEY"),
        (Provider("acme", base_url=LOCAL), None, "acme needs a key. Pass `api_key`"),
        ("openai-compatible", None, "--base-url"),
        ("olama", None, "There is no provider 'olama'. Did you mean 'ollama'?"),
        (
            Provider("acme", "morse"),
            None,
            "the dialect 'morse'.*are: anthropic-messages, cohere-v2",
        ),
    ],
)
async def test_what_is_missing_is_named(provider, url, says):
    with pytest.raises(ConfigurationError, match=says):
        await resolve(provider, url)


async def test_a_known_provider_must_be_added():
    with pytest.raises(ConfigurationError, match=r"with_provider\('xai'\)"):
        await resolver_with("groq").resolve(ModelRef("xai", "m"))


@pytest.mark.parametrize(
    "url",
    [
        "localhost:8080",
        "ftp://a",
        "http://",
        "http://a:b",
        "http://a..b",
        "http://[",
        "http://a/\nb",
        "http://a/#b",
    ],
)
async def test_a_malformed_url(url):
    with pytest.raises(ConfigurationError, match="base URL for ollama is malformed"):
        await resolve("ollama", url)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"base_url": "https://me:hunter2@a/v1"}, "holds credentials"),
        ({"base_url": "https://a/v1?v=1&api-key=hunter2"}, "holds credentials"),
        ({"base_url": "hunter2"}, "malformed"),
        ({"api_key": "hunter2\nx-admin: 1"}, "a line break"),
        ({"api_key": "“hunter2”"}, "not ASCII"),
    ],
)
async def test_a_refusal_quotes_no_secret(options, says):
    with pytest.raises(ConfigurationError, match=says) as refusal:
        await resolve("ollama", **options)
    assert "hunter2" not in str(refusal.value)


async def test_no_repr_shows_the_key():
    resolver = resolver_with("groq", api_key="hunter2")
    assert "hunter2" not in repr((vars(resolver), await resolver.resolve(ModelRef("groq", "m"))))


@pytest.mark.parametrize(
    ("base_url", "path", "url"),
    [
        (" http://a/v1/\n", "/chat", "http://a/v1/chat"),
        ("http://a/v1/chat", "/chat", "http://a/v1/chat"),
        ("http://a/v1?api-version=2", "/chat", "http://a/v1/chat?api-version=2"),
        ("http://a?v=2", "/chat?alt=sse", "http://a/chat?alt=sse&v=2"),
    ],
)
async def test_a_base_url_as_people_paste_it(base_url, path, url):
    assert (await resolve("ollama", base_url)).url(path) == url


@pytest.mark.parametrize(
    ("environ", "model"),
    [
        ({}, None),
        ({"GITHUB_TOKEN": "t", "OPENAI_API_KEY": " "}, None),
        ({"GITHUB_TOKEN": "t", "GROQ_API_KEY": "k"}, ModelRef("groq", "openai/gpt-oss-120b")),
        ({"GROQ_API_KEY": "k", "OPENAI_API_KEY": "k"}, ModelRef("openai", "gpt-5.5")),
    ],
)
def test_the_default_model_is_of_the_provider_whose_key_is_set(environ, model):
    assert default_model(environ) == model


def test_every_default_model_is_in_the_catalogue_and_calls_tools(shared):
    catalogue = json.loads((shared / "wire/models-dev-api.json").read_bytes())
    listed_as = {"together": "togetherai", "fireworks": "fireworks-ai", "zhipu": "zhipuai"}
    for row in PROVIDERS.values():
        if row.default_model:
            model = catalogue[listed_as.get(row.id, row.id)]["models"][row.default_model]
            assert model["tool_call"]
            assert model.get("status") != "deprecated"
