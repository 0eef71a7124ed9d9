from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runably_llm_http import ProviderError
from runably_llm_http._sse import SseParser


def parse(chunks, limit=1000):
    parser, events = SseParser(limit), []
    try:
        for chunk in chunks:
            events.extend(parser.feed(chunk))
        events.extend(parser.close())
    except ProviderError:
        return [*events, "refused"]
    return [*events, bytes(parser.stray)] if parser.stray else events


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b"data: a\n\ndata: b\n\n", [(b"", b"a"), (b"", b"b")]),
        (b"data: a\r\ndata: b\r\n\r\n", [(b"", b"a\nb")]),
        (b"data: a\r\rdata: b\r\n\n", [(b"", b"a"), (b"", b"b")]),
        (b"data:a\ndata:  b\ndata\n\n", [(b"", b"a\n b\n")]),
        (b"\xef\xbb\xbfdata: a\n\n", [(b"", b"a")]),
        (
            b": alive\nid: 1\nretry: 5\nevent: x\ndata: a\n\ndata: b\n\n",
            [(b"x", b"a"), (b"", b"b")],
        ),
        (b"event: x\n\ndata:\n\ndata: a\n\n", [(b"", b"a")]),
        ("data: \u2028\x85\x0b\x0c\x1e\n\n".encode(), [(b"", "\u2028\x85\x0b\x0c\x1e".encode())]),
        (
            b"junk\n\ndata: a\n\ndata: b\n\nevent: x\ndata: c",
            [(b"", b"a"), (b"", b"b"), (b"x", b"c")],
        ),
        (b"\n\ndata: a\ndata: b\n\ndata: \n\ndata: c\n\n\n", [(b"", b"a\nb"), (b"", b"c")]),
        (b"data: a", [(b"", b"a")]),
        (b"error: oops\n\n", [(b"error", b" oops")]),
        (b'junk\ndata: a\n\n{\n"b": 1\n\n}', [(b"", b"a"), b'{\n"b": 1\n}\n']),
    ],
)
def test_framing_whole_and_at_every_cut(body, expected):
    assert parse([bytes([byte]) for byte in body]) == expected
    for cut in range(len(body) + 1):
        assert parse([body[:cut], b"", body[cut:]]) == expected


@given(
    st.lists(st.sampled_from([b"data: ", b"data", b"event:", b":", b"\r", b"\n", b"\n", b"xyz"])),
    st.lists(st.integers(0, 60)),
)
def test_cuts_change_nothing_not_even_a_refusal(pieces, cuts):
    body = b"".join(pieces)
    chunks = [body[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
    assert parse(chunks, limit=15) == parse([body], limit=15)


@given(
    st.lists(st.sampled_from([b"\n\ndata: a", b"\n\ndata: ", b"\n\n", b"\n", b"\r", b"event:x"]))
)
def test_a_burst_gives_what_its_bytes_give_one_by_one(pieces):
    body = b"".join(pieces)
    assert parse([body]) == parse([bytes([byte]) for byte in body])


def test_the_limit_is_for_one_event():
    assert parse([b"data: 1234\n\n: comment\n" * 3], limit=10) == [(b"", b"1234")] * 3
    assert parse([b"data: 1\n\ndata: 12345\n\n"], limit=10) == [(b"", b"1"), "refused"]
    assert parse([b"data: 1\ndata: 2\n\n"], limit=10) == ["refused"]


def test_an_endless_line_is_refused_before_it_ends():
    with pytest.raises(ProviderError):
        list(SseParser(10).feed(b"x" * 11))
