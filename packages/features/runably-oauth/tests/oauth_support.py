"""A user with a browser, a store and the loopback vendors. No test reaches any other address."""

import asyncio
import functools
import logging
import os
import ssl
import sys
import time
from contextlib import asynccontextmanager

import httpx
import msgspec
import pytest
from aiohttp import web
from oauth_vendors import CLIENT_ID, CLIENT_SECRET, Vendors

from runably_llm import LlmRequest
from runably_models import Message, Role, TextPart, new_message_id
from runably_oauth import (
    FileCredentialStore,
    OAuthEndpoints,
    OAuthRefresher,
    Secret,
    SignIn,
    Subscription,
    sign_in,
)

REQUEST = LlmRequest(messages=[Message(new_message_id(), Role.USER, (TextPart("Hi."),))])
WAYS_IN = {
    Subscription.CHATGPT: ("openai", {}),
    Subscription.CLAUDE: ("anthropic", {"client_id": CLIENT_ID}),
    Subscription.CODE_ASSIST: ("google", {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}),
    Subscription.CODEX: ("openai", {"client_id": CLIENT_ID}),
    Subscription.COPILOT: ("github-copilot", {"client_id": CLIENT_ID}),
}
CLAUDE_TOKEN = "/claude_platform/v1/oauth/token"


def a_sign_in(subscription=Subscription.CLAUDE, **changes):
    fields = {
        "name": WAYS_IN[subscription][0],
        "id": "cred_1",
        "subscription": subscription,
        "client_id": CLIENT_ID,
        "client_secret": Secret(CLIENT_SECRET),
        "access_token": Secret("SECRET-access"),
        "refresh_token": Secret("SECRET-refresh"),
    }
    return SignIn(**fields | changes)


class JumpingClock:
    """Sleeping on it takes no time, but moves it."""

    def __init__(self):
        self.time = float(int(time.time()))
        self.sleeps = []

    def now(self):
        return self.time

    def call_later(self, delay, callback):
        self.sleeps.append(delay)
        self.time += delay
        return asyncio.get_running_loop().call_soon(callback)


@functools.cache
def _no_authorities():
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Loading the usual ones is slow.


def plain_client(**options):
    return httpx.AsyncClient(verify=_no_authorities(), trust_env=False, timeout=60, **options)


async def visit(url):
    async with plain_client() as browser:
        while (page := await browser.get(url.replace("//localhost:", "//127.0.0.1:"))).is_redirect:
            url = page.headers["location"]
    return page


class User:
    """Follows each link to its end at once, so a listener that is not yet bound fails the test."""

    def __init__(self, paste=lambda shown: shown):
        self.paste = paste
        self.urls = []
        self.device_codes = []

    async def open_url(self, url):
        self.urls.append(url)
        self.page = await visit(url)
        assert self.page.status_code == 200, self.page.text

    async def show_device_code(self, code, url):
        self.device_codes.append((code, url))

    async def ask_for_code(self):
        return self.paste(self.page.text)


class World:
    def __init__(self, vendors, store, http_client):
        self.vendors = vendors
        self.clock = vendors.clock
        self.store = store
        origins = {name: f"{vendors.base}/{name}" for name in OAuthEndpoints.__struct_fields__}
        self.endpoints = OAuthEndpoints(**origins | {"chatgpt_callback_port": 0})
        self.wiring = {"endpoints": self.endpoints, "clock": self.clock, "http_client": http_client}

    async def sign_in(self, subscription=Subscription.CLAUDE, user=None, **options):
        provider, usual = WAYS_IN[subscription]
        return await sign_in(provider, self.store, user or User(), **self.wiring | usual | options)

    def refresher(self, store=None, **options):
        return OAuthRefresher(store or self.store, **self.wiring | options)

    def python(self, script):
        """A process in which `store` and `endpoints` are this world's."""
        return python(
            "from runably_oauth import *\n"
            f"store = FileCredentialStore({str(self.store.folder)!r})\n"
            f"endpoints = OAuthEndpoints(**{msgspec.to_builtins(self.endpoints)!r})\n{script}"
        )


@asynccontextmanager
async def python(script):
    pipe = asyncio.subprocess.PIPE
    child = await asyncio.create_subprocess_exec(
        sys.executable,
        "-W",
        "error",
        "-c",
        f"import asyncio, sys\n{script}",
        stdin=pipe,
        stdout=pipe,
    )
    try:
        yield child
    finally:
        if child.returncode is None:
            child.kill()
        await child.communicate()


async def output_of(child):
    output, _ = await child.communicate()
    assert child.returncode == 0
    return output.decode().strip()


@pytest.fixture(name="world")
async def world_fixture(tmp_path, monkeypatch, caplog):
    """It also checks that nothing was logged with a secret in it, and that no task is left."""
    for name in [*os.environ]:
        ours = name.startswith("RUNABLY_") and name.endswith(("_ID", "_SECRET", "_URI"))
        if ours or name.lower().endswith("_proxy") or name == "GOOGLE_CLOUD_PROJECT":
            monkeypatch.delenv(name)
    caplog.set_level(logging.DEBUG)
    tasks = asyncio.all_tasks()
    vendors = Vendors(JumpingClock())
    runner = web.AppRunner(vendors.app(), access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    vendors.base = f"http://127.0.0.1:{runner.addresses[0][1]}"
    async with plain_client() as client:
        yield World(vendors, FileCredentialStore(tmp_path / "credentials"), client)
    vendors.may_answer.set()
    await runner.cleanup()
    assert asyncio.all_tasks() <= tasks | {asyncio.current_task()}
    for record in caplog.get_records("call"):
        in_the_browser = record.name.startswith("http") and "code=SECRET" in record.getMessage()
        assert in_the_browser or "SECRET" not in record.getMessage()
