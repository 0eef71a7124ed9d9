"""May a call run?"""

from pathlib import Path
from typing import Protocol, TypeAlias

from msgspec import Struct

from runably_models import CallInfo, JsonObject, Resource


class PermissionRequest(Struct, frozen=True):
    call: CallInfo
    arguments: JsonObject
    resource: Resource | None
    read_only: bool


class Allow(Struct, frozen=True):
    """Run the call. New `arguments` are checked, classified and put to the port in their turn."""

    arguments: JsonObject | None = None


class Deny(Struct, frozen=True):
    """Do not run the call. The model reads `feedback`, and the run goes on."""

    feedback: str = ""


class Ask(Struct, frozen=True):
    """Pause the run until a person answers."""

    reason: str = ""


class ForceReject(Struct, frozen=True):
    """Run neither this call nor any after it, and end the run with an error at the turn's end."""

    reason: str


PermissionDecision: TypeAlias = Allow | Deny | Ask | ForceReject


class PermissionPort(Protocol):
    async def check(self, request: PermissionRequest) -> PermissionDecision:
        """Decide. A call is checked again on resume, and if its resource has changed."""
        ...

    def may_read(self, request: PermissionRequest, path: Path) -> bool:
        """Whether a call may reveal a resolved path on its way. Called from any thread."""
        ...


class AllowAll:
    async def check(self, request: PermissionRequest) -> PermissionDecision:
        return Allow()

    def may_read(self, request: PermissionRequest, path: Path) -> bool:
        return True
