"""The pool, TLS, proxies, and a host's own client."""

import asyncio
import gzip
import os
import socket
import ssl
import subprocess
import sys
import threading
from base64 import b64encode
from pathlib import Path
from unittest.mock import patch

import httpx
import pytest
import trustme
from http_support import (
    END,
    GOOD,
    HELLO,
    KEY,
    OPEN,
    client_for,
    drop,
    hold,
    response,
    serve,
    sse,
    stream,
    turn,
    words,
)


@pytest.fixture
def authority(tmp_path, monkeypatch):
    """A certificate authority that the CA variable names."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    return authority


def tls_by(authority, name="127.0.0.1"):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name).configure_cert(context)
    return context


@pytest.fixture
def contexts_made():
    """The thread in which each TLS context was made."""
    threads, create = [], ssl.create_default_context

    def recording(*purpose, **trusted):
        if trusted:
            threads.append(threading.current_thread())
        return create(*purpose, **trusted)

    with patch.object(ssl, "create_default_context", recording):
        yield threads


async def test_clients_share_one_connection_and_plain_http_needs_no_tls(authority, contexts_made):
    async with serve(GOOD, response(400), GOOD) as server:
        await turn(client_for(server.url))
        await turn(client_for(server.url))
        assert await turn(client_for(server.url)) == HELLO
    assert len(server.writers) == 1
    assert contexts_made == []


async def test_the_late_end_of_a_body_is_awaited_before_the_reply_completes(monkeypatch):
    monkeypatch.setattr("runably_llm_http._attempt._DRAIN_TIMEOUT", 60)
    late = [OPEN + words("COMPLETED"), lambda *_: asyncio.sleep(0.02), END]
    async with serve(late, GOOD) as server:
        events = stream(client_for(server.url))
        await anext(events)
        await events.aclose()
        await turn(client_for(server.url))
    assert len(server.writers) == 1


async def test_a_body_that_never_ends_does_not_hold_up_a_finished_reply():
    async with serve([OPEN + words("hello", "COMPLETED"), hold]) as server:
        assert await turn(client_for(server.url)) == HELLO
        await server.disconnected.wait()


async def test_a_dropped_idle_connection_costs_no_retry():
    async with serve(GOOD, [drop], GOOD) as server:
        await turn(client_for(server.url))
        assert await turn(client_for(server.url), max_retries=0) == HELLO


async def test_there_is_no_cap_on_streams_and_a_request_is_resent_only_once():
    everyone = asyncio.Barrier(120)
    together = [lambda *_: everyone.wait(), GOOD]
    async with serve(*[together] * 120, [drop], [drop]) as server:
        client = client_for(server.url)
        assert await asyncio.gather(*(turn(client) for _ in range(120))) == [HELLO] * 120
        [failed] = await turn(client)
    assert (failed.error.kind, len(server.requests)) == ("network", 122)


async def test_a_large_body_arrives_whole():
    body = os.urandom(3_000_000)
    async with serve(GOOD) as server:
        assert await turn(client_for(server.url, body=body)) == HELLO
    assert server.requests[0].body == body


@pytest.mark.parametrize("own_client", [False, True])
async def test_a_refused_connection_is_retried(own_client):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{bound.getsockname()[1]}"
        async with serve(), httpx.AsyncClient() as http:
            events = await turn(client_for(url, http_client=http if own_client else None), 1)
    assert [event.error.kind for event in events] == ["network", "network"]


async def test_one_tls_context_is_made_and_not_on_the_loop(authority, contexts_made):
    async with serve(GOOD, GOOD, GOOD, tls=tls_by(authority)) as server:
        turns = [turn(client_for(server.url)) for _ in range(3)]
        assert await asyncio.gather(*turns) == [HELLO] * 3
    [thread] = contexts_made
    assert thread is not threading.current_thread()


async def test_closing_a_stream_cancels_a_request_over_tls(authority):
    async with serve([OPEN + words("hello"), hold], tls=tls_by(authority)) as server:
        events = stream(client_for(server.url))
        await anext(events)
        await events.aclose()
        await server.disconnected.wait()


@pytest.mark.parametrize("fault", ["another authority", "another name"])
async def test_a_bad_certificate_gets_no_key_and_no_retry(authority, fault):
    tls = tls_by(trustme.CA()) if fault == "another authority" else tls_by(authority, "a.test")
    async with serve(tls=tls) as server:
        [failed] = await turn(client_for(server.url), max_retries=3)
    assert "SSL_CERT_FILE" in failed.error.message
    assert server.requests == []


async def test_a_ca_folder_replaces_the_usual_authorities(authority, tmp_path):
    async with serve(tls=tls_by(authority)) as server:
        os.environ.update(SSL_CERT_FILE="", SSL_CERT_DIR=str(tmp_path))
        [failed] = await turn(client_for(server.url), max_retries=3)
    assert "To trust a private authority" in failed.error.message


async def test_a_ca_file_that_is_missing_is_named(authority, tmp_path):
    async with serve(tls=tls_by(authority)) as server:
        os.environ["SSL_CERT_FILE"] = str(tmp_path / "missing.pem")
        [failed] = await turn(client_for(server.url), max_retries=3)
    assert "Check SSL_CERT_FILE" in failed.error.message


@pytest.mark.parametrize(
    ("variable", "scheme"),
    [("HTTP_PROXY", "http://"), ("http_proxy", ""), ("ALL_PROXY", "http://")],
)
async def test_plain_requests_go_by_the_proxy(variable, scheme):
    async with serve() as server, serve(GOOD) as proxy:
        os.environ[variable] = f"{scheme}{proxy.address}"
        assert await turn(client_for(server.url)) == HELLO
    assert proxy.requests[0].line == f"POST {server.url}/words HTTP/1.1"


@pytest.mark.parametrize("with_port", [False, True])
async def test_no_proxy_is_obeyed(with_port):
    async with serve(GOOD) as server, serve() as proxy:
        exempt = server.address if with_port else "127.0.0.1"
        os.environ.update(HTTP_PROXY=proxy.address, NO_PROXY=f"a.test, {exempt}")
        assert await turn(client_for(server.url)) == HELLO
    assert proxy.requests == []


async def test_tls_is_tunnelled_so_that_each_side_sees_only_its_own_secret(authority):
    async def pump(reader, writer):
        try:
            while data := await reader.read(65536):
                writer.write(data)
        finally:
            writer.close()

    async def tunnel(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(*server.address.split(":"))
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

    async with serve(GOOD, tls=tls_by(authority)) as server, serve([tunnel]) as proxy:
        os.environ["HTTPS_PROXY"] = f"http://me:hunter2@{proxy.address}"
        assert await turn(client_for(server.url)) == HELLO
    [connect], [request] = proxy.requests, server.requests
    assert connect.line == f"CONNECT {server.address} HTTP/1.1"
    assert connect.headers["proxy-authorization"] == f"Basic {b64encode(b'me:hunter2').decode()}"
    assert KEY not in str(connect)
    assert "proxy-authorization" not in request.headers


@pytest.mark.parametrize(
    ("proxy_url", "says"),
    [
        ("http://me:hunter2@{}", "the proxy answered HTTP 407"),
        ("http://me:hunter2@{}x", "the proxy variable is malformed"),
        ("http://me:hunter2@", "the proxy variable is malformed"),
        ("http://", "the proxy variable is malformed"),
        ("socks5://me:hunter2@{}", "For SOCKS, supply an httpx client"),
    ],
)
async def test_trouble_with_a_proxy_is_named_without_its_password(authority, proxy_url, says):
    async with serve(tls=tls_by(authority)) as server, serve(response(407)) as proxy:
        os.environ["HTTPS_PROXY"] = proxy_url.format(proxy.address)
        [failed] = await turn(client_for(server.url))
    assert says in failed.error.message
    assert "hunter2" not in failed.error.message


async def test_an_address_that_aiohttp_refuses_is_not_retried():
    async with serve() as server:
        [failed] = await turn(client_for(server.url.replace("127.0.0.1", "127.1")), max_retries=3)
    assert "malformed" in failed.error.message


@pytest.mark.parametrize("own_client", [False, True])
async def test_a_redirect_is_not_followed(own_client):
    async with (
        serve() as elsewhere,
        serve(response(307, location=f"{elsewhere.url}?token=1")) as server,
        httpx.AsyncClient(follow_redirects=True) as http,
    ):
        [failed] = await turn(client_for(server.url, http_client=http if own_client else None), 3)
    assert f"It redirects to {elsewhere.url}. " in failed.error.message
    assert elsewhere.requests == []


async def test_a_hosts_client_keeps_its_settings_but_for_the_read_timeout():
    async def note(request):
        timeouts.append(request.extensions["timeout"])

    timeouts = []
    packed = response(200, gzip.compress(sse("hello", "COMPLETED")), content_encoding="gzip")
    options = {"headers": {"x-team": "a"}, "timeout": 77, "event_hooks": {"request": [note]}}
    async with serve([OPEN, drop], packed) as server, httpx.AsyncClient(**options) as http:
        retrying, *rest = await turn(client_for(server.url, http_client=http), max_retries=1)
        assert not http.is_closed
    assert (retrying.error.kind, rest) == ("network", HELLO)
    assert server.requests[0].headers["x-team"] == "a"
    assert timeouts[0] == {"connect": 77, "read": None, "write": 77, "pool": 77}


async def test_closing_a_stream_cancels_a_request_on_a_hosts_client():
    async with serve([OPEN + words("hello"), hold]) as server, httpx.AsyncClient() as http:
        events = stream(client_for(server.url, http_client=http))
        await anext(events)
        await events.aclose()
        await server.disconnected.wait()


async def run_script(server, script, *options):
    prelude = f"from http_support import *\nclient = client_for({server.url!r})\n"
    done = await asyncio.to_thread(
        subprocess.run,
        [sys.executable, *options, "-c", prelude + script],
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")


async def test_each_loop_closes_its_pool_with_no_warning_even_under_an_abandoned_stream(authority):
    script = """
import sys
assert not {"httpx", "aiohttp"} & sys.modules.keys()
async def abandon():
    global events
    events = stream(client)
    await anext(events)
assert asyncio.run(turn(client)) == asyncio.run(turn(client)) == HELLO
asyncio.run(abandon())
assert not sys.modules["runably_llm_http._pool"]._pools
assert "httpx" not in sys.modules
"""
    unfinished = [OPEN + words("hello"), hold]
    async with serve(GOOD, GOOD, unfinished, tls=tls_by(authority)) as server:
        await run_script(server, script, "-Werror")


async def test_the_pool_of_a_loop_that_was_closed_by_hand_is_let_go():
    script = """
import gc, weakref
loop = asyncio.new_event_loop()
loop.run_until_complete(turn(client))
loop.close()
loop = weakref.ref(loop)
assert asyncio.run(turn(client)) == HELLO
gc.collect()
assert loop() is None
"""
    async with serve(GOOD, GOOD) as server:
        await run_script(server, script)
