"""When the catalog is fetched, and what happens when that goes wrong."""

import asyncio
import gzip
import os
import shutil
import socket
import threading

import httpx
import pytest
from catalog_support import DAY, SMALL, priced, settle, site_fixture  # noqa: F401

from runably_catalog import CatalogError, _catalog
from runably_models import InvalidInputError, ModelRef


async def test_lookups_neither_wait_for_the_fetch_nor_repeat_it_nor_leave_a_task(site):
    site.open.clear()
    for _ in range(3):
        assert await asyncio.gather(*(site.catalog().lookup(SMALL) for _ in range(9))) == [None] * 9
        site.clock.advance(60)
    assert asyncio.all_tasks() == {asyncio.current_task()}
    site.open.set()
    await asyncio.to_thread(settle)
    assert (await site.price(), len(site.requests)) == (1, 1)


async def test_listing_everything_starts_a_fetch_too(site):
    assert await site.catalog().list_models() == []
    await asyncio.to_thread(settle)
    assert [info.model for info in await site.catalog().list_models()] == [SMALL]


@pytest.mark.parametrize(("options", "age"), [({}, DAY), ({"max_age": 60}, 60)])
async def test_an_old_copy_serves_until_the_new_one_is_there(site, options, age):
    await site.catalog().refresh()
    site.publish(acme=priced(2))
    site.clock.advance(age - 1)
    assert [await site.price(**options), await site.price(**options)] == [1, 1]
    site.clock.advance(1)
    assert [await site.price(**options), await site.price(**options)] == [1, 2]


async def test_a_copy_dated_in_the_future_is_renewed(site):
    await site.catalog().refresh()
    site.publish(acme=priced(2))
    site.clock.now = lambda: 1000.0
    assert [await site.price(), await site.price()] == [1, 2]


@pytest.mark.parametrize("max_age", [0, -1, float("nan")])
def test_an_impossible_age_is_refused(site, max_age):
    with pytest.raises(InvalidInputError, match="max_age"):
        site.catalog(max_age=max_age)


async def test_a_warm_lookup_needs_no_disk_even_from_a_new_object(site):
    await site.catalog().refresh()
    assert await site.price() == 1
    shutil.rmtree(site.folder)
    assert (await site.price(), len(site.requests)) == (1, 1)


async def test_local_and_unknown_models_cause_no_fetch(site):
    for provider in ("ollama", "lmstudio", "openai-compatible", "test"):
        assert await site.catalog().lookup(ModelRef(provider, "small")) is None
    await asyncio.to_thread(settle)
    assert (site.requests, site.folder.parent.exists()) == ([], False)

    await site.catalog().refresh()
    site.clock.advance(3600)
    assert await site.catalog().lookup(ModelRef("acme", "large")) is None
    assert await site.catalog().lookup(ModelRef("nobody", "small")) is None
    await asyncio.to_thread(settle)
    assert len(site.requests) == 1


async def test_offline_is_read_at_the_time_of_use(site, monkeypatch):
    catalog = site.catalog()
    monkeypatch.setenv("RUNABLY_OFFLINE", "1")
    assert (await catalog.lookup(SMALL), await catalog.list_models()) == (None, [])
    with pytest.raises(CatalogError, match="RUNABLY_OFFLINE"):
        await catalog.refresh()
    await asyncio.to_thread(settle)
    assert site.requests == []
    monkeypatch.setenv("RUNABLY_OFFLINE", "0")
    assert [await site.price(), await site.price()] == [None, 1]


async def test_a_failure_is_logged_and_not_tried_again_soon(site, caplog):
    site.status = 503
    assert await site.price() is None
    assert "HTTP 503" in caplog.text
    site.status = 200
    site.clock.advance(299)
    assert (await site.price(), len(site.requests)) == (None, 1)
    site.clock.advance(60)
    assert [await site.price(), await site.price()] == [None, 1]


async def test_an_explicit_refresh_does_not_wait_out_a_failure(site):
    site.status = 503
    await site.price()
    site.status = 200
    await site.catalog().refresh()
    assert await site.price() == 1


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"status": 404}, "127.0.0.1 answered HTTP 404"),
        ({"status": 302, "headers": {"Location": "/elsewhere"}}, "HTTP 302"),
        ({"body": b"<html>Sign in to the Wi-Fi</html>"}, "lists no model"),
        ({"body": b'{"error": {"message": "busy"}}'}, "lists no model"),
        ({"body": b'{"\xff": 1}'}, "lists no model"),
        ({"body": b'{"a":' + b"[" * 100_000}, "lists no model"),
        ({"headers": {"Content-Length": 10**6}}, "RemoteProtocolError"),
        (
            {"body": gzip.compress(bytes(2**25 + 1), 1), "headers": {"Content-Encoding": "gzip"}},
            "larger than 32 MiB",
        ),
    ],
)
async def test_a_bad_answer_is_an_error_that_loses_nothing(site, answer, message):
    await site.catalog().refresh()
    vars(site).update(answer)
    with pytest.raises(CatalogError, match=message):
        await site.catalog().refresh()
    assert await site.price() == 1


async def test_no_network(site):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/api.json"
        assert await site.price(url=url) is None
        with pytest.raises(CatalogError, match=r"ConnectError.*Check the network"):
            await site.catalog(url=url).refresh()


async def test_a_malformed_proxy_variable_is_not_quoted(site, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "gopher://hunter2:hunter2@127.0.0.1")
    with pytest.raises(CatalogError, match="proxy") as caught:
        await site.catalog().refresh()
    assert "hunter2" not in str(caught.value)


async def test_no_proxy_may_list_ranges(site, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "gopher://127.0.0.1")
    monkeypatch.setenv("NO_PROXY", "fd00::/8,127.0.0.0/8")
    await site.catalog().refresh()
    assert await site.price() is not None


async def test_a_slow_fetch_is_given_up(site, monkeypatch, caplog):
    monkeypatch.setattr(_catalog, "_FETCH_SECONDS", 0)
    site.open.clear()
    with pytest.raises(CatalogError, match="did not arrive"):
        await site.catalog().refresh()
    await asyncio.to_thread(site.asked.wait)
    site.open.set()
    await asyncio.to_thread(settle)
    assert "took too long" in caplog.text


async def test_callers_share_a_fetch_and_one_who_leaves_does_not_end_it(site):
    site.open.clear()
    leaver, stayer = (asyncio.create_task(site.catalog().refresh()) for _ in range(2))
    await asyncio.to_thread(site.asked.wait)
    leaver.cancel()
    await asyncio.wait([leaver])
    site.open.set()
    await stayer
    assert (await site.price(), len(site.requests)) == (1, 1)


async def test_the_hosts_client_is_used_and_left_open(site):
    with httpx.Client(headers={"X-Host": "yes"}) as client:
        assert [await site.price(http_client=client), await site.price()] == [None, 1]
        assert (site.requests[0]["X-Host"], client.is_closed) == ("yes", False)


async def test_a_client_of_the_wrong_kind_is_named(site):
    async with httpx.AsyncClient() as client:
        with pytest.raises(CatalogError, match=r"an open `httpx\.Client`"):
            await site.catalog(http_client=client).refresh()


async def test_a_process_that_is_out_of_threads_carries_on(site, monkeypatch):
    start = threading.Thread.start

    def refuse(thread):
        if thread.daemon:
            raise RuntimeError("can't start new thread")
        start(thread)

    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", refuse)
        assert await site.price() is None
        with pytest.raises(CatalogError, match="can't start new thread"):
            await site.catalog().refresh()
    await site.catalog().refresh()
    assert await site.price() == 1


@pytest.mark.parametrize("damage", [None, b"", b'{"fetched": 1', b"[]", b"\xff\0"])
async def test_a_damaged_or_missing_file_is_fetched_again(site, damage):
    await site.catalog().refresh()
    file = site.folder / "models-dev.acme.json"
    file.unlink() if damage is None else file.write_bytes(damage)
    site.clock.advance(60)
    assert [await site.price(), await site.price()] == [None, 1]


async def test_with_an_unwritable_folder_the_catalog_lives_in_memory(site):
    site.folder.parent.write_text("a file, which not even root can write into")
    assert [await site.price(), await site.price()] == [None, 1]
    site.clock.advance(3600)
    assert [info.model for info in await site.catalog().list_models()] == [SMALL]
    assert (await site.price(), len(site.requests)) == (1, 1)
    with pytest.raises(CatalogError, match=r"cannot be saved in .*catalog"):
        await site.catalog().refresh()


async def test_a_refresh_clears_away_only_its_own_leftovers(site):
    await site.load(acme=priced(1), gone=priced(1))
    for name in ("models-dev.killed.draft", "notes.json"):
        (site.folder / name).touch()
        os.utime(site.folder / name, (0, 0))
    (site.folder / "models-dev.busy.draft").touch()
    catalog = await site.load(acme=priced(1))
    assert await catalog.list_models("gone") == []
    kept = {file.name.removeprefix("models-dev.") for file in site.folder.iterdir()}
    assert kept == {"acme.json", "index", "busy.draft", "notes.json"}
    assert site.folder.parent.stat().st_mode & 0o077 == 0
