"""Thought signatures, each of which must go back on the part that it came on.

Only a reasoning part can hold opaque data, which here is one of:

- `signature` and `on`, which is "thought" for that part's own text, or "text" or "call" for the
  part that comes next;
- `part`, a whole part that is not ours to read, such as a server-side tool's, or an empty one that
  only carries a signature;
- `token`, with which a reply that ended in CONTINUATION is carried on.
"""

from collections.abc import Iterator, Sequence

from runably_llm_http import safe_call_id, safe_tool_name
from runably_models import FinishReason, JsonObject, Message, ReasoningPart, TextPart, ToolPart
from runably_provider_google._model import Model

SIGNATURE = "thoughtSignature"
_PLACEHOLDER = "skip_thought_signature_validator"


def replayed(model: Model, reply: Message) -> list[JsonObject]:
    """The parts of a stored reply, less whatever another model made for itself."""
    parts = [*_signed_parts(model, reply)]
    first_call = next((part for part in parts if "functionCall" in part), None)
    if first_call and model.checks_signatures:
        first_call.setdefault(SIGNATURE, _PLACEHOLDER)
    return parts


def _signed_parts(model: Model, reply: Message) -> Iterator[JsonObject]:
    waiting: dict[str, JsonObject] = {}  # For the next part alone, if it is of that kind.
    for part in reply.parts:
        signed, waiting = waiting, {}
        if isinstance(part, TextPart) and part.text:
            yield {"text": part.text, **signed.get("text", {})}
        elif isinstance(part, ToolPart):
            call = {**call_label(part), "args": part.arguments}
            yield {"functionCall": call, **signed.get("call", {})}
        elif isinstance(part, ReasoningPart) and part.opaque and model.made(part.opaque):
            match part.opaque.data:
                case {"on": "thought", "signature": signature}:
                    yield {"text": part.text, "thought": True, SIGNATURE: signature}
                case {"on": kind, "signature": signature}:
                    waiting = {kind: {SIGNATURE: signature}}
                case {"part": whole} if reply.finish is not FinishReason.BROKEN_OFF:
                    yield whole
                case _:  # A server-side call may have lost its result.
                    pass


def continuation(model: Model, messages: Sequence[Message]) -> tuple[str | None, int]:
    """The token that carries the last reply on, and how many messages its request held."""
    at = len(messages)
    while at and _token(model, messages[at - 1]):
        at -= 1
    return (_token(model, messages[-1]) if at < len(messages) else None), at


def _token(model: Model, reply: Message) -> str | None:
    kept = (part.opaque for part in reply.parts if isinstance(part, ReasoningPart))
    tokens = (opaque.data.get("token") for opaque in kept if opaque and model.made(opaque))
    return next(filter(None, tokens), None)


def call_label(call: ToolPart) -> JsonObject:
    """What pairs a call with its result."""
    return {"id": safe_call_id(call.call_id), "name": safe_tool_name(call.name)}
