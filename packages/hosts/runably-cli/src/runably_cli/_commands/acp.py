"""`runably acp`: be an editor's agent."""

from argparse import Namespace
from collections.abc import Sequence

from runably_acp import AcpOptions, serve
from runably_cli._mcp_servers import mcp_toolset
from runably_cli._models import chosen_model, how_to_get_a_model, usual_model
from runably_cli._runtime import for_runs
from runably_cli._settings import load_settings
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_cli._workspace import distrust_notice
from runably_sdk import ConfigurationError


async def main(arguments: Namespace, _streams: Streams) -> Status:
    settings = load_settings()
    builder = await for_runs(settings, arguments)
    builder.with_toolsets(await mcp_toolset(settings, arguments.mcp_config))
    if usual := await usual_model(settings):
        builder.with_model(usual)
    has_model = arguments.model or usual

    async def check_folder(folder: str) -> Sequence[str]:
        if not has_model:  # Said here, since an editor does not show why its agent exited.
            raise ConfigurationError(how_to_get_a_model())
        notice = distrust_notice(await sdk.trust_status(folder), folder)
        return [*filter(None, [notice]), *await sdk.problems(folder)]

    options = AcpOptions(
        model=chosen_model(arguments, None, usual) if has_model else None,
        agent=settings.agent,
        mode=settings.mode,
        check_folder=check_folder,
    )
    async with builder.build() as sdk:
        await serve(sdk, options)
    return Status.COMPLETED
