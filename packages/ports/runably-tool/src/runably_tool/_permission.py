"""May a call run?"""

from pathlib import Path
from typing import Protocol, TypeAlias

from msgspec import Struct

from runably_models import CallInfo, JsonObject, Resource


class PermissionRequest(Struct, frozen=True):
    """A call as it would run, and what it would touch."""

    call: CallInfo
    arguments: JsonObject
    resource: Resource | None
    read_only: bool
    fingerprint: str = ""
    """Tells apart two tools of one name. It is set if the resource is `Custom` or `Mcp`."""


class Allow(Struct, frozen=True):
    """Run the call. New `arguments` are checked, classified and put to the port in their turn."""

    arguments: JsonObject | None = None
    read_only: bool = False
    """The port has found that this command only looks, so a read-only agent or mode may run it."""


class Deny(Struct, frozen=True):
    """Do not run the call. The model reads `feedback`, and the run goes on."""

    feedback: str = ""


class Ask(Struct, frozen=True):
    """Pause the run until a person answers."""

    reason: str = ""
    rules: tuple[str, ...] = ()
    """Allow rules to offer the person, under which such a call would not ask."""
    read_only: bool = False
    """As for `Allow`."""


class ForceReject(Struct, frozen=True):
    """Run neither this call nor any after it, and end the run with an error at the turn's end."""

    reason: str


PermissionDecision: TypeAlias = Allow | Deny | Ask | ForceReject
"""What a `PermissionPort` decides about a call."""


class PermissionPort(Protocol):
    """Decides whether a call runs, asks first or is refused."""

    async def check(self, request: PermissionRequest) -> PermissionDecision:
        """Decide. A call is checked again on resume, if its resource has changed, and, if it
        is a command, at its turn.
        """
        ...

    def may_read(self, request: PermissionRequest, path: Path) -> bool:
        """Whether a call may reveal a resolved path on its way. Called from any thread.

        For a command, it says which files the sandbox leaves open.
        """
        ...


class AllowAll:
    """A permission port that allows every call and every read."""

    async def check(self, request: PermissionRequest) -> PermissionDecision:
        return Allow()

    def may_read(self, request: PermissionRequest, path: Path) -> bool:
        return True
