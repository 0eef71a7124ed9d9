import asyncio
import re
import socket
from urllib.parse import parse_qsl, quote, urlsplit

import pytest
from aiohttp import web
from msgspec.structs import replace
from oauth_support import CLAUDE_TOKEN, User, visit, world_fixture  # noqa: F401
from oauth_vendors import CLIENT_ID, CLIENT_SECRET

from runably_models import ConfigurationError, ErrorKind, InvalidInputError
from runably_oauth import (
    OAuthEndpoints,
    RequestIds,
    SignInError,
    Subscription,
    save_api_key,
    sign_in,
    sign_out,
)

CHATGPT, CLAUDE, CODE_ASSIST, CODEX, COPILOT = Subscription


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


async def refused(world, subscription, complaint, **options):
    """The sign-in fails, says why with no secret, and stores nothing."""
    before = {file: file.read_bytes() for file in world.store.folder.glob("*.json")}
    with pytest.raises(SignInError, match=complaint) as caught:
        await world.sign_in(subscription, **options)
    assert "SECRET" not in repr(caught.value)
    assert before == {file: file.read_bytes() for file in world.store.folder.glob("*.json")}
    return caught.value


class Away(User):
    """Is shown the link, and does nothing until the test does."""

    def __init__(self):
        self.links = asyncio.Queue()

    async def open_url(self, url):
        self.links.put_nowait(url)


@pytest.mark.parametrize(
    ("subscription", "provider", "account", "project"),
    [
        (CHATGPT, "openai", "chatgpt-user", None),
        (CLAUDE, "anthropic", "claude-account", None),
        (CODE_ASSIST, "google", None, "managed-project"),
        (CODEX, "openai", "chatgpt-account", None),
        (COPILOT, "github-copilot", None, None),
    ],
)
async def test_each_flow_stores_a_sign_in_that_can_be_renewed_again_and_again(
    world, subscription, provider, account, project
):
    current = await world.sign_in(subscription)
    seen = set()
    for _ in range(3):
        assert current == await world.store.get(provider)
        assert (current.subscription, current.provider) == (subscription, provider)
        assert (current.account_id, current.project) == (account, project)
        assert current.access_token.reveal() in world.vendors.access_tokens - seen
        assert current.expires_at > world.clock.now()
        seen.add(current.access_token.reveal())
        world.clock.time = current.expires_at
        current = await world.refresher().fresh(current)


async def test_a_sign_in_can_have_a_name_of_its_own(world):
    key = await save_api_key("anthropic", world.store, "SECRET-key")
    alice = await world.sign_in(name="alice")
    assert (await world.store.get("alice"), await world.store.get("anthropic")) == (alice, key)
    assert (await world.sign_in()).id != alice.id


@pytest.mark.parametrize(
    ("provider", "given", "variable"),
    [
        ("Anthropic", {}, "RUNABLY_ANTHROPIC_CLIENT_ID"),
        ("github-copilot", {"client_id": " "}, "RUNABLY_GITHUB_COPILOT_CLIENT_ID"),
        ("google", {}, "RUNABLY_GOOGLE_CLIENT_ID"),
        ("google", {"client_id": CLIENT_ID}, "RUNABLY_GOOGLE_CLIENT_SECRET"),
        ("groq", {}, "Only these have a sign-in"),
    ],
)
async def test_without_a_granted_client_it_points_to_an_api_key(world, provider, given, variable):
    advice = f"{variable}.*`runably login {provider.lower()} --api-key`"
    with pytest.raises(ConfigurationError, match=advice):
        await sign_in(provider, world.store, User(), **world.wiring, **given)
    assert world.vendors.requests == []


async def test_the_client_comes_from_the_argument_or_else_the_environment(world, monkeypatch):
    monkeypatch.setenv("RUNABLY_GOOGLE_CLIENT_ID", "not-this-one")
    monkeypatch.setenv("RUNABLY_GOOGLE_CLIENT_SECRET", f"{CLIENT_SECRET}\r\n")
    signed_in = await world.sign_in(CODE_ASSIST, client_secret=None)
    assert (signed_in.client_id, signed_in.client_secret.reveal()) == (CLIENT_ID, CLIENT_SECRET)
    with pytest.raises(InvalidInputError, match="`client_id`"):
        await world.sign_in(client_id="two words")


@pytest.mark.parametrize(
    "paste",
    [
        lambda shown: f"\ufeff  {shown}\r\n",
        lambda shown: shown.partition("#")[0],
        lambda shown: shown.partition("#")[0] + "#someone-elses-state",
        lambda shown: f"page?code={quote(shown.partition('#')[0], safe='')}&state=other",
    ],
)
async def test_claude_takes_the_code_from_any_paste_and_sends_its_own_state(world, paste):
    await world.sign_in(CLAUDE, user := User(paste))
    (exchange,) = world.vendors.sent_to(CLAUDE_TOKEN)
    assert exchange["state"] == query_of(user.urls[0])["state"] != exchange["code_verifier"]


@pytest.mark.parametrize(
    ("pasted", "complaint"),
    [("", "no code"), ("#state", "no code"), ("a b", "no code"), ("wrong", "400: invalid_grant")],
)
async def test_claude_with_a_bad_paste(world, pasted, complaint):
    await refused(world, CLAUDE, complaint, user=User(lambda _: pasted))


async def test_a_code_from_another_attempt_is_useless(world):
    first = User(lambda _: "")
    await refused(world, CLAUDE, "no code", user=first)
    await refused(world, CLAUDE, "invalid_grant", user=User(lambda _: first.page.text))


def test_chatgpt_listens_on_1455_by_default():
    assert OAuthEndpoints().chatgpt_callback_port == 1455


async def test_chatgpt_registers_once_and_keeps_its_host_id(world):
    user = User()
    first, second = await world.sign_in(CHATGPT, user), await world.sign_in(CHATGPT, user)
    asked = [query_of(url) for url in user.urls]
    assert [query["client_id"] for query in asked] == ["dynamic_agent_client", "oaiapp_0"]
    assert first.client_id == second.client_id == "oaiapp_0"
    machine = RequestIds.derive(first.id).machine
    assert {query["ext_agent_host_id"] for query in asked} == {f"urn:uuid:{machine}"}
    for fresh in ("state", "nonce", "code_challenge"):
        assert asked[0][fresh] != asked[1][fresh]


async def test_chatgpt_picks_its_route_by_the_client_id(world):
    await world.sign_in(CODEX)
    assert (await world.sign_in(CHATGPT)).client_id == "oaiapp_0"
    assert (await world.sign_in(CHATGPT, client_id="oaiapp_0", name="b")).subscription is CHATGPT
    assert world.vendors.registered == ["oaiapp_0"]


async def test_chatgpt_switches_account_only_after_a_logout(world):
    await world.sign_in(CHATGPT)
    world.vendors.claims = {"sub": "someone-else"}
    await refused(world, CHATGPT, "another ChatGPT account")
    await sign_out("openai", world.store)
    assert (await world.sign_in(CHATGPT)).account_id == "someone-else"


@pytest.mark.parametrize(
    ("again", "issued"), [(False, None), (False, "dynamic_agent_client"), (True, "oaiapp_other")]
)
async def test_chatgpt_checks_the_issued_client_id(world, again, issued):
    if again:
        await world.sign_in(CHATGPT)
    world.vendors.callback = {"client_id": issued}
    await refused(world, CHATGPT, "did not confirm")


@pytest.mark.parametrize(
    ("claims", "fault"),
    [
        ({"nonce": "replayed"}, "nonce"),
        ({"nonce": None}, "nonce"),
        ({"aud": ["another-app"]}, "Audience"),
        ({"azp": "another-app"}, "azp"),
        ({"iss": "another-issuer"}, "issuer"),
        ({"exp": 1}, "expired"),
        ({"exp": None}, "exp"),
        ({"sub": None}, "sub"),
        ({"sub": "a\r\nb"}, "sub"),
    ],
    ids=str,
)
async def test_chatgpt_checks_each_claim(world, claims, fault):
    world.vendors.claims = claims
    await refused(world, CHATGPT, f"id token is not valid.*{fault}")


@pytest.mark.parametrize("subscription", [CHATGPT, CODEX])
async def test_chatgpt_checks_the_signature(world, subscription):
    world.vendors.signed_with = "unpublished"
    await refused(world, subscription, "id token is not valid: Signature verification failed")


@pytest.mark.parametrize("id_token", [None, "SECRET", "eyJhbGciOiJub25lIn0.e30."])
async def test_chatgpt_needs_a_signed_id_token(world, id_token):
    world.vendors.token_reply = {"id_token": id_token}
    await refused(world, CHATGPT, "id token is not valid")


@pytest.mark.parametrize("keys", [{}, {"keys": []}, {"keys": 5}, {"keys": [{"kty": "RSA"}]}])
async def test_chatgpt_with_unusable_published_keys(world, keys):
    world.vendors.faults["/openai_auth/.well-known/jwks.json"] = [web.json_response(keys)]
    await refused(world, CHATGPT, "id token is not valid")


async def test_chatgpt_needs_a_plan(world):
    world.vendors.token_reply = {"scope": "openid profile email"}
    await refused(world, CHATGPT, "does not allow use of a ChatGPT plan.*--api-key")
    world.vendors.claims = {"https://api.openai.com/auth": None}
    await refused(world, CODEX, "no ChatGPT plan")


async def test_a_port_that_is_taken_is_reported_before_the_browser_opens(world):
    user = User()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        endpoints = replace(world.endpoints, chatgpt_callback_port=port)
        await refused(world, CHATGPT, f"listen on 127.0.0.1:{port}", user=user, endpoints=endpoints)
    assert user.urls == []


@pytest.mark.parametrize(
    ("callback", "complaint"),
    [
        ({"error": "access_denied", "error_description": "No\x1b[2J"}, r"access_denied No \[2J\."),
        ({"code": None}, "no reason was given"),
    ],
)
async def test_a_user_who_declines(world, callback, complaint):
    world.vendors.callback = callback
    error = await refused(world, CODE_ASSIST, complaint)
    assert error.code == callback.get("error", "")
    assert world.vendors.sent_to("/token") == []


async def test_the_listener_waits_through_strays_and_leaves_nothing_open(world):
    signing_in = asyncio.create_task(world.sign_in(CHATGPT, user := Away()))
    link = await user.links.get()
    callback = query_of(link)["redirect_uri"]
    address = ("127.0.0.1", urlsplit(callback).port)
    idle, idle_writer = await asyncio.open_connection(*address)
    endless, endless_writer = await asyncio.open_connection(*address)
    endless_writer.write(b"x" * (64 * 1024 + 1))
    assert await endless.read() == b""
    strays = ["?code=x&state=wrong", "?code=x", "?error=denied&state=%C3%A9", "/favicon.ico"]
    assert [(await visit(callback + stray)).status_code for stray in strays] == [400, 400, 400, 404]
    assert not signing_in.done()
    assert "close this tab" in (await visit(link)).text
    assert await signing_in == await world.store.get("openai")
    assert await idle.read() == b""
    for writer in (idle_writer, endless_writer):
        writer.close()
        await writer.wait_closed()


async def test_a_cancelled_sign_in_frees_its_port(world):
    signing_in = asyncio.create_task(world.sign_in(CHATGPT, user := Away()))
    port = urlsplit(query_of(await user.links.get())["redirect_uri"]).port
    signing_in.cancel()
    with pytest.raises(asyncio.CancelledError):
        await signing_in
    await world.sign_in(CHATGPT, endpoints=replace(world.endpoints, chatgpt_callback_port=port))


async def test_a_user_who_never_comes_back(world):
    await refused(world, CHATGPT, r"not finished in 0.01 seconds", user=Away(), patience=0.01)


async def test_code_assist_polls_until_the_free_tier_has_a_project(world, monkeypatch):
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "own-project")
    assert (await world.sign_in(CODE_ASSIST)).project == "managed-project"
    assert world.clock.sleeps == [5, 5]


@pytest.mark.parametrize(
    ("standing", "project", "tiers"),
    [
        ({"currentTier": {"id": "t"}, "cloudaicompanionProject": "theirs"}, "theirs", set()),
        ({"currentTier": {"id": "t"}}, "own", set()),
        ({"allowedTiers": [{"id": "standard-tier", "isDefault": True}]}, "own", {"standard-tier"}),
        ({}, "own", {"legacy-tier"}),
    ],
)
async def test_code_assist_on_other_tiers(world, monkeypatch, standing, project, tiers):
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", " own\n")
    world.vendors.standing = standing
    assert (await world.sign_in(CODE_ASSIST)).project == project
    onboarding = world.vendors.sent_to(":onboardUser")
    assert {(sent["tierId"], sent["cloudaicompanionProject"]) for sent in onboarding} == {
        (tier, "own") for tier in tiers
    }


@pytest.mark.parametrize(
    ("standing", "complaint"),
    [
        ({"currentTier": {"id": "t"}}, "Set GOOGLE_CLOUD_PROJECT"),
        ({"ineligibleTiers": [{"reasonMessage": "Not here."}]}, r"away: Not here\. Use an API key"),
    ],
)
async def test_code_assist_without_a_project(world, standing, complaint):
    world.vendors.standing = standing
    await refused(world, CODE_ASSIST, complaint)


async def test_code_assist_reports_an_onboarding_that_failed(world):
    failed = web.json_response({"done": True, "error": {"code": 9, "message": "No billing."}})
    world.vendors.faults["/code_assist/v1internal:onboardUser"] = [failed]
    await refused(world, CODE_ASSIST, "No billing")


async def test_the_device_flow_slows_down_and_rides_out_a_fault(world):
    pending = "authorization_pending"
    world.vendors.device_answers = [pending, "slow_down", pending]
    world.vendors.faults["/github/login/oauth/access_token"] = [web.Response(status=502)]
    await world.sign_in(COPILOT, user := User())
    assert user.device_codes == [("ABCD-1234", f"{world.endpoints.github}/login/device")]
    assert world.clock.sleeps == [5, 10, 10, 15, 15]


@pytest.mark.parametrize("answer", ["access_denied", "expired_token"])
async def test_the_device_flow_stops_when_told_to(world, answer):
    world.vendors.device_answers.append(answer)
    assert (await refused(world, COPILOT, answer)).code == answer


@pytest.mark.parametrize(
    ("code", "page", "complaint"),
    [("AB", ".example/device", "not its own"), ("\x1b[2J", "/device", "user_code")],
)
async def test_the_user_is_shown_only_a_plain_code_and_githubs_page(world, code, page, complaint):
    reply = {
        "device_code": "d",
        "user_code": code,
        "verification_uri": world.endpoints.github + page,
    }
    world.vendors.faults["/github/login/device/code"] = [web.json_response(reply)]
    await refused(world, COPILOT, complaint, user=(user := User()))
    assert user.device_codes == []


async def test_the_github_token_is_never_refreshed(world):
    signed_in = await world.sign_in(COPILOT)
    world.vendors.requests.clear()
    assert (await world.refresher().renew(signed_in)).refresh_token == signed_in.refresh_token
    assert world.vendors.requests == [("/github_api/copilot_internal/v2/token", {})]


async def test_copilot_behind_a_forwarder_checks_the_nonce(world, monkeypatch):
    monkeypatch.setenv("RUNABLY_GITHUB_COPILOT_REDIRECT_URI", f"{world.vendors.base}/forwarder")
    signing_in = asyncio.create_task(world.sign_in(COPILOT, user := Away()))
    link = await user.links.get()
    state = query_of(link)["state"]
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/callback\?nonce=[\w-]{43}", state)
    assert (await visit(f"{state}x&code=planted")).status_code == 400
    await visit(link)
    assert (await signing_in).refresh_token.reveal() == "SECRET-github"
    assert world.vendors.sent_to("/device/code") == []


@pytest.mark.parametrize(
    ("reply", "lifetime"),
    [
        ({"expires_in": "120", "token_type": "bearer", "extra": [1]}, 120),
        ({"expires_in": 99.5, "token_type": None}, 99.5),
        ({"expires_in": None, "refresh_token": None}, None),
    ],
)
async def test_every_valid_token_reply_is_taken(world, reply, lifetime):
    world.vendors.token_reply = reply
    assert (await world.sign_in()).expires_at == (lifetime and world.clock.now() + lifetime)


@pytest.mark.parametrize(
    ("status", "body", "kind", "complaint"),
    [
        (200, "<html>SECRET", ErrorKind.INVALID_RESPONSE, "cannot be used"),
        (200, '{"refresh_token": "SECRET"}', ErrorKind.INVALID_RESPONSE, "access_token"),
        (200, '{"access_token": "SECRET\\n"}', ErrorKind.INVALID_RESPONSE, "access_token"),
        (200, " " * (1024 * 1024 + 1), ErrorKind.INVALID_RESPONSE, "more than 1,048,576 bytes"),
        (307, "", ErrorKind.INVALID_RESPONSE, "HTTP 307"),
        (401, '{"error": {"code": "gone", "message": "Go."}}', ErrorKind.AUTH, r"401: gone Go\.$"),
        (403, f'{{"message": "{"a" * 999}"}}', ErrorKind.AUTH, r": a{300} \[cut\]"),
        (429, "", ErrorKind.RATE_LIMIT, "HTTP 429"),
        (503, "<html>SECRET", ErrorKind.SERVER, "503: no reason was given"),
    ],
    ids=range(9),
)
async def test_a_bad_answer_is_explained(world, status, body, kind, complaint):
    answer = web.Response(status=status, text=body, headers={"location": "/elsewhere"})
    world.vendors.faults[CLAUDE_TOKEN] = [answer]
    assert (await refused(world, CLAUDE, complaint)).kind is kind
    assert world.vendors.sent_to("/elsewhere") == []


async def test_it_works_without_a_client_of_the_hosts(world, monkeypatch, tmp_path):
    monkeypatch.setenv("HTTP_PROXY", "gopher://127.0.0.1")
    await refused(world, CLAUDE, "the proxy variables", http_client=None)
    monkeypatch.setenv("NO_PROXY", "fd00::/8,127.0.0.0/8")
    await world.sign_in(http_client=None)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    await refused(world, CLAUDE, "Check SSL_CERT_FILE", http_client=None)
