"""The nearest value that a model takes, for a setting that is only a preference."""

import re
from collections.abc import Collection

from runably_llm import ModelInfo
from runably_models import ModelSettings, lazy_regex

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_TOWARDS_THE_MIDDLE = {"none": "low", "minimal": "low", "xhigh": "high", "max": "high"}
_LIMIT_SENT = lazy_regex(rb'(?i)"max_?(?:completion|output)?_?tokens":(\d+)')
_NUMBER = lazy_regex(
    r"(?a)(?:(?<![\w.-])|(?<=\b[01]-))(\d{1,3}(?:,\d{3})+|\d{1,9})(?![\w-]|\.\d)( \(exclusive)?"
)
_LEAST_CAP = 256  # A smaller number is the bottom of a range, or an error's code.


def within_catalog(settings: ModelSettings, info: ModelInfo | None) -> dict[str, object]:
    """The settings that the catalog knows the model to refuse, with the values to send."""
    changes: dict[str, object] = {}
    if info and info.output_limit and (settings.max_output_tokens or 0) > info.output_limit:
        changes["max_output_tokens"] = info.output_limit
    effort = settings.reasoning_effort
    if effort and info and info.efforts and effort not in info.efforts:
        switched_off = effort == "none" and (info.reasoning_toggle or info.reasoning_budget)
        changes["reasoning_effort"] = (
            effort if switched_off else nearest_effort(effort, info.efforts)
        )
    return changes


def nearest_effort(asked: str, taken: Collection[str]) -> str | None:
    """Of two that are as near, the higher. Reasoning that was asked for is never turned off."""
    fitting = [each for each in reversed(EFFORTS) if each in taken and each != "none"]
    at = EFFORTS.index(asked)
    return min(fitting, key=lambda each: abs(EFFORTS.index(each) - at), default=None)


def other_effort(sent: str, said: str) -> str | None:
    """The nearest of those that a refusal lists, or else one that more models take."""
    listed = {*re.findall(r"\w+", said)} - {sent}
    return nearest_effort(sent, listed) or _TOWARDS_THE_MIDDLE.get(sent)


def limit_in(body: bytes) -> int:
    """The output limit of a request in any dialect, or 0."""
    return int(found[1]) if (found := _LIMIT_SENT.search(body)) else 0


def other_limit(sent: int, said: str) -> int | None:
    """The output limit that a refusal names as the most, or the least, that it takes."""
    named = [int(n.replace(",", "")) - bool(open_end) for n, open_end in _NUMBER.findall(said)]
    if sent < _LEAST_CAP:
        return min((n for n in named if sent < n < _LEAST_CAP), default=None)
    return max((n for n in named if _LEAST_CAP <= n < sent and n != 400), default=None)
