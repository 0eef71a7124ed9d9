"""Real connections, each to a server of our own on loopback that the tool is told to allow."""

import asyncio
import ssl
import threading

import pytest
import trustme
from fetch_support import PUBLIC, failure, ok, serving

from runably_tools_web import FetchTool


def hello(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<h1>Hello</h1>")


def pinned(**options):
    async def resolver(name):
        return ["127.0.0.1"]

    return FetchTool(allow_private=["127.0.0.1"], resolver=resolver, **options)


async def test_the_system_resolves_a_name(monkeypatch):
    """Only the server's own address is kept, so that nothing on ::1 is contacted."""
    loop = asyncio.get_running_loop()
    lookup = loop.getaddrinfo

    async def only_ours(*arguments, **keywords):
        return [each for each in await lookup(*arguments, **keywords) if each[4][0] == "127.0.0.1"]

    monkeypatch.setattr(loop, "getaddrinfo", only_ours)
    with serving(hello) as (port, _):
        result = await ok(FetchTool(allow_private=["localhost"]), f"http://localhost:{port}/")
    assert result.text == "# Hello"


async def test_nothing_of_the_environment_is_used(tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login ann password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with serving(hello) as (port, seen), serving(hello) as (proxy_port, proxied):
        for variable in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(variable, f"http://127.0.0.1:{proxy_port}")
        monkeypatch.setenv("no_proxy", "")
        await ok(pinned(), f"http://site.test:{port}/a?b")
    [(path, headers)] = seen
    assert (path, headers["Host"], proxied) == ("/a?b", f"site.test:{port}", [])
    assert set(headers) == {"Accept", "Accept-Encoding", "Connection", "Host", "User-Agent"}


async def test_a_certificate_is_checked_against_the_name(tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("site.test", "127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with serving(hello, tls) as (port, seen):
        assert "VERIFY_FAILED" in await failure(pinned(), f"https://site.test:{port}/")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        tool = pinned()
        assert (await ok(tool, f"https://site.test:{port}/")).text == "# Hello"
        assert "mismatch" in await failure(tool, f"https://other.test:{port}/")
    assert len(seen) == 1


async def test_a_proxy_that_the_host_chose_gets_the_names_that_pass_the_guard():
    async def resolver(name):
        return {"public.test": [PUBLIC], "private.test": ["10.0.0.1"]}.get(name, [])

    with serving(hello) as (port, seen):
        tool = FetchTool(proxy=f"http://127.0.0.1:{port}", resolver=resolver)
        await ok(tool, "http://public.test/")
        await ok(tool, "http://unknown.test/")
        assert "not on the public internet" in await failure(tool, "http://private.test/")
    assert [path for path, _ in seen] == ["http://public.test/", "http://unknown.test/"]


@pytest.mark.parametrize(
    "raw", [b"", b"junk\r\n\r\n", b"HTTP/1.1 200\r\nContent-Length: 9\r\n\r\na"]
)
async def test_a_broken_response_is_a_failure(raw):
    with serving(lambda handler: handler.wfile.write(raw)) as (port, _):
        assert "The request failed" in await failure(pinned(), f"http://site.test:{port}/")


async def test_a_cancel_hangs_up():
    asked, hung_up = threading.Event(), threading.Event()

    def stall(handler):
        asked.set()
        handler.rfile.read()
        hung_up.set()

    with serving(stall) as (port, _):
        call = asyncio.create_task(ok(pinned(), f"http://site.test:{port}/"))
        assert await asyncio.to_thread(asked.wait, 60)
        call.cancel()
        await asyncio.wait([call])
        assert call.cancelled()
        assert await asyncio.to_thread(hung_up.wait, 60)
