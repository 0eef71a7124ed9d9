"""The permission port that sessions use: a mode, and what people have already allowed."""

from pathlib import Path

from runably_models import Custom, PermissionMode, ReadPath, Resource, RunInfo, WritePath
from runably_permissions._grants import Grants
from runably_tool import Allow, Ask, PermissionDecision, PermissionRequest


class ModePolicy:
    """Read-only mode needs nothing here: the loop denies such calls whatever the port says."""

    def __init__(self, grants: Grants) -> None:
        self._grants = grants

    async def check(self, request: PermissionRequest) -> PermissionDecision:
        run, resource = request.call.run, request.resource
        if resource is None or _mode_allows(run, resource):
            return Allow()
        return Allow() if await self._grants.cover(run.session, resource) else Ask()

    def may_read(self, request: PermissionRequest, path: Path) -> bool:
        allowed = request.resource
        if isinstance(allowed, ReadPath) and path.is_relative_to(allowed.path):
            return True
        return _mode_allows(request.call.run, ReadPath(str(path)))


def _mode_allows(run: RunInfo, resource: Resource) -> bool:
    mode = run.session.mode
    match resource:
        case Custom(always_ask=True):
            return False
        case _ if mode is PermissionMode.BYPASS:
            return True
        case ReadPath(path):
            return _inside(run.root, path) is not None
        case WritePath(path) if mode is PermissionMode.ACCEPT_EDITS:
            # Git runs what is written in its folder, so that is more than an edit.
            parts = _inside(run.root, path)
            return parts is not None and ".git" not in map(str.lower, parts)
        case _:
            return False


def _inside(root: Path | None, path: str) -> tuple[str, ...] | None:
    """The steps from the root down to a path, or None if it is not below."""
    target = Path(path)
    if root and target.is_relative_to(root) and ".." not in target.parts:
        return target.relative_to(root).parts
    return None
