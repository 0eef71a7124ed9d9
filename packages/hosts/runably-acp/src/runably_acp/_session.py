"""A session that the editor has open."""

import re
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from typing import Any

from acp import schema

from runably_acp._asking import DismissedError, answers_to, in_the_chat
from runably_acp._editor import Editor, Update
from runably_acp._endings import stop_reason
from runably_acp._mcp import EditorServers
from runably_acp._meter import Meter
from runably_acp._options import AcpOptions
from runably_acp._turn import RestartError, Turn
from runably_acp._updates import Updates, note
from runably_sdk import (
    Answer,
    BusyError,
    ConversationId,
    ConversationStatus,
    InvalidInputError,
    NotFoundError,
    PermissionMode,
    Question,
    RunablySDK,
    RunResult,
    Segment,
    TextPart,
    Wait,
)

_CONTINUE = schema.AvailableCommand(
    name="continue", description="Carry on after a cancel, an error, a crash or an open request"
)
_SLASH = re.compile(r"/([\w:-]+)((?:\s.*)?)", re.DOTALL)
_STANDINGS = {
    ConversationStatus.WAITING: (
        "This is waiting for you. Send /continue to be asked again. Any other message declines it."
    ),
    ConversationStatus.STOPPED: "This was stopped. Send /continue to carry on.",
    ConversationStatus.UNFINISHED: "This was cut short. Send /continue to carry on.",
    ConversationStatus.RUNNING: "Another process is running this. Load it again when that ends.",
}
_STRICTEST_FIRST = (
    PermissionMode.READ_ONLY,
    PermissionMode.DEFAULT,
    PermissionMode.ACCEPT_EDITS,
    PermissionMode.BYPASS,
)


class OpenSession:
    def __init__(
        self,
        sdk: RunablySDK,
        editor: Editor,
        options: AcpOptions,
        folder: str,
        mode: PermissionMode,
        servers: EditorServers,
        warnings: Sequence[str],
        commands: Sequence[schema.AvailableCommand],
    ) -> None:
        self.mode = mode
        self._id = ConversationId(editor.session)
        self._sdk = sdk
        self._editor = editor
        self._model = options.model
        self._agent = options.agent
        self._servers = servers
        self._updates = Updates(self._id, folder)
        self._meter = Meter(sdk, options.context_limit)
        self._turn: Turn | None = None
        self._question: Wait | None = None
        """The one that was put in the chat, and that the next message answers."""
        self._folder = folder
        self._greeting: list[Update] = [
            schema.AvailableCommandsUpdate(available_commands=[_CONTINUE, *commands]),
            *(note("Warning:", warning) for warning in warnings),
        ]
        """Held back until the editor knows the session's id."""

    async def replay(self) -> None:
        try:
            stored = await self._sdk.get_conversation(self._id)
        except NotFoundError:  # It never had a prompt.
            return
        self.mode, self._agent = stored.mode or self.mode, None
        state = await self._sdk.state(self._id)
        for message in state.messages:
            await self._editor.show(self._updates.of_stored(message))
            self._meter.count(message, own=True)
        await self._editor.show(await self._meter.reading())
        await self._editor.show(map(self._updates.of_wait, state.waits))
        await self.greet()
        if not await self._ask_in_the_chat(state.waits) and state.status in _STANDINGS:
            await self._editor.show([note(_STANDINGS[state.status])])

    async def set_mode(self, mode: PermissionMode) -> None:
        """A run keeps the mode that it started in, so a stricter one takes a new run."""
        stricter = _STRICTEST_FIRST.index(mode) < _STRICTEST_FIRST.index(self.mode)
        self.mode = mode
        await self._sdk.update_session(self._id, mode=mode)
        with suppress(NotFoundError):  # Another host may have given the conversation its own.
            await self._sdk.set_mode(self._id, None)
        if stricter and self._turn:
            self._turn.restart()

    async def prompt(self, prompt: Sequence[Segment]) -> schema.StopReason:
        if self._turn:
            raise BusyError(self._id)
        self._turn = turn = Turn(self._sdk, self._editor, self._updates, self._meter)
        try:
            run = await self._run(turn, self._begin(prompt))
            while answers := await turn.do(
                answers_to(run.waits, self._sdk, self._editor, self._updates)
            ):
                run = await self._run(turn, self._resume(answers))
            await self._ask_in_the_chat(run.waits)
            return stop_reason(run)
        except DismissedError:
            return "cancelled"
        finally:
            self._turn = None
            turn.ended.set()

    def cancel(self) -> None:
        if self._turn:
            self._turn.cancel()

    async def close(self) -> None:
        if turn := self._turn:
            turn.cancel()
            await turn.ended.wait()
        await self._servers.aclose()

    async def _run(self, turn: Turn, work: Coroutine[Any, Any, RunResult[str]]) -> RunResult[str]:
        while True:
            try:
                return await turn.do(work)
            except RestartError:
                work = self._resume([])

    async def _begin(self, prompt: Sequence[Segment]) -> RunResult[str]:
        await self.greet()
        question, self._question = self._question, None
        texts = [segment.text for segment in prompt if isinstance(segment, TextPart)]
        typed = "".join(texts).strip() if len(texts) == len(prompt) else ""
        if typed.lower() == f"/{_CONTINUE.name}":
            if not await self._sdk.list_conversations(self._id, limit=1):
                raise InvalidInputError("There is nothing to carry on yet. Send a message.")
            return await self._resume([])
        # It may have been answered in a terminal meanwhile.
        if question and typed and question.id in [w.id for w in await self._sdk.waits(self._id)]:
            return await self._resume([Answer.reply(question.id, typed)])
        return await self._sdk.send(
            self._id,
            await self._expanded(prompt),
            conversation=self._id,
            agent=self._agent,
            model=self._model,
            tools=[self._servers],
            mode=self.mode,
        )

    async def _expanded(self, prompt: Sequence[Segment]) -> Sequence[Segment]:
        """With the text of the template or skill that it names as `/name arguments`."""
        match prompt:
            case [TextPart(text), *rest] if named := _SLASH.fullmatch(text):
                with suppress(NotFoundError):
                    whole = await self._sdk.expand_template(self._folder, *named.groups())
                    return [TextPart(whole), *rest]
            case _:
                pass
        return prompt

    async def _resume(self, answers: Sequence[Answer]) -> RunResult[str]:
        return await self._sdk.resume(
            self._id, answers, model=self._model, tools=[self._servers], mode=self.mode
        )

    async def greet(self) -> None:
        greeting, self._greeting = self._greeting, []
        await self._editor.show(greeting)

    async def _ask_in_the_chat(self, waits: Sequence[Wait]) -> bool:
        """For an editor without forms, if a question is the first of what is waiting."""
        match waits:
            case [Wait(request=Question() as question) as wait, *_] if not self._editor.has_forms:
                self._question = wait
                await self._editor.show([in_the_chat(question)])
                return True
            case _:
                return False
