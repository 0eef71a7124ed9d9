"""`runably serve`: the runtime that `run` uses, for a host in another language or a browser."""

from argparse import Namespace
from functools import partial

from runably_cli._mcp_servers import mcp_toolset
from runably_cli._models import chosen_model, usual_model
from runably_cli._runtime import for_runs
from runably_cli._settings import load_settings
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_sdk import InvalidInputError, SDKBuilder
from runably_server import serve


async def main(arguments: Namespace, streams: Streams) -> Status:
    if not arguments.http and (arguments.folder or arguments.origin):
        raise InvalidInputError("-C and --origin are only for --http.")
    if arguments.http:
        from runably_cli._http import serve_http

        await serve_http(partial(new_builder, arguments), arguments, streams)
    else:
        await serve(await new_builder(arguments))
    return Status.COMPLETED


async def new_builder(arguments: Namespace) -> SDKBuilder:
    settings = load_settings()
    builder = await for_runs(settings, arguments)
    builder.with_toolsets(await mcp_toolset(settings, arguments.mcp_config))
    model = settings.model_ref if arguments.model else await usual_model(settings)
    if arguments.model or arguments.base_url:
        model = chosen_model(arguments, None, model)
    if model:
        # The key is meant for that base URL, whichever of the provider's models a request names.
        settings.provider(model.provider).enable(builder, model.provider, model.base_url)
        builder.with_model(model)
    return builder
