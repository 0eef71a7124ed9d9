"""A conversation as updates for an editor, whether it is happening or is read from the store."""

import json
from collections.abc import Iterator

from acp import schema

from runably_acp._calls import Call, CallUpdate
from runably_acp._content import block_of, fenced
from runably_acp._editor import Update
from runably_sdk import (
    CompactionStarted,
    ErrorPart,
    FilePart,
    HookFailed,
    ImagePart,
    Lagged,
    Message,
    MessageEnded,
    MessageUpdated,
    ProviderCall,
    ProviderResult,
    ProviderToolCalled,
    ReasoningDelta,
    ReasoningPart,
    RetryScheduled,
    Role,
    SessionEvent,
    SetDisplay,
    Source,
    TextPart,
    TextWithdrawn,
    ToolEnded,
    ToolPart,
    ToolProgress,
    ToolResult,
    ToolRunning,
    ToolsMissing,
    ToolStarted,
    ToolUpdate,
    ToolUpdated,
    Wait,
    new_message_id,
)


class Updates:
    """A subagent's calls are shown among its parent's. Its text is not: that ends as a result."""

    def __init__(self, conversation: str, folder: str) -> None:
        self._conversation = conversation
        self._folder = folder
        self._open_calls: dict[str, Call] = {}

    def of_event(self, event: SessionEvent) -> Iterator[Update]:
        own = event.conversation == self._conversation
        match event:
            case MessageUpdated(message=message, delta=delta) if own:
                thought = isinstance(delta, ReasoningDelta)
                form = schema.AgentThoughtChunk if thought else schema.AgentMessageChunk
                yield form(content=schema.TextContentBlock(text=delta.text), message_id=message)
            case ToolStarted(part=part, tool=tool):
                yield self._call(part, tool).pending()
            case ToolUpdated(part=part, update=update):
                yield from _progress(self._call(part), update)
            case ToolEnded(part=part, tool=tool, label=label, result=result):
                yield self._call(part, tool).ended(label, result)
                del self._open_calls[part]
                yield from _plan(result) if own else ()
            case RetryScheduled(delay=delay, error=error, fallback=fallback):
                way = f"with {fallback}" if fallback else f"in {delay:.0f} s"
                yield note(f"The request failed. Trying again {way}.", error.message)
            case ProviderToolCalled(call=call):
                yield _of_provider(call)
            case MessageEnded(message=ended) if own:
                yield from map(_of_provider, ended.sources)
            case TextWithdrawn() if own:
                yield note("The last words broke off, and do not count.")
            case ToolsMissing(reason=reason):
                yield note("Some tools are missing.", reason)
            case HookFailed(error=error):
                yield note("A hook failed.", error.message)
            case CompactionStarted() if own:
                yield note("Summarising the conversation to make room.")
            case Lagged():
                yield note("The editor fell behind and missed updates. Load the session again.")
            case _:
                pass

    def of_stored(self, message: Message) -> Iterator[Update]:
        by_user = message.role is Role.USER
        chunk = schema.UserMessageChunk if by_user else schema.AgentMessageChunk
        for part in () if message.synthetic else message.all_parts:
            match part:
                case TextPart() | ImagePart() | FilePart():
                    yield chunk(content=block_of(part), message_id=message.id)
                case ReasoningPart(text):
                    thought = schema.TextContentBlock(text=text)
                    yield schema.AgentThoughtChunk(content=thought, message_id=message.id)
                case ErrorPart(error):
                    yield note("The reply broke off.", error.message)
                case ProviderCall() | Source():
                    yield _of_provider(part)
                case ProviderResult():
                    pass
                case ToolPart():
                    call = self._call(part.id, part.name)
                    yield call.pending(part.label, part.arguments)
                    if part.result:
                        yield call.ended(part.label, part.result)
                        del self._open_calls[part.id]
                        yield from _plan(part.result)

    def of_wait(self, wait: Wait) -> CallUpdate:
        return self._call(wait.part, wait.tool).waiting(wait)

    def _call(self, part: str, tool: str = "tool") -> Call:
        """A call may have begun unseen: in a subagent, before the session was loaded."""
        if part not in self._open_calls:
            self._open_calls[part] = Call(part, tool, self._folder)
        return self._open_calls[part]


def _of_provider(part: ProviderCall | Source) -> Update:
    if isinstance(part, Source):
        link = schema.ResourceContentBlock(name=part.title or part.url, uri=part.url)
        return schema.AgentMessageChunk(content=link, message_id=new_message_id())
    arguments = json.dumps(part.arguments, ensure_ascii=False)
    return note("The provider runs a tool.", f"{part.tool} {arguments}")


def note(text: str, details: str = "") -> schema.AgentMessageChunk:
    """A word from Runably itself, set apart from the model's. `details` are shown as they are."""
    rows = f"{text}\n{fenced(details)}" if details else text
    quoted = "".join(f"> {row}\n" for row in rows.splitlines())
    block = schema.TextContentBlock(text=f"\n\n{quoted}\n")
    return schema.AgentMessageChunk(content=block, message_id=new_message_id())


def _plan(result: ToolResult) -> Iterator[schema.AgentPlanUpdate]:
    if result.data and result.data.kind == "todo":
        yield schema.AgentPlanUpdate(
            entries=[
                schema.PlanEntry(content=item["text"], status=item["status"], priority="medium")
                for item in result.data.value["items"]
            ]
        )


def _progress(call: Call, update: ToolUpdate) -> Iterator[CallUpdate]:
    match update:
        case SetDisplay(label):
            yield call.labelled(label)
        case ToolRunning(arguments):
            yield call.running(arguments)
        case ToolProgress(text):
            yield call.progressed(text)
        case _:
            pass
