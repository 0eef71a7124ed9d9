"""The gate, against its definition."""

import asyncio

from hypothesis import given
from hypothesis import strategies as st

from runably_loop._gate import GateTicket

calls = st.lists(
    st.tuples(
        st.sampled_from([None, "a", "b"]), st.booleans(), st.integers(0, 5), st.integers(0, 5)
    )
)


@given(calls)
def test_a_call_runs_after_every_earlier_one_that_it_may_not_overlap(plan):
    finished, left, ran = set(), [], set()

    def overlap(m, n):
        return plan[n][0] and len({shape[0] for shape in plan[m : n + 1]}) == 1

    async def call(n, place, shared, parks, checking, working):
        for _ in range(checking):
            await asyncio.sleep(0)
        await place.enter(shared)
        if not place.held:
            assert all(m in finished or overlap(m, n) for m in range(n))
            ran.add(n)
            for _ in range(working):
                await asyncio.sleep(0)
            if not parks:
                finished.add(n)
        await place.wait_for_earlier_calls()
        left.append(n)
        place.leave(occupied=n not in finished)

    async def turn():
        place = None
        async with asyncio.TaskGroup() as tasks:
            for n, shape in enumerate(plan):
                tasks.create_task(call(n, place := GateTicket(place), *shape))

    asyncio.run(turn())
    assert left == list(range(len(plan)))
    for n in set(left) - ran:
        assert any(m not in finished and not overlap(m, n) for m in range(n))
