"""`runably sessions` and `runably show`."""

import re
import shutil

import pytest
from cli_server import call, edit
from cli_support import cli as cli
from playwright.sync_api import sync_playwright

from runably_cli._console import console_on
from runably_cli._page import Page
from runably_cli._transcripts._as_html import as_html
from runably_cli._transcripts._as_text import write_messages
from runably_cli._transcripts._record import Record
from runably_sdk import (
    AbortReason,
    Conversation,
    ConversationStatus,
    ErrorInfo,
    ErrorKind,
    ErrorPart,
    FilePart,
    ImagePart,
    Message,
    Period,
    ReasoningPart,
    Role,
    TextPart,
    ToolAborted,
    ToolFailure,
    ToolPart,
    ToolSuccess,
)

HOSTILE = '</pre></title><script>document.title = "owned"</script><img src=x onerror=alert(1)>\x1bc'


def record(*messages):
    return Record(Conversation("c", "s", "code"), ConversationStatus.IDLE, messages, (), {})


def reply(start, end, *parts):
    return Message(f"m{start}", Role.ASSISTANT, parts, start, finished_at=end)


def prompt(*parts):
    return Message("prompt", Role.USER, parts)


def test_sessions_are_listed_newest_first_without_their_subagents(cli):
    empty = cli("sessions")
    assert (empty.status, empty.out, "no conversations" in empty.err) == (0, "", True)
    cli.server.reply(call("agent", agent="explore", prompt="Look.")).reply("Seen.").reply(edit())
    cli.server.reply("Done.")
    (elsewhere := cli.folder / "user/other").mkdir(parents=True)
    assert cli.run().status == 3
    assert cli("run", f"\x1bc{'x' * 99}\nmore", "-c", "d", "-C", elsewhere, *cli.model).status == 0

    assert re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d", "THEN", cli("sessions").out).splitlines() == [
        rf"\x1bc{'x' * 77}…",
        "  d  idle  THEN  ~/other",
        "",
        "Fix the typo.",
        f"  c  waiting  THEN  {cli.project}",
    ]
    newest = cli("sessions", "-n", "1", "--json")
    assert [each["conversation"] for each in newest.events] == ["d"]
    assert newest.err == "These are 1 of 2. For all: -n 2\n"
    [here] = cli("sessions", "-C", ".", "--json").events
    assert here | {"created_at": 0} == {
        "conversation": "c",
        "created_at": 0,
        "status": "waiting",
        "workspace": str(cli.project),
        "agent": "code",
        "model": "openai-compatible/tiny",
        "title": "Fix the typo.",
    }


def test_a_conversation_as_text_and_as_json(cli):
    cli.server.reply("**Asking**\x1bc", call("agent", agent="explore", prompt="Look."))
    cli.server.reply(call("read", path="README.md")).reply("A typo.").reply(edit())
    cli.server.reply(call("bash", command="true"))
    wait = cli.run("--mode", "accept-edits", "--json").result["waits"][0]["id"]
    assert cli("show", "c").out.splitlines() == [
        *("c · code · openai-compatible/tiny", "", "» Fix the typo.", "", r"**Asking**\x1bc", ""),
        *("  [explore] → Look.", "  [explore] ✓ read README.md  1 line", "  [explore] ← A typo."),
        *("✓ agent explore", "✓ edit README.md  +1 -1", "  │ -1 Helo"),
        *("  │ +1 Hello", "○ bash true  not finished", "", "? bash", "  │ true", f"  ╰ {wait}", ""),
        "waiting · 500 tokens in (40% cached), 50 out, cost unknown",
    ]
    [whole] = cli("show", "c", "--json").events
    assert (whole["status"], whole["waits"][0]["id"]) == ("waiting", wait)
    assert [len(each["messages"]) for each in (whole, *whole["subagents"])] == [4, 3]
    assert whole["usage"]["input_tokens"] == 500
    assert cli("show", "unknown").status == 2


def test_the_page_in_a_browser(cli, require):
    require(browser := shutil.which("chromium"), "needs chromium")
    gate, here = cli.server.gate(), cli.server.origin
    cli.write("odd.txt", HOSTILE)
    text = f"**Bold** {HOSTILE} ![]({here}/image) [link](javascript:alert(1))"
    cli.server.reply(text, call("read", path="odd.txt"), gate, call(HOSTILE), edit())
    cli.server.reply(call("agent", agent="explore", prompt="Look.")).reply("Seen.").reply("Done.")
    process = cli.start("run", HOSTILE, "-c", "c", "--mode", "accept-edits", "--json", *cli.model)
    while b'"tool_ended"' not in process.stdout.readline():
        pass
    gate.set()
    process.communicate()
    file = cli.write("page.html", cli("show", "c", "--html").out)

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=browser) as it:
        page, requests = it.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())
        assert (requests, page.locator("script, img, [href^=javascript]").count()) == (
            [page.url],
            0,
        )
        assert page.title().startswith("</pre></title><script>")
        assert page.inner_text(".assistant strong") == "Bold"
        names = page.locator(".name b").all_inner_texts()
        assert names[:2] + names[3:] == ["code", "read", "edit", "code", "agent", "explore", "code"]
        stream, read = (page.locator(".track .bar").nth(n).bounding_box() for n in (0, 1))
        assert stream["x"] <= read["x"] <= stream["x"] + stream["width"]
        assert not page.is_visible(".added")
        page.click(".lanes a:has-text('edit')")
        assert page.inner_text(".added") == "+Hello"


def test_calls_are_placed_against_the_stream_and_a_long_wait_is_drawn_short():
    early = ToolPart("a", "a", "read", {}, ToolSuccess(""), written_at=101, ran=Period(101, 102))
    late = ToolPart("b", "b", "bash", {}, ToolFailure(""), written_at=103, ran=Period(7304, 7310))
    page = as_html(record(prompt(TextPart("Go.")), reply(100, 104, early, late)))
    assert re.findall(r'class="([\w ]+)" style="left:([\d.]+)%(?:;width:([\d.]+)%)?', page) == [
        ("gap", "38.46", "3.85"),
        ("bar reply", "0.00", "38.46"),
        ("bar done", "9.62", "9.62"),
        ("asked", "9.62", ""),
        ("bar failed", "42.31", "57.69"),
        ("asked", "28.85", ""),
    ]
    assert "10.0 s, and 2.0 h of waiting" in page


@pytest.fixture
def rarities():
    image = ImagePart("image/png", b"png")
    cut = ToolAborted("Nobody saw.", reason=AbortReason.OUTCOME_UNKNOWN)
    return record(
        prompt(image, FilePart("a.pdf", "application/pdf", b"pdf")),
        reply(
            1,
            None,
            ReasoningPart("Hm."),
            ToolPart("a", "a", "read", {}, ToolSuccess("", attachments=(image,))),
            ToolPart("b", "b", "bash", {}, cut),
            ToolPart("c", "c", "list", {}),
            ErrorPart(ErrorInfo(ErrorKind.NETWORK, "Cut off.")),
        ),
        prompt(TextPart("Never answered.")),
    )


def test_attachments_errors_and_what_a_crash_left_are_on_the_page(rarities):
    page = as_html(rarities)
    assert page.count('src="data:image/png;base64,cG5n"') == 2
    for text in ("a.pdf", "Hm.", "outcome-unknown", "unfinished", "Failed (network): Cut off."):
        assert text in page
    assert (page.count("<figure>"), 'style="left' in page) == (1, False)


def test_attachments_errors_and_what_a_crash_left_are_in_the_text(rarities):
    lines = []
    write_messages(rarities, Page(lambda text: lines.append(text.plain)), console_on(None))
    assert lines == [
        *("[image/png, 3 bytes]", "[application/pdf, 3 bytes]", "✓ read", "⊘ bash  Nobody saw."),
        *("○ list  not finished", "Failed (network): Cut off.", "\n» Never answered."),
    ]
