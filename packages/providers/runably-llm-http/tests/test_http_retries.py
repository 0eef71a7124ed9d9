import asyncio

import pytest
from http_support import (
    END,
    GOOD,
    HELLO,
    OPEN,
    InstantClock,
    client_for,
    drop,
    response,
    serve,
    stream,
    turn,
    words,
)

from runably_models import Created, Error, Retrying, SystemClock, TextDelta


@pytest.mark.parametrize(
    ("first", "kind"),
    [
        (response(429), "rate_limit"),
        (response(503), "server"),
        (response(408), "invalid_request"),
        (response(400, x_should_retry="true"), "invalid_request"),
        ([drop], "network"),
        ([OPEN + words("CREATED"), drop], "network"),
        (OPEN + words("CREATED", {"error": {"type": "overloaded_error"}}) + END, "server"),
    ],
)
async def test_a_failure_before_content_is_retried_and_leaves_no_trace(first, kind):
    async with serve(first, OPEN + words("CREATED", "hello", "COMPLETED") + END) as server:
        retrying, *rest = await turn(client_for(server.url), max_retries=1)
    assert (type(retrying), retrying.attempt, retrying.error.kind) == (Retrying, 1, kind)
    assert rest == [Created(), *HELLO]


async def test_a_failure_after_content_is_not():
    async with serve(OPEN + words("hello", {"error": {"code": 503}}) + END) as server:
        events = await turn(client_for(server.url), max_retries=3)
    assert [type(event) for event in events] == [TextDelta, Error]


@pytest.mark.parametrize(
    "answer",
    [
        response(400),
        response(401),
        response(503, x_should_retry="false"),
        response(429, {"error": {"code": "insufficient_quota"}}, x_should_retry="true"),
        response(429, retry_after="inf"),
    ],
)
async def test_a_hopeless_request_fails_at_once(answer):
    async with serve(answer) as server:
        assert [type(event) for event in await turn(client_for(server.url), 3)] == [Error]


async def test_a_delay_of_days_is_reported_not_waited_for():
    async with serve(response(429, retry_after=172800)) as server:
        [failed] = await turn(client_for(server.url), max_retries=3)
    assert "It asks for a wait of 172,800 seconds" in failed.error.message


@pytest.mark.parametrize("max_retries", [0, 8])
async def test_waits_double_up_to_a_cap_with_jitter_until_retries_are_spent(max_retries):
    clock = InstantClock()
    async with serve(*[response(503)] * (max_retries + 1)) as server:
        *retries, failed = await turn(client_for(server.url, clock=clock), max_retries)
    assert (type(failed), len(server.requests)) == (Error, max_retries + 1)
    assert [(each.attempt, each.delay) for each in retries] == [*enumerate(clock.waits, 1)]
    assert len(set(clock.waits)) == max_retries
    for wait, ceiling in zip(clock.waits, [1, 2, 4, 8, 16, 30, 30, 30], strict=False):
        assert ceiling / 2 <= wait <= ceiling


@pytest.mark.parametrize(
    ("headers", "delay"),
    [
        ({"retry_after": 7}, 7),
        ({"retry_after": 0}, 0),
        ({"retry_after": 7, "retry_after_ms": 1500}, 1.5),
        ({"retry_after": "Sun, 09 Sep 2001 01:47:00 GMT"}, 20),
        ({"retry_after": "Sun Sep  9 01:47:00 2001"}, 20),
        ({"retry_after": "Sat, 08 Sep 2001 01:47:00 GMT"}, 0),
        ({"retry_after": "soon"}, 48),
        ({"retry_after": "-1", "retry_after_ms": "nan"}, 48),
    ],
)
async def test_the_providers_own_delay_is_obeyed(headers, delay):
    body = {"error": {"details": [{"retryDelay": "48s"}]}}
    async with serve(response(429, body, **headers), GOOD) as server:
        retrying, *rest = await turn(client_for(server.url), max_retries=1)
    assert (retrying.delay, rest) == (delay, HELLO)


async def test_a_wait_can_be_cancelled():
    async with serve(response(429, retry_after=100)) as server:
        events = stream(client_for(server.url, clock=SystemClock()), max_retries=1)
        await anext(events)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(events), 0.01)
    assert len(server.requests) == 1
