"""A page of a sidebar, through the SDK on SQLite, as a session's conversations grow."""

import asyncio
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from verdicts import Verdict

from beyond.rig import Options, require
from runably_sdk import Conversation, ConversationId, RunablySDK, SqliteStorage

_PAGE = 20
_MOST = 1.5


def run(options: Options) -> Iterator[Verdict]:
    sizes = (50, 500) if options.quick else (1000, 100_000)
    with tempfile.TemporaryDirectory() as folder:
        rounds = asyncio.run(_rounds(Path(folder), sizes, 5 if options.quick else 200))
    for page, (small, large) in rounds.items():
        few, many = median(small) * 1000, median(large) * 1000
        yield Verdict(
            f"The {page} page of {sizes[0]:,} and of {sizes[1]:,} conversations",
            f"{many / few:.2f} times ({few:.2f} to {many:.2f} ms of CPU)",
            f"at most {_MOST} times",
            many / few <= _MOST,
        )


async def _rounds(folder: Path, sizes: tuple[int, int], count: int) -> dict[str, list[list[float]]]:
    """The two stores take turns, so that other load on the machine falls on both alike."""
    rounds: dict[str, list[list[float]]] = {"first": [[], []], "middle": [[], []]}
    async with await _filled(folder, sizes[0]) as few, await _filled(folder, sizes[1]) as many:
        for _ in range(count):
            for which, (sdk, size) in enumerate(zip((few, many), sizes, strict=True)):
                for page, top in (("first", size), ("middle", size // 2)):
                    after, start = None if top == size else str(top), time.process_time()
                    lines = await sdk.list_conversations(
                        "s", order="recent", after=after, limit=_PAGE
                    )
                    rounds[page][which].append(time.process_time() - start)
                    wanted = [f"Order {top - n}" for n in range(1, _PAGE + 1)]
                    require("titles", [line.title for line in lines], wanted)
    return rounds


async def _filled(folder: Path, size: int) -> RunablySDK:
    store = SqliteStorage(folder / f"{size}.db")
    sdk = RunablySDK.builder().with_storage(store).build()
    session = (await sdk.create_session(id="s")).id
    for start in range(0, size, 1000):
        made = (
            Conversation(ConversationId(str(n)), session, created_at=n, excerpt=f"Order {n}")
            for n in range(start, min(start + 1000, size))
        )
        await asyncio.gather(*map(store.create_conversation, made))
    return sdk
