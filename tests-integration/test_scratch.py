"""What is kept on disk beside the store: saved output."""

import asyncio
import gc
import os
import time

import pytest

from runably_sdk import (
    Agent,
    MemoryStorage,
    MockLlmClient,
    RunablySDK,
    SqliteStorage,
    ToolContext,
    Turn,
    tool,
)


@tool(read_only=True)
async def save(ctx: ToolContext[None]) -> str:
    """Save some output."""
    ctx.scratch.mkdir(parents=True, exist_ok=True)
    (ctx.scratch / "output").write_text("Private.")
    return str(ctx.scratch)


async def folder_in(storage):
    model = MockLlmClient.from_turns(Turn().tool_call("save", {}), "Done.")
    async with Agent(model, tools=[save], storage=storage, conversation="ticket-1") as agent:
        await agent.prompt("Go.")
        return (await agent.state()).messages[-2].calls[0].result.text.splitlines()[0]


def files_in(home):
    return [path for path in home.rglob("*") if path.is_file()]


async def delete(database):
    async with RunablySDK.builder().with_storage(SqliteStorage(database)).build() as sdk:
        await sdk.delete_conversation("ticket-1")


async def test_each_store_has_its_own_folders_and_deleting_empties_them(tmp_path, own_home):
    a, b, again = [await folder_in(SqliteStorage(tmp_path / name)) for name in "aba"]
    assert a == again != b
    await delete(tmp_path / "a")
    assert [str(path.parent) for path in files_in(own_home)] == [b]


@pytest.mark.parametrize("storage", [lambda: None, MemoryStorage], ids=["its own", "given"])
async def test_a_conversation_in_memory_leaves_no_file(storage, own_home):
    assert (await folder_in(storage())).startswith(str(own_home))
    gc.collect()
    assert files_in(own_home) == []


async def test_what_a_killed_process_had_in_memory_goes_with_the_next_run(tmp_path, monkeypatch):
    store, machine, living = (await folder_in(None)).split("/")[-2].split(".")
    dead = await asyncio.create_subprocess_exec("true")
    await dead.wait()
    kept = {f"{store}.{machine}.{living}", f"{store}.elsewhere.{dead.pid}", store}
    top = tmp_path / "home/scratch"
    for name in (*kept, f"{store}.{machine}.{dead.pid}"):
        (top / name / "conversation").mkdir(parents=True)
    monkeypatch.setenv("RUNABLY_HOME", str(top.parent))
    await folder_in(None)
    assert {path.name for path in top.iterdir()} == kept


async def test_a_folder_of_format_1_stays_with_its_conversation_alone(tmp_path, monkeypatch):
    name = (await folder_in(SqliteStorage(tmp_path / "old"))).rpartition("/")[2]
    folder = tmp_path.resolve() / "home/scratch" / name
    folder.mkdir(parents=True)
    os.utime(folder, (time.time(),) * 2)
    monkeypatch.setenv("RUNABLY_HOME", str(tmp_path / "home"))
    found = [
        await folder_in(SqliteStorage(tmp_path / each)) for each in ("new", "new", "old", "new")
    ]
    assert [each == str(folder) for each in found] == [False, False, True, False]
    await delete(tmp_path / "old")
    assert not folder.exists()
