"""What makes a history valid for every provider."""

from collections.abc import Iterable, Iterator

from runably_models import ErrorPart, Message, Role
from runably_provider_mock._errors import VerificationError


def verify_protocol_invariants(messages: Iterable[Message]) -> None:
    """Every call has a result and an id of its own, and is in a reply.

    Raises `VerificationError` with each breach.
    """
    if problems := list(breaches(messages)):
        raise VerificationError("\n- ".join(["The history is not valid:", *problems]))


def breaches(messages: Iterable[Message]) -> Iterator[str]:
    seen: set[str] = set()
    for position, message in enumerate(messages):
        for call in message.calls:
            where = f"message {position}: the call {call.call_id!r} to {call.name!r}"
            if message.role is not Role.ASSISTANT:
                yield f"{where} is in a {message.role} message"
            if call.result is None:
                yield f"{where} has no result"
            if not call.call_id:
                yield f"{where} has an empty id"
            elif call.call_id in seen:
                yield f"{where} has the id of an earlier call"
            seen.add(call.call_id)


def unsendable(messages: Iterable[Message]) -> Iterator[str]:
    """What a stored history may hold, but a request may not."""
    for position, message in enumerate(messages):
        if not message.parts:
            yield f"message {position} is empty"
        if any(isinstance(part, ErrorPart) for part in message.parts):
            yield f"message {position} replays an error to the model"
