"""Refuses a store that lacks methods when the runtime is built, and not in the middle of a run."""

from functools import cache
from typing import Protocol

from runably_models import ConversationId, InvalidInputError
from runably_storage import AttachmentStore, Storage

_NAMED = 5


class SeparateAttachments(AttachmentStore, Protocol):
    """Attachments outside the backend, which must be told when a conversation is deleted."""

    async def delete_attachments(self, conversation: ConversationId) -> None: ...


def check_storage(storage: object) -> None:
    advice = (
        'Give a whole store, such as `SqliteStorage("agent.db")`. '
        "To replace some of a store's methods, subclass it."
    )
    _check(storage, Storage, "the store", advice)


def check_attachments(attachments: object) -> None:
    advice = 'Give an object with all four methods, such as `BlobFsAttachments("blobs")`.'
    _check(attachments, SeparateAttachments, "the attachment store", advice)


def _check(given: object, port: type, use: str, advice: str) -> None:
    if isinstance(given, type):
        raise InvalidInputError(f"{given.__name__} is a class. Give an instance as {use}.")
    if missing := [name for name in _methods(port) if not hasattr(given, name)]:
        more = f" and {len(missing) - _NAMED} more" if len(missing) > _NAMED else ""
        raise InvalidInputError(
            f"This {type(given).__name__} cannot be {use}, since it lacks "
            f"{', '.join(missing[:_NAMED])}{more}. {advice}"
        )


@cache
def _methods(port: type) -> list[str]:
    return [name for name in dir(port) if not name.startswith("_")]
