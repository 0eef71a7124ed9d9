"""The path that a call is about."""

import asyncio
import concurrent.futures
import os
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct

from runably_models import (
    ConfigurationError,
    ConversationId,
    InvalidInputError,
    Message,
    Preview,
    clean_text,
)
from runably_tool import Cancellation, FileChange, ToolContext, run_in_thread
from runably_tools_core._lookalikes import existing_lookalike
from runably_tools_core._wording import printable

T = TypeVar("T")

_MAX_PATH_LENGTH = 4096


class Target(Struct, frozen=True):
    """A resolved path, with the parts of the call's context that blocking work needs."""

    path: Path
    named: Path
    """The same before its links were followed."""
    root: Path
    respelt: bool
    """Whether the path that was given only looks like this one."""
    messages: Sequence[Message]
    approved: Preview | None
    conversation: ConversationId
    may_read: Callable[[Path], bool]
    cancellation: Cancellation
    record_change: Callable[[FileChange], Awaitable[None]]
    loop: asyncio.AbstractEventLoop

    @property
    def name(self) -> str:
        return self.name_of(self.path)

    def name_of(self, path: str | Path) -> str:
        """How a result spells a path: from the workspace's root if it is inside, else in full."""
        path = Path(path)
        inside = path.is_relative_to(self.root)
        return printable((path.relative_to(self.root) if inside else path).as_posix())

    def stop_if_cancelled(self) -> None:
        if self.cancellation.cancelled:
            raise asyncio.CancelledError

    def record(self, before: bytes | None, after: bytes) -> None:
        """Block until the change is recorded for undo, which happens on the call's event loop."""

        async def record() -> None:
            await self.record_change(FileChange(str(self.path), before, after))

        recording = asyncio.run_coroutine_threadsafe(record(), self.loop)
        stop_listening = self.cancellation.on_cancel(lambda _: recording.cancel())
        try:
            recording.result()
        except concurrent.futures.CancelledError:
            raise asyncio.CancelledError from None
        except Exception as error:
            raise InvalidInputError(
                f"{self.name} was not changed, since no copy could be kept for undo. {error}"
            ) from error
        finally:
            stop_listening()


async def with_target(
    given: str | None, ctx: ToolContext[Any], work: Callable[[Target], T], *, may_be_new: bool
) -> T:
    """Resolve a path and work on it, in a thread."""
    loop, messages = asyncio.get_running_loop(), ctx.messages()

    def target() -> Target:
        if ctx.root is None:
            raise ConfigurationError("File tools need a workspace. Give the session one.")
        path = _resolve(given or ".", ctx.root)
        if alike := None if may_be_new else existing_lookalike(path):
            path = _resolve(str(alike), ctx.root)
        return Target(
            path,
            alike or _absolute(given or ".", ctx.root),
            ctx.root,
            alike is not None,
            messages,
            ctx.approved,
            ctx.conversation,
            ctx.may_read,
            ctx.cancellation,
            ctx.record_change,
            loop,
        )

    return await run_in_thread(lambda: work(target()))


def _absolute(given: str, root: Path) -> Path:
    path = Path(given)
    return root / (path.expanduser() if path.parts[:1] == ("~",) else path)


def _resolve(given: str, root: Path) -> Path:
    """Follow every link in a path that the model gave."""
    if "\0" in given or len(given) > _MAX_PATH_LENGTH or clean_text(given) != given:
        raise InvalidInputError(
            f"A path must be valid Unicode with no NUL, of at most {_MAX_PATH_LENGTH:,} characters."
        )
    resolved = os.path.realpath(_absolute(given, root))
    # `realpath` gives up at a loop, and leaves any link that comes after it unresolved.
    if os.path.realpath(resolved) != resolved:
        raise InvalidInputError(f"{printable(given)} goes through a loop of links. Fix the links.")
    if clean_text(resolved) != resolved:
        raise InvalidInputError(f"{printable(given)} leads to a name that is not UTF-8. Rename it.")
    return Path(resolved)
