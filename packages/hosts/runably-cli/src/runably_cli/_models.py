"""Which model a command uses."""

import os
from argparse import Namespace

from msgspec.structs import replace

from runably_cli._providers import stored_credential
from runably_cli._settings import Settings, base_url_for, model_named, settings_path
from runably_sdk import (
    PROVIDERS,
    ConfigurationError,
    ModelRef,
    ModelsDevCatalog,
    default_model,
    runably_home,
    still_served,
)


async def usual_model(settings: Settings) -> ModelRef | None:
    """That of the settings, or else of the first provider with a key or a stored credential."""
    if settings.model_ref or not (model := await _default_model()):
        return settings.model_ref
    return await still_served(model, ModelsDevCatalog(runably_home() / "catalog"))


async def _default_model() -> ModelRef | None:
    if model := default_model(os.environ):
        return model
    for provider in PROVIDERS.values():
        if provider.default_model and await stored_credential(provider):
            return ModelRef(provider.id, provider.default_model)
    return None


def chosen_model(
    given: Namespace, remembered: ModelRef | None, usual: ModelRef | None
) -> ModelRef | None:
    """What the options ask for. With None, an agent's own model comes before the usual one."""
    if not (model := model_named(given.model) if given.model else remembered or usual):
        raise ConfigurationError(how_to_get_a_model())
    if not (given.model or given.base_url):
        return None
    return replace(model, base_url=given.base_url or base_url_for(model, remembered, usual))


def how_to_get_a_model() -> str:
    keys = "\n".join(
        f"      {row.key_variables[0]}" for row in PROVIDERS.values() if row.default_model
    )
    return f"""\
No model is set up. Do one of these:
  - Store a key, or sign in: runably login PROVIDER
  - Set a provider's key:
{keys}
  - Use a local model: -m ollama/qwen3
  - Use any server: -m openai-compatible/MODEL --base-url URL
  - Make one the default: model = "PROVIDER/MODEL" in {settings_path()}
Or see Runably work with no model at all: runably demo"""
