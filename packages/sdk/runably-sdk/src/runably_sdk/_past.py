"""Gives `runably_replay` what it needs of a runtime. It is loaded on first use."""

import asyncio
import os
from collections.abc import AsyncGenerator
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from runably_llm import EncodingCache, LlmRequest
from runably_llm_http import HttpLlmClient
from runably_models import ConversationId, InvalidInputError, ModelRef, WorkspaceId
from runably_replay import Recording, Replay, SentRequest, replay, requests_in
from runably_routing import ProviderResolver
from runably_runner import Model, RunOptions
from runably_sdk._runtime import Runtime


async def recording_of(runtime: Runtime, conversation: ConversationId) -> Recording:
    store = runtime.storage
    stored = await store.get_conversation(conversation)
    session = await store.get_session(stored.session)
    return Recording(
        conversation=stored,
        session=session,
        root=(await store.get_workspace(session.workspace)).root if session.workspace else None,
        opening=await runtime.openings.stored(conversation),
        entries=await runtime.services.engine.journals.read_whole(conversation),
    )


async def recording_in(file: str | os.PathLike[str], workspace: WorkspaceId | None) -> Recording:
    """A file has no say in which folder is read, or in whose credential is used."""
    try:
        recording = Recording.from_json(await asyncio.to_thread(Path(file).read_bytes))
    except OSError as error:
        raise InvalidInputError(f"{os.fspath(file)} cannot be read: {error.strerror}.") from error
    if recording.root and not workspace:
        raise InvalidInputError("That conversation had a workspace. Give one as `workspace`.")
    workspace = workspace if recording.root else None
    session = replace(recording.session, workspace=workspace, credential=None)
    return replace(recording, session=session)


async def requests_of(runtime: Runtime, conversation: ConversationId) -> list[SentRequest]:
    entries = (await recording_of(runtime, conversation)).entries
    return await asyncio.to_thread(requests_in, conversation, entries)


async def bodies_of(runtime: Runtime, conversation: ConversationId) -> AsyncGenerator[bytes]:
    usual, cache = (await runtime.storage.get_conversation(conversation)).model, EncodingCache()
    resolver = runtime.services.planner.resolver
    for sent in await requests_of(runtime, conversation):
        client = None
        if sent.model and isinstance(resolver, ProviderResolver):
            model = ModelRef.parse(sent.model)
            base_url = usual.base_url if usual and usual.provider == model.provider else None
            client = await resolver.keyless(replace(model, base_url=base_url))
        write = client.body if isinstance(client, HttpLlmClient) else _in_no_dialect
        yield await asyncio.to_thread(write, replace(sent.request, cache=cache))


def _in_no_dialect(request: LlmRequest) -> bytes:
    fields = "system", "tools", "provider_tools", "settings", "output_schema", "messages"
    return msgspec.json.encode({name: getattr(request, name) for name in fields})


async def replayed(
    runtime: Runtime,
    recording: Recording,
    options: RunOptions,
    output: type[Any] | None,
    against: Model | None,
) -> Replay:
    async def opening(conversation: ConversationId, root: Path) -> str:
        return recording.opening

    services = runtime.services
    other = await services.planner.bind(against, recording.session) if against else None
    planner = replace(services.planner, system_prompt=replace(runtime.prompter, opening=opening))
    return await replay(replace(services, planner=planner), recording, options, output, other)
