"""Replays stored conversations, and weighs what the store keeps for that."""

import asyncio
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
from verdicts import Verdict

from beyond.rig import Options, require
from runably_sdk import (
    ConversationId,
    MockLlmClient,
    RunablySDK,
    SetupChanged,
    SqliteStorage,
    Turn,
    default_tools,
)

_TURNS = 10
_MOST_MS, _MOST_GROWTH = 60, 0.05


def run(options: Options) -> Iterator[Verdict]:
    count = 3 if options.quick else 200
    with tempfile.TemporaryDirectory() as folder:
        seconds, growth = asyncio.run(_measure(Path(folder), count))
    what, each = f"Replaying one of {count} conversations of {_TURNS} turns", 1000 * seconds / count
    yield Verdict(what, f"{each:.1f} ms of CPU", f"under {_MOST_MS} ms", each < _MOST_MS)
    what = "What their instructions and tools add to their journals"
    yield Verdict(what, f"{growth:.1%}", f"under {_MOST_GROWTH:.0%}", growth < _MOST_GROWTH)


async def _measure(folder: Path, count: int) -> tuple[float, float]:
    (project := folder / "project").mkdir()
    (project / "notes.txt").write_text("A line of notes.\n" * 20)
    reads = (Turn().tool_call("read", {"path": "notes.txt", "offset": n}) for n in range(1, _TURNS))
    model = MockLlmClient.from_turns(*reads, "Done.", by_history=True)
    store, ids = SqliteStorage(folder / "db"), [ConversationId(str(n)) for n in range(count)]
    builder = RunablySDK.builder().with_storage(store).with_home(folder / "home").with_model(model)
    async with builder.with_toolsets(default_tools()).build() as sdk:
        session = await sdk.create_session(project)
        for conversation in ids:
            await sdk.send(session, "Read the notes.", conversation=conversation)
            model.received.clear()
        start = time.process_time()
        for conversation in ids:
            replay = await sdk.replay(conversation)
            require("replay", (replay.same, replay.turns), (True, _TURNS))
        return time.process_time() - start, await _growth(store, ids)


async def _growth(store: SqliteStorage, ids: list[ConversationId]) -> float:
    added, rest, texts = 0, 0, dict[str, int]()
    for conversation in ids:
        for entry in await store.read_entries(conversation):
            size, is_added = len(msgspec.json.encode(entry)), isinstance(entry, SetupChanged)
            added, rest = (added + size, rest) if is_added else (added, rest + size)
        for digest in await store.list_attachments(conversation):
            added += len(digest) + len(conversation)
            texts[digest] = len(await store.get_attachment(conversation, digest))
    return (added + sum(texts.values())) / rest
