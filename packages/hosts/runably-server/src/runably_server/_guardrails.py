"""Guardrails that live in the client. An error from it is raised, so nothing gets through.

Each is a class of its own, since a hook that merely has `on_reply` holds the stream back.
"""

from runably_sdk import NoHooks, OnPrompt, OnReply
from runably_server._callbacks import ON_PROMPT, ON_REPLY, OnPromptParams, OnReplyParams
from runably_server._client import Client, ClientError
from runably_server._events import current_request


class PromptGuard(NoHooks):
    def __init__(self, client: Client) -> None:
        self._client = client

    async def on_prompt(self, state: OnPrompt) -> None:
        if state.refusal is not None:
            return
        ids = current_request.get(), state.run.session.id, state.run.conversation
        params = OnPromptParams(*ids, state.text, tuple(state.attachments))
        change = await self._client.call(ON_PROMPT, params)
        state.refusal = change.refusal
        if change.text is not None:
            state.text = change.text
        if change.attachments is not None:
            state.attachments = [*change.attachments]


class ReplyGuard(NoHooks):
    def __init__(self, client: Client) -> None:
        self._client = client

    async def on_reply(self, state: OnReply) -> None:
        if state.refusal is not None:
            return
        ids = current_request.get(), state.run.session.id, state.run.conversation, state.run.id
        params = OnReplyParams(*ids, state.text, state.calls, state.is_reasoning)
        change = await self._client.call(ON_REPLY, params)
        state.refusal = change.refusal
        if change.text is not None:
            state.text = change.text
        if change.arguments is not None:
            if len(change.arguments) != len(state.calls):
                raise ClientError("`arguments` must have one object for each of the reply's calls.")
            for call, arguments in zip(state.calls, change.arguments, strict=True):
                call.arguments.clear()
                call.arguments.update(arguments)
