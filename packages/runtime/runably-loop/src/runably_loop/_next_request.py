"""Makes each request, and records all that the messages do not say of it."""

from collections.abc import Sequence

from msgspec.structs import replace

from runably_event import CacheBroken
from runably_llm import LlmRequest
from runably_loop._history import History
from runably_loop._provider_tools import with_provider_tools
from runably_loop._setup import breaks_between, setup_of
from runably_loop._state import LoopState
from runably_models import (
    AsideAsked,
    CacheBreak,
    FinishReason,
    Message,
    ModelSettings,
    Role,
    SetupChanged,
    TextPart,
    clean_text,
    new_message_id,
)

CONTINUE = "Your reply was cut off. Continue from exactly where it stopped, repeating nothing."
_FREE_CHOICES = ("auto", "none", {"type": "auto"}, {"type": "none"})


class Requests:
    def __init__(self, run: LoopState, history: History) -> None:
        self._run = run
        self._history = history
        self._client = run.model.client
        self._noted: object = None

    async def next(self) -> LlmRequest:
        run, spec, messages = self._run, self._run.spec, self._history.messages
        settings = settings_for(messages, spec.config.settings)
        if settings.extra and _provider(run.model.name) != _provider(spec.model.name):
            # It is in one provider's words, so a fallback to another goes without.
            settings = replace(settings, extra={})
        request = LlmRequest(
            messages=tuple(messages),
            prompts=self._history.prompts,
            system=spec.system,
            tools=run.tools.specs,
            settings=settings,
            output_schema=spec.output.schema if spec.output else None,
            max_retries=spec.config.max_retries,
            cache=spec.cache,
        )
        return await with_provider_tools(request, run) if run.tools.of_the_provider else request

    async def aside(self, shared: int, question: str) -> LlmRequest:
        request = await self.next()
        self.note(request)
        parts = (TextPart(clean_text(question)),)
        asked = Message(new_message_id(), Role.USER, parts, synthetic=True)
        self._run.record(AsideAsked(shared, asked))
        return replace(request, messages=(*request.messages[:shared], asked), prompts=frozenset())

    def note(self, request: LlmRequest) -> None:
        """It is about to go out. If only its messages are new, this compares a few pointers."""
        run, transcript = self._run, self._run.transcript
        noted = request.tools, request.provider_tools, request.settings, run.model
        if noted == self._noted and not transcript.rewritten:
            return
        self._noted, last = noted, transcript.setup
        setup = setup_of(request, run.model.name, run.spec.info.session.mode)
        breaks = self._breaks(last, setup) if last else ()
        self._client = run.model.client
        if breaks or replace(setup, texts={}) != last:
            known = last.digests if last else ()
            texts = {digest: text for digest, text in setup.texts.items() if digest not in known}
            run.record(replace(setup, breaks=breaks, texts=texts))
        if breaks:
            run.emit(CacheBroken(run.conversation, breaks))

    def _breaks(self, last: SetupChanged, setup: SetupChanged) -> tuple[CacheBreak, ...]:
        """A cause stands for the changes that come of it."""
        transcript = self._run.transcript
        found: list[CacheBreak] = breaks_between(last, setup)
        if self._run.model.client is not self._client:
            found = ["fallback"]
        elif found and transcript.handed_to not in (None, _last_speaker(transcript.messages)):
            found = ["handoff"]
        elif "output" in found:  # The instructions ask for the schema too.
            found = [cause for cause in found if cause != "instructions"]
        return ("compaction", *found) if transcript.rewritten else (*found,)


def note_refusal(run: LoopState) -> None:
    """The client is sending the request again, without something that the provider refused."""
    assert run.transcript.setup
    run.record(replace(run.transcript.setup, breaks=("refusal",)))
    run.emit(CacheBroken(run.conversation, ("refusal",)))


def _provider(model: str | None) -> str:
    return (model or "").partition("/")[0]


def _last_speaker(messages: Sequence[Message]) -> str | None:
    return next((message.agent for message in reversed(messages) if message.agent), None)


def must_be_told_to_continue(messages: Sequence[Message]) -> bool:
    """The next reply is joined to one that was cut, whatever the runtime has said in between."""
    last = messages[-1]
    if last.role is Role.ASSISTANT:
        return not last.calls and last.finish is not FinishReason.PAUSE
    said = next((message for message in reversed(messages) if not message.synthetic), last)
    was_cut = said.finish in (FinishReason.LENGTH, FinishReason.PAUSE) and not said.calls
    return was_cut and last.text != CONTINUE


def settings_for(messages: Sequence[Message], settings: ModelSettings) -> ModelSettings:
    """A choice that forces a call lapses once it is obeyed, or no run could reach an answer."""
    if settings.tool_choice == "required" and _has_called(messages):
        settings = replace(settings, tool_choice=None)
    if settings.extra.get("tool_choice", "auto") not in _FREE_CHOICES and _has_called(messages):
        extra = {name: value for name, value in settings.extra.items() if name != "tool_choice"}
        settings = replace(settings, extra=extra)
    return settings


def _has_called(messages: Sequence[Message]) -> bool:
    """Since the user last wrote."""
    telling = (
        m for m in reversed(messages) if m.calls or (m.role is Role.USER and not m.synthetic)
    )
    return bool(next(telling, messages[-1]).calls)
