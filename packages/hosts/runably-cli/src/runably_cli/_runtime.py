"""The SDK as the command line sets it up."""

import os
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

import runably_sdk
from runably_cli._hooks import CommandHooks
from runably_cli._settings import Settings, model_named, settings_path
from runably_sdk import (
    PROVIDERS,
    BlobFsAttachments,
    CodeExecution,
    CompactionConfig,
    ConfigurationError,
    LoopConfig,
    ModelSettings,
    ProviderTool,
    RunablySDK,
    SDKBuilder,
    ShellJobs,
    SqliteStorage,
    Tool,
    WebFetch,
    WebSearch,
    default_tools,
    runably_home,
)

DATABASE_VARIABLE = "RUNABLY_DATABASE_URL"


def database_url() -> str | None:
    """It may hold a password, so it is never shown."""
    return os.environ.get(DATABASE_VARIABLE, "").strip() or None


def postgres(url: str) -> "runably_sdk.PostgresStorage":
    try:
        storage = runably_sdk.PostgresStorage
    except ConfigurationError:
        raise ConfigurationError(
            f"{DATABASE_VARIABLE} is set, but support for PostgreSQL is not installed. "
            "Install runably-cli[postgres], or unset the variable."
        ) from None
    return storage(url)


def store_path(home: Path) -> Path:
    return home / "runably.db"


def credentials_path(home: Path) -> Path:
    return home / "credentials"


def without_store(tools: Iterable[Tool] = ()) -> SDKBuilder:
    """Every provider and tool. What it would store stays in memory."""
    tools = list(tools) or default_tools()
    for tool in tools:
        tool.implicit = True  # A client of `serve` may have no workspace, and did not ask for them.
    builder = RunablySDK.builder().with_toolsets(tools)
    for provider in PROVIDERS:
        builder.with_provider(provider)
    return builder


def with_store(home: Path, tools: Iterable[Tool] = ()) -> SDKBuilder:
    """The user's own. In PostgreSQL it holds the attachments too, for other machines to read."""
    if url := database_url():
        return without_store(tools).with_home(home).with_storage(postgres(url))
    return with_local_store(home, tools)


def with_local_store(home: Path, tools: Iterable[Tool] = ()) -> SDKBuilder:
    return (
        without_store(tools)
        .with_home(home)
        .with_storage(SqliteStorage(store_path(home)))
        .with_attachments(BlobFsAttachments(home / "blobs"))
    )


async def for_runs(
    settings: Settings, arguments: Namespace, jobs: ShellJobs | None = None
) -> SDKBuilder:
    hooks = CommandHooks(settings.hooks, settings.shell)
    optional = [(settings.lsp, language_servers), (settings.code_index, code_index)]
    builder = (
        with_store(runably_home(), settings.shell.tools(jobs))
        .with_toolsets(hooks, *(make() for wanted, make in optional if wanted))
        .with_toolsets(_provider_tools(settings))
        .with_toolsets([_code_mode()] if settings.code_mode else [])
        .with_rules(settings.permissions)
        .with_hooks(hooks)
        .with_compaction(CompactionConfig(context_limit=settings.context_limit))
        .with_config(_limits(settings, arguments))
    )
    for name, provider in settings.providers.items():
        provider.enable(builder, name)
    if settings.agents:
        await _give_agents_their_models(builder, settings)
    return builder


async def _give_agents_their_models(builder: SDKBuilder, settings: Settings) -> None:
    async with RunablySDK.builder().build() as sdk:
        known = {agent.id: agent for agent in await sdk.list_agents()}
    for name, wanted in settings.agents.items():
        if not (agent := known.get(name.lower())):
            raise ConfigurationError(
                f"{settings_path()}: There is no agent {name!r}. The agents are: "
                f"{', '.join(known)}. A project's own agent names its model in its file."
            )
        builder.with_agents(replace(agent, model=str(model_named(wanted.model))))
    if usual := settings.model_ref:  # An agent's model has no address of its own.
        settings.provider(usual.provider).enable(builder, usual.provider, usual.base_url)


def _provider_tools(settings: Settings) -> list[ProviderTool]:
    every = (WebSearch(), WebFetch(), CodeExecution())
    return [tool for tool in every if tool.name in settings.provider_tools]


def language_servers() -> "runably_sdk.LspToolset":
    """The SDK imports a name at its first use, so a run without these two loads neither."""
    return runably_sdk.LspToolset()


def code_index() -> "runably_sdk.CodeIndexToolset":
    try:
        return runably_sdk.CodeIndexToolset()
    except ConfigurationError:
        raise ConfigurationError(
            "The code index is not installed. Install runably-cli[index], "
            "or put `code_index = false` in the settings."
        ) from None


def _code_mode() -> Tool:
    try:
        return runably_sdk.CodeMode()
    except ConfigurationError:
        raise ConfigurationError(
            "Code mode is not installed. Install runably-cli[code], "
            "or put `code_mode = false` in the settings."
        ) from None


def _limits(settings: Settings, arguments: Namespace) -> LoopConfig:
    limits = {
        name: value
        for source in (settings, arguments)
        for name in ("max_turns", "max_retries")
        if (value := getattr(source, name)) is not None
    }
    return LoopConfig(
        settings=ModelSettings(reasoning_effort=arguments.effort or settings.effort),
        fallback_models=settings.fallbacks,
        token_budget=settings.token_budget,
        cost_budget=settings.cost_budget,
        **limits,
    )
