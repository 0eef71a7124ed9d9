"""`runably web`, in a real browser."""

import json
import os
import re
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
from cli_server import call, edit
from cli_support import cli as cli
from cli_support import finish
from playwright.sync_api import expect, sync_playwright

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
PATIENCE_MS = 60_000
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
ANSWER = f"""## The plan

It is **one** typo, in `README.md`, and *not* in snake_case_name. See [the guide](https://example.com/a_(b)).

1. Read the file
   - with `read`
2. Mend it

```python
def greet(name):  # Says hello.
    return f"Hello, {{name}}" * 2
```

| File | Lines |
| --- | ---: |
| `a\\|b` | 12 |

> {MARKUP} [run](javascript:alert(1)) ![pixel](https://example.com/p.png)
"""


@pytest.fixture
def page(require):
    """It has met no error, and has asked no other host for anything."""
    require(chromium := shutil.which("chromium"), "needs chromium on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with (
        sync_playwright() as it,
        it.chromium.launch(executable_path=chromium, args=FLAGS) as browser,
    ):
        page, errors, hosts = browser.new_page(), [], set()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        yield page
    assert (errors, hosts - {None}) == ([], {"127.0.0.1"})


def start(cli, *arguments):
    process = cli.start("web", *cli.model, *(arguments or ["--no-browser"]))
    return process, re.search(r"http://\S+", process.stderr.readline().decode())[0]


def open_page(cli, page):
    process, address = start(cli)
    page.goto(address)
    expect(page.get_by_label("Message", exact=True)).to_be_focused()
    return process


def say(page, text):
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).press("Enter")


def look(page, name):
    """Nothing is wider than a phone. With SCREENSHOTS set to a folder, the pictures go there."""
    for width, height in (390, 780), (1280, 860):
        page.set_viewport_size({"width": width, "height": height})
        for part in "html", "#scroller":
            assert page.locator(part).evaluate("it => it.scrollWidth <= it.clientWidth")
        for scheme in ("dark", "light") if (folder := os.environ.get("SCREENSHOTS")) else ():
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=Path(folder, f"{name}-{width}-{scheme}.png"))


def test_a_chat_streams_survives_a_reload_and_is_approved_from_the_keyboard(cli, page):
    gate = cli.server.gate()
    cli.server.reply(call("read", path="README.md")).reply("I see ", gate, "a typo.", edit())
    cli.server.reply(ANSWER)
    process = open_page(cli, page)
    assert "token" not in page.url
    look(page, "new")
    say(page, f"Fix it. {MARKUP}")
    expect(page.locator(".prose")).to_have_text("I see")
    page.reload()
    expect(page.locator(".prose")).to_have_text("I see")
    expect(page.get_by_role("button", name="Stop")).to_be_visible()
    gate.set()

    expect(page.locator(".wait del")).to_have_text("-Helo")
    expect(page.locator(".wait ins")).to_have_text("+Hello")
    expect(page.locator(".prose")).to_have_text("I see a typo.")
    expect(page.locator("#conversations")).to_contain_text("Needs you")
    look(page, "approval")
    assert cli.readme.read_text() == "Helo\n"
    press(page, "Allow")

    expect(page.locator("#totals")).to_contain_text(re.compile(r"3 turns · \S+ in"))
    expect(page.locator(".facts").nth(2)).to_contain_text(re.compile(r"in.*out.*\d m?s"))
    assert cli.readme.read_text() == "Hello\n"
    answer = page.locator(".prose").last
    drawn = {"h3": "The plan", "strong": "one", "em": "not", "ol ul li": "with read"}
    drawn |= {".keyword": ["def", "return"], ".comment": "# Says hello.", "td": ["a|b", "12"]}
    for selector, text in (drawn | {"a": ["the guide", "pixel"]}).items():
        expect(answer.locator(selector)).to_have_text(text)
    assert answer.locator("a").first.get_attribute("href") == "https://example.com/a_(b)"
    for holder in answer, page.locator(".typed"), page.locator("#title"):
        expect(holder).to_contain_text(MARKUP)
    assert page.locator("main img, .prose b").count() == 0
    page.locator("summary", has_text="edit").press("Enter")
    expect(page.locator(".call ins")).to_have_text("+Hello")
    look(page, "answer")

    page.get_by_role("button", name="Request").last.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("I see a typo.")
    assert json.loads(page.locator("dialog pre").inner_text()) == cli.server.requests[-1]
    look(page, "request")

    process.terminate()
    assert finish(process).status == 0
    expect(page.get_by_role("alert")).to_contain_text("has lost")


def test_stored_conversations_subagents_a_stop_and_a_denial(cli, page):
    cli.server.reply("Old answer.")
    assert cli.run().status == 0
    gate = cli.server.gate()
    cli.server.reply(call("agent", agent="explore", prompt="Look around."))
    cli.server.reply("Looking", gate, " done.").reply("Once upon", cli.server.gate())
    cli.server.reply(call("bash", command="touch made\u202e")).reply(400, "No such model.")
    open_page(cli, page)
    say(page, "Explore.")
    expect(page.locator("#conversations .name")).to_have_text(["Explore.", "Fix the typo."])

    page.get_by_text("Subagents (1)").press("Enter")
    page.locator("#agents a").last.press("Enter")
    expect(page.locator(".prose")).to_have_text("Looking")
    expect(page.locator("#composer")).to_be_hidden()
    look(page, "subagent")
    gate.set()
    expect(page.locator(".prose")).to_have_text("Looking done.")
    page.get_by_role("link", name="Main conversation").press("Enter")

    expect(page.locator(".prose")).to_have_text("Once upon")
    expect(page.locator("#stop")).to_be_visible()
    page.get_by_label("Message", exact=True).press("Escape")
    press(page, "Resume")
    expect(page.locator(".wait")).to_contain_text("touch made\\u{202e}")
    expect(page.locator("#messages")).not_to_contain_text("Once upon")
    page.get_by_label("Why not?").fill("Not today.")
    look(page, "command")
    press(page, "Deny")
    expect(page.get_by_role("status")).to_contain_text("did not finish")
    expect(page.locator(".failure")).to_contain_text("No such model.")
    expect(page.get_by_role("alert")).to_be_hidden()
    assert "Not today." in cli.server.tool_results()[-1]
    look(page, "failed")

    page.set_viewport_size({"width": 390, "height": 780})
    press(page, "Conversations")
    page.get_by_label("Filter conversations").fill("TYPO")
    look(page, "drawer")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator(".prose")).to_have_text("Old answer.")


def test_a_stored_turn_shows_its_cost_and_why_it_broke_the_cache(cli, page):
    price = "{ input = 100, output = 1000, cache_read = 10 }"
    cli.settings(f"[providers.openai-compatible]\nprices = {{ tiny = {price} }}\n")
    cli.server.reply("First.").reply("Second.")
    assert cli.run().status == 0
    cli.write("AGENTS.md", "Be brief.")
    assert cli.run().status == 0
    open_page(cli, page)
    page.get_by_role("link", name="Fix the typo.").press("Enter")

    # 60 new tokens, 40 cached and 10 out.
    expect(page.locator(".facts")).to_contain_text(["$0.0164", "$0.0164"])
    expect(page.locator("#totals")).to_have_text("2 turns · 200 in (40% cached) · 20 out · $0.0328")
    expect(page.locator(".facts").last.locator(".warning")).to_have_text(
        "cache break: instructions"
    )
    expect(page.locator(".facts .warning")).to_have_count(1)
    look(page, "cost")


def test_wrong_options_are_named(cli):
    assert "from 0 to 65535" in cli("web", "--port", "70000").err


def test_the_browser_is_given_a_private_file_and_the_lists_need_the_token(cli):
    os.mkfifo(told := cli.folder / "told")
    opener = cli.write("opener", f'#!/bin/sh\necho "$1" > {told}\n')
    opener.chmod(0o755)
    cli.env["BROWSER"] = str(opener)
    process, address = start(cli, "--port", "0")
    file = Path(urlsplit(told.read_text().strip()).path)
    assert (address in file.read_text(), file.parent.stat().st_mode & 0o077) == (True, 0)

    url, _, token = address.partition("#token=")
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as http:
        assert "default-src 'none'" in http.get("/").headers["content-security-policy"]
        for path in "settings", "conversations", "requests", "request":
            assert http.get(f"/api/{path}").status_code == 401
        http.headers["authorization"] = f"Bearer {token}"
        assert http.get("/api/conversations").json() == []
        assert "nowhere" in http.get("/api/requests?conversation=nowhere").text
        cli.server.reply("Done.")
        cli.run()
        assert http.get("/api/request?conversation=c&index=0").json() == cli.server.requests[0]
        assert http.get("/api/request?conversation=c&index=1").status_code == 400
    process.terminate()
    assert (finish(process).status, file.exists()) == (0, False)
