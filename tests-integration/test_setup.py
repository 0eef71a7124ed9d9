"""The setup that people keep for other coding agents is read, under the same trust as our own."""

from pathlib import Path

import pytest
from harness import calls

from runably_sdk import AgentTool, PermissionRules, SkillTool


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
