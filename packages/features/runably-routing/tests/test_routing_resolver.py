import json

import pytest

from runably_llm import Ability, Endpoint, ModelInfo, NoCatalog, Price, Provider
from runably_models import ConfigurationError, ModelRef
from runably_provider_mock import MockCatalog
from runably_routing import PROVIDERS, ProviderResolver, default_model, still_served

LOCAL = "http://127.0.0.1:8080/v1"


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for row in PROVIDERS.values():
        for variable in (*row.key_variables, *row.token_variables, *row.base_url_variables):
            monkeypatch.delenv(variable, raising=False)


class NothingStored:
    async def client(self, row, model, **_):
        return None


def new_resolver():
    dialects = {row.dialect: lambda endpoint: endpoint for row in PROVIDERS.values()}
    return ProviderResolver(
        dialects,
        catalog=NoCatalog(),
        credentials=NothingStored(),
        load_scenario=str,
        cloud_credentials=None,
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
            "the dialect 'morse'.*are: anthropic-messages, bedrock-converse",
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
    listed_as = {"bedrock": "amazon-bedrock", "zhipu": "zhipuai"}
    for row in PROVIDERS.values():
        if (
            row.default_model and "kimi-k3" not in row.default_model.lower()
        ):  # Newer than that copy.
            model = catalogue[listed_as.get(row.id, row.id)]["models"][row.default_model]
            assert model["tool_call"]
            assert model.get("status") != "deprecated"


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("0.0.0.0", "http://127.0.0.1:11434/v1"),
        (":8000", "http://127.0.0.1:8000/v1"),
        (' "gpu.test:81/" ', "http://gpu.test:81/v1"),
        ("https://gpu.test/ollama/v1/", "https://gpu.test/ollama/v1"),
        ("::", "http://[::1]:11434/v1"),
        ("http://[fd00::1]:5", "http://[fd00::1]:5/v1"),
    ],
)
async def test_ollama_host_is_read_as_ollama_reads_it(monkeypatch, host, url):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert (await resolve("ollama")).base_url == url
    assert (await resolve("ollama", base_url=LOCAL)).base_url == LOCAL


def listed(name, released, **facts):
    return ModelInfo(ModelRef("acme", name), released=released, **facts)


async def test_a_default_that_the_catalog_dropped_gives_way_to_the_newest_of_its_family():
    async def chosen(*models):
        return (await still_served(ModelRef("acme", "kimi-k2"), MockCatalog(*models))).name

    other, heir = listed("glm-9", "2026-12"), listed("kimi-k3", "2026-07")
    no_tools = listed("kimi-k4-voice", "2026-11", abilities=frozenset({Ability.IMAGES}))
    retired = listed("kimi-k2", "2026-01", deprecated=True)
    assert await chosen() == "kimi-k2"
    assert await chosen(listed("kimi-k2", "2026-01"), heir) == "kimi-k2"
    assert await chosen(retired, listed("kimi-k1", "2025-01"), heir, other, no_tools) == "kimi-k3"
    assert await chosen(other) == "glm-9"


async def test_the_catalog_knows_deployments_regions_and_a_rows_own_prices():
    sonnet = ModelInfo(ModelRef("vertex", "claude-sonnet-4-6@default"), price=Price(10, 20))
    gpt = ModelInfo(ModelRef("azure", "gpt-5.5"), context_limit=9, price=Price(5, 30))
    given = MockCatalog(sonnet, gpt)
    resolver = ProviderResolver(
        {}, catalog=given, credentials=None, load_scenario=str, cloud_credentials=None
    )
    catalog = resolver.catalog
    assert await catalog.lookup(gpt.model) == gpt
    resolver.add("vertex", region="us-east5")
    resolver.add("ollama", prices={"qwen3": Price(0, 0)})
    resolver.add("azure", deployments={"prod": "gpt-5.5"}, prices={"gpt-5.5": Price(4, 24)})
    prod = ModelRef("azure", "prod")
    assert await catalog.lookup(prod) == ModelInfo(prod, context_limit=9, price=Price(4, 24))
    assert (await catalog.lookup(ModelRef("ollama", "qwen3"))).price == Price(0, 0)
    assert (await catalog.lookup(ModelRef("vertex", "claude-sonnet-4-6"))).price == Price(11, 22)
    assert [info.price for info in await catalog.list_models()] == [Price(10, 20), Price(4, 24)]
    await catalog.refresh()


ARN = "arn:aws:bedrock:eu-west-3:1:inference-profile/eu.amazon.nova-pro-v1:0"
PLACE = "projects/p/locations"


@pytest.mark.parametrize(
    ("model", "environ", "url"),
    [
        ("bedrock/m", "AWS_DEFAULT_REGION=us-west-2", "bedrock-runtime.us-west-2.amazonaws.com"),
        ("bedrock/m", "AWS_REGION=CN-north-1", "bedrock-runtime.cn-north-1.amazonaws.com.cn"),
        (f"bedrock/{ARN}", "AWS_REGION=us-west-2", "bedrock-runtime.eu-west-3.amazonaws.com"),
        (
            "vertex/gemini-3",
            "GOOGLE_CLOUD_PROJECT=p",
            f"aiplatform.googleapis.com/v1beta1/{PLACE}/global/publishers/google",
        ),
        (
            "vertex/gemini-3",
            "GOOGLE_CLOUD_PROJECT=p GOOGLE_CLOUD_LOCATION=eu CLOUD_ML_REGION=us-east5",
            f"aiplatform.eu.rep.googleapis.com/v1beta1/{PLACE}/eu/publishers/google",
        ),
        (
            "vertex/claude-5",
            "ANTHROPIC_VERTEX_PROJECT_ID=p GOOGLE_CLOUD_LOCATION=eu CLOUD_ML_REGION=us-east5",
            f"us-east5-aiplatform.googleapis.com/v1/{PLACE}/us-east5/publishers/anthropic",
        ),
        ("azure/m", "AZURE_OPENAI_ENDPOINT=https://r.test/", "r.test/openai/v1"),
        ("azure/m", "AZURE_OPENAI_ENDPOINT=https://r.test/openai", "r.test/openai/v1"),
        ("azure/m", "AZURE_OPENAI_ENDPOINT=https://r/api/projects/p", "r/api/projects/p/openai/v1"),
        ("azure-chat/m", "AZURE_OPENAI_ENDPOINT=https://r.test/models?v=1", "r.test/models?v=1"),
        ("openai/m", "OPENAI_BASE_URL=https://gateway.test/v1", "gateway.test/v1"),
    ],
)
async def test_an_address_goes_by_the_environment(monkeypatch, model, environ, url):
    for setting in environ.split():
        monkeypatch.setenv(*setting.split("=", 1))
    model = ModelRef.parse(model)
    endpoint = await resolver_with(model.provider, api_key="k").resolve(model)
    assert (endpoint.base_url, endpoint.wire_model) == (f"https://{url}", model.name)


@pytest.mark.parametrize(
    ("provider", "options", "says"),
    [
        ("bedrock", {}, "Set AWS_REGION"),
        ("bedrock", {"region": "evil.test/"}, "region for bedrock is malformed"),
        ("vertex", {}, "Set GOOGLE_CLOUD_PROJECT"),
        ("azure", {}, "Set AZURE_OPENAI_ENDPOINT"),
    ],
)
async def test_what_a_cloud_lacks_is_named(provider, options, says):
    with pytest.raises(ConfigurationError, match=says):
        await resolve(provider, api_key="k", **options)


def test_a_rows_repr_shows_no_header():
    assert "hunter2" not in repr(Provider("acme", headers={"x-token": "hunter2"}))
