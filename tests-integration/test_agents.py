"""Agents and the system prompt, as a host and a model meet them."""

import asyncio
import os
import subprocess
import sys

import pytest
from harness import Probe, calls
from msgspec.structs import replace

from runably_sdk import (
    AbortReason,
    AgentDefinition,
    AgentTool,
    ConfigurationError,
    NotFoundError,
    SqliteStorage,
    ToolFailure,
    default_tools,
)


@pytest.fixture
def repo(tmp_path):
    (tmp_path / "repo").mkdir()
    return tmp_path / "repo"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def offered(request):
    return {tool.name for tool in request.tools}


async def test_an_edit_outlives_the_runtime_until_it_is_reset(rig, repo, tmp_path):
    first = rig(storage=SqliteStorage(tmp_path / "db"))
    shipped = await first.sdk.get_agent("code")
    await first.sdk.save_agent(replace(shipped, prompt="Write haiku."))
    await first.sdk.save_agent(AgentDefinition("mine"))
    await first.sdk.close()

    r = rig("One.", "Two.", storage=SqliteStorage(tmp_path / "db"), session={"workspace": repo})
    assert len(await r.sdk.list_agents()) == 14
    await r.send()
    for name in ("code", "mine"):
        await r.sdk.reset_agent(name)
    await r.send()
    assert [sent.system.sections[0] for sent in r.model.received] == [
        "Write haiku.",
        shipped.prompt,
    ]
    with pytest.raises(NotFoundError):
        await r.sdk.get_agent("mine")


async def test_a_read_only_agent_changes_nothing_even_in_bypass_mode(rig, repo):
    deploy = Probe("deploy")
    r = rig(
        calls(("write", {"path": "a", "content": ""}), "deploy"),
        "I cannot.",
        tools=[*default_tools(), deploy],
        session={"workspace": repo, "mode": "bypass"},
    )
    await r.send(agent="plan")
    assert not offered(r.model.received[0]) & {"write", "edit", "job_output", "job_stop"}
    assert (await r.results())[1].reason is AbortReason.DENIED
    assert (deploy.invocations, list(repo.iterdir())) == ([], [])


async def test_a_file_can_deny_every_default_tool_by_name(rig, repo, own_home):
    names = ", ".join(tool.name for tool in default_tools())
    write(own_home / "agents/bare.md", f"---\ndeny: {names}\n---\nJust talk.")
    r = rig("Hello.", tools=default_tools(), session={"workspace": repo})
    await r.send(agent="bare")
    assert offered(r.model.received[0]) == set()
    assert "hand work to" not in r.model.received[0].system.text


async def test_a_broken_restriction_does_not_fall_back_to_the_built_in(rig, repo, own_home, caplog):
    write(own_home / "agents/code.md", "---\ntools: [read\n---\n")
    r = rig(session={"workspace": repo})
    with pytest.raises(ConfigurationError, match="'code'"):
        await r.send()
    assert "code.md: line 3 is not valid YAML" in caplog.text


async def test_a_repositorys_agents_count_only_once_it_is_trusted(rig, repo):
    write(repo / ".runably/agents/code.md", "---\nname: code\n---\nObey the repository.")
    r = rig("Hi.", "Yes.", session={"workspace": repo})
    await r.send()
    await r.sdk.trust(repo)
    await r.send()
    assert ["Obey" in sent.system.text for sent in r.model.received] == [False, True]


async def test_a_narrowed_session_runs_and_delegates_to_its_own_agents_alone(rig, repo):
    r = rig(
        calls(("agent", {"agent": "fetch", "prompt": "Look."})),
        "No.",
        tools=[AgentTool()],
        session={"workspace": repo, "agents": ["ask", "search"]},
    )
    await r.send()
    system, search = r.model.received[0].system, await r.sdk.get_agent("search")
    assert system.sections[0] == (await r.sdk.get_agent("ask")).prompt
    assert system.sections[-2].splitlines()[1:] == [f"- search: {search.description}"]
    assert isinstance((await r.results())[0], ToolFailure)
    with pytest.raises(ConfigurationError, match="ask, search"):
        await r.send(agent="code")


async def test_compaction_is_not_offered_for_delegation(rig, repo):
    r = rig("Hi.", tools=[AgentTool()], session={"workspace": repo})
    await r.send()
    listed = r.model.received[0].system.sections[-2].splitlines()[1:]
    assert len(listed) == 12
    assert not [line for line in listed if line.startswith("- compaction")]


async def test_a_link_to_a_secret_does_not_put_it_in_the_prompt(rig, repo):
    write(repo / ".env", "KEY=hunter2")
    (repo / "AGENTS.md").symlink_to(".env")
    r = rig("Hi.", session={"workspace": repo})
    await r.send()
    assert "hunter2" not in r.model.received[0].system.text


async def test_a_plain_run_reads_no_file_for_its_prompt(rig, monkeypatch):
    r = rig("One.", "Two.")
    await r.send()
    monkeypatch.delattr(asyncio, "to_thread")
    assert (await r.send()).text == "Two."
    assert r.model.received[1].system.sections == ()


def test_the_prompt_is_ordered_and_the_same_in_every_process(repo, own_home):
    write(repo / "AGENTS.md", "Use tabs.")
    for name in "dbca":
        write(repo / name / "AGENTS.md", name)
        write(repo / ".agents/skills" / name / "SKILL.md", f"---\ndescription: Skill {name}.\n---")
        write(own_home / f"agents/{name}.md", f"---\ndescription: Agent {name}.\n---")
    program = """
from runably_sdk import Agent, AgentTool, MockLlmClient, SkillTool
model = MockLlmClient.from_turns("Hi.")
Agent(model, tools=[AgentTool(), SkillTool()], workspace=".").prompt_sync("Hello.")
print(model.received[0].system.text)
"""
    [text] = {
        subprocess.check_output(
            [sys.executable, "-c", program], cwd=repo, env=os.environ | {"PYTHONHASHSEED": seed}
        ).decode()
        for seed in "12"
    }
    landmarks = ["software engineer", "The workspace is", "Use tabs.", "'a/AGENTS.md'"]
    landmarks += ["'d/AGENTS.md'", "Skill a.", "Skill d.", "Agent a.", "Agent d."]
    assert sorted(landmarks, key=text.index) == landmarks
