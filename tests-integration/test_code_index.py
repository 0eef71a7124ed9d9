"""`code_search` through the loop, under the real permission rules."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import calls

from runably_sdk import Agent, CodeIndexToolset, MockLlmClient, PermissionRules, default_tools

pytestmark = pytest.mark.slow

RESEND = "def resend(blob):\n    while not put(blob):\n        backoff()\n"


def searching(query):
    return calls(("code_search", {"query": query}))


async def test_a_question_finds_code_that_shares_none_of_its_words(rig, tmp_path, require):
    model = os.environ.get("RUNABLY_TEST_INDEX_MODEL")
    require(model, "needs an embedding model, which .ci/index-tools.sh fetches")
    (tmp_path / "a.py").write_text(f"def sign_in(user):\n    check(user.password)\n\n{RESEND}")
    (tmp_path / "b.ts").write_text("function fill(canvas) {\n  canvas.colour = RED;\n}\n")
    turns = [searching("where do we retry failed uploads?"), "Done."] * 300
    r = rig(*turns, toolsets=CodeIndexToolset(Path(model)), session={"workspace": tmp_path})
    await r.send()
    while "The index is partial" in (text := (await r.results())[-1].text):
        await asyncio.sleep(0.2)
        await r.send()
    assert text.startswith("a.py:4-6 resend\n4:def resend(blob):\n")


async def test_a_search_sees_the_last_write_and_nothing_that_read_may_not(rig, tmp_path, own_home):
    (tmp_path / "private").mkdir()
    for name in ".env", "private/a.py", "ignored.py":
        (tmp_path / name).write_text("blob = 'hunter2'\n")
    (tmp_path / ".gitignore").write_text("ignored.py\n")
    write = ("write", {"path": "new.py", "content": RESEND})
    r = rig(
        calls(("code_search", {"query": "blob"}), write, ("code_search", {"query": "blob"})),
        "Done.",
        tools=default_tools(),
        toolsets=CodeIndexToolset(None),
        rules=PermissionRules(allow=["write(new.py)"], deny=["read(private/**)"]),
        session={"workspace": tmp_path},
    )
    await r.send()
    before, _, after = (result.text for result in await r.results())
    assert before.startswith("Nothing was found.")
    assert after.startswith("new.py:1-3 resend\n")
    assert ("hunter2" in after, "2 paths left out: permission rules" in after) == (False, True)
    assert list(own_home.glob("code-index/*/*.sqlite"))
    assert len(os.listdir(tmp_path)) == 5  # noqa: PTH208


async def test_it_is_not_offered_without_a_workspace():
    model = MockLlmClient(default="Hi.")
    async with Agent(model, tools=[CodeIndexToolset()]) as agent:
        await agent.prompt("Hello.")
    assert not model.received[0].tools


def test_making_the_toolset_imports_nothing_heavy():
    script = "import sys, runably_sdk; runably_sdk.CodeIndexToolset(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "runably_tools_code_index" in loaded
    assert not {"huggingface_hub", "numpy", "onnxruntime", "tree_sitter"} & set(loaded)


async def test_deleting_a_workspace_deletes_its_index(rig, tmp_path, own_home):
    (tmp_path / "a.py").write_text(RESEND)
    r = rig(
        searching("blob"), "Done.", toolsets=CodeIndexToolset(None), session={"workspace": tmp_path}
    )
    await r.send()
    assert any((own_home / "code-index").iterdir())
    await r.sdk.delete_workspace((await r.sdk.open_workspace(tmp_path)).id)
    assert not any((own_home / "code-index").iterdir())
