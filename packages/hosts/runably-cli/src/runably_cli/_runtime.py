"""The SDK as the command line sets it up."""

from argparse import Namespace
from pathlib import Path

from runably_cli._settings import Settings
from runably_sdk import (
    PROVIDERS,
    BlobFsAttachments,
    CompactionConfig,
    LoopConfig,
    RunablySDK,
    SDKBuilder,
    SqliteStorage,
    default_tools,
    runably_home,
)


def store_path(home: Path) -> Path:
    return home / "runably.db"


def credentials_path(home: Path) -> Path:
    return home / "credentials"


def without_store(*, sandbox: bool = False) -> SDKBuilder:
    """Every provider and tool. What it would store stays in memory."""
    builder = RunablySDK.builder().with_toolsets(default_tools(sandbox=sandbox))
    for provider in PROVIDERS:
        builder.with_provider(provider)
    return builder


def with_store(home: Path, *, sandbox: bool = False) -> SDKBuilder:
    return (
        without_store(sandbox=sandbox)
        .with_home(home)
        .with_storage(SqliteStorage(store_path(home)))
        .with_attachments(BlobFsAttachments(home / "blobs"))
    )


def for_runs(settings: Settings, arguments: Namespace) -> SDKBuilder:
    return (
        with_store(runably_home(), sandbox=settings.sandbox)
        .with_rules(settings.permissions)
        .with_compaction(CompactionConfig(context_limit=settings.context_limit))
        .with_config(_limits(settings, arguments))
    )


def _limits(settings: Settings, arguments: Namespace) -> LoopConfig:
    limits = {
        name: value
        for source in (settings, arguments)
        for name in ("max_turns", "max_retries")
        if (value := getattr(source, name)) is not None
    }
    return LoopConfig(
        fallback_models=settings.fallbacks,
        token_budget=settings.token_budget,
        cost_budget=settings.cost_budget,
        **limits,
    )
