"""The model to use when the user names none."""

import re
from collections.abc import Mapping

from runably_llm import Ability, ModelCatalog, ModelInfo
from runably_models import ModelRef
from runably_routing._environment import first_set
from runably_routing._table import PROVIDERS


def default_model(environ: Mapping[str, str]) -> ModelRef | None:
    """The default model of the first provider whose key is set, if there is one."""
    for row in PROVIDERS.values():
        if row.default_model and first_set(environ, (*row.token_variables, *row.key_variables)):
            return ModelRef(row.id, row.default_model)
    return None


async def still_served(model: ModelRef, catalog: ModelCatalog) -> ModelRef:
    """That model, unless the catalog has dropped it. Then the newest that is named like it."""
    listed = [info for info in await catalog.list_models(model.provider) if not info.deprecated]
    if any(info.model.name == model.name for info in listed):
        return model
    family = re.sub(r"(\d|latest).*", "", model.name)

    def likeness(info: ModelInfo) -> tuple[bool, str]:
        return info.model.name.startswith(family), info.released or ""

    able = [info for info in listed if info.abilities is None or Ability.TOOLS in info.abilities]
    return max(able, key=likeness).model if able else model
