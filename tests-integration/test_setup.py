"""The setup that people keep for other coding agents is read, under the same trust as our own."""

import re
from datetime import datetime
from pathlib import Path

import pytest
from harness import calls

from runably_sdk import AgentDefinition, AgentTool, FakeClock, PermissionRules, SkillTool


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder.resolve()


def described(text, *settings):
    return "\n".join(["---", f"description: {text}", *settings, "---", f"{text} in full."])


async def system_of(r):
    await r.send()
    return r.model.received[-1].system.text


@pytest.fixture
def package(tmp_path):
    files = {
        "AGENTS.md": "Beyond.",
        "repo/.git/HEAD": "ref: refs/heads/fix/login\n",
        "repo/AGENTS.md": "Top.",
        "repo/CLAUDE.md": "Second choice.",
        "repo/apps/.claude/CLAUDE.md": "Middle.",
        "repo/apps/web/CLAUDE.md": "Nearest.",
        "repo/apps/web/ui/CLAUDE.md": "Below.",
    }
    return put(tmp_path, files) / "repo/apps/web"


async def test_instructions_come_from_the_user_and_then_from_the_top_down(rig, package):
    put(Path.home(), {".claude/CLAUDE.md": "Personal."})
    system = await system_of(rig("Done.", session={"workspace": package}))
    quoted = [part.partition("\n")[0] for part in system.split("<agents_md>\n")[1:]]
    assert quoted == ["Personal.", "Top.", "Middle.", "Nearest."]
    assert "- 'ui/CLAUDE.md'" in system


async def test_a_deny_rule_holds_for_instructions_above_the_workspace(rig, package):
    rules = PermissionRules(deny=[f"read({package.parents[1]}/AGENTS.md)"])
    assert "Top." not in await system_of(rig("Done.", session={"workspace": package}, rules=rules))


async def test_a_repositorys_agents_need_trust_and_the_users_need_a_workspace(rig, package):
    put(package, {".claude/agents/db/theirs.md": described("Theirs", "model: opus")})
    put(Path.home(), {".claude/agents/web/mine.md": described("Mine")})
    r = rig("One.", "Two.", tools=[AgentTool()], session={"workspace": package})
    system = await system_of(r)
    assert ("- mine:" in system, "- theirs:" in system) == (True, False)
    await r.sdk.trust(package)
    assert "- theirs:" in await system_of(r)
    assert "- mine:" not in await system_of(rig("Done.", tools=[AgentTool()]))


async def test_the_users_skills_load_unasked_and_a_copy_is_no_problem(rig, package):
    put(
        Path.home(),
        {f".{each}/skills/pdf/SKILL.md": described("PDFs") for each in ("claude", "agents")},
    )
    put(
        package,
        {".claude/skills/ship/SKILL.md": described("Ship", "disable-model-invocation: true")},
    )
    loads = calls(("skill", {"name": "pdf"}), ("skill", {"name": "ship"}))
    r = rig(loads, "Done.", tools=[SkillTool()], session={"workspace": package})
    assert "ship" not in await system_of(r)
    pdf, ship = await r.results()
    assert pdf.text.endswith("PDFs in full.")
    assert ship.text.endswith("The skills are: pdf.")
    assert await r.sdk.problems(package) == []


async def test_the_date_and_branch_are_those_of_the_start_and_a_fork_keeps_them(rig, package):
    clock = FakeClock(datetime(2031, 5, 17, 12).timestamp())
    r = rig("One.", "Two.", "Three.", session={"workspace": package}, clock=clock)
    first = await system_of(r)
    assert first.endswith("on 2031-05-17, on the Git branch 'fix/login'.")
    put(package, {".git": "gitdir: ../data\n", "../data/HEAD": "ref: refs/heads/other\n"})
    r.conversation = (await r.sdk.fork(r.conversation)).id
    assert (await system_of(r)).endswith("'fix/login'.")
    r.conversation = "another"
    assert (await system_of(r)).endswith("'other'.")


async def test_a_narrowed_session_with_no_workspace_was_given_its_agents(rig):
    r = rig("Done.", tools=[AgentTool()], session={"agents": ["code", "pilot"]})
    assert "- pilot:" in await system_of(r)


async def test_all_that_is_skipped_is_in_one_list(rig, package):
    wide = described("Wide").encode("utf-16")
    names = ["AGENTS.md", "agents/a.md", "skills/s/SKILL.md", "commands/t.md"]
    put(Path.home() / ".agents", dict.fromkeys(names, wide))
    problems = await rig().sdk.problems(package)
    assert len(problems) == 4
    assert all("not UTF-8" in each for each in problems)


@pytest.mark.parametrize(
    ("agents", "delegates", "offered"),
    [
        ([], None, ["general", "advisor"]),
        ([AgentDefinition("billing")], None, ["billing"]),
        ([AgentDefinition("billing")], ("plan",), ["plan"]),
    ],
)
async def test_with_no_workspace_only_the_given_agents_take_work(rig, agents, delegates, offered):
    r = rig(
        calls(("agent", {"agent": "pilot", "prompt": "Go."})),
        "No.",
        tools=[AgentTool()],
        agents=agents,
    )
    await r.send(agent=AgentDefinition("bot", delegates=delegates))
    assert re.findall(r"^- (\w+):", r.model.received[0].system.text, re.MULTILINE) == offered
    assert "did not start" in (await r.results())[0].text
