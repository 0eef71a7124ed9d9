"""How long a search takes in a large workspace, as a run under the default rules sees it."""

import asyncio
import os
import random
import resource
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from runably_sdk import CodeIndexToolset, MockLlmClient, RunablySDK, ToolEnded, ToolSuccess, Turn

_SUFFIXES = {".c", ".cc", ".cpp", ".cs", ".go", ".h", ".java", ".js", ".py", ".rb", ".rs", ".ts"}
_QUESTIONS = (
    "where do we retry a request that failed?",
    "how is a certificate chain verified?",
    "parse a date from a string and return an error if it is not valid",
    "where is memory given back to the operating system?",
    "escape special characters in HTML",
    "wait until all the workers have finished",
    "read a file line by line",
    "what happens when a connection has been idle for too long?",
    "compress a block of data",
    "check that the type of a function's return value is right",
)


class _Time(Struct, frozen=True):
    wall: float
    cpu: float


def measure(source: Path, count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        root, home = Path(folder).resolve() / "workspace", Path(folder).resolve() / "home"
        size = _copy_sample(source, root, count)
        print(f"{count:,} files, {size / 1e6:.0f} MB, {os.cpu_count()} cores")
        asyncio.run(_measure(root, home))


def _copy_sample(source: Path, root: Path, count: int) -> int:
    files = sorted(
        each for each in source.rglob("*") if each.suffix in _SUFFIXES and each.is_file()
    )
    if len(files) < count:
        sys.exit(f"{source} has only {len(files):,} source files. Name a larger folder.")
    size = 0
    for file in random.Random(0).sample(files, count):
        copy = root / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        size += shutil.copyfile(file, copy).stat().st_size
    time.sleep(2)  # A file that has only just changed is read again at each search.
    return size


async def _measure(root: Path, home: Path) -> None:
    toolset = CodeIndexToolset()
    results: list[str] = []

    def note(event: object) -> None:
        if isinstance(event, ToolEnded):
            if not isinstance(event.result, ToolSuccess):
                sys.exit(f"The search failed: {event.result}")
            results.append(event.result.text)

    async with RunablySDK.builder().with_home(home).with_toolsets(toolset).build() as sdk:
        sdk.subscribe(note)
        session = await sdk.create_session(root)

        async def ask(*questions: str) -> list[_Time]:
            times: list[_Time] = []
            for question in questions:
                call = Turn().tool_call("code_search", {"query": question})
                with _timed(times):
                    await sdk.send(session, "Go.", model=MockLlmClient.from_turns(call, "Done."))
            return times

        _report("first answer", await ask(_QUESTIONS[0]))
        print(*(line for line in results[-1].split("\n") if "partial" in line), sep="\n")
        while "could not be searched yet" in results[-1]:
            _report("next answer", await ask(_QUESTIONS[0]))
        if "by words alone" in results[-1]:
            sys.exit(f"There is no model: {results[-1]}")
        _report("query while embedding", await ask(*_QUESTIONS * 3))
        await toolset.aclose()
        await asyncio.to_thread(_fill_in, root, home)
        _report("first query after a restart", await ask(_QUESTIONS[0]))
        _report("warm query, with its refresh", await ask(*_QUESTIONS * 3))
        if "partial" in results[-1]:
            sys.exit("The index was not whole, so the last figures are wrong.")
        await asyncio.to_thread(_edit_one, root)
        _report("query after an edit", await ask(_QUESTIONS[0]))


def _edit_one(root: Path) -> None:
    file = next(each for each in sorted(root.rglob("*")) if each.is_file())
    file.write_bytes(file.read_bytes() + b"\n")


def _fill_in(root: Path, home: Path) -> None:
    """Time the model and a refresh, and give the other chunks random vectors: as slow to search."""
    # Not at the top, where they would be left out of the time to the first answer.
    import numpy as np
    from quality import load_model

    from runably_tools_code_index._index import Index
    from runably_tools_code_index._store import open_store
    from runably_tools_code_index._vectors import to_bytes, unit_vectors

    index, model = Index(root, home), load_model()
    width, generator = len(model.embed_query("width")), np.random.default_rng(0)
    texts: list[str] = []
    with open_store(index.folder) as store, store.writing():
        for file in store.files().values():
            if waiting := store.unembedded(file, model.name, limit=-1):
                noise = generator.normal(size=(len(waiting), width)).tolist()
                vectors = map(to_bytes, unit_vectors(noise, len(waiting)))
                store.add_vectors(model.name, dict(zip(waiting, vectors, strict=True)))
                texts += waiting.values()
            store.mark_embedded(file, model.name)
    size = sum(file.stat().st_size for file in index.folder.glob("*.sqlite"))
    print(f"{len(texts):,} chunks were given random vectors. The index takes {size / 1e6:.0f} MB.")
    embeddings: list[_Time] = []
    for text in random.Random(0).sample(texts, min(200, len(texts))):
        with _timed(embeddings):
            model.embed_code([text])
    _report("embedding one chunk", embeddings)
    refreshes: list[_Time] = []
    for _ in range(10):
        with _timed(refreshes):
            index.refresh(lambda _: True)
    _report("refresh alone, with no rules", refreshes)


@contextmanager
def _timed(times: list[_Time]) -> Generator[None]:
    wall, cpu = time.perf_counter(), _cpu()
    yield
    times.append(_Time(time.perf_counter() - wall, _cpu() - cpu))


def _cpu() -> float:
    """That of every thread, and of Git."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _report(what: str, times: Sequence[_Time]) -> None:
    def spread(seconds: list[float]) -> str:
        worst = f" (worst {max(seconds) * 1000:,.0f})" if len(seconds) > 1 else ""
        return f"{statistics.median(seconds) * 1000:,.0f} ms{worst}"

    wall, cpu = spread([each.wall for each in times]), spread([each.cpu for each in times])
    print(f"{what:30} wall {wall:22} CPU {cpu:22} load {os.getloadavg()[0]:.1f}", flush=True)
