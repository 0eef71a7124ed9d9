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
    prompt = last_prompt(request)
    shown = prompt if len(prompt) <= 200 else f"{prompt[:200]}…"
    return f"turn index {len(replies(request))}, last user message {shown!r}"
