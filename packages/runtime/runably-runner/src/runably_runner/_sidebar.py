"""A session's conversations as a list for people to pick from."""

from collections.abc import Iterable

from msgspec.structs import asdict, replace

from runably_models import (
    Conversation,
    ConversationId,
    ConversationStatus,
    Message,
    MessageAdded,
    Origin,
    Role,
    SessionId,
)
from runably_runner._planner import agent_id
from runably_runner._services import Services
from runably_storage import ConversationSummary

_EXCERPT = 80


class RecentConversation(Conversation, frozen=True, kw_only=True, omit_defaults=False):
    """A line of a sidebar. Its `agent` is only an id, so that no instructions reach a browser."""

    title: str
    """Its name or, with none, the start of its first prompt."""
    status: ConversationStatus
    updated_at: float
    """When it was created, or last had a prompt or the end of an answer."""


async def list_recent(
    services: Services, session: SessionId | None, after: ConversationId | None, limit: int | None
) -> list[RecentConversation]:
    page = await services.store.list_recent(session, after=after, limit=limit)
    return [await _line(services, summary) for summary in page]


def excerpt_of(messages: Iterable[Message]) -> str:
    """The start of the first thing that a person wrote, on one line."""
    texts = (m.text for m in messages if m.role is Role.USER and not m.synthetic)
    line = " ".join(next(filter(str.strip, texts), "").split(maxsplit=_EXCERPT)[:_EXCERPT])
    return line if len(line) <= _EXCERPT else line[: _EXCERPT - 1].rstrip() + "…"


async def _line(services: Services, summary: ConversationSummary) -> RecentConversation:
    stored, status = summary.conversation, summary.status
    if status is ConversationStatus.UNFINISHED:  # Its subagents may be at work.
        status = await services.sessions.status(stored.id)
    if not (title := stored.name or stored.excerpt):  # Format 1 kept no excerpt.
        first = await services.store.read_entries(stored.id, limit=2)
        title = excerpt_of(entry.message for entry in first if isinstance(entry, MessageAdded))
    origin = Origin("workflow", stored.workflow) if stored.workflow else stored.origin
    fields = asdict(replace(stored, agent=agent_id(stored) or None, origin=origin))
    return RecentConversation(**fields, title=title, status=status, updated_at=summary.updated_at)
