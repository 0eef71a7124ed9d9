"""When an agent is offered `recall`: as its history is replaced, which breaks the cache anyway."""

from runably_llm import Ability
from runably_loop._spec import RunSpec
from runably_tool import Tool


def may_recall(recall: Tool, spec: RunSpec) -> bool:
    """A request with a tool would fail on a model that takes none."""
    infos = [model.info for model in (spec.model, *spec.fallbacks) if model.info]
    able = all(info.abilities is None or Ability.TOOLS in info.abilities for info in infos)
    wanted = spec.info.agent.tools.offers(recall.name) and not spec.tools.get(recall.name)
    return able and wanted and spec.config.settings.tool_choice != "none"
