"""The pieces that dialects share."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runably_llm_http import (
    EventDecoder,
    ProviderError,
    SplitText,
    data_url,
    encode_json,
    finish_reason,
    json_body,
    nine_character_id,
    safe_call_id,
    safe_tool_name,
    sendable,
    tool_names,
)
from runably_models import FilePart, ImagePart, TextPart, ToolSpec

PNG = b"\x89PNG\r\n\x1a\n..."
PDF = b"%PDF-1.7 ..."
LABELS = st.text(max_size=80) | st.text("ab.:-_1\n", max_size=80)


@pytest.mark.parametrize(
    ("adapt", "legal"),
    [
        (safe_tool_name, r"[A-Za-z_][A-Za-z0-9_-]{0,63}"),
        (safe_call_id, r"[A-Za-z0-9_-]{1,40}"),
        (nine_character_id, r"[A-Za-z0-9]{9}"),
    ],
)
@given(labels=st.sets(LABELS, max_size=5))
def test_labels_become_legal_and_stay_distinct(adapt, legal, labels):
    adapted = {adapt(label) for label in labels}
    assert len(adapted) == len(labels)
    assert all(re.fullmatch(legal, label) and adapt(label) == label for label in adapted)


def test_adapted_names_are_readable_and_map_back():
    names = tool_names(ToolSpec(name, "", {}) for name in ("files.read", "files_read", "3d"))
    assert list(names.values()) == ["files.read", "files_read", "3d"]
    assert re.fullmatch(r"files_read_\w{8} files_read _3d_\w{8}", " ".join(names))


@pytest.mark.parametrize(
    ("attachment", "expected"),
    [
        (ImagePart("image/jpeg", PNG), ImagePart("image/png", PNG)),
        (FilePart("a", "", b"\xff\xd8\xff"), ImagePart("image/jpeg", b"\xff\xd8\xff")),
        (ImagePart("", b"RIFF\n\0\0\0WEBP"), ImagePart("image/webp", b"RIFF\n\0\0\0WEBP")),
        (FilePart("a.pdf", "text/plain", PDF), FilePart("a.pdf", "application/pdf", PDF)),
        (
            FilePart("a.csv", "text/csv", b"\xef\xbb\xbfa,b"),
            TextPart("[Contents of the file 'a.csv']\na,b"),
        ),
    ],
)
def test_an_attachment_is_what_its_bytes_say(attachment, expected):
    assert sendable(attachment, images=True, pdfs=True) == expected


@pytest.mark.parametrize(
    ("attachment", "note"),
    [
        (ImagePart("image/png", PNG), "an attachment (image/png): this provider takes no images"),
        (FilePart("a.pdf", "x/y", PDF), "the file 'a.pdf' (x/y): this provider takes no PDFs"),
        (ImagePart("image/png", b"text"), "it is not text, a PDF, or a PNG"),
        (FilePart("a.zip", "x/y", b"PK\0"), "it is not text, a PDF, or a PNG"),
        (FilePart("a.txt", "x/y", b"a" * 21), "it is larger than 20 bytes"),
    ],
)
def test_what_cannot_be_sent_becomes_a_note(attachment, note):
    assert note in sendable(attachment, images=False, pdfs=False, max_bytes=20).text


def test_a_data_url():
    assert data_url(ImagePart("image/gif", b"GIF")) == "data:image/gif;base64,R0lG"


@pytest.mark.parametrize(
    ("word", "facts", "reason"),
    [
        ("end_turn", {}, "stop"),
        ("eos", {}, "stop"),
        ("STOP", {"called": True}, "tool_calls"),
        ("stop", {"refused": True}, "content_filter"),
        ("MAX_TOKENS", {"called": True}, "length"),
        ("SAFETY", {}, "content_filter"),
        ("pause_turn", {}, "pause"),
        ("MALFORMED_FUNCTION_CALL", {"called": True}, "other"),
    ],
)
def test_finish_reasons(word, facts, reason):
    assert finish_reason(word, **facts) == reason


def test_an_emoji_cut_in_two_is_joined_and_a_lone_half_replaced():
    text = SplitText()
    pieces = ["a", "é\ud83d", "", "\ude00", "\ud83d", "b\ude00"]
    assert [*map(text.feed, pieces)] == ["a", "é", "", "😀", "", "\ufffdb\ufffd"]


def test_json_survives_lone_surrogates_and_bad_bytes():
    assert encode_json({"a": ["é\udc80"]}) == '{"a":["é\ufffd"]}'.encode()
    assert EventDecoder(list[str]).decode(b'["\\ud83d", "\xff"]') == ["\ud83d", "\ufffd"]


@pytest.mark.parametrize("data", [b"[", b"{}", b"[" * 100_000], ids=["cut", "shape", "deep"])
def test_an_unreadable_event_is_an_invalid_response(data):
    with pytest.raises(ProviderError, match="invalid_response"):
        EventDecoder(list).decode(data)


@pytest.mark.parametrize(
    ("items", "values"), [([], []), ([b"1"], [1]), ([b"", b"1,2", b"", b"3"], [1, 2, 3])]
)
def test_a_body_is_built_around_encoded_items(items, values):
    body = json_body({"items": "ours win", "a": []}, "items", items)
    assert json.loads(body) == {"a": [], "items": values}
