"""What the end of the history means for the next request."""

from collections.abc import Sequence

from msgspec.structs import replace

from runably_models import FinishReason, Message, ModelSettings, Role

CONTINUE = "Your reply was cut off. Continue from exactly where it stopped, repeating nothing."
_FREE_CHOICES = ("auto", "none", {"type": "auto"}, {"type": "none"})


def must_be_told_to_continue(messages: Sequence[Message]) -> bool:
    """The next reply is joined to one that was cut, whatever the runtime has said in between."""
    last = messages[-1]
    if last.role is Role.ASSISTANT:
        return not last.calls and last.finish is not FinishReason.PAUSE
    said = next((message for message in reversed(messages) if not message.synthetic), last)
    was_cut = said.finish in (FinishReason.LENGTH, FinishReason.PAUSE) and not said.calls
    return was_cut and last.text != CONTINUE


def settings_for(messages: Sequence[Message], settings: ModelSettings) -> ModelSettings:
    """A choice that forces a call lapses once it is obeyed, or no run could reach an answer."""
    if settings.tool_choice == "required" and _has_called(messages):
        settings = replace(settings, tool_choice=None)
    if settings.extra.get("tool_choice", "auto") not in _FREE_CHOICES and _has_called(messages):
        extra = {name: value for name, value in settings.extra.items() if name != "tool_choice"}
        settings = replace(settings, extra=extra)
    return settings


def _has_called(messages: Sequence[Message]) -> bool:
    """Since the user last wrote."""
    telling = (
        m for m in reversed(messages) if m.calls or (m.role is Role.USER and not m.synthetic)
    )
    return bool(next(telling, messages[-1]).calls)
