"""What the model reads of a server's result."""

import base64
import os
import re
import struct
import zlib
from pathlib import Path

import mcp_support
import pytest
from mcp_support import tool_of, use

from runably_models import ImagePart, ToolData, ToolFailure, ToolSuccess
from runably_tools_mcp._results import outcome_of

bench = mcp_support.bench


def png(width=1, padding=0):
    def chunk(kind, body):
        return struct.pack(f">I4s{len(body)}sI", len(body), kind, body, zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, 1, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes(width + 1))) + chunk(b"paDd", bytes(padding))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


JPEG = b"\xff\xd8\xff\xc0\x00\x0b\x08\x00\x01\x00\x01\x01\x01\x11\x00" + bytes(64) + b"\xff\xd9"
WEBP = b"RIFF\x1c\0\0\0WEBPVP8L\x10\0\0\0\x2f" + bytes(15)


def text(words):
    return {"type": "text", "text": words}


def image(data, kind="image"):
    return {"type": kind, "data": base64.b64encode(data).decode(), "mimeType": "image/png"}


def kept(outcome):
    return [Path(path) for path in re.findall(r" in (/\S+\.\w+)", outcome.text)]


async def test_every_kind_of_content_comes_through_a_connection(bench):
    blob = {"uri": "a://pdf", "mimeType": "application/pdf", "blob": "JVBERg=="}
    content = [
        text("Hi \ud800") | {"annotations": {"priority": 9}},
        image(png()),
        {"type": "hologram"},
        {"type": "resource_link", "uri": "a://link", "name": "Link"},
        {"type": "resource", "resource": {"uri": "a://text", "text": "Inside."}},
        {"type": "resource", "resource": blob},
        {"type": "audio", "data": "é", "mimeType": "audio/wav"},
    ]
    reply = {"result": {"content": content, "structuredContent": {"a": 1}}}
    toolset, _ = bench.stdio(**{"tools/call": reply})
    outcome = await use(await tool_of(toolset), scratch=bench.folder / "scratch")
    (path,) = kept(outcome)
    assert outcome.text.splitlines() == [
        "Hi ?",
        "[Image 1 is attached.]",
        "[Content of type 'hologram' is left out, as it cannot be read.]",
        "[Resource a://link: Link]",
        "[Resource a://text]",
        "Inside.",
        "[Resource a://pdf]",
        f"[4 bytes of application/pdf cannot be shown here. They are in {path}.]",
        "[Content of audio/wav is left out, as it is not base64.]",
        '{"a": 1}',
    ]
    assert outcome.attachments == (ImagePart("image/png", png()),)
    assert outcome.data == ToolData("mcp", {"structured": {"a": 1}})
    assert (path.read_bytes(), path.suffix) == (b"%PDF", ".pdf")
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)


async def test_errors_progress_and_emptiness(bench):
    tool = await tool_of(bench.stdio()[0])
    failed = {"result": {"content": [text("No such row.")], "isError": True}}
    assert await use(tool, "reply", failed) == ToolFailure("No such row.")
    assert await use(tool, "reply", {"result": {}}) == ToolSuccess("The server's result is empty.")
    refused = {"error": {"code": -32602, "message": "Bad", "data": "z" * 9000}}
    assert re.search(r"-32602: Bad z{1900,2000} \[…\]$", (await use(tool, "reply", refused)).text)
    shown = []
    steps = [{"progress": 1}, {"progress": 2, "total": 4, "message": "Half"}]
    await use(tool, "progress", steps, progress=shown.append)
    assert shown == ["1\n", "2/4 Half\n"]


@pytest.mark.parametrize(
    ("texts", "structured"),
    [
        (['{"b":2,\n"a":1}'], {"a": 1, "b": 2}),
        (["Hi"], {"result": "Hi"}),
        (["1", "2"], {"result": [1, 2]}),
    ],
)
def test_structured_content_that_the_text_repeats_is_not_sent_twice(texts, structured):
    result = {"content": list(map(text, texts)), "structuredContent": structured}
    assert outcome_of(result, None).text == "\n".join(texts)


def test_one_cap_holds_for_all_blocks_and_the_rest_can_be_read(tmp_path):
    lines = [f"line {n:04}" for n in range(9000)]
    result = {"content": list(map(text, lines)), "structuredContent": [lines], "isError": True}
    outcome = outcome_of(result, tmp_path)
    assert (type(outcome), outcome.data, len(outcome.text) < 30_400) == (ToolFailure, None, True)
    assert "with long lines broken. Use read with offset=1001 " in outcome.text
    assert "line 0999\n\n[" in outcome.text
    stored = kept(outcome)[0].read_text().splitlines()
    assert (stored[:9000], max(map(len, stored))) == (lines, 10_000)


def test_a_file_has_a_cap_and_the_oldest_make_room(tmp_path):
    for age, name in enumerate(["result-new", "result-old", "bash-older"]):
        (tmp_path / name).touch()
        os.truncate(tmp_path / name, 100 << 20)
        os.utime(tmp_path / name, (0, 1000 - age))
    outcome = outcome_of({"content": [text(("é" * 99 + "\n") * 60_000)]}, tmp_path)
    (path,) = kept(outcome)
    assert "The first 10 MiB are in" in outcome.text
    assert 0 <= (10 << 20) - len(path.read_text().encode()) <= 1
    assert {each.name for each in tmp_path.iterdir()} == {"result-new", "bash-older", path.name}


@pytest.mark.parametrize("folder", [None, Path(__file__) / "below a file"])
def test_a_cut_is_told_of_even_if_nothing_can_be_kept(folder):
    outcome = outcome_of({"content": [text("x" * 30_001)]}, folder)
    assert "[1 characters are left out here. They could not be kept" in outcome.text


def test_an_image_is_known_by_its_content():
    outcome = outcome_of({"content": [image(JPEG), image(WEBP)]}, None)
    assert outcome.attachments == (ImagePart("image/jpeg", JPEG), ImagePart("image/webp", WEBP))


@pytest.mark.parametrize(
    "data",
    [png()[:-12], JPEG[:-2], WEBP[:-2], png(8001), png(padding=3_750_000), b"<svg/>", b""],
    ids=len,
)
def test_an_image_that_a_provider_would_refuse_is_kept_as_a_file(tmp_path, data):
    outcome = outcome_of({"content": [image(data)]}, tmp_path)
    assert (outcome.attachments, kept(outcome)[0].read_bytes()) == ((), data)


def test_images_and_files_are_counted(tmp_path):
    outcome = outcome_of({"content": [image(png())] * 30}, tmp_path)
    assert (len(outcome.attachments), len(kept(outcome))) == (8, 20)
    assert outcome.text.count("could not be kept") == 2
    failure = outcome_of({"content": [image(png())], "isError": True}, tmp_path)
    assert kept(failure)[0].read_bytes() == png()
