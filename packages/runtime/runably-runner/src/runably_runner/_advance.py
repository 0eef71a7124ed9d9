"""One step of one conversation: all that it can do with no other conversation and no person.

A step starts no child and waits for none. It names those that are due, and a scheduler has them
advanced, anywhere, and then this conversation again. All that a step knows is in the journals, so
one that is repeated, or comes too early or too late, does no harm.
"""

from contextlib import AsyncExitStack
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from runably_engine import LeasedConversation
from runably_log import Component, get_logger
from runably_loop import AwaitsChildren, Outcome, OutputFormat, Yielded, drive, schema_type
from runably_models import (
    Answer,
    BusyError,
    CallAnswered,
    ConfigurationError,
    ConflictError,
    ConversationId,
    Due,
    Ended,
    ErrorInfo,
    ErrorKind,
    ExitReason,
    NotFoundError,
    Paused,
    RunablyError,
    RunClosed,
    Running,
    RunOpened,
    RunParked,
    Standing,
    StorageError,
    Verdict,
    clean_text,
    result_of,
    standing,
    waits_for_people,
)
from runably_runner._answers import lacking_tool
from runably_runner._driver import Driver
from runably_runner._ending import MAX_STARTS, close, end_abandoned
from runably_runner._handoffs import plan_next_turn
from runably_runner._planner import Plan
from runably_runner._subagents import Spawner, as_tool_result
from runably_runner._tree import Tree

_log = get_logger(Component.SESSION)

_GIVEN_UP = ErrorInfo(
    ErrorKind.CRASH_LOOP,
    f"The run was started {MAX_STARTS} times, and each time its process died or let go of it "
    "before a turn was done. Its open calls were dropped. `resume` goes on without them.",
)


class Progress(Struct, frozen=True):
    """With no children and no hand-over, the conversation has ended or needs a person."""

    children: tuple[ConversationId, ...] = ()
    """Advance each of these as far as it goes, and then the conversation again."""
    concurrency: int = 1
    """How many subagents of the whole tree may be advanced at once."""
    handed_over: bool = False
    """It stopped between two turns, as it was asked to. Advance it again."""
    due_in: float | None = None
    """It has paused, but the clock answers a wait in so many seconds. Advance it again then."""


async def lease_and_step(driver: Driver) -> Progress:
    """Raises `BusyError` if another driver has the conversation."""
    async with driver.tree.lease(driver.id) as leased:
        return await step(driver, leased)


async def step(driver: Driver, leased: LeasedConversation) -> Progress:
    driver.leased, transcript = leased, leased.transcript
    now = standing(transcript, await driver.tree.below(transcript))
    at_rest = isinstance(now, Ended) or (isinstance(now, Paused) and not driver.control.exit)
    if at_rest or not (transcript.messages or driver.conversation.parent):
        return Progress()
    await driver.begin(leased)
    stop_following = leased.broken.on_cancel(driver.control.run.cancel)
    try:
        while not (progress := await _go_on(driver, leased)):
            pass
    finally:
        stop_following()
    await leased.flush(inline=True)
    driver.on_stored()
    return progress


async def _go_on(driver: Driver, leased: LeasedConversation) -> Progress | None:
    """Do the next thing. None if there is more."""
    tree, transcript, control = driver.tree, leased.transcript, driver.control
    if control.exit:
        return Progress(handed_over=not await close(driver, leased, RunClosed(control.exit)))
    if driver.leaving:
        return Progress(handed_over=True)
    if transcript.abandoned_children:
        return await end_abandoned(tree, leased)
    below = await tree.below(transcript)
    if isinstance(now := standing(transcript, below), Due | Running) and now.children:
        return Progress(now.children, tree.config.subagent_concurrency)
    _collect(tree, leased, below)
    if transcript.waits and transcript.parked:
        return await _pause(driver, leased)
    match await _drive(driver, leased):
        case Ended(closed):
            return Progress(handed_over=not await close(driver, leased, closed))
        case Paused():
            return await _pause(driver, leased)
        case AwaitsChildren() | Yielded():
            if not control.dropped:
                leased.record(RunParked())
            return None


def _collect(tree: Tree, leased: LeasedConversation, below: dict[ConversationId, Standing]) -> None:
    """Count what the children have used, and answer the call of each that has ended."""
    for child, wait in leased.transcript.delegations.items():
        tree.count_child(leased, child)
        if isinstance(its := below[child], Ended):
            result = as_tool_result(
                result_of(child, tree.replicas.pop(child).transcript, its.closed)
            )
            leased.record(CallAnswered(Answer(wait.id, Verdict.REPLY, result=result)))


async def _drive(driver: Driver, leased: LeasedConversation) -> Outcome:
    tree, transcript = driver.tree, leased.transcript
    if transcript.starts >= MAX_STARTS:
        return Ended(RunClosed(ExitReason.ERROR, _GIVEN_UP))
    leased.record(RunOpened(transcript.run))
    try:
        plan = await _plan(driver, leased)
    except (ConflictError, StorageError):
        raise
    except Exception as error:
        _log.warning("A run could not start", exc_info=True)
        if isinstance(error, RunablyError):
            failure = ErrorInfo(ErrorKind.CONFIGURATION, clean_text(str(error)))
        elif not driver.start_child and transcript.starts < MAX_STARTS:
            raise  # A fault of the host's code on a worker, whose step is taken again.
        else:
            failure = ErrorInfo(ErrorKind.INTERNAL, clean_text(f"The run failed with {error!r}."))
        return Ended(RunClosed(ExitReason.ERROR, failure))
    spec = replace(
        plan.spec(transcript.run, driver.control, tree.spent),
        spawner=Spawner(tree, leased, driver.start_child and partial(driver.start_child, driver)),
        cache=leased.replica.encodings,
    )
    return await drive(spec, driver.services.ports, leased)


async def _plan(driver: Driver, leased: LeasedConversation) -> Plan:
    """For the agent that has the conversation now."""
    transcript, plan = leased.transcript, driver.plan
    if not plan:
        await leased.flush(inline=True)  # So that this start counts, even if it kills the process.
        driver.on_stored()
    if not plan or transcript.handed_to not in (None, plan.info.agent.id):
        first = await driver.tree.plan_for(driver.conversation)
        if driver.task and driver.task.output:
            first = replace(first, output=OutputFormat(schema_type(driver.task.output)))
        plan = driver.plan = await plan_next_turn(driver.services.planner, first, leased)
    if transcript.request and transcript.request.checked and not plan.options.get("check"):
        raise ConfigurationError("Its answer has a `check`. Resume it with the same one.")
    lacking = not driver.start_child and await lacking_tool(plan, transcript, driver.control)
    if lacking and not driver.leaving:  # The answer keeps for a few tries, for another worker.
        kind = LookupError if transcript.starts < MAX_STARTS else ConfigurationError
        raise kind(f"A call to {lacking!r} was answered, but its worker has no such tool.")
    await driver.services.remember_approvals(plan.info.session, transcript)
    return plan


async def _pause(driver: Driver, leased: LeasedConversation) -> Progress | None:
    """The root holds those below while it pauses, so an answer comes wholly before or after."""
    tree, transcript = driver.tree, leased.transcript
    below = await tree.below(transcript)
    waits = waits_for_people(transcript, below)
    homes = {wait.conversation for wait in waits} - {driver.id} if driver.is_root else ()
    try:
        async with AsyncExitStack() as stack:
            for home in sorted(homes):
                await stack.enter_async_context(tree.lease(home))
            unchanged = below == await tree.below(transcript) and not driver.control.exit
            if unchanged and all(isinstance(its, Paused) for its in below.values()):
                leased.record(
                    RunClosed(ExitReason.WAITING_FOR_INPUT, waits_below=waits if below else ())
                )
                await leased.flush()
                return Progress()
    except (BusyError, NotFoundError):
        await driver.backoff.pause()
    return None
