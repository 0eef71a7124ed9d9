"""What the client settles from the store alone. With no Temporal, any call to it would raise."""

import pytest

from runably_sdk import (
    Answer,
    InvalidInputError,
    MockLlmClient,
    NotFoundError,
    RunablySDK,
    WaitNotOpenError,
)
from runably_temporal import Fleet


@pytest.fixture
async def sdk():
    async with RunablySDK.builder().with_model(MockLlmClient(default="Hello.")).build() as sdk:
        yield sdk


async def test_a_finished_run_is_reported_with_no_worker(sdk):
    session, fleet = await sdk.create_session(), Fleet(None, sdk)
    run = await sdk.send(session, "Hi.", key="greeting")
    assert (await fleet.send(session, "Hi.", key="greeting")).text == "Hello."
    assert (await fleet.resume(run.conversation)).text == "Hello."
    assert not await fleet.interrupt(run.conversation)


async def test_refusals_are_the_sdks_own(sdk):
    session, fleet = await sdk.create_session(), Fleet(None, sdk)
    run = await sdk.send(session, "Hi.")
    with pytest.raises(WaitNotOpenError):
        await fleet.resume(run.conversation, [Answer.allow("no-such-wait")])
    with pytest.raises(NotFoundError):
        await fleet.send("no-such-session", "Hi.")
    with pytest.raises(InvalidInputError, match="empty"):
        await fleet.send(session, " ")


@pytest.mark.parametrize("seconds", [0, 0.5, float("nan")])
async def test_a_heartbeat_timeout_that_could_not_be_kept_is_refused(sdk, seconds):
    with pytest.raises(InvalidInputError, match="heartbeat_timeout"):
        Fleet(None, sdk, heartbeat_timeout=seconds)
