import asyncio
import signal
from contextlib import AsyncExitStack, asynccontextmanager

import httpx
import pytest
from aiohttp import web
from msgspec.structs import replace
from oauth_support import CLAUDE_TOKEN, output_of, plain_client, world_fixture  # noqa: F401

from runably_models import ErrorKind, StorageError
from runably_oauth import FileCredentialStore, Secret, SignInError, save_api_key, sign_out
from runably_oauth._flows import _vendors


@pytest.fixture
async def expired(world):
    """By the world's clock and by the real one, which other processes have."""
    await world.store.put(stale := replace(await world.sign_in(), expires_at=1.0))
    return stale


async def assert_still_signed_in(world, refreshes):
    assert world.vendors.refreshes == refreshes
    stored = await world.store.get("anthropic")
    assert stored.refresh_token.reveal() in world.vendors.refresh_tokens
    return stored


async def test_it_refreshes_300_seconds_before_expiry(world):
    signed_in = await world.sign_in()
    world.clock.time += 3600 - 301
    assert await world.refresher().fresh(signed_in) is signed_in
    world.clock.time += 1
    renewed = await world.refresher().fresh(signed_in)
    assert renewed == await assert_still_signed_in(world, refreshes=1)
    assert (renewed.id, renewed.expires_at) == (signed_in.id, world.clock.now() + 3600)


async def test_many_tasks_refresh_once(world, expired):
    renewed = await asyncio.gather(*(world.refresher().fresh(expired) for _ in range(200)))
    assert {*renewed} == {await assert_still_signed_in(world, refreshes=1)}


@pytest.mark.slow
async def test_racing_processes_refresh_once(world, expired):
    script = """
from contextlib import asynccontextmanager
lock = store.lock
@asynccontextmanager
async def announced(name):
    print("about to lock", flush=True)
    async with lock(name):
        yield
store.lock = announced
async def main():
    stale = await store.get("anthropic")
    refresher = OAuthRefresher(store, endpoints=endpoints)
    for renewed in {*await asyncio.gather(*(refresher.fresh(stale) for _ in range(5)))}:
        print(renewed.access_token.reveal())
asyncio.run(main())
"""
    world.vendors.may_answer.clear()
    async with AsyncExitStack() as stack:
        # The gate opens only once each has read the stale token, and is at the lock.
        async with world.store.lock("anthropic"):
            children = [await stack.enter_async_context(world.python(script)) for _ in range(4)]
            for child in children:
                await child.stdout.readline()
        await world.vendors.rotated.wait()
        await asyncio.sleep(0.3)  # Time for a second refresh, were the lock to let one through.
        world.vendors.may_answer.set()
        tokens = {(await output_of(child)).splitlines()[-1] for child in children}
    assert tokens == {(await assert_still_signed_in(world, refreshes=1)).access_token.reveal()}


async def test_after_a_401_a_token_that_another_caller_rotated_is_used_with_no_call(world):
    refused = await world.sign_in()
    rotated = await world.refresher().renew(refused)
    assert await world.refresher().renew(refused) == rotated != refused
    await assert_still_signed_in(world, refreshes=1)


async def test_a_rotated_token_that_has_itself_expired_is_refreshed(world, expired):
    world.clock.time = (await world.refresher().fresh(expired)).expires_at
    assert await world.refresher().fresh(expired) == await assert_still_signed_in(world, 2)


async def test_cancels_cannot_lose_the_new_token(world, expired):
    world.vendors.may_answer.clear()
    refreshing = asyncio.create_task(world.refresher().fresh(expired))
    await world.vendors.rotated.wait()
    for _ in range(3):
        refreshing.cancel()
        await asyncio.sleep(0)
    world.vendors.may_answer.set()
    with pytest.raises(asyncio.CancelledError):
        await refreshing
    await assert_still_signed_in(world, refreshes=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "ending",
    [
        "pass",
        "[task.cancel() for task in asyncio.all_tasks()]",
        f"signal.raise_signal({signal.SIGINT}); await refreshing",
    ],
    ids=["main returns", "all tasks are cancelled", "Ctrl-C"],
)
async def test_the_end_of_the_program_cannot_lose_the_new_token(world, expired, ending):
    script = f"""
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
class Watched(asyncio.Task):
    def cancel(self, msg=None):
        print("cancelled", flush=True)
        return super().cancel(msg)
async def main():
    stale = await store.get("anthropic")
    refreshing = Watched(OAuthRefresher(store, endpoints=endpoints).fresh(stale))
    await asyncio.to_thread(sys.stdin.readline)
    {ending}
try:
    asyncio.run(main())
except (KeyboardInterrupt, asyncio.CancelledError):
    pass
"""
    world.vendors.may_answer.clear()
    async with world.python(script) as child:
        await world.vendors.rotated.wait()
        child.stdin.write(b"\n")
        assert await child.stdout.readline() == b"cancelled\n"
        world.vendors.may_answer.set()
        await output_of(child)
    await assert_still_signed_in(world, refreshes=1)


async def test_a_task_that_only_waits_its_turn_is_cancelled_at_once(world, expired):
    async with world.store.lock("anthropic"):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(world.refresher().fresh(expired), 0.1)
    assert await world.refresher().fresh(expired) == await assert_still_signed_in(world, 1)


async def test_a_silent_vendor_does_not_hold_the_caller_for_ever(world, expired, monkeypatch):
    monkeypatch.setattr(_vendors, "_TIMEOUT", 0.05)
    silent = httpx.MockTransport(lambda _: asyncio.Event().wait())
    async with plain_client(transport=silent) as client:
        with pytest.raises(SignInError, match=r"could not be reached: TimeoutError\. Try again"):
            await world.refresher(http_client=client).fresh(expired)
    assert await assert_still_signed_in(world, refreshes=0) == expired


async def test_a_network_fault_leaves_the_sign_in_as_it_was(world, expired):
    def drop(request):
        raise httpx.ReadError(f"Lost after {request.content}")

    async with plain_client(transport=httpx.MockTransport(drop)) as client:
        with pytest.raises(SignInError, match=r'"refresh_token": ?"\[secret\]"') as caught:
            await world.refresher(http_client=client).fresh(expired)
    assert caught.value.kind is ErrorKind.NETWORK
    assert "SECRET" not in str(caught.value)
    assert await world.refresher().fresh(expired) == await assert_still_signed_in(world, 1)


async def test_tasks_that_waited_share_one_failure_and_later_ones_try_again(world, expired):
    world.vendors.faults[CLAUDE_TOKEN] = [web.Response(status=503)]
    asking = (world.refresher().fresh(expired) for _ in range(20))
    failures = await asyncio.gather(*asking, return_exceptions=True)
    assert {failure.kind for failure in failures} == {ErrorKind.SERVER}
    assert await world.refresher().fresh(expired) == await assert_still_signed_in(world, 1)


async def test_a_token_that_is_still_good_outlives_a_failed_refresh(world, caplog):
    signed_in = await world.sign_in()
    world.clock.time += 3599
    world.vendors.faults[CLAUDE_TOKEN] = [web.Response(status=503)]
    assert await world.refresher().fresh(signed_in) is signed_in
    assert "Going on with the old token" in caplog.text


@pytest.mark.parametrize(
    ("name", "advice"), [(None, "`runably login anthropic`"), ("alice", "again, under that name")]
)
async def test_a_refusal_says_to_sign_in_again_and_echoes_nothing(world, name, advice):
    signed_in = await world.sign_in(name=name)
    echo = {"error": "invalid_grant", "error_description": signed_in.refresh_token.reveal()}
    world.vendors.faults[CLAUDE_TOKEN] = [web.json_response(echo, status=400)]
    with pytest.raises(SignInError, match=rf"invalid_grant \[secret\].*{advice}") as caught:
        await world.refresher().renew(signed_in)
    assert caught.value.kind is ErrorKind.AUTH
    assert await world.store.get(signed_in.name) == signed_in


async def test_a_refusal_is_no_logout_if_someone_beyond_the_lock_was_first(world, expired):
    theirs = replace(expired, access_token=Secret("theirs"), expires_at=None)

    async def too_late(_):
        await world.store.put(theirs)
        return httpx.Response(400, json={"error": "invalid_grant"})

    async with plain_client(transport=httpx.MockTransport(too_late)) as client:
        assert await world.refresher(http_client=client).fresh(expired) == theirs


async def test_a_refresh_token_that_does_not_rotate_is_kept(world, expired):
    world.vendors.token_reply = {"refresh_token": None}
    assert (await world.refresher().fresh(expired)).refresh_token == expired.refresh_token


async def test_a_sign_in_with_no_expiry_or_refresh_token_lasts_until_it_is_refused(world):
    world.vendors.token_reply = {"refresh_token": None, "expires_in": None}
    signed_in = await world.sign_in()
    world.clock.time += 1e9
    assert await world.refresher().fresh(signed_in) is signed_in
    with pytest.raises(SignInError, match=r"no refresh token\. Sign in again"):
        await world.refresher().renew(signed_in)


async def test_a_store_that_cannot_be_written_does_not_cost_the_refresh_token(world, expired):
    class Full(FileCredentialStore):
        async def put(self, credential):
            raise StorageError("The disk is full.")

    with pytest.raises(StorageError):
        await world.refresher(Full(world.store.folder)).fresh(expired)
    await assert_still_signed_in(world, refreshes=0)


async def test_a_logout_during_a_refresh_is_not_undone(world, expired):
    world.vendors.may_answer.clear()
    refreshing = asyncio.create_task(world.refresher().fresh(expired))
    await world.vendors.rotated.wait()
    leaving = asyncio.create_task(sign_out("anthropic", world.store))
    assert not (await asyncio.wait([leaving], timeout=0.2))[0]
    world.vendors.may_answer.set()
    renewed, _ = await asyncio.gather(refreshing, leaving)
    assert await world.store.get("anthropic") is None
    with pytest.raises(SignInError, match="was removed"):
        await world.refresher().renew(renewed)


async def test_a_key_that_took_the_sign_ins_place_is_left_alone(world, expired):
    key = await save_api_key("anthropic", world.store, "SECRET-key")
    with pytest.raises(SignInError, match="was removed"):
        await world.refresher().fresh(expired)
    assert await world.store.get("anthropic") == key


async def test_a_hosts_own_store_needs_only_the_protocol(world, expired):
    class InMemory:
        credential, turn = expired, asyncio.Lock()

        async def get(self, name):
            return self.credential

        async def put(self, credential):
            self.credential = credential

        @asynccontextmanager
        async def lock(self, name):
            async with self.turn:
                yield

    store = InMemory()
    assert await world.refresher(store).fresh(expired) == store.credential != expired
