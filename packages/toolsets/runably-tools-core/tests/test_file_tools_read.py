import hashlib
import struct
import tracemalloc
import zlib
from base64 import b64decode

import pytest
from file_tools_support import fresh_workspace, workspace_fixture  # noqa: F401
from hypothesis import given
from hypothesis import strategies as st

from runably_models import ConfigurationError, ImagePart, ToolData
from runably_tools_core import ReadTool, file_tools


@pytest.mark.parametrize(
    "content",
    ["é\n\n\tb\n", "é\r\n\r\n\tb\r\n", "é\r\n\n\tb", "\ufeffé\n\n\tb\n"],
    ids=["clean", "crlf", "mixed", "bom"],
)
def test_lines_are_numbered_however_the_file_was_saved(ws, content):
    ws.add({"a": content})
    result = ws.ok("read", path="a")
    assert result.text == "1\té\n2\t\n3\t\tb"
    window = {"offset": 1, "lines": 3, "next_offset": None, "cut": False}
    version = hashlib.sha256((ws / "a").read_bytes()).hexdigest()
    assert result.data == ToolData("file", {"path": "a", "version": version, **window})


def test_only_a_newline_ends_a_line_for_every_tool(ws):
    ws.add({"a": "a\x0cb\u2028c\x85d\re\nneedle\n"})
    assert ws.text("read", path="a", offset=2) == "2\tneedle"
    assert ws.found("needle") == [("a", 2)]
    diff = ws.preview("edit", path="a", old_string="needle", new_string="pin").text
    assert "@@ -1,2 +1,2 @@" in diff


def test_classic_mac_line_ends_are_pointed_out(ws):
    ws.add({"a": "a\rb\r"})
    assert "bare CR" in ws.text("read", path="a")
    assert "incomplete. 1 file searched as one line" in ws.text("search", pattern="^b")


def test_windows(ws):
    ws.add({"a": "".join(f"line {n}\n" for n in range(1, 2003)), "empty": ""})
    assert ws.text("read", path="a").endswith(
        "\n2000\tline 2000\n[The file goes on. Continue with offset=2001.]"
    )
    assert ws.text("read", path="a", offset=2001.0, limit=2.0) == "2001\tline 2001\n2002\tline 2002"
    assert ws.text("read", path="a", offset=0, limit=1).startswith("1\tline 1\n[")
    assert ws.failure("read", path="a", offset=2003) == "a has 2,002 lines. Use a smaller offset."
    assert ws.text("read", path="empty") == "[The file is empty.]"


def test_a_window_is_capped_in_bytes_and_a_host_can_raise_the_cap(ws):
    ws.add({"a": ("é" * 500 + "\n") * 1000})
    rows, _, note = ws.text("read", path="a").rpartition("\n")
    assert 49_000 < len(rows.encode()) <= 50_000
    assert note == "[The file goes on. Continue with offset=50.]"
    read = file_tools(max_read_bytes=10 * 2**20)[0]
    assert ws.ok(read, path="a").data.value["lines"] == 1000


@pytest.mark.parametrize("size", [0, 10 * 2**20 + 1])
def test_a_cap_out_of_range_is_refused(size):
    with pytest.raises(ConfigurationError, match="Pick a size"):
        file_tools(max_read_bytes=size)


@pytest.mark.parametrize("length", [60, 300_000])
def test_a_cut_line_is_marked_and_can_be_stepped_over(ws, length):
    ws.add({"a": f"first\n{'é' * length}\nlast\n"})
    read = ReadTool(max_bytes=21)
    assert ws.text(read, path="a").endswith("offset=2.]")
    row, note = ws.text(read, path="a", offset=2).split("\n")
    assert row == "2\t" + "é" * 9 + "…"
    assert "Line 2 is cut" in note
    assert "offset=3" in note
    assert ws.text(read, path="a", offset=3) == "3\tlast"


NEAR_A_CHUNK = st.sampled_from([0, 1, 30_000, *range(65_532, 65_539), 140_000])


@given(st.lists(st.tuples(NEAR_A_CHUNK, st.sampled_from(["\n", "\r\n"])), min_size=1, max_size=5))
def test_paging_gives_every_line_once_wherever_the_chunks_fall(lines):
    read = ReadTool(max_bytes=150_000)
    with fresh_workspace() as ws:
        ws.add({"a": "".join("x" * length + end for length, end in lines)})
        rows, offset = [], 1
        while offset:
            result = ws.ok(read, path="a", offset=offset)
            rows += result.text.split("\n")[: result.data.value["lines"]]
            offset = result.data.value["next_offset"]
        assert rows == [f"{n}\t{'x' * length}" for n, (length, _) in enumerate(lines, 1)]
        last = ws.text(ReadTool(max_bytes=4), path="a", offset=len(lines))
        assert last.startswith(rows[-1][:4])


def test_memory_does_not_grow_with_the_file(ws):
    with (ws / "log").open("wb") as log:
        log.write(b"a line of a log\n" * 500_000)
        log.seek(200_000_000)  # A hole, which reads as one enormous line.
        log.write(b"\nthe end\n")
    ws.found("load RE2 first", glob="nothing")
    tracemalloc.start()
    try:
        assert ws.text("read", path="log", offset=500_002) == "500002\tthe end"
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
        assert ws.found("the end") == [("log", 500_002)]
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_bytes_that_are_not_utf8_are_explained(ws):
    ws.add({"latin1": b"caf\xe9\n", "utf8": "caf\ufffd\n"})
    assert ws.text("read", path="latin1").startswith("1\tcaf\ufffd\n[The file's encoding is not")
    assert ws.text("read", path="utf8") == "1\tcaf\ufffd"


def test_what_is_not_text_gets_an_error_that_names_the_cause(ws):
    ws.add({"bin": b"\x7fELF\0", "wide": "日本".encode("utf-16"), "folder/a": ""})
    assert "binary" in ws.failure("read", path="bin")
    assert "encoded as UTF-16" in ws.failure("read", path="wide")
    assert "is a folder" in ws.failure("read", path="folder")


def png(width=3, height=2):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + zlib.crc32(kind + body).to_bytes(4)

    header = struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    pixels = zlib.compress(bytes((width + 1) * height))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    )


# Each is a blank picture of 3x2 pixels.
IMAGES = {
    "png": png(),
    "jpeg": b64decode(
        "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAP//////////////////////////////////////////////////////"
        "////////////////////////////////wAALCAACAAMBAREA/8QAFAABAAAAAAAAAAAAAAAAAAAAA//EABQQAQAA"
        "AAAAAAAAAAAAAAAAAAD/2gAIAQEAAD8AN//Z"
    ),
    "gif": b64decode(
        "R0lGODdhAwACAIcAAAAAAAEBAQICAgMDAwQEBAUFBQYGBgcHBwgICAkJCQoKCgsLCwwMDA0NDQ4ODg8PDxAQEBER"
        "ERISEhMTExQUFBUVFRYWFhcXFxgYGBkZGRoaGhsbGxwcHB0dHR4eHh8fHyAgICEhISIiIiMjIyQkJCUlJSYmJicn"
        "JygoKCkpKSoqKisrKywsLC0tLS4uLi8vLzAwMDExMTIyMjMzMzQ0NDU1NTY2Njc3Nzg4ODk5OTo6Ojs7Ozw8PD09"
        "PT4+Pj8/P0BAQEFBQUJCQkNDQ0REREVFRUZGRkdHR0hISElJSUpKSktLS0xMTE1NTU5OTk9PT1BQUFFRUVJSUlNT"
        "U1RUVFVVVVZWVldXV1hYWFlZWVpaWltbW1xcXF1dXV5eXl9fX2BgYGFhYWJiYmNjY2RkZGVlZWZmZmdnZ2hoaGlp"
        "aWpqamtra2xsbG1tbW5ubm9vb3BwcHFxcXJycnNzc3R0dHV1dXZ2dnd3d3h4eHl5eXp6ent7e3x8fH19fX5+fn9/"
        "f4CAgIGBgYKCgoODg4SEhIWFhYaGhoeHh4iIiImJiYqKiouLi4yMjI2NjY6Ojo+Pj5CQkJGRkZKSkpOTk5SUlJWV"
        "lZaWlpeXl5iYmJmZmZqampubm5ycnJ2dnZ6enp+fn6CgoKGhoaKioqOjo6SkpKWlpaampqenp6ioqKmpqaqqqqur"
        "q6ysrK2tra6urq+vr7CwsLGxsbKysrOzs7S0tLW1tba2tre3t7i4uLm5ubq6uru7u7y8vL29vb6+vr+/v8DAwMHB"
        "wcLCwsPDw8TExMXFxcbGxsfHx8jIyMnJycrKysvLy8zMzM3Nzc7Ozs/Pz9DQ0NHR0dLS0tPT09TU1NXV1dbW1tfX"
        "19jY2NnZ2dra2tvb29zc3N3d3d7e3t/f3+Dg4OHh4eLi4uPj4+Tk5OXl5ebm5ufn5+jo6Onp6erq6uvr6+zs7O3t"
        "7e7u7u/v7/Dw8PHx8fLy8vPz8/T09PX19fb29vf39/j4+Pn5+fr6+vv7+/z8/P39/f7+/v///ywAAAAAAwACAAAI"
        "BgABCBwYEAA7"
    ),
    "webp lossy": b64decode("UklGRiQAAABXRUJQVlA4IBgAAAAwAQCdASoDAAIAAUAmJaQAA3AA/v02aAA="),
    "webp lossless": b64decode("UklGRhoAAABXRUJQVlA4TA4AAAAvAkAAAAcQEf0PRET/Aw=="),
    "webp extended": b64decode(
        "UklGRkYAAABXRUJQVlA4WAoAAAAQAAAAAgAAAQAAQUxQSAcAAAAAAAAAAAAAAFZQOCAYAAAAMAEAnQEqAwACAAFA"
        "JiWkAANwAP79NmgA"
    ),
}


@pytest.mark.parametrize("kind", IMAGES)
def test_an_image_is_known_by_its_content(ws, kind):
    ws.add({"notes.txt": IMAGES[kind]})
    media_type = f"image/{kind.split()[0]}"
    result = ws.ok("read", path="notes.txt")
    assert result.attachments == (ImagePart(media_type, IMAGES[kind]),)
    assert result.data == ToolData(
        "image", {"path": "notes.txt", "media_type": media_type, "width": 3, "height": 2}
    )


@pytest.mark.parametrize("kind", IMAGES)
@pytest.mark.parametrize("kept", [16, -3])
def test_an_unfinished_image_is_never_sent(ws, kind, kept):
    ws.add({"a": IMAGES[kind][:kept]})
    assert "damaged" in ws.failure("read", path="a")


def test_text_is_text_whatever_its_name_or_first_word(ws):
    ws.add({"a.png": "GIF89a is a format"})
    assert ws.text("read", path="a.png") == "1\tGIF89a is a format"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (png(8001, 1), "8001x1 pixels"),
        (png(0, 1), "damaged"),
        (png() + bytes(3_750_000), "more than 3,750,000 bytes"),
        (b"\xff\xd8\xff\xe0\x00\x02" + bytes(20), "damaged"),
        (IMAGES["gif"][:-1] + b"\x21\xff\x0bNETSCAPE2.0\x03\x01\0\0\0;", "animated"),
    ],
    ids=["wide", "empty", "heavy", "garbled", "animated"],
)
def test_an_image_that_a_provider_would_refuse_is_never_sent(ws, content, cause):
    ws.add({"a": content})
    assert cause in ws.failure("read", path="a")
