"""Where a tool's `CaptureSnapshot` goes."""

from typing import Protocol

from runably_models import CallInfo


class SnapshotPort(Protocol):
    async def capture(self, call: CallInfo, path: str) -> None:
        """Keep the file as it is. The call is allowed, and runs once this has returned."""
        ...


class NoSnapshots:
    async def capture(self, call: CallInfo, path: str) -> None:
        pass
