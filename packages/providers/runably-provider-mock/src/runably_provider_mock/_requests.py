"""Facts about a request that scripts and tests go by."""

from runably_llm import LlmRequest
from runably_models import Message, Role, derived_id


def replies(request: LlmRequest) -> list[Message]:
    return [message for message in request.messages if message.role is Role.ASSISTANT]


def prompts(request: LlmRequest) -> list[str]:
    return [message.text for message in request.messages if message.role is Role.USER]


def last_prompt(request: LlmRequest) -> str:
    return "".join(prompts(request)[-1:])


def prompts_digest(request: LlmRequest) -> str:
    """Tells conversations apart, in any process, by all that the user has said."""
    return derived_id("prompts", *prompts(request))


def describe(request: LlmRequest) -> str:
    """What a `Match` can see, for the reader of a failed test."""
    earlier = replies(request)
    results = "".join(
        f", result of {call.name!r} {_brief(call.result.text)}"
        for reply in earlier[-1:]
        for call in reply.calls
        if call.result is not None
    )
    return f"turn index {len(earlier)}, last user message {_brief(last_prompt(request))}{results}"


def _brief(text: str) -> str:
    return repr(text if len(text) <= 200 else f"{text[:200]}…")
