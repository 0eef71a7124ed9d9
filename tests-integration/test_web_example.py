"""The example web app, in a real browser."""

import asyncio
import importlib.util
import shutil
import socket
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from subprocess import PIPE

import httpx
import pytest
import uvicorn
from playwright.async_api import async_playwright, expect

from runably_sdk import ErrorKind, MockLlmClient, RunablySDK, Turn

APP = Path(__file__).parent.parent / "docs/examples/web/app.py"
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
PATIENCE_MS = 60_000
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture
async def page(require):
    require(chromium := shutil.which("chromium"), "needs chromium on PATH")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        page, errors = await browser.new_page(), []
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        await browser.close()
    assert not errors


@asynccontextmanager
async def serving(model):
    """The app in this process, so that the test can hold up its model."""
    spec = importlib.util.spec_from_file_location("web_example", APP)
    example = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(example)
    sdk = RunablySDK.builder().with_model(model).with_toolsets([example.refund]).build()
    config = uvicorn.Config(example.create_app(sdk), log_config=None)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server, address = uvicorn.Server(config), f"http://127.0.0.1:{listener.getsockname()[1]}"
        task = asyncio.create_task(server.serve([listener]))
        try:
            yield address
        finally:
            server.should_exit = True
            await task


@asynccontextmanager
async def process(folder, port):
    """The app as a reader starts it. It is killed, and `paid` is what it printed of refunds."""
    server = await asyncio.create_subprocess_exec(
        sys.executable, APP, "--port", str(port), cwd=folder, stdout=PIPE, stderr=PIPE
    )
    paid = []
    try:
        while b"Uvicorn running on http://127.0.0.1:" not in (
            line := await server.stderr.readline()
        ):
            assert line, "The server ended before it listened."
        yield paid
    finally:
        with suppress(ProcessLookupError):
            server.kill()
        output, _ = await server.communicate()
        paid += [line for line in output.splitlines() if line.startswith(b"Paying back")]


async def say(page, text):
    await page.get_by_label("Message").fill(text)
    await page.get_by_role("button", name="Send").click()


async def test_a_run_outlives_its_page_and_a_reload_has_no_gap_and_no_repeat(page):
    first, second, third = gates = [asyncio.Event() for _ in range(3)]
    streamed = asyncio.Event()
    turn = Turn().text("one ", "two ").wait(first).text("three ").wait(streamed.set)
    model = MockLlmClient.from_turns(turn.wait(second).text("four ").wait(third).text("five"))
    async with serving(model) as address:
        await page.goto(address)
        await say(page, "Count.")
        await expect(page.locator("#log p")).to_have_text(["Count.", "one two"])
        await page.reload()
        await expect(page.locator("#log p")).to_have_text(["Count.", "one two"])

        conversation = page.url
        await page.goto("about:blank")
        first.set()
        await streamed.wait()
        await page.goto(conversation)
        await expect(page.locator("#log p")).to_have_text(["Count.", "one two three"])

        await say(page, "Again.")
        await expect(page.get_by_role("status")).to_contain_text("is running")
        for gate in gates:
            gate.set()
        whole = ["Count.", "one two three four five"]
        await expect(page.locator("#log p")).to_have_text(whole)
        await page.reload()
        await expect(page.locator("#log p")).to_have_text(whole)
    assert model.call_count == 1


async def test_withdrawn_text_leaves_the_page(page):
    seen = asyncio.Event()
    garbled = Turn().text("It is 4").wait(seen).error(ErrorKind.BAD_GENERATION)
    async with serving(MockLlmClient.from_turns(garbled, "It is 42.")) as address:
        await page.goto(address)
        await say(page, "What?")
        await expect(page.locator("#log p")).to_have_text(["What?", "It is 4"])
        seen.set()
        await expect(page.locator("#log p")).to_have_text(["What?", "It is 42."])


async def test_an_approval_is_answered_after_the_server_was_killed(page, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    async with process(tmp_path, port) as paid_before:
        await page.goto(f"http://127.0.0.1:{port}")
        await say(page, "My order came broken.")
        await expect(page.locator(".approval")).to_contain_text('"cents": 900')
        shown = await page.locator("#log p").all_text_contents()
    await expect(page.get_by_role("status")).to_have_text("Reconnecting…")

    async with process(tmp_path, port) as paid_after:
        await expect(page.get_by_role("status")).to_be_empty()
        async with page.expect_request("**/answers") as answer:
            await page.get_by_role("button", name="Allow").click()
        ending = ["refund: Refunded 900 cents.", "It is on its way."]
        await expect(page.locator("#log p")).to_have_text([*shown[:2], *ending])
        await expect(page.locator(".approval")).to_have_count(0)
        assert (await page.request.fetch(await answer.value)).status == 409
    assert (len(paid_before), len(paid_after)) == (0, 1)


async def test_markup_stays_text_and_a_denied_call_never_runs(page, capsys):
    call = Turn().text(MARKUP).tool_call("refund", {"order": MARKUP, "cents": 1})
    async with serving(MockLlmClient.from_turns(call, "Sorry.")) as address:
        await page.goto(address)
        await say(page, MARKUP)
        for _ in "live", "stored":
            await expect(page.locator(".approval")).to_contain_text(MARKUP)
            await expect(page.locator(".user, .assistant")).to_have_text([MARKUP, MARKUP])
            await expect(page.locator("img, b")).to_have_count(0)
            await page.reload()
        await page.get_by_role("button", name="Deny").click()
        await expect(page.locator(".assistant").last).to_have_text("Sorry.")
        await expect(page.locator(".approval")).to_have_count(0)
    assert "Paying back" not in capsys.readouterr().out


async def test_other_origins_other_hosts_and_bad_requests_are_refused():
    model, hello = MockLlmClient(default="Hi."), {"text": "Hello"}
    async with (
        serving(model) as address,
        httpx.AsyncClient(base_url=address, trust_env=False, timeout=None) as client,
    ):
        for headers, body, status in [
            ({"origin": "http://elsewhere.example"}, hello, 403),
            ({"origin": "http://127.0.0.1:1"}, hello, 403),
            ({"origin": "null"}, hello, 403),
            ({"host": "elsewhere.example", "origin": "http://elsewhere.example"}, hello, 400),
            ({}, {"text": 1}, 400),
            ({}, {"text": " "}, 400),
            ({}, {"text": "a" * 100_000}, 413),
            ({}, hello | {"conversation": "nothing"}, 404),
        ]:
            response = await client.post("/messages", headers=headers, json=body)
            assert response.status_code == status, (headers, response.text)
        assert model.call_count == 0
        assert (await client.get("/events/nothing")).status_code == 404
        policy = (await client.get("/")).headers["content-security-policy"]
        assert "frame-ancestors 'none'" in policy
        assert (await client.post("/messages", headers={"origin": address}, json=hello)).is_success
