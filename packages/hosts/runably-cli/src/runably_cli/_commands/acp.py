"""`runably acp`: be an editor's agent."""

from argparse import Namespace
from collections.abc import Sequence

from runably_acp import AcpOptions, serve
from runably_cli._checks import check_model
from runably_cli._commands import login
from runably_cli._findings import Health
from runably_cli._input import typed_line
from runably_cli._mcp_servers import mcp_toolset
from runably_cli._models import chosen_model, usual_model
from runably_cli._providers import provider_named
from runably_cli._runtime import for_runs
from runably_cli._settings import load_settings
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_cli._workspace import what_is_ignored
from runably_sdk import PROVIDERS, ConfigurationError, ModelRef


async def main(arguments: Namespace, streams: Streams) -> Status:
    settings = load_settings()
    if arguments.login:
        return await _login(arguments.model or settings.model, streams)
    builder = await for_runs(settings, arguments)
    builder.with_toolsets(await mcp_toolset(settings, arguments.mcp_config))
    if default := await usual_model(settings):
        builder.with_model(default)

    async def find_model() -> ModelRef | None:
        """What is wrong is said here, since an editor does not show why its agent exited."""
        usual = await usual_model(settings)
        chosen = chosen_model(arguments, None, usual)
        if model := chosen or usual:
            health, problem = await check_model(model, "the model", settings)
            if health is Health.BROKEN:
                raise ConfigurationError(problem)
        return chosen or (None if usual == default else usual)

    async def check_folder(folder: str) -> Sequence[str]:
        return await what_is_ignored(sdk, folder)

    options = AcpOptions(
        agent=settings.agent,
        mode=settings.mode,
        check_folder=check_folder,
        find_model=find_model,
        login_arguments=["--login"],
        context_limit=settings.context_limit,
    )
    async with builder.build() as sdk:
        await serve(sdk, options)
    return Status.COMPLETED


async def _login(model: str | None, streams: Streams) -> Status:
    """For the provider of the model that the editor will get, or else one that the user names."""
    if model:
        provider = ModelRef.parse(model).provider
    else:
        names = ", ".join(each.id for each in PROVIDERS.values() if each.default_model)
        streams.err.write(f"The providers are: {names}.\nWhich do you use? ")
        provider = await typed_line(streams) or ""
    with_key = provider_named(provider).id != "github-copilot"
    given = Namespace(provider=provider, api_key=with_key, client_id=None, keyring=False)
    return await login.main(given, streams)
