"""`runably replay`: stored conversations, against today's prompts, tools and rules."""

import asyncio
import os
from argparse import Namespace
from contextlib import AsyncExitStack

from msgspec.structs import asdict

from runably_cli._json_view import json_line
from runably_cli._lookup import find, whole_id
from runably_cli._mcp_servers import McpServers
from runably_cli._models import chosen_model
from runably_cli._runtime import for_runs
from runably_cli._settings import Settings, load_settings
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_cli._tally import Tally
from runably_cli._text import one_line
from runably_sdk import ConfigurationError, InvalidInputError, Replay, RunablySDK, Session, Usage


async def main(arguments: Namespace, streams: Streams) -> Status:
    """One that cannot be replayed does not keep the rest from it."""
    settings, status = load_settings(), Status.COMPLETED
    async with (await for_runs(settings, arguments)).build() as sdk, AsyncExitStack() as stack:
        replayer = _Replayer(sdk, settings, arguments, stack)
        for named in arguments.conversations:
            try:
                replay = await replayer.replay(named)
            except (ConfigurationError, InvalidInputError) as error:
                status = Status.BAD_USAGE
                streams.err.write(f"{one_line(str(error))}\n")
                if arguments.json:
                    streams.out.write(json_line({"conversation": named, "error": str(error)}))
                continue
            status = max(status, Status.COMPLETED if replay.same else Status.FAILED)
            if arguments.json:
                streams.out.write(json_line({"same": replay.same, **asdict(replay)}))
            else:
                streams.out.write(_described(replay, asked=bool(arguments.model)))
    return status


class _Replayer:
    def __init__(
        self, sdk: RunablySDK, settings: Settings, arguments: Namespace, stack: AsyncExitStack
    ) -> None:
        self._sdk = sdk
        self._settings = settings
        self._arguments = arguments
        self._stack = stack
        self._servers: dict[object, McpServers] = {}
        asks = arguments.model or arguments.base_url
        self._against = chosen_model(arguments, None, settings.model_ref) if asks else None

    async def replay(self, named: str) -> Replay:
        sdk, conversation = self._sdk, await whole_id(self._sdk, named)
        if stored := await find(sdk, conversation):
            servers = await self._mcp(await sdk.get_session(stored.session))
            return await sdk.replay(conversation, against=self._against, tools=[servers])
        if not await asyncio.to_thread(os.path.isfile, named):
            raise InvalidInputError(f"{named!r} is neither a conversation nor a file.")
        folder = self._arguments.folder or os.curdir
        agent = sdk.agent(workspace=folder, tools=[await self._mcp(None)])
        return await (await self._stack.enter_async_context(agent)).replay(
            named, against=self._against
        )

    async def _mcp(self, session: Session | None) -> McpServers:
        """Conversations that name the same servers share them."""
        key = McpServers.remembered(session)
        if key not in self._servers:
            self._servers[key] = McpServers(self._settings, self._arguments.mcp_config)
        await self._servers[key].load(session)
        return self._servers[key]


def _described(replay: Replay, *, asked: bool) -> str:
    turns = f"{replay.turns} turn{'' if replay.turns == 1 else 's'}"
    lines = [f"{replay.conversation}: {f'the same in {turns}' if replay.same else 'different'}"]
    for each in filter(None, (replay.difference, *replay.calls)):
        lines += [f"  {line}" for line in str(each).split("\n")]
    if asked:
        lines.append(f"  then: {_used(replay.stored_usage, replay.stored_cost)}")
        lines.append(f"  now: {_used(replay.usage, replay.cost)}")
    return "".join(f"{one_line(line)}\n" for line in lines)


def _used(usage: Usage, cost: float | None) -> str:
    tally = Tally()
    tally.add(usage, cost)
    return tally.summary or "no usage reported"
