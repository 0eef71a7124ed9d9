"""How a stream begins, ends, fails and falls silent."""

import asyncio
import logging

import pytest
from http_support import (
    END,
    GOOD,
    HELLO,
    KEY,
    OPEN,
    chunk,
    client_for,
    drop,
    hold,
    pass_time,
    response,
    serve,
    sse,
    stream,
    turn,
    words,
)

from runably_llm import LlmRequest
from runably_llm_http import MAX_ERROR_BYTES, MAX_EVENT_BYTES, classify
from runably_models import Completed, Created, InvalidInputError, TextDelta


async def events_of(*script, **options):
    async with serve([*script]) as server:
        return await turn(client_for(server.url, **options))


async def test_a_turn_is_one_post():
    async with serve(OPEN + words("CREATED", "hello", "COMPLETED", "late") + END) as server:
        assert await turn(client_for(server.url, body=b"[1]")) == [Created(), *HELLO]
    [request] = server.requests
    assert (request.line, request.body) == ("POST /v1/words HTTP/1.1", b"[1]")
    assert request.headers == {
        "accept": "text/event-stream",
        "accept-encoding": "identity",
        "authorization": f"Bearer {KEY}",
        "content-length": "3",
        "content-type": "application/json",
        "host": server.address,
        "user-agent": "runably",
    }


@pytest.mark.parametrize(
    "ending",
    [
        [END],
        [drop],
        [chunk(b"data: [DONE]\n\n"), hold],
        [chunk(b'data: "hal'), END],
    ],
)
async def test_only_a_reply_with_its_finish_is_whole(ending):
    assert await events_of(OPEN, words("hello", "FINISH"), *ending) == HELLO
    text, cut = await events_of(OPEN, words("hello"), *ending)
    assert (text, cut.error.kind) == (TextDelta("hello"), "network")


async def test_the_last_event_needs_no_blank_line():
    assert await events_of(response(200, sse("hello", "COMPLETED").strip())) == HELLO


async def test_what_came_before_a_break_reaches_a_slow_consumer():
    go_on = asyncio.Event()
    async with serve([OPEN + words("one"), lambda *_: go_on.wait(), words("two"), drop]) as server:
        events = stream(client_for(server.url))
        await anext(events)
        go_on.set()
        await server.disconnected.wait()
        for _ in range(25):  # The bytes and the break each take a pass of the loop to be seen.
            await asyncio.sleep(0.002)
        text, cut = [event async for event in events]
    assert (text, cut.error.kind) == (TextDelta("two"), "network")


@pytest.mark.parametrize(
    ("tail", "kind", "says"),
    [
        (sse({"error": {"message": "slow down", "code": 429}}), "rate_limit", "slow down"),
        (b"event: error\ndata: it broke\n\n", "server", "it broke"),
        (b"event: error\ndata: it broke", "server", "it broke"),
        (b'{\n"error": {"code": 499,\n"message": "cancelled"}}', "server", "cancelled"),
        (b"data: {nonsense\n\n", "invalid_response", "{nonsense"),
        (b"data: " + b"x" * MAX_EVENT_BYTES, "invalid_response", "more than 16,777,216 bytes"),
    ],
    ids=["in-data", "named", "unterminated", "unframed", "unreadable", "too-large"],
)
async def test_a_failure_inside_a_stream_follows_the_content_before_it(tail, kind, says):
    text, failed = await events_of(response(200, sse("hello") + tail))
    assert (text, failed.error.kind) == (TextDelta("hello"), kind)
    assert says in failed.error.message


@pytest.mark.parametrize("body", [b"<html>Sign in</html>", b'{"choices": [], "error": null}'])
async def test_an_answer_that_is_no_stream_is_named(body):
    [failed] = await events_of(response(200, body))
    assert failed.error.kind == "invalid_response"
    assert f"Check the base URL. It begins: {body.decode()}" in failed.error.message


async def test_an_answer_that_is_not_http():
    [failed] = await events_of(b"SSH-2.0\r\n\r\n", drop)
    assert failed.error.kind == "network"
    assert "not valid HTTP" in failed.error.message


async def test_an_error_says_who_failed_why_and_what_to_do():
    async with serve(*[response(status, {"error": "No."}) for status in (401, 401, 404)]) as server:
        messages = [
            (await turn(client_for(server.url, key=key)))[0].error.message
            for key in (KEY, None, KEY)
        ]
    who = f"acme at {server.address} answered HTTP"
    assert messages == [
        f"{who} 401: No. (Check the key in ACME_API_KEY, `api_key` or `runably login`.)",
        f"{who} 401: No. (Give a key in ACME_API_KEY, `api_key` or `runably login`.)",
        f"{who} 404: No. (Check the model's name, 'small', and the base URL.)",
    ]


async def test_an_error_is_one_bounded_line_of_plain_text():
    [failed] = await events_of(response(500, {"error": "a\r\n\x1b[2Jb \ud800" + "c" * 5000}))
    assert ": a [2Jb \ufffdccc" in failed.error.message
    assert failed.error.message.endswith("c [cut: 5,008 characters in all]")
    assert len(failed.error.message) < 2200


async def test_an_oversized_error_body_is_refused_and_its_status_still_counts():
    head = b"HTTP/1.1 429 X\r\ntransfer-encoding: chunked\r\n\r\n"
    [failed] = await events_of(head, chunk(b"x" * (MAX_ERROR_BYTES + 1)), hold)
    assert failed.error.kind == "rate_limit"
    assert "more than 1,048,576 bytes" in failed.error.message


@pytest.mark.parametrize(
    "answer",
    [
        response(401, {"error": f"Bad key {KEY}."}),
        response(500, {"error": "x" * 1990 + KEY}),
        response(502, rb"<p>sk-very%2Fsecret%2B0123456789 sk-very\/secret+0123456789</p>"),
        response(200, sse({"error": KEY})),
        response(200, f"data: {KEY}\n\n".encode()),
        response(307, location=f"/login/{KEY}"),
    ],
    ids=["refusal", "at-the-cut", "escaped", "in-stream", "unreadable", "redirect"],
)
async def test_a_key_that_is_echoed_goes_no_further(answer, caplog):
    caplog.set_level(logging.DEBUG)
    async with serve(answer, answer) as server:
        events = await turn(client_for(server.url), max_retries=1)
    assert "[key]" in events[-1].error.message
    assert "sk-very" not in f"{events} {caplog.text}"


async def test_a_stand_in_key_does_not_garble_the_message():
    [failed] = await events_of(response(400, {"error": "context x exceeded"}), key="x")
    assert failed.error.message.endswith("context [key] exceeded")


def test_no_repr_shows_the_key():
    client = client_for("http://127.0.0.1/v1")
    wire = client._dialect.encode(LlmRequest(messages=[]))
    assert KEY not in repr((vars(client), wire, classify(KEY.encode(), 401)))


@pytest.mark.parametrize(
    ("start", "keep_alive"),
    [
        (b"", b""),
        (OPEN, b""),
        (OPEN, chunk(b": alive\n\n")),
        (OPEN, words("PING")),
        (b"HTTP/1.1 500 X\r\ncontent-length: 9\r\n\r\n", b""),
    ],
    ids=["headers", "body", "comments", "pings", "error-body"],
)
@pytest.mark.parametrize(("options", "seconds"), [({}, 300), ({"silence_timeout": 200}, 200)])
async def test_silence_ends_a_request_keep_alives_or_not(start, keep_alive, options, seconds):
    async def say_nothing(reader, writer):
        while not reader.at_eof() and not writer.is_closing():
            writer.write(keep_alive)
            await asyncio.sleep(0.002)
            pass_time(20)

    [failed] = await events_of(start, say_nothing, **options)
    assert failed.error.kind.retryable
    assert f"Nothing came for {seconds} seconds" in failed.error.message


async def test_neither_a_long_reply_nor_a_slow_consumer_is_silence():
    async def think(reader, writer):
        await wanted.acquire()
        pass_time(200)

    wanted = asyncio.Semaphore(0)
    script = [
        OPEN + words("a"),
        think,
        words("b"),
        think,
        words("c"),
        think,
        words("COMPLETED"),
        END,
    ]
    async with serve(script) as server:
        async for event in stream(client_for(server.url)):
            last = event
            pass_time(1000)
            for _ in range(2):  # So that a timer that is due can fire.
                await asyncio.sleep(0)
            wanted.release()
    assert last == Completed()


@pytest.mark.parametrize("seconds", [0, -1, float("nan")])
def test_the_silence_timeout_must_be_positive(seconds):
    with pytest.raises(InvalidInputError, match="positive"):
        client_for("http://127.0.0.1/v1", silence_timeout=seconds)


async def test_closing_the_stream_cancels_the_request_and_leaves_no_task():
    async with serve([OPEN + words("hello"), hold], GOOD) as server:
        client, before = client_for(server.url), asyncio.all_tasks()
        events = stream(client)
        await anext(events)
        await events.aclose()
        assert asyncio.all_tasks() - {*server.tasks} == before
        await server.disconnected.wait()
        assert await turn(client) == HELLO


@pytest.mark.parametrize("script", [[hold], [OPEN, hold], [OPEN + words("hello"), hold]])
async def test_cancelling_the_task_cancels_the_request(script):
    async with serve(script) as server:
        task = asyncio.create_task(turn(client_for(server.url), max_retries=3))
        await server.asked.wait()
        await asyncio.sleep(0.01)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        await server.disconnected.wait()
    assert len(server.requests) == 1
