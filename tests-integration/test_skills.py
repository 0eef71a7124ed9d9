"""Skills under the real permission policy."""

import pytest
from harness import calls

from runably_sdk import AgentDefinition, ExitReason, SkillTool, ToolPolicy, default_tools

MANIFEST = """\
---
name: release
description: Use when: a version is cut.
allowed-tools: write Write
---
Follow steps.md.
"""


def install(parent):
    folder = parent / "skills/release"
    folder.mkdir(parents=True)
    for name, text in {"SKILL.md": MANIFEST, "steps.md": "Tag it.", "ci.key": "hunter2"}.items():
        (folder / name).write_text(text)


def load(file=None):
    return calls(("skill", {"name": "release", "file": file}))


@pytest.fixture
def in_repo(rig, tmp_path):
    install(tmp_path / ".agents")
    tools = [SkillTool(), *(tool for tool in default_tools() if tool.name == "write")]
    return lambda *turns: rig(*turns, tools=tools, session={"workspace": tmp_path})


async def test_a_skill_is_disclosed_step_by_step_with_no_approval(in_repo):
    r = in_repo(load(), load("steps.md"), "Done.")
    assert (await r.send(agent="ask")).text == "Done."
    [system] = {request.system for request in r.model.received}
    assert system.sections[-2].endswith("\n- release: Use when: a version is cut.")
    assert "Follow steps.md." not in system.text
    body, file = await r.results()
    assert "Follow steps.md." in body.text
    assert "ci.key" not in body.text
    assert file.text == "Tag it."


@pytest.mark.parametrize("then", [calls(("write", {"path": "a", "content": ""})), load("ci.key")])
async def test_a_skill_grants_nothing(in_repo, then):
    assert (await in_repo(load(), then).send()).exit is ExitReason.WAITING_FOR_INPUT


async def test_skills_are_listed_only_if_the_tool_is_offered(in_repo):
    r = in_repo("Hi.")
    await r.send(agent=AgentDefinition("a", tools=ToolPolicy(deny=("skill",))))
    assert "release" not in r.model.received[0].system.text


async def test_the_users_own_skills_need_no_workspace(rig, own_home):
    install(own_home)
    r = rig(load(), "Done.", tools=[SkillTool()])
    await r.send()
    assert "- release: " in r.model.received[0].system.text
    assert "Follow steps.md." in (await r.results())[0].text
