"""What the model reads."""

import asyncio
import gzip
import re
import stat
import subprocess
import sys
import tracemalloc
from contextlib import nullcontext
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from fetch_support import URL, Web, reply
from hypothesis import given
from hypothesis import strategies as st

from runably_models import ConfigurationError, SetDisplay
from runably_tool import Cancellation, Presentable
from runably_tool.conformance import ToolSuite
from runably_tools_web import FetchTool
from runably_tools_web._markdown import to_markdown

AS_HTML = "[This page could not be turned into Markdown, so here is its HTML.]\n\n"


class TestConformance(ToolSuite):
    examples = ({"url": URL},)

    def open_tool(self, root):
        return nullcontext(Web(reply("<h1>Hello</h1>", "text/html")).tool)


async def text_of(body, media_type="text/html", **headers):
    return (await Web(reply(body, media_type, **headers), max_characters=10**7).ok()).text


def test_traits():
    tool = FetchTool()
    assert isinstance(tool, Presentable)
    assert tool.is_read_only({"url": URL})
    assert tool.on_early_param("url", "http://a/\x1b\u202e") == SetDisplay(r"http://a/\x1b\u202e")
    assert tool.label({"url": "a" * 201}) == "a" * 200 + "…"


def test_the_libraries_load_on_first_use():
    script = "import sys, runably_tools_web as web; web.FetchTool(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"httpx", "turbohtml"} & set(loaded)


@pytest.mark.parametrize(
    "options",
    [
        {"timeout": 0},
        {"timeout": float("nan")},
        {"max_bytes": -1},
        {"max_characters": 0},
        {"proxy": "socks5://proxy.corp"},
        {"proxy": "http://proxy.corp", "transport": httpx.AsyncBaseTransport()},
    ],
)
def test_a_setting_that_cannot_work_is_refused(options):
    with pytest.raises(ConfigurationError, match=next(iter(options))):
        FetchTool(**options)


async def test_html_becomes_markdown():
    html = """<?xml version="1.0"?><!doctype html><title>Tab</title><style>p {}</style>
        <nav>Menu</nav><h2>Use   it</h2><script>hidden()</script><svg><text>no</text></svg>
        <p>Call <code>a_b()</code>, or
        see <a href="../api#x">the <b>API</b></a> &amp; snake_case.<!-- no -->
        <p><a href="javascript:go()">Go</a> <a href="//[">odd</a> <a>plain</a>
        <img alt="Logo" src="a b.png"> <img alt="Dot" src="data:image/png;base64,AAAA"></p>
        <pre>if a:\n    b &lt; c</pre>"""
    assert (await text_of(html)).split("\n\n") == [
        "Tab",
        "Menu",
        "## Use it",
        "Call `a_b()`, or see [the **API**](https://example.com/api#x) & snake_case.",
        "Go odd plain ![Logo](https://example.com/docs/a%20b.png) ![Dot](<>)",
        "```\nif a:\n    b < c\n```",
    ]


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ('<base href="/v2/"><a href=a>A</a>', "[A](https://example.com/v2/a)"),
        ("<ul><li>a<ul><li>b<li>c</ul><li><p>d<li>e</ul>", "- a\n  - b\n  - c\n- d\n- e"),
        ("<table><tr><th>a<th>b<tr><td>1<td>2</table>", "| a | b |\n| --- | --- |\n| 1 | 2 |"),
        ("<ol start=7><li>a</ol>", "7. a"),
        (f"<ol start={'9' * 4000}><li>a</ol>", "1. a"),
        ("https://example.com", "https://example.com"),
        ("<p>a</p></body></html><p>b\0c", "a\n\nbc"),
        ("<meta http-equiv=content-type content='" + "\n" * 500_000 + "'>a", "a"),
        ("<script>app()</script>", "[The page has no text. It may need scripts to show any.]"),
        ("<svg><title/></svg><textarea><b>a</b></textarea>", "<b>a</b>"),
        ("<a href=a>A <a href=/b>B", "[A](https://example.com/docs/a) [B](https://example.com/b)"),
    ],
    ids=range(11),
)
async def test_html_as_pages_really_write_it(html, markdown):
    assert await text_of(html) == markdown


async def test_nesting_of_any_depth_loses_no_text():
    text = await text_of("".join(f"<div>{n}" for n in range(1200)))
    assert text.split() == [str(n) for n in range(1200)]


@pytest.mark.parametrize(
    "html",
    [
        "<p>" * 5001,
        f"<base href=/{'a' * 8000}/>" + "<a href=b>c</a>" * 1000,
    ],
    ids=["many elements", "growth"],
)
def test_what_cannot_be_converted_comes_as_html(html, monkeypatch):
    monkeypatch.setattr("runably_tools_web._markdown._MAX_ELEMENTS", 5000)
    assert to_markdown(html, URL, lambda: None) == AS_HTML + html


def test_unclosed_formatting_is_not_copied_into_each_paragraph():
    html = "<p>" + "".join(f"<b id={n}>" for n in range(400)) + "<p>a" * 3000
    tracemalloc.start()
    try:
        assert to_markdown(html, URL, lambda: None).split() == ["a"] * 3000
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


@given(st.lists(st.sampled_from(["<p>", "<li>", "</li>", "<td>", "<tr>", "<ol>", "<b>", "<dd>"])))
def test_no_order_of_tags_loses_a_word(tags):
    text = to_markdown("".join(f"{tag} w{n}; " for n, tag in enumerate(tags)), URL, lambda: None)
    assert re.findall(r"w(\d+)", text) == [str(n) for n in range(len(tags))]
    assert not text.startswith(AS_HTML)


@pytest.mark.parametrize(
    "media_type", ["application/json", "Text/Markdown", "image/svg+xml", "application/x-sh", ""]
)
async def test_other_text_comes_as_it_is(media_type):
    assert await text_of(" <b>é</b>\r\n", media_type) == " <b>é</b>\r\n"


@pytest.mark.parametrize(
    ("body", "media_type", "text"),
    [
        (b"\x93\xe9\x94", 'text/plain; charset="ISO-8859-1"', "“é”"),
        ("<meta charset=Shift_JIS>日本".encode("shift_jis"), "text/html", "日本"),
        ("<meta charset=latin1>é".encode(), "TEXT/HTML; charset=utf-8", "é"),
        ("é".encode("utf-16"), "text/plain", "é"),
        ("é".encode("utf-8-sig"), "text/plain; charset=latin1", "é"),
        (rb"\ud800", "text/plain; charset=unicode_escape", r"\ud800"),
        (b"<?xml encoding='koi8-r'?>\xc1", "text/xml", "<?xml encoding='koi8-r'?>\u0430"),
        (b" " * 2000 + b"<meta charset=latin1>\xe9", "text/html; charset=none", "é"),
        ("<p>é".encode(), "text/html", "é"),
        ("<meta charset=latin1>é".encode(), "text/plain", "<meta charset=latin1>é"),
        (b"a\xff", "text/plain", "a\ufffd"),
    ],
)
async def test_text_is_decoded_as_a_browser_would(body, media_type, text):
    assert await text_of(body, media_type) == text


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (reply("%PDF", "application/pdf"), "not text (application/pdf)"),
        (reply(b"\x7fELF\0", ""), "not text (no type)"),
        (reply(status=404), "HTTP 404 Not Found."),
        (reply(status=302), "HTTP 302 Found."),
        (reply(status=599), "HTTP 599."),
        (reply("abc", Content_Encoding="br"), "compressed as 'br'"),
        (reply(gzip.compress(b"abc")[:-5], Content_Encoding="gzip"), "not whole"),
    ],
)
async def test_what_cannot_be_read_says_why(response, message):
    assert message in await Web(response).failure()


async def test_the_size_limit_is_exact_and_holds_after_decompression():
    for pack, headers in [(bytes, {}), (gzip.compress, {"Content_Encoding": "GZIP"})]:
        fits, over = (Web(reply(pack(b"a" * n), **headers), max_bytes=100) for n in (100, 101))
        assert (await fits.ok()).text == "a" * 100
        assert "limit of 100 bytes" in await over.failure()


async def test_a_compressed_gigabyte_is_never_unpacked():
    web = Web(reply(), reply(gzip.compress(bytes(10**6)) * 1000, Content_Encoding="gzip"))
    await web.ok()
    tracemalloc.start()
    try:
        assert "limit of 5,000,000 bytes" in await web.failure()
        assert tracemalloc.get_traced_memory()[1] < 30_000_000
    finally:
        tracemalloc.stop()


class Endless(httpx.AsyncByteStream):
    closed = False

    def __init__(self, chunk):
        self._chunk = chunk

    async def __aiter__(self):
        while True:
            await asyncio.sleep(0)
            yield self._chunk

    async def aclose(self):
        self.closed = True


@pytest.mark.parametrize(
    ("chunk", "options", "message"),
    [(b"a" * 100_000, {}, "larger than"), (b"", {"timeout": 0.05}, "more than 0.05 seconds")],
    ids=["flood", "stall"],
)
async def test_an_endless_response_is_ended(chunk, options, message):
    stream = Endless(chunk)
    assert message in await Web(httpx.Response(200, stream=stream), **options).failure()
    assert stream.closed


async def test_a_conversion_stops_at_the_deadline_and_on_a_cancel(monkeypatch):
    slow = reply("<p>a", "text/html")
    with monkeypatch.context() as patch:
        clock = SimpleNamespace(monotonic=count(0, 1000).__next__)
        patch.setattr("runably_tools_web._fetcher.time", clock)
        assert "more than 500 seconds" in await Web(slow, timeout=500).failure()
    cancellation = Cancellation()
    cancellation.cancel()
    with pytest.raises(asyncio.CancelledError):
        await Web(slow).ok(cancellation=cancellation)


def lines_from(path, offset):
    return Path(path).read_bytes().decode().split("\n")[offset - 1 :]


async def test_a_cut_says_where_to_read_on(tmp_path):
    whole, scratch = "".join(f"line é {n}\r\n" for n in range(100)), tmp_path / "home" / "scratch"
    web = Web(reply(whole), max_characters=55)
    result = await web.ok(root=tmp_path, scratch=scratch)
    path = result.data.value["path"]
    assert result.text == (
        f"{whole[:55]}\n[1,035 characters are left out here. All of it is in {path}. "
        "Use read with offset=6 to go on.]\n"
    )
    assert "\n".join(lines_from(path, 6)) == whole[50:]
    modes = [stat.S_IMODE(each.stat().st_mode) for each in (scratch.parent, *scratch.iterdir())]
    assert modes == [0o700, 0o600]


async def test_one_enormous_line_is_kept_in_pieces_that_read_can_reach(tmp_path):
    whole = "".join(f"{n}," for n in range(20_000))
    result = await Web(reply(whole), max_characters=25_000).ok(root=tmp_path, scratch=tmp_path)
    assert "with long lines broken. Use read with offset=3 " in result.text
    assert "".join(lines_from(result.data.value["path"], 3)) == whole[20_000:]


async def test_a_cut_with_nowhere_to_keep_the_rest_says_so(tmp_path):
    (tmp_path / "file").touch()
    web = Web(reply("abcdef"), max_characters=5)
    for context in ({}, {"root": tmp_path, "scratch": tmp_path / "file"}):
        text = (await web.ok(**context)).text
        assert text.startswith("abcde\n[1 characters are left out here. They could not be kept")
