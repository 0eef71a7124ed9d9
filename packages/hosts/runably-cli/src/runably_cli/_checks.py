"""What `runably doctor` looks at. Each check works whatever the others found."""

import os
from collections.abc import Awaitable, Callable, Generator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from runably_cli._findings import Finding, Health
from runably_cli._models import how_to_get_a_model, usual_model
from runably_cli._providers import key_variable, stored_credential
from runably_cli._runtime import (
    DATABASE_VARIABLE,
    database_url,
    store_path,
    with_store,
    without_store,
)
from runably_cli._settings import Settings, load_settings, settings_path
from runably_cli._toolset_checks import ToolsetCheck, check_code_index, check_lsp, check_mcp
from runably_cli._workspace import distrust_notice, own_settings
from runably_sdk import (
    PROVIDERS,
    ApiKey,
    ModelRef,
    Provider,
    RunablySDK,
    StorageError,
    TrustState,
    runably_home,
    sandbox_problem,
)


class Checks:
    def __init__(self, folder: str, mcp_config: str | None) -> None:
        self._folder = folder
        self._check_mcp = partial(check_mcp, file=mcp_config)
        self._settings = Settings()
        self._stored_roots: set[str] | None = None
        """The workspaces that the store knows, or None if it cannot be read."""

    def in_order(self) -> list[tuple[str, Callable[[], Awaitable[list[Finding]]]]]:
        return [
            ("Settings", self._check_settings),
            ("Providers", _check_providers),
            ("Model", self._check_models),
            ("Catalog", _check_catalog),
            ("Store", self._check_store),
            ("Sandbox", self._check_sandbox),
            ("Trust", self._check_trust),
            ("Agents and skills", self._check_skipped),
            ("MCP servers", partial(self._check_toolset, self._check_mcp)),
            ("Language servers", partial(self._check_toolset, check_lsp)),
            ("Code index", partial(self._check_toolset, check_code_index)),
        ]

    async def _check_settings(self) -> list[Finding]:
        self._settings, path = load_settings(), settings_path()
        text = str(path) if path.exists() else f"There is no {path}, so the defaults hold."
        return [Finding(Health.GOOD, text)]

    async def _check_models(self) -> list[Finding]:
        if not (usual := await usual_model(self._settings)):
            return [Finding(Health.BROKEN, how_to_get_a_model())]
        fallbacks = [
            await check_model(each, "a fallback", self._settings)
            for each in self._settings.fallbacks
        ]
        return [await check_model(usual, "the default", self._settings), *fallbacks]

    async def _check_store(self) -> list[Finding]:
        if database_url():
            self._stored_roots = await _stored_roots()
            return [Finding(Health.GOOD, f"PostgreSQL, at the address in {DATABASE_VARIABLE}.")]
        path, roots = store_path(runably_home()), set[str]()
        # Opening a store would make it.
        if made := path.exists() and path.stat().st_size > 0:
            try:
                roots = await _stored_roots()
            except StorageError as error:
                return [Finding(Health.BROKEN, f"{error} To start afresh, move the file away.")]
        self._stored_roots = roots
        folder = next(filter(Path.exists, path.parents))
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            problem = f"{folder} is not a folder that you may write to"
            return [Finding(Health.BROKEN, f"{problem}. Mend that, or set RUNABLY_HOME.")]
        return [Finding(Health.GOOD, str(path) if made else f"The first run will make {path}.")]

    async def _check_sandbox(self) -> list[Finding]:
        return [_judge_sandbox(await sandbox_problem(), on=self._settings.sandbox)]

    async def _check_trust(self) -> list[Finding]:
        if self._stored_roots is None:
            return [Finding(Health.NOTE, "It is not known until the store is mended.")]
        async with self._sdk_for_folder() as sdk:
            root = (await sdk.open_workspace(self._folder)).root
            status = await sdk.trust_status(root)
        if notice := distrust_notice(status, self._folder):
            return [Finding(Health.BROKEN if status.problem else Health.NOTE, notice)]
        if status.state is TrustState.NONE_NEEDED:
            return [Finding(Health.GOOD, f"{root} has no settings of its own.")]
        own_settings(root)
        return [Finding(Health.GOOD, f"Trusted in {root}: {', '.join(status.files)}")]

    async def _check_skipped(self) -> list[Finding]:
        async with self._sdk_for_folder() as sdk:
            problems = await sdk.problems(self._folder)
        skipped = [Finding(Health.BROKEN, problem) for problem in problems]
        return skipped or [Finding(Health.GOOD, "No file is skipped.")]

    async def _check_toolset(self, check: ToolsetCheck) -> list[Finding]:
        async with self._sdk_for_folder() as sdk:
            root = (await sdk.open_workspace(self._folder)).root
            trusted = await sdk.trusted_files(root)
        return await check(self._settings, Path(root), trusted)

    def _sdk_for_folder(self) -> RunablySDK:
        """Asking would add a new folder to the store. A new one cannot be trusted there anyway."""
        root = os.path.realpath(os.path.expanduser(self._folder))  # noqa: PTH111
        known = root in (self._stored_roots or ())
        return (with_store(runably_home()) if known else without_store()).build()


async def _stored_roots() -> set[str]:
    async with with_store(runably_home()).build() as sdk:
        return {workspace.root for workspace in await sdk.list_workspaces()}


async def _check_providers() -> list[Finding]:
    found = [finding for each in PROVIDERS.values() if (finding := await _check_provider(each))]
    none = "None has a key, which only local models do without. Add one: runably login PROVIDER"
    return found or [Finding(Health.NOTE, none)]


async def _check_provider(provider: Provider) -> Finding | None:
    name, variable = provider.id, key_variable(provider)
    try:
        credential = await stored_credential(provider)
    except StorageError as error:
        return Finding(Health.BROKEN, f"{name}: {error} To remove it: runably logout {name}")
    if not credential:
        return Finding(Health.GOOD, f"{name}: the key in {variable}") if variable else None
    stored = "stored key" if isinstance(credential, ApiKey) else "stored sign-in"
    if variable:
        return Finding(Health.NOTE, f"{name}: the key in {variable}. Unset it to use the {stored}.")
    return Finding(Health.GOOD, f"{name}: a {stored}")


async def check_model(model: ModelRef, role: str, settings: Settings) -> Finding:
    problem, base_url = None, model.base_url or settings.provider(model.provider).base_url
    if not (provider := PROVIDERS.get(model.provider)):
        problem = f"there is no such provider. The providers are: {', '.join(PROVIDERS)}."
    elif model.provider == "openai-compatible" and not base_url:
        problem = "it has no address. Set `model` to one of that provider's, with `base_url`."
    elif provider.key_required and not (
        base_url or _goes_without(provider) or await _check_provider(provider)
    ):
        problem = f"it has no key. Set {provider.key_variables[0]}, or: runably login {provider.id}"
    if problem:
        return Finding(Health.BROKEN, f"{model} is {role}, but {problem}")
    return Finding(Health.GOOD, f"{model} is {role}. It has not been tried.")


def _goes_without(provider: Provider) -> bool:
    """Whether a cloud's own credentials, or a gateway, may stand in for a key."""
    return bool(provider.cloud or any(map(os.environ.get, provider.base_url_variables)))


def _judge_sandbox(problem: str | None, *, on: bool) -> Finding:
    if not on:
        remedy = problem or "To turn it on, put `sandbox = true` in the settings."
        return Finding(Health.NOTE, f"It is off, so commands have all your rights. {remedy}")
    if problem:
        return Finding(Health.BROKEN, f"It is on, so no command can run. {problem}")
    return Finding(Health.GOOD, "It is on: commands write only in the workspace.")


async def _check_catalog() -> list[Finding]:
    with _offline():  # Or a look at the catalog could fetch a new copy.
        async with without_store().build() as sdk:
            count = sum(info.model.provider in PROVIDERS for info in await sdk.list_models())
    if count:
        return [Finding(Health.GOOD, f"{count:,} models. To renew it: runably models --refresh")]
    missing = "There is no copy, so windows and costs are unknown. To fetch one: runably models"
    return [Finding(Health.NOTE, missing)]


@contextmanager
def _offline() -> Generator[None]:
    """For the block alone, since the code index reports on the user's own choice."""
    before = os.environ.get("RUNABLY_OFFLINE", "")
    os.environ["RUNABLY_OFFLINE"] = "1"
    try:
        yield
    finally:
        os.environ["RUNABLY_OFFLINE"] = before
