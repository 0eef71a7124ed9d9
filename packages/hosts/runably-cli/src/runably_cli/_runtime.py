"""The SDK as the command line sets it up."""

from pathlib import Path

from runably_sdk import PROVIDERS, LoopConfig, RunablySDK, SqliteStorage, default_tools


def open_storage(home: Path) -> SqliteStorage:
    return SqliteStorage(home / "runably.db")


def build_sdk(home: Path, config: LoopConfig) -> RunablySDK:
    builder = RunablySDK.builder()
    for provider in PROVIDERS:
        builder.with_provider(provider)
    builder.with_toolsets(default_tools()).with_storage(open_storage(home)).with_config(config)
    return builder.build()
