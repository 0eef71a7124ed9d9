"""Who is acting: the facts about a run and a call that tools, hooks and policies are told."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from runably_models._agents import AgentDefinition
from runably_models._ids import ConversationId, PartId, RunId
from runably_models._sessions import Parent, Session


class RunInfo(Struct, frozen=True):
    """Where a run takes place: its session, conversation, agent and workspace."""

    id: RunId
    session: Session
    conversation: ConversationId
    agent: AgentDefinition
    root: Path | None = None
    """The workspace's folder, with every link resolved."""
    depth: int = 0
    """How many agents stand between this one and the host."""
    context: Any = None
    """The host's own object. It is never stored."""
    home: Path | None = None
    """The user's own Runably folder, with every link resolved. It may not exist yet."""
    scratch: Path | None = None
    """The conversation's own folder, for output too long for a result. It may not exist yet."""
    trusted: bool = False
    """Whether the user has trusted the workspace, and its own settings are as they were then."""
    trusted_files: Mapping[str, bytes] = {}
    """The workspace's own settings, by relative path: none unless trusted and unchanged since."""
    parent: Parent | None = None
    """The call that started it, if it is a subagent's."""


class CallInfo(Struct, frozen=True):
    """Which call this is, and the run that it belongs to."""

    run: RunInfo
    part: PartId
    tool: str
