"""Takes the answers of one request, for any conversations of a tree, all or not at all."""

from collections.abc import Sequence
from contextlib import AsyncExitStack

from runably_engine import LeasedConversation
from runably_event import WaitAnswered
from runably_models import (
    Answer,
    BusyError,
    CallAnswered,
    ConversationId,
    Until,
    Verdict,
    WaitNotOpenError,
)
from runably_runner._answers import check_answers, check_runnable
from runably_runner._lineage import open_waits, with_waits_below
from runably_runner._planner import Plan
from runably_runner._request import PlannedRequest, is_scheduled

_EXPIRED = "Nobody answered in time."


async def with_the_clocks(request: PlannedRequest) -> tuple[Answer, ...]:
    """A wait that has expired takes no other answer, whether or not anyone has noticed yet."""
    answers = {answer.wait: answer for answer in request.given.answers}
    by_the_clock: list[Answer] = []
    for wait in await with_waits_below(request.services.store, request.tree.transcript.waits):
        if wait.until is None or wait.until > request.services.ports.clock.now():
            continue
        wakes = isinstance(wait.request, Until)
        if wait.id in answers and not wakes:
            raise WaitNotOpenError(wait.id)
        if wait.id not in answers and request.leased:
            verdict, text = (Verdict.REPLY, "") if wakes else (Verdict.DENY, _EXPIRED)
            by_the_clock.append(Answer(wait.id, verdict, text, by="clock"))
    return (*request.given.answers, *by_the_clock)


async def claim(request: PlannedRequest, given: Sequence[Answer]) -> int | None:
    """Every conversation is held, and every answer is checked, before any is taken.

    Returns the position in the root's journal, or None if it must be tried again in a moment.
    """
    tree, root = request.tree, request.leased
    by_home = await _by_home(request, given)
    if not root and tree.root.id in by_home:
        raise BusyError(tree.root.id)
    await request.check_ready(carries_on=True)
    async with AsyncExitStack() as stack:
        claims: list[tuple[LeasedConversation, Plan, list[Answer]]] = []
        for home, answers in by_home.items():
            if not (held := await _hold(request, stack, home)):
                return None
            stored = (
                tree.root if held is root else await request.services.store.get_conversation(home)
            )
            plan = await tree.plan_for(stored)
            claims.append((held, plan, check_answers(plan, held.transcript.waits, answers)))
            if control := request.driving:
                await request.services.planner.connect(plan)  # A missing key is refused too.
                await check_runnable(plan, held.transcript, answers, control)
        # The root's driver holds them too while it pauses, so if it has not, it will see these.
        if not (root or (await tree.replica(tree.root.id).catch_up()).run_is_open):
            return None
        await _by_home(request, given)  # Nor has anyone given up on them.
        await request.read_children()
        for held, _, answers in claims:
            for answer in answers:
                held.record(CallAnswered(answer))
        position = tree.replica(tree.root.id).length
        if root and (request.here or not is_scheduled(tree.transcript)):
            request.open(root, request.entry())
        first, *others = dict.fromkeys([held for held, _, _ in claims] + ([root] if root else []))
        await first.flush_with(others)
        for held, plan, answers in claims:
            for answer in answers:
                request.services.ports.sink.emit(WaitAnswered(held.replica.conversation, answer))
            await request.services.remember_approvals(plan.info.session, held.transcript)
    await request.remember_options()
    return position


async def _by_home(
    request: PlannedRequest, answers: Sequence[Answer]
) -> dict[ConversationId, list[Answer]]:
    waits = await open_waits(request.services.store, request.tree.root.id)
    homes = {wait.id: wait.conversation for wait in waits}
    by_home: dict[ConversationId, list[Answer]] = {}
    for answer in answers:
        if answer.wait not in homes:
            raise WaitNotOpenError(answer.wait)
        by_home.setdefault(homes[answer.wait], []).append(answer)
    return by_home


async def _hold(
    request: PlannedRequest, stack: AsyncExitStack, home: ConversationId
) -> LeasedConversation | None:
    """None if it is at rest, so that whoever has it will let go in a moment."""
    if home == request.tree.root.id:
        return request.leased
    try:
        return await stack.enter_async_context(request.tree.lease(home))
    except BusyError:
        if not (await request.tree.replica(home).catch_up()).closed:
            raise
        return None
