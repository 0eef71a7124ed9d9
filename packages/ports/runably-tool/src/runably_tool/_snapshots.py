"""How a tool makes its changes to files undoable."""

from typing import Protocol

from msgspec import Struct

from runably_models import CallInfo


class FileChange(Struct, frozen=True):
    """A file that is about to be replaced, at a resolved path. `before` is None for a new one."""

    path: str
    before: bytes | None
    after: bytes


class SnapshotPort(Protocol):
    """Keeps what a call is about to change, so that it can be undone."""

    async def capture(self, call: CallInfo, path: str) -> None:
        """Keep a file for a `CaptureSnapshot`. The call is allowed, and runs once this returns."""
        ...

    async def finish(self, call: CallInfo) -> None:
        """The call that files were captured for is over. Note what it left in them."""
        ...

    async def record(self, call: CallInfo, change: FileChange) -> None:
        """Keep a change, durably, before the tool makes it."""
        ...


class NoSnapshots:
    """A snapshot port that keeps nothing, so that nothing can be undone."""

    async def capture(self, call: CallInfo, path: str) -> None:
        pass

    async def finish(self, call: CallInfo) -> None:
        pass

    async def record(self, call: CallInfo, change: FileChange) -> None:
        pass
