"""Carries on what no person is needed for: waits whose time has come, and runs that were cut."""

import asyncio
from collections.abc import Iterable
from typing import Any

from runably_log import Component, get_logger
from runably_models import ConflictError, ConversationId, NotFoundError, RunResult
from runably_runner._options import Submission
from runably_runner._scheduler import Scheduler
from runably_runner._services import Services

_log = get_logger(Component.SESSION)


async def resume_due(
    services: Services, scheduler: Scheduler, session: str | None, concurrency: int
) -> list[RunResult[Any]]:
    """Each is looked at again under its lease, so it is carried on once, whoever else looks."""
    listed = await services.store.list_due(services.ports.clock.now())
    due = iter([each.id for each in listed if session in (None, each.session)])
    results: list[RunResult[Any]] = []
    closes = services.live.closes

    async def work(conversations: Iterable[ConversationId]) -> None:
        for conversation in conversations:
            if services.live.closes != closes:
                return
            try:
                # Started, so that cancelling this caller does not pass for a person's interrupt.
                request = Submission(conversation=conversation, options={}, unattended=True)
                results.append(await (await scheduler.start(request)).result())
            except (ConflictError, NotFoundError):
                pass
            except Exception:  # One that cannot go on here must not hold up the rest.
                _log.warning(
                    "%r is due, but cannot be carried on here", conversation, exc_info=True
                )

    await asyncio.gather(*(work(due) for _ in range(concurrency)))
    return results
