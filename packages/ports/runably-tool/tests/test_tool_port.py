"""The port's defaults, cancellation and threads."""

import asyncio
import contextvars
import threading
from pathlib import Path

import pytest

from runably_models import Custom, Ignore, Question, ToolSuccess
from runably_tool import (
    Allow,
    AllowAll,
    Ask,
    AskAlways,
    Cancellation,
    CancelReason,
    NoSnapshots,
    Tool,
    ToolContext,
    run_in_thread,
)


class Shell(Tool):
    name = "shell"

    async def invoke(self, arguments, ctx):
        return ToolSuccess("")


class Look(Shell):
    def is_read_only(self, arguments):
        return True


async def test_a_tools_defaults_are_the_careful_ones():
    ctx = ToolContext(context=None)
    assert (Shell().is_read_only({}), Shell().is_concurrency_safe({})) == (False, False)
    assert await Shell().permission_resource({}, ctx) == Custom("shell")
    assert Shell().on_early_param("a", 1) == Ignore()
    assert Look().is_concurrency_safe({})
    assert await Look().permission_resource({}, ctx) is None


async def test_a_bare_context_is_usable():
    ctx = ToolContext(context=None)
    assert (ctx.may_read(Path("a")), ctx.progress("Half way.")) == (True, None)
    assert await ctx.ask(Question("Sure?")) is None
    assert ctx.cancellation is not ToolContext(context=None).cancellation


async def test_the_default_ports():
    assert await AllowAll().check(None) == Allow()
    assert AllowAll().may_read(None, Path("a"))
    assert await AskAlways().recover(None) == Ask()
    assert await NoSnapshots().capture(None, "a") is None


def test_a_cancel_goes_down_the_tree_and_the_first_reason_stands():
    run = Cancellation()
    turn = run.child()
    call, sibling = turn.child(), turn.child()
    call.cancel(CancelReason.TIMEOUT)
    assert [node.cancelled for node in (run, turn, call, sibling)] == [False, False, True, False]
    run.cancel()
    assert (call.reason, sibling.reason) == (CancelReason.TIMEOUT, CancelReason.INTERRUPT)
    assert turn.child().reason is CancelReason.INTERRUPT


def test_a_listener_is_called_once_unless_it_was_stopped():
    node, heard = Cancellation(), []
    node.on_cancel(heard.append)
    node.on_cancel(heard.append)()
    node.on_cancel(lambda reason: stop_the_next())
    stop_the_next = node.on_cancel(heard.append)
    node.cancel(CancelReason.FAILURE)
    node.cancel()
    assert heard == [CancelReason.FAILURE]
    node.on_cancel(heard.append)()
    assert heard == [CancelReason.FAILURE] * 2


async def test_a_listener_that_raises_is_reported_and_stops_nothing():
    reported = []
    asyncio.get_running_loop().set_exception_handler(lambda _, info: reported.append(info))
    node = Cancellation()
    node.on_cancel(lambda reason: 1 / 0)
    child = node.child()
    node.cancel()
    assert child.cancelled
    assert [type(info["exception"]) for info in reported] == [ZeroDivisionError]


async def test_work_sees_the_callers_context_variables():
    variable = contextvars.ContextVar("variable")
    variable.set("mine")
    assert await run_in_thread(variable.get) == "mine"


async def test_no_pool_limits_how_much_work_runs_at_once():
    barrier = threading.Barrier(50, timeout=60)
    assert set(await asyncio.gather(*(run_in_thread(barrier.wait) for _ in range(50)))) == set(
        range(50)
    )


@pytest.mark.parametrize(
    ("raised", "seen"),
    [
        (KeyError, KeyError),
        (asyncio.CancelledError, asyncio.CancelledError),
        (StopIteration, RuntimeError),
        (SystemExit, RuntimeError),
    ],
)
async def test_what_work_raises_reaches_the_caller_and_spares_the_event_loop(raised, seen):
    def work():
        raise raised

    with pytest.raises(seen):
        await run_in_thread(work)


async def cancelled_once(release):
    task = asyncio.create_task(run_in_thread(release.wait))
    await asyncio.sleep(0)
    task.cancel()
    for _ in range(5):
        await asyncio.sleep(0)
    assert not task.done()
    return task


async def test_the_first_cancel_waits_for_what_the_work_really_did():
    release = threading.Event()
    task = await cancelled_once(release)
    release.set()
    assert await task is True


def test_the_second_cancel_abandons_the_thread_which_ends_quietly(caplog):
    release, before = threading.Event(), set(threading.enumerate())

    async def main():
        task = await cancelled_once(release)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled()

    assert asyncio.run(main())
    (thread,) = set(threading.enumerate()) - before
    release.set()
    thread.join()
    assert not caplog.records
