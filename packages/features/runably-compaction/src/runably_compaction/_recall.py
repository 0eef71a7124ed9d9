"""The tool with which an agent reads what a compaction took out of its sight."""

import re
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, Protocol

from runably_models import (
    CallSettled,
    EarlyAction,
    Entry,
    Ignore,
    JsonObject,
    Message,
    MessageAdded,
    NotFoundError,
    PartAdded,
    SetDisplay,
    TextRemoved,
    ToolData,
    ToolFailure,
    ToolOutcome,
    ToolPart,
    ToolResult,
    ToolSpec,
    ToolSuccess,
    derived_id,
)
from runably_storage import MessageReader, Passage, Reports, words_of
from runably_tool import Tool, ToolContext

RECALL_NOTE = "[All that was left out is stored. The `recall` tool finds it word for word.]\n\n"

_MOST_PASSAGES = 8
_EXCERPT = 1000
_PAGE = 8000
_ENTRIES_AT_ONCE = 16
_RECALLED = ToolData("recall", {})
_PARAMETERS: JsonObject = {
    "type": "object",
    "properties": {
        "query": {"type": "string", "description": "A few whole words, all of which must occur."},
        "skip": {"type": "integer", "minimum": 0, "description": "How many matches to pass over."},
        "passage": {"type": "string", "description": "The id of one match, to read all of it."},
        "offset": {"type": "integer", "minimum": 0, "description": "Where in it to begin."},
    },
    "required": ["query"],
}


class Archive(Reports, MessageReader, Protocol):
    pass


class Recall(Tool):
    name = "recall"

    def __init__(self, store: Archive, *, whole_session: bool) -> None:
        self._store = store
        self._whole_session = whole_session
        self.implicit = not whole_session
        where = "this conversation" + (" and the user's others" if whole_session else "")
        description = (
            f"Search the messages and tool results of {where}, also those that you no longer see. "
            "Gives the matches word for word, the newest first."
        )
        self.spec = ToolSpec(self.name, description, _PARAMETERS)

    def is_read_only(self, arguments: JsonObject) -> bool:
        return True

    def on_early_param(self, name: str, value: Any) -> EarlyAction:
        return SetDisplay(str(value)) if name == "query" else Ignore()

    async def invoke(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolOutcome:
        query, wanted = arguments["query"], arguments.get("passage")
        if not words_of(query):
            return ToolFailure("The query has no word in it.")
        matches = self._matches(query, ctx)
        if not wanted:
            text = await _listing(matches, query, int(arguments.get("skip", 0)))
            return ToolSuccess(text, _RECALLED)
        async for _, passage in matches:
            if _id_of(passage) == wanted:
                return ToolSuccess(_page(passage, int(arguments.get("offset", 0))), _RECALLED)
        return ToolFailure("No passage with that id matches. Give the query that found it.")

    async def _matches(
        self, query: str, ctx: ToolContext[Any]
    ) -> AsyncIterator[tuple[str, Passage]]:
        """Each with where it comes from. Only as many are fetched as are asked for."""
        scope = None if self._whole_session else ctx.conversation
        seen, limit = set[Passage](), 2 * _MOST_PASSAGES
        while True:
            found = await self._store.search(ctx.session, query, conversation=scope, limit=limit)
            for passage in found:
                if passage not in seen and (source := await self._source_of(passage)):
                    elsewhere = passage.conversation != ctx.conversation
                    yield source + ", in another conversation" * elsewhere, passage
                seen.add(passage)
            if len(found) < limit:
                return
            limit *= 4

    async def _source_of(self, passage: Passage) -> str | None:
        """None if it must not be shown. What was recalled before may have been deleted since."""
        source = None
        with suppress(NotFoundError):
            entries = await self._store.read_entries(passage.conversation, passage.position, 1)
            for entry in entries:
                if isinstance(entry, MessageAdded):
                    source = _source_in(entry.message, passage.text)
                elif isinstance(entry, CallSettled):
                    source = _source_of_result(entry.result)
                elif not await self._was_withdrawn(passage):
                    source = "assistant"
        return source

    async def _was_withdrawn(self, text: Passage) -> bool:
        after = text.position
        while entries := await self._store.read_entries(text.conversation, after, _ENTRIES_AT_ONCE):
            if deciding := next(filter(_decides_on_text, entries), None):
                return isinstance(deciding, TextRemoved)
            after += len(entries)
        return False


def _decides_on_text(entry: Entry) -> bool:
    """A reply's text stands once one of its calls or another message has followed it."""
    if isinstance(entry, PartAdded):
        return isinstance(entry.part, ToolPart) and not entry.part.script
    return isinstance(entry, MessageAdded | TextRemoved)


def _source_in(message: Message, text: str) -> str | None:
    """A fork or an import stores a reply whole, with its results."""
    for result in (call.result for call in message.calls):
        if result and text in result.text:
            return _source_of_result(result)
    return "runtime" if message.synthetic else message.role.value


def _source_of_result(result: ToolResult) -> str | None:
    return None if result.data == _RECALLED else "tool result"


def _id_of(passage: Passage) -> str:
    return derived_id("p", passage.conversation, passage.text)[:12]


async def _listing(matches: AsyncIterator[tuple[str, Passage]], query: str, skip: int) -> str:
    shown: list[str] = []
    passed = 0
    async for source, passage in matches:
        if passed < skip:
            passed += 1
        elif len(shown) < _MOST_PASSAGES:
            shown.append(_excerpt(source, passage, query))
        else:
            shown.append(f"[There are older matches. Add words, or give skip={skip + len(shown)}.]")
            break
    return "\n\n".join(shown) or "Nothing has all of those words. Try fewer, or other forms."


def _excerpt(source: str, passage: Passage, query: str) -> str:
    text = passage.text
    if len(text) <= _EXCERPT:
        return f"[{source}]\n{text}"
    start = _best_start(text, query)
    end = min(start + _EXCERPT, len(text))
    return (
        f"[{source}, characters {start} to {end} of {len(text)}. "
        f'For all of it give passage="{_id_of(passage)}".]\n{text[start:end]}'
    )


def _best_start(text: str, query: str) -> int:
    """Of the stretch whose middle has the most of the words. No word is cut at its start."""
    wanted, step = set(words_of(query)), _EXCERPT // 4
    middles = range(0, len(text), step)
    best = max(middles, key=lambda at: len(wanted.intersection(words_of(text[at : at + 2 * step]))))
    start = max(best - step, 0)
    space = re.search(r"\s", text[start:best]) if start else None
    return start + space.end() if space else start


def _page(passage: Passage, offset: int) -> str:
    end = offset + _PAGE
    more = f"\n[There is more. Go on with offset={end}.]" if end < len(passage.text) else ""
    return passage.text[offset:end] + more or "[That is past the end.]"
