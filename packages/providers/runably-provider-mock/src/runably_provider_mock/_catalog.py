"""A catalog that a test fills."""

from collections.abc import Sequence

from msgspec.structs import replace

from runably_llm import ModelInfo, NoCatalog
from runably_models import ModelRef


class MockCatalog(NoCatalog):
    """A `ModelCatalog` that knows these models, at whatever base URL, and no other."""

    def __init__(self, *models: ModelInfo) -> None:
        self._models = {str(info.model): info for info in models}

    async def lookup(self, model: ModelRef) -> ModelInfo | None:
        info = self._models.get(str(model))
        return info and replace(info, model=model)

    async def list_models(self, provider: str | None = None) -> Sequence[ModelInfo]:
        return [info for info in self._models.values() if provider in (None, info.model.provider)]
