"""The clouds and the gateways: what is sent, to where, and on whose authority."""

import json
import sys
import threading
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from strict_server import StrictServer

from runably_sdk import (
    Agent,
    AwsCredentials,
    ConfigurationError,
    FakeClock,
    FileCredentialStore,
    LoopConfig,
    ModelSettings,
    RunablySDK,
    save_api_key,
)

NOVA = "bedrock/us.amazon.nova-pro-v1:0"
SECRET = "a-secret-0123456789"


class Recorder(BaseHTTPRequestHandler):
    """It gives the next of `answers`, and when those run out, refuses and quotes the headers."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.seen.append(SimpleNamespace(path=self.path, headers=headers, body=body))
        answers = self.server.answers
        status, answer = answers.pop(0) if answers else (403, {"message": str(headers)})
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as made:
        made.url, made.seen, made.answers = f"http://127.0.0.1:{made.server_port}", [], []
        threading.Thread(target=made.serve_forever, args=(0.01,), daemon=True).start()
        yield made
        made.shutdown()


@pytest.fixture
def environ(monkeypatch):
    def set_all(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    return set_all


async def ask(model, settings=None, *, credential=None, **options):
    made = RunablySDK.builder().with_provider(model.partition("/")[0], **options)
    config = LoopConfig(max_retries=1, settings=settings or ModelSettings())
    async with made.with_config(config).with_clock(FakeClock(autojump=True)).build() as sdk:
        return await sdk.send(await sdk.create_session(credential=credential), "Go.", model=model)


@pytest.mark.parametrize(
    ("model", "variable", "path", "header"),
    [
        (NOVA, "AWS_BEARER_TOKEN_BEDROCK", "/model/us.amazon.nova-pro-v1%3A0/converse-stream", ""),
        (
            "vertex/gemini-3.5-flash",
            "GOOGLE_OAUTH_ACCESS_TOKEN",
            "/v1beta1/projects/p/locations/global/publishers/google/models/gemini-3.5-flash"
            ":streamGenerateContent?alt=sse",
            "",
        ),
        (
            "vertex/claude-sonnet-4-5@20250929",
            "GOOGLE_OAUTH_ACCESS_TOKEN",
            "/v1/projects/p/locations/global/publishers/anthropic/models/claude-sonnet-4-5@20250929"
            ":streamRawPredict",
            "",
        ),
        ("azure/prod", "AZURE_OPENAI_API_KEY", "/openai/v1/responses", "api-key"),
        ("azure-chat/prod", "AZURE_OPENAI_AD_TOKEN", "/openai/v1/chat/completions", ""),
        ("anthropic/claude-sonnet-4-6", "ANTHROPIC_AUTH_TOKEN", "/v1/messages", ""),
        ("openrouter/a/b", "OPENROUTER_API_KEY", "/chat/completions", ""),
        ("mistral/m", "MISTRAL_API_KEY", "/chat/completions", ""),
    ],
)
async def test_a_plain_key_goes_in_one_header(server, environ, model, variable, path, header):
    environ(**{variable: SECRET}, GOOGLE_CLOUD_PROJECT="p")
    run = await ask(model, base_url=server.url)
    [seen] = server.seen
    holding = {name: value for name, value in seen.headers.items() if SECRET in value}
    assert holding == ({header: SECRET} if header else {"authorization": f"Bearer {SECRET}"})
    assert seen.path == path
    assert variable in run.error.message
    assert SECRET not in run.error.message


async def test_a_gateways_key_goes_to_the_gateway(server, environ):
    environ(ANTHROPIC_BASE_URL=server.url, ANTHROPIC_API_KEY=SECRET)
    await Agent("anthropic/claude-sonnet-4-6").prompt("Go.")
    assert server.seen[0].headers["x-api-key"] == SECRET


async def body_for(server, model, settings=None, **options):
    await ask(model, settings, api_key=SECRET, base_url=server.url, **options)
    return json.loads(server.seen[-1].body)


async def test_each_service_gets_its_own_fields(server):
    high = ModelSettings(reasoning_effort="high")
    routed = await body_for(server, "openrouter/anthropic/claude-sonnet-4.6", high)
    assert (routed["reasoning"], routed["cache_control"]) == (
        {"effort": "high"},
        {"type": "ephemeral"},
    )
    assert "cache_control" not in await body_for(server, "openrouter/openai/gpt-5.5")
    assert "stream_options" not in await body_for(server, "mistral/mistral-medium-latest")
    claude = await body_for(server, "vertex/claude-sonnet-4-6", project="p")
    assert claude.keys() - {"system"} == {"anthropic_version", "max_tokens", "messages", "stream"}
    assert claude["messages"][-1]["content"][-1]["cache_control"] == {"type": "ephemeral"}


async def test_a_deployment_is_asked_for_by_its_name_and_gets_its_models_rules(server):
    body = await body_for(server, "azure/prod", deployments={"prod": "gpt-4.1"})
    assert (body["model"], body.get("include")) == ("prod", None)
    arn = "arn:aws:bedrock:eu-west-1:1:application-inference-profile/x7"
    named = {arn: "anthropic.claude-sonnet-4-6"}
    high = ModelSettings(reasoning_effort="high")
    body = await body_for(server, f"bedrock/{arn}", high, deployments=named)
    assert body["additionalModelRequestFields"]["thinking"]["type"] == "adaptive"
    assert server.seen[-1].path.endswith("application-inference-profile%2Fx7/converse-stream")


async def test_a_rows_settings_stand_in_for_those_that_a_run_leaves_out(server):
    row = {"max_output_tokens": 9, "temperature": 0.5, "extra": {"seed": 1, "top_p": 1}}
    body = await body_for(server, "groq/m", headers={"X-Team": "search"}, **row)
    assert (body["max_tokens"], body["temperature"], body["seed"]) == (9, 0.5, 1)
    assert server.seen[0].headers["x-team"] == "search"
    body = await body_for(server, "groq/m", ModelSettings(temperature=0, extra={"seed": 2}), **row)
    assert (body["max_tokens"], body["temperature"], body["seed"], body["top_p"]) == (9, 0, 2, 1)
    with pytest.raises(ValueError, match="`silence_timeout` is 0"):
        await body_for(server, "groq/m", silence_timeout=0)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("model", "header", "scheme"),
    [("azure/m", "authorization", "Bearer "), ("anthropic/m", "x-api-key", "")],
)
async def test_a_function_is_asked_for_each_attempt(server, is_async, model, header, scheme):
    tokens, threads = [f"{SECRET}-1", f"{SECRET}-2"], set()

    def plain():
        threads.add(threading.current_thread())
        return tokens[len(server.seen)]

    async def awaited():
        return plain()

    server.answers.append((503, {}))
    run = await ask(model, api_key=awaited if is_async else plain, base_url=server.url)
    assert [seen.headers[header] for seen in server.seen] == [scheme + each for each in tokens]
    assert (threading.current_thread() in threads) is is_async
    assert SECRET not in run.error.message


@pytest.mark.parametrize(
    ("function", "says"),
    [(lambda: None, "gave no key"), (lambda: "a b", "a space"), (lambda: {}[SECRET], "KeyError")],
)
async def test_a_function_that_gives_no_key_fails_the_run_unsent(server, function, says):
    run = await ask("groq/m", api_key=function, base_url=server.url)
    assert (run.error.kind, server.seen) == ("auth", [])
    assert says in run.error.message
    assert SECRET not in run.error.message


async def test_a_stored_key_comes_before_the_clouds_credentials(server, own_home):
    store = FileCredentialStore(own_home / "credentials")
    await save_api_key("bedrock", store, "usual")
    await save_api_key("bedrock", store, "the-tenants", name="tenant")
    await ask(NOVA, base_url=server.url)
    await ask(NOVA, base_url=server.url, credentials=AwsCredentials(), credential="tenant")
    keys = [seen.headers["authorization"] for seen in server.seen]
    assert keys == ["Bearer usual", "Bearer the-tenants"]


async def test_without_its_extra_a_cloud_says_what_to_install(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "runably_credentials_aws", None)
    with pytest.raises(ConfigurationError, match=r"AWS_BEARER_TOKEN_BEDROCK.*runably-sdk\[aws\]"):
        await ask(NOVA, base_url=server.url)


@pytest.mark.parametrize(
    "model", [NOVA, "bedrock/arn:aws:bedrock:eu-west-1:1:inference-profile/m:0"]
)
async def test_a_signed_request_equals_botocores(server, environ, monkeypatch, model):
    from botocore.config import Config
    from botocore.exceptions import ClientError
    from botocore.session import Session

    monkeypatch.setattr("botocore.auth.get_current_datetime", lambda: datetime(2027, 1, 2))
    environ(AWS_ACCESS_KEY_ID="AKID", AWS_SECRET_ACCESS_KEY="s", AWS_SESSION_TOKEN=SECRET)
    environ(AWS_DEFAULT_REGION="eu-west-1", AWS_ENDPOINT_URL_BEDROCK_RUNTIME=server.url)
    run = await ask(model)
    [ours] = server.seen

    def as_ours(request, **_):
        request.data = ours.body
        request.headers["accept"] = ours.headers["accept"]

    client = Session().create_client("bedrock-runtime", config=Config(proxies={}))
    client.meta.events.register("before-sign", as_ours)
    with pytest.raises(ClientError):
        client.converse_stream(modelId=model.partition("/")[2], messages=[])
    client.close()
    theirs = server.seen[1]
    assert (ours.path, ours.headers["authorization"]) == (
        theirs.path,
        theirs.headers["authorization"],
    )
    assert SECRET not in run.error.message


async def test_a_profile_gives_its_keys_and_region_over_the_environments(environ, tmp_path):
    config = tmp_path / "config"
    config.write_text(
        "[profile work]\nregion = ap-south-1\naws_access_key_id = WORK\naws_secret_access_key = s"
    )
    environ(AWS_CONFIG_FILE=config, AWS_ACCESS_KEY_ID="OTHER", AWS_SECRET_ACCESS_KEY="s")
    with StrictServer() as strict:
        run = await ask(NOVA, base_url=strict.url, credentials=AwsCredentials(profile="work"))
    signature = strict.requests[0][0]["authorization"]
    assert (run.text, "=WORK/" in signature, "/ap-south-1/bedrock/" in signature) == (
        "Done.",
        True,
        True,
    )


async def test_googles_default_credentials_give_a_token_and_a_project(
    server, environ, tmp_path, monkeypatch
):
    user = dict.fromkeys(("client_id", "client_secret", "refresh_token"), "x")
    file = tmp_path / "adc.json"
    file.write_text(json.dumps({"type": "authorized_user", "quota_project_id": "billed", **user}))
    environ(GOOGLE_APPLICATION_CREDENTIALS=file)
    monkeypatch.setattr("google.auth._cloud_sdk.get_project_id", lambda: None)
    monkeypatch.setattr(
        "google.oauth2.credentials._GOOGLE_OAUTH2_TOKEN_ENDPOINT", f"{server.url}/t"
    )
    server.answers += [(200, {"access_token": SECRET, "expires_in": 3600}), (503, {})]
    await ask("vertex/gemini-3.5-flash", base_url=server.url)
    refresh, first, second = server.seen
    assert (refresh.path, first.headers) == ("/t", second.headers)
    assert first.path.startswith("/v1beta1/projects/billed/locations/global/")
    assert first.headers["authorization"] == f"Bearer {SECRET}"
    assert first.headers["x-goog-user-project"] == "billed"


async def test_with_no_entra_identity_the_run_says_how_to_get_one(server):
    run = await ask("azure/m", base_url=server.url)
    assert ("az login" in run.error.message, server.seen) == (True, [])


async def test_a_prompt_that_azure_filters_is_a_refusal(server):
    said = "The response was filtered due to the prompt triggering our content management policy."
    server.answers.append((400, {"error": {"code": "content_filter", "message": said}}))
    run = await ask("azure/m", api_key=SECRET, base_url=server.url)
    assert (run.error.kind, len(server.seen)) == ("refusal", 1)


async def test_an_error_says_when_it_came_by_a_proxy(server, environ):
    environ(http_proxy=server.url.replace("//", f"//me:{SECRET}@"), no_proxy="10.0.0.0/8")
    server.answers += [(502, {})] * 2
    run = await ask("ollama/m", base_url=f"{server.url}/v1")
    assert f"by way of the proxy at 127.0.0.1:{server.server_port}," in run.error.message
    assert "NO_PROXY" in run.error.message
    assert SECRET not in run.error.message
