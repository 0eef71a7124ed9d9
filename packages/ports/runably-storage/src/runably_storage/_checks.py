"""The refusals that every backend makes alike."""

from runably_models import (
    ConversationStatus,
    InvalidInputError,
    clean_text,
)

_MAX_COUNT = 2**63 - 1


def check_text(*texts: str | None) -> None:
    """For ids, keys and filters, which do not pass through a codec."""
    for text in texts:
        if text is not None and clean_text(text) != text:
            raise InvalidInputError(
                f"{text!r} holds a lone surrogate, which no store accepts. Use valid Unicode."
            )


def check_count(name: str, count: int | None) -> None:
    """Refuse a `limit`, `after` or `back` that is negative, or too great for a database."""
    if count is not None and not 0 <= count <= _MAX_COUNT:
        raise InvalidInputError(f"`{name}` is {count}. Give a number from 0 to {_MAX_COUNT}.")


def check_status(status: ConversationStatus | None) -> None:
    """Refuse `RUNNING`, which is never written. `encode_write` calls this."""
    if status == ConversationStatus.RUNNING:
        raise InvalidInputError(
            "RUNNING is never written, since it follows from the lease. Give the status that "
            "should remain if this process dies."
        )


def check_parent(what: str, stored: str | None, given: str | None) -> None:
    """Refuse an update that changes the id of its parent, which `what` names, as "session"."""
    if given != stored:
        raise InvalidInputError(
            f"An update cannot change the {what} from {stored!r} to {given!r}. Keep the first."
        )
