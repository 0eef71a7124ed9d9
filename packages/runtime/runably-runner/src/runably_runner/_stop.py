"""The one way to stop a run, its turn or one of its calls, whichever process drives it."""

from contextlib import AsyncExitStack, suppress
from functools import partial

from runably_models import (
    ConversationId,
    ConversationStatus,
    Due,
    NotFoundError,
    Paused,
    RunId,
    Running,
    Until,
)
from runably_runner._ending import end
from runably_runner._services import Services
from runably_runner._stop_requests import Stop
from runably_runner._tree import Tree


async def interrupt(
    services: Services,
    conversation: ConversationId,
    run: RunId | None = None,
    *,
    wait: bool = False,
) -> bool:
    """End a conversation's run, or only the one with this id. False if there is none.

    The request is stored first, so that whoever takes the run up after a crash ends it too. A run
    that has no driver is ended here. With `wait`, one that has a driver is waited for. A
    conversation that sleeps is ended too, since it would go on by itself.
    """
    here = [live for live in services.live.of(conversation) if run in (None, live.driving)]
    driven = {live.driving for live in here if live.driving}
    try:
        for each in driven:
            await services.stop_requests.post(conversation, Stop("run", run=each))
    finally:
        for live in here:
            live.cancel(live.control.run)
    if driven and not wait and conversation in services.engine.leased:
        return True
    async with AsyncExitStack() as stack:
        stack.enter_context(suppress(NotFoundError))
        stored = await services.store.get_conversation(conversation)
        tree = Tree(services, stored, partial(services.enter_context, stack))
        now = await tree.standing(conversation)
        waits = now.waits if isinstance(now, Paused) and not (run or stored.parent) else ()
        asleep = any(isinstance(wait.request, Until) for wait in waits)
        going = asleep or isinstance(now, Due | Running)
        begun = tree.transcript.messages or tree.root.parent
        if going and begun and run in (None, tree.transcript.run):
            await end(tree, tree.root, wait=wait)
            return True
    return bool(here)


async def cancel(services: Services, conversation: ConversationId, stop: Stop) -> bool:
    """False if nobody drives the conversation or, where that is known, has such a turn or call."""
    if drivers := [live for live in services.live.of(conversation) if live.driving]:
        nodes = [(live, node) for live in drivers if (node := stop.node(live.control))]
        for live, node in nodes:
            live.cancel(node)
        return bool(nodes)
    with suppress(NotFoundError):
        if await services.store.get_status(conversation) is ConversationStatus.RUNNING:
            await services.stop_requests.post(conversation, stop)
            return True
    return False
