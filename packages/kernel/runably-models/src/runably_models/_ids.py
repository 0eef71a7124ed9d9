"""Typed ids. They are plain strings at run time."""

import os
from typing import NewType

AgentId = NewType("AgentId", str)
ConversationId = NewType("ConversationId", str)
MessageId = NewType("MessageId", str)
PartId = NewType("PartId", str)
RunId = NewType("RunId", str)
SessionId = NewType("SessionId", str)
ToolCallId = NewType("ToolCallId", str)
WaitId = NewType("WaitId", str)
WorkspaceId = NewType("WorkspaceId", str)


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
