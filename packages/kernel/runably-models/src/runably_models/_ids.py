"""Typed ids. They are plain strings at run time."""

import os
from typing import NewType, TypeAlias

AgentId: TypeAlias = str
"""An agent's name, such as "code"."""
ConversationId = NewType("ConversationId", str)
"""A conversation's id, which Runably makes unless you choose one."""
MessageId = NewType("MessageId", str)
"""A message's id, which is the same in events and in the store."""
PartId = NewType("PartId", str)
"""Runably's id for one part of a message, such as a call."""
RunId = NewType("RunId", str)
"""A run's id."""
SessionId = NewType("SessionId", str)
"""A session's id, which Runably makes unless you choose one."""
ToolCallId = NewType("ToolCallId", str)
"""The provider's id for a call. Runably's own is a `PartId`."""
WaitId = NewType("WaitId", str)
"""A wait's id, which its `Answer` names."""
WorkspaceId = NewType("WorkspaceId", str)
"""A workspace's id."""


def new_id(prefix: str) -> str:
    """A random id that is safe in a URL, a file name and every provider's request."""
    return f"{prefix}_{os.urandom(12).hex()}"


def derived_id(prefix: str, *sources: str) -> str:
    """An id of the same shape as `new_id`'s that every process computes alike."""
    import hashlib

    return f"{prefix}_{hashlib.sha256(ascii(sources).encode()).hexdigest()[:24]}"


def new_conversation_id() -> ConversationId:
    """An id for a conversation that a later `send` will start."""
    return ConversationId(new_id("conv"))


def new_message_id() -> MessageId:
    """An id for a message that you make yourself."""
    return MessageId(new_id("msg"))


def new_part_id() -> PartId:
    return PartId(new_id("part"))
