import asyncio

import pytest

from runably_models import InvalidInputError, sleep
from runably_provider_mock import FakeClock


def test_advance_fires_due_timers_in_order_each_at_its_time():
    clock, fired = FakeClock(100), []
    for name, delay in [("c", 3), ("a", 1), ("b", 1), ("late", 6), ("past", -1)]:
        clock.call_later(delay, lambda name=name: fired.append((name, clock.now())))
    clock.advance(5)
    assert fired == [("past", 100), ("a", 101), ("b", 101), ("c", 103)]
    assert (clock.now(), clock.pending, clock.delays) == (105, 1, [3, 1, 1, 6, -1])


def test_a_callback_can_set_and_cancel_timers():
    clock, fired = FakeClock(0), []
    doomed = clock.call_later(2, lambda: fired.append("doomed"))
    clock.call_later(1, doomed.cancel)
    clock.call_later(1, lambda: clock.call_later(1, lambda: fired.append(clock.now())))
    clock.advance(2)
    doomed.cancel()
    assert (fired, clock.pending) == ([2], 0)


def test_fractions_add_up():
    clock = FakeClock()
    clock.call_later(0.8, lambda: None)
    clock.advance(0.7)
    clock.advance(0.1)
    assert clock.pending == 0


@pytest.mark.parametrize("seconds", [-1, float("nan")])
def test_time_does_not_go_back(seconds):
    with pytest.raises(InvalidInputError):
        FakeClock().advance(seconds)


async def back_off(clock):
    for delay in (5, 10, 15):
        await sleep(clock, delay)


async def test_next_timer_waits_for_each_sleep_and_jumps_to_it():
    clock = FakeClock(0)
    task = asyncio.create_task(back_off(clock))
    assert [await clock.next_timer() for _ in range(3)] == [5, 10, 15]
    await task
    assert clock.now() == 30


async def test_next_timer_passes_over_a_timer_that_was_cancelled():
    clock = FakeClock(0)
    waiting = asyncio.create_task(clock.next_timer())
    await asyncio.sleep(0)
    clock.call_later(1, lambda: None).cancel()
    await asyncio.sleep(0)
    clock.call_later(2, lambda: None)
    assert await waiting == 2


def test_autojump_lets_sleeps_elapse_on_one_event_loop_after_another():
    clock = FakeClock(0, autojump=True)
    asyncio.run(back_off(clock))
    asyncio.run(back_off(clock))
    assert (clock.delays, clock.now()) == ([5, 10, 15] * 2, 60)


async def test_autojump_lets_work_go_on_before_a_later_timer():
    clock, deadline = FakeClock(0, autojump=True), asyncio.Event()
    clock.call_later(60, deadline.set)
    await back_off(clock)
    assert (clock.now(), deadline.is_set()) == (30, False)
    await deadline.wait()
    assert clock.now() == 60
