"""Prompts and answers, sent with the command's options in place of what is remembered."""

import os
from collections.abc import Iterable
from typing import Any, cast

from runably_cli._driver import Invocation
from runably_cli._lookup import find
from runably_cli._models import chosen_model
from runably_cli._output_schema import as_metadata, remembered_schema, remembering
from runably_cli._workspace import folder_of, warn_of_what_is_ignored
from runably_sdk import (
    Agent,
    Answer,
    Conversation,
    ConversationId,
    Effort,
    JsonObject,
    LoopConfig,
    ModelSettings,
    PermissionMode,
    Prompt,
    RunablyError,
    RunResult,
    Session,
    schema_type,
)

_EFFORT = "effort"


async def send(
    this: Invocation, conversation: ConversationId, prompt: Prompt, schema: JsonObject | None = None
) -> RunResult[Any]:
    """In a new conversation, or in one that exists."""
    if not (stored := await find(this.sdk, conversation)):
        return await _start(this, conversation, prompt, schema)
    agent = await agent_for(this, stored)
    await _remember_effort(this, stored)
    async with this.mcp.loaded_for(this.sdk, stored.id), remembering(this.sdk, stored, schema):
        if on_ask := this.arguments.on_ask:
            await this.sdk.update_session(stored.session, on_ask=on_ask)
        return await agent.prompt(prompt, output=_output(this, schema))


async def resume(
    this: Invocation, conversation: ConversationId, answers: Iterable[Answer] = ()
) -> RunResult[Any]:
    """With all as it is remembered."""
    output = await output_for(this, conversation)
    async with this.mcp.loaded_for(this.sdk, conversation):
        return await this.sdk.resume(conversation, answers, output=output)


async def output_for(this: Invocation, conversation: ConversationId) -> type[Any]:
    """What the conversation's last prompt asked for."""
    return _output(this, await remembered_schema(this.sdk, conversation))


async def agent_for(this: Invocation, stored: Conversation) -> Agent:
    given, sdk = this.arguments, this.sdk
    mode = given.mode and PermissionMode(given.mode)
    model = chosen_model(given, stored.model, this.usual_model)
    session = await sdk.get_session(stored.session)
    if folder := given.folder or await folder_of(sdk, session):
        await warn_of_what_is_ignored(this, folder)
    return sdk.agent(
        model,
        workspace=folder,
        agent=given.agent,
        mode=mode,
        conversation=stored.id,
        config=_config(given.effort or remembered_effort(session)),
    )


async def _start(
    this: Invocation, conversation: ConversationId, prompt: Prompt, schema: JsonObject | None
) -> RunResult[Any]:
    """Defaults are for a new conversation alone. One that exists keeps what it has."""
    given, settings, sdk = this.arguments, this.settings, this.sdk
    folder, agent = given.folder or os.curdir, given.agent or settings.agent
    mode = PermissionMode(given.mode or settings.mode)
    model, output = chosen_model(given, None, this.usual_model), _output(this, schema)
    await warn_of_what_is_ignored(this, folder)
    metadata = await this.mcp.load(None) | as_metadata(conversation, schema)
    metadata |= {_EFFORT: given.effort} if given.effort else {}
    on_ask = given.on_ask or "pause"
    session = await sdk.create_session(folder, on_ask=on_ask, metadata=metadata)
    try:
        return await sdk.send(
            session,
            prompt,
            conversation=conversation,
            agent=agent,
            mode=mode,
            model=model,
            output=output,
            config=_config(given.effort),
        )
    except RunablyError:
        if not await sdk.list_conversations(session, limit=1):
            await sdk.delete_session(session)
        raise


def remembered_effort(session: Session) -> Effort | None:
    return cast(Effort | None, session.metadata.get(_EFFORT))


async def _remember_effort(this: Invocation, stored: Conversation) -> None:
    if effort := this.arguments.effort:
        metadata = (await this.sdk.get_session(stored.session)).metadata
        await this.sdk.update_session(stored.session, metadata={**metadata, _EFFORT: effort})


def _config(effort: Effort | None) -> LoopConfig:
    """With no effort here, the agent's own counts, and then the settings'."""
    return LoopConfig(settings=ModelSettings(reasoning_effort=effort))


def _output(this: Invocation, schema: JsonObject | None) -> type[Any]:
    if schema is None:
        return str
    this.view.withhold_text()
    return schema_type(schema)
