"""Reasoning effort as a budget for Gemini 2.5, and as a level for later models.

Each refuses the other's field, and a value outside its own range, so the nearest one is sent.
"""

from runably_llm import Ability
from runably_models import JsonObject, ModelSettings
from runably_provider_google._model import Model

_BUDGETS = {
    "minimal": 512,
    "low": 2048,
    "medium": 8192,
    "high": 16_384,
    "xhigh": 24_576,
    "max": 32_768,
}
_LEAST_BUDGET = 512  # Flash-Lite takes no less.
_LEAST_PRO_BUDGET = 128
_MOST_FLASH_BUDGET = 24_576


def thinking_config(model: Model, settings: ModelSettings, summaries: bool) -> JsonObject | None:
    oldest = (4, 0) if "gemma" in model.words else (2, 5)
    if model.version < oldest or model.makes_media or not model.can(Ability.REASONING):
        return None
    effort = settings.reasoning_effort
    if effort is None:
        # Without summaries a long thought looks like a dead connection, but to ask for them where
        # thinking is off is an error.
        thinks = model.is_gemini(since=(2, 5)) and "lite" not in model.words
        return {"includeThoughts": True} if thinks and summaries else None
    shown = {"includeThoughts": True} if summaries and effort != "none" else {}
    if model.version < (3, 0):
        return {**shown, "thinkingBudget": _budget(model, effort, settings.max_output_tokens)}
    return {**shown, "thinkingLevel": _level(model, effort)}


def _budget(model: Model, effort: str, output_limit: int | None) -> int:
    pro = "pro" in model.words
    if effort == "none":
        return _LEAST_PRO_BUDGET if pro else 0
    budget = _BUDGETS[effort] if pro else min(_BUDGETS[effort], _MOST_FLASH_BUDGET)
    if output_limit:  # Thoughts count towards it, and the answer needs room too.
        budget = min(budget, output_limit * 3 // 4)
    return max(budget, _LEAST_BUDGET)


def _level(model: Model, effort: str) -> str:
    if effort in ("high", "xhigh", "max"):
        return "HIGH"
    if "gemma" in model.words:
        return "HIGH" if effort == "medium" else "MINIMAL"
    if effort == "medium":
        return "HIGH" if "pro" in model.words and model.version == (3, 0) else "MEDIUM"
    has_minimal = "flash" in model.words and model.version < (3, 7)
    return "MINIMAL" if has_minimal and effort != "low" else "LOW"
