"""The user's defaults. No file of a workspace is ever read for these."""

import tomllib
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from runably_cli._arguments import EFFORTS
from runably_cli._hooks import Hook, hooks_in
from runably_cli._provider_settings import ProviderSettings, providers_in
from runably_cli._shell import Shell
from runably_sdk import (
    ConfigurationError,
    Effort,
    InvalidInputError,
    McpToolset,
    ModelRef,
    PermissionMode,
    PermissionRules,
    runably_home,
)

_Count = Annotated[int, Meta(ge=1)]


class AgentSettings(Struct, frozen=True, forbid_unknown_fields=True):
    model: str


class Settings(Struct, frozen=True):
    model: str | None = None
    base_url: str | None = None
    fallback_models: tuple[str, ...] = ()
    context_limit: _Count | None = None
    effort: Effort | None = None
    agent: str | None = None
    agents: dict[str, AgentSettings] = {}
    mode: PermissionMode = PermissionMode.DEFAULT
    sandbox: bool = False
    allowed_variables: tuple[str, ...] = ()
    lsp: bool = False
    code_index: bool = False
    code_mode: bool = False
    provider_tools: tuple[Literal["web_search", "web_fetch", "code_execution"], ...] = ()
    max_turns: _Count | None = None
    max_retries: Annotated[int, Meta(ge=0)] | None = None
    token_budget: _Count | None = None
    cost_budget: Annotated[float, Meta(gt=0)] | None = None
    permissions: PermissionRules = PermissionRules()
    hooks: tuple[Hook, ...] = ()
    mcp_servers: dict[str, dict[str, Any]] = {}
    providers: dict[str, ProviderSettings] = {}

    def provider(self, name: str) -> ProviderSettings:
        return self.providers.get(name, ProviderSettings())

    @property
    def model_ref(self) -> ModelRef | None:
        return None if self.model is None else model_named(self.model, self.base_url)

    @property
    def shell(self) -> Shell:
        return Shell(self.sandbox, self.allowed_variables)

    @property
    def fallbacks(self) -> list[ModelRef]:
        usual = self.model_ref
        return [
            ModelRef(each.provider, each.name, base_url_for(each, usual))
            for each in map(model_named, self.fallback_models)
        ]


_EXPECTED = {
    "model": 'PROVIDER/MODEL, as in "ollama/qwen3"',
    "base_url": "a URL in quotes",
    "fallback_models": 'a list of PROVIDER/MODEL, as in ["ollama/qwen3"]',
    "context_limit": "a whole number of tokens, 1 or more",
    "agent": "an agent's name in quotes",
    "effort": f"one of {', '.join(EFFORTS)}",
    "agents": 'tables such as [agents.explore], each with model = "PROVIDER/MODEL"',
    "mode": f"one of {', '.join(PermissionMode)}",
    "sandbox": "true or false",
    "allowed_variables": 'a list of names, as in ["GH_TOKEN"]',
    "lsp": "true or false",
    "code_index": "true or false",
    "code_mode": "true or false",
    "provider_tools": 'a list of "web_search", "web_fetch" or "code_execution"',
    "max_turns": "a whole number, 1 or more",
    "max_retries": "a whole number, 0 or more",
    "token_budget": "a whole number of tokens, 1 or more",
    "cost_budget": "a number of US dollars, more than 0",
}


def model_named(name: str, base_url: str | None = None) -> ModelRef:
    """A scenario file gets its absolute path, since it is remembered and used from any folder."""
    model = ModelRef.parse(name, base_url)
    if model.provider == "test":
        return ModelRef(model.provider, str(Path(model.name).absolute()), base_url)
    return model


def base_url_for(model: ModelRef, *known: ModelRef | None) -> str | None:
    """A base URL stays with its provider, whose key goes there. The preferred comes first."""
    return next((each.base_url for each in known if each and each.provider == model.provider), None)


def settings_path() -> Path:
    return runably_home() / "settings.toml"


def load_settings() -> Settings:
    with toml_file(settings_path()) as table:
        return _checked(table)


@contextmanager
def toml_file(path: Path) -> Generator[dict[str, Any]]:
    """Its table, which is empty if there is no file. A mistake found in the block names it too."""
    try:
        yield _read(path)
    except InvalidInputError as error:
        raise ConfigurationError(f"{path}: {error}") from None


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except OSError as error:
        problem = f"It cannot be read: {error.strerror}."
    except UnicodeDecodeError:
        problem = "It is not UTF-8 text. Save it as UTF-8."
    except (ValueError, RecursionError) as error:
        problem = f"It is not valid TOML: {error}."
    raise InvalidInputError(problem)


def _checked(table: dict[str, Any]) -> Settings:
    values: dict[str, Any] = {}
    for key, value in table.items():
        name = key.lower().replace("-", "_")
        if name not in Settings.__struct_fields__:
            known = ", ".join(Settings.__struct_fields__)
            raise InvalidInputError(f"There is no setting {key!r}. The settings are: {known}.")
        if name in values:
            raise InvalidInputError(f"{name} is set twice. Remove one.")
        values[name] = _checked_value(name, value)
    if "base_url" in values and "model" not in values:
        raise InvalidInputError(
            "base_url is set without model. Add the model that is served there."
        )
    return Settings(**values)


def _checked_value(name: str, given: object) -> Any:
    if name == "permissions":
        return PermissionRules.from_table(given)
    if name == "providers":
        return providers_in(given)
    if name == "hooks":
        return hooks_in(given)
    if name == "mcp_servers":
        return _checked_servers(given)
    value = given.strip() if isinstance(given, str) else given
    if name in ("mode", "effort"):
        value = str(value).lower()
    try:
        alone = msgspec.convert({name: value}, Settings)
        others = [*alone.fallback_models, *(each.model for each in alone.agents.values())]
        for model in others if alone.model is None else [alone.model]:
            ModelRef.parse(model)
    except ValueError:
        raise InvalidInputError(f"{name} must be {_EXPECTED[name]}, not {given!r}.") from None
    return getattr(alone, name)


def _checked_servers(given: object) -> dict[str, dict[str, Any]]:
    """What was given is not repeated, since it often holds a token."""
    try:
        servers = msgspec.convert(given, dict[str, dict[str, Any]])
        McpToolset(servers)
    except ConfigurationError as error:
        raise InvalidInputError(str(error)) from None
    except msgspec.ValidationError:
        raise InvalidInputError("mcp_servers must be tables, as in [mcp_servers.NAME].") from None
    return servers
