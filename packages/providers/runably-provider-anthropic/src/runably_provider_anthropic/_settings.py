"""Neutral settings in a form that the model accepts. One that it would refuse gives way."""

from runably_llm_http import object_in
from runably_models import JsonObject, ModelSettings
from runably_provider_anthropic._model import Model

_BUDGETS = {
    "minimal": 1024,
    "low": 4096,
    "medium": 8192,
    "high": 16_384,
    "xhigh": 24_576,
    "max": 32_768,
}
_LEAST_BUDGET = 1024
_LEAST_ROOM = 4096
_BYTES_PER_TOKEN = 2  # Nearly any text has more, so a prompt's size is overestimated.


def max_tokens(model: Model, settings: ModelSettings, prompt_bytes: int) -> int:
    """The field is required, so by default it is as much as the model can give."""
    if isinstance(given := settings.extra.get("max_tokens"), int):
        return given
    if (asked := settings.max_output_tokens) is not None:
        return min(asked, model.output_limit or asked)
    if window := model.shared_window:
        room = window - prompt_bytes // _BYTES_PER_TOKEN
        return min(model.safe_output_limit, max(room, _LEAST_ROOM))
    return model.safe_output_limit


def caches_for_an_hour(settings: ModelSettings) -> bool:
    return object_in(settings.extra.get("cache_control")).get("ttl") == "1h"


def effort(model: Model, settings: ModelSettings) -> str | None:
    """`output_config.effort`, which guides adaptive thinking."""
    if not (model.thinks and model.thinks_adaptively):
        return None
    if settings.reasoning_effort == "none":
        return None if model.thinking_off else "low"
    return "low" if settings.reasoning_effort == "minimal" else settings.reasoning_effort


def generation(
    model: Model, settings: ModelSettings, limit: int, *, has_tools: bool, may_use_budget: bool
) -> JsonObject:
    """The fields that constrain one another. One that is None is not to be sent."""
    choice = settings.tool_choice if has_tools else None
    if choice == "required":
        choice = "any" if model.takes_orders else "auto"
    thinking = settings.extra.get("thinking", _thinking(model, settings, limit))
    temperature = settings.temperature if model.takes_temperature else None
    match thinking:
        case {"type": "enabled"} if choice == "any" or not may_use_budget:
            thinking = None
        case {"type": "enabled" | "adaptive"}:
            temperature = None
        case _:
            pass
    if temperature and model.is_claude:
        temperature = min(temperature, 1)  # Other providers' scales go up to 2.
    return {
        "max_tokens": limit,
        "thinking": thinking,
        "temperature": settings.extra.get("temperature", temperature),
        "tool_choice": settings.extra.get("tool_choice", choice and {"type": choice}),
    }


def _thinking(model: Model, settings: ModelSettings, limit: int) -> JsonObject | None:
    asked = settings.reasoning_effort
    if not model.thinks or not (asked or model.thinks_by_default):
        return None
    if asked == "none" and model.thinking_off:
        return {"type": model.thinking_off}
    if asked not in _BUDGETS or model.thinks_adaptively:
        # Unless it is asked for a summary, a model that thinks for minutes looks like a dead one.
        return {"type": "adaptive", "display": "summarized"}
    if limit <= _LEAST_BUDGET:
        return None
    budget = min(_BUDGETS[asked], limit * 3 // 4)  # The rest is for the answer.
    return {"type": "enabled", "budget_tokens": max(budget, _LEAST_BUDGET)}
