import asyncio
import subprocess
import sys

import pytest
from agents_support import SESSION, SHIPPED, catalog_of, markdown
from msgspec.structs import replace

from runably_models import (
    AgentDefinition,
    ConfigurationError,
    InvalidInputError,
    NotFoundError,
    Session,
    ToolPolicy,
)
from runably_storage_memory import MemoryStorage

READERS = ["plan", "ask", "explore", "compaction", "search", "fetch", "review", "advisor"]
WRITERS = ["code", "general", "worker", "smart", "pilot"]


async def test_thirteen_agents_ship_each_with_words_of_its_own(tmp_path):
    agents = await catalog_of(tmp_path / "absent").list()
    assert sorted(agent.id for agent in agents) == sorted(READERS + WRITERS)
    assert len({agent.prompt.splitlines()[0] for agent in agents}) == 13
    assert len({agent.description for agent in agents}) == 13
    assert {name for agent in agents for name in agent.delegates or ()} <= set(SHIPPED)


@pytest.mark.parametrize("name", SHIPPED)
def test_only_writers_are_offered_tools_that_change_things(name):
    tools, writes = SHIPPED[name].tools, name in WRITERS
    assert tools.read_only is not writes
    assert {tools.offers(tool) for tool in ("write", "edit", "job_stop")} == {writes}


async def test_compaction_has_no_tools_and_is_not_for_sessions(tmp_path):
    catalog = catalog_of(tmp_path)
    assert (await catalog.get("compaction")).tools.allow == ()
    assert set(await catalog.visible(SESSION, {})) == set(SHIPPED) - {"compaction"}


async def test_each_layer_goes_over_the_one_before(tmp_path):
    hosts = AgentDefinition("code", "host", "host", "host/m", delegates=("ask",))
    catalog = catalog_of(tmp_path, hosts)
    await catalog.save(replace(hosts, prompt="saved", description="saved", model="saved/m"))
    (tmp_path / "code.md").write_text(markdown("description: user", prompt="user"))
    trusted = {".runably/agents/code.md": markdown("name: code", prompt="repository").encode()}

    assert await catalog.get("code") == replace(
        hosts, prompt="user", description="user", model="saved/m"
    )
    assert (await catalog.visible(SESSION, trusted))["code"] == replace(
        hosts, prompt="repository", description="user", model="saved/m"
    )


@pytest.mark.parametrize(
    ("workspace", "narrowed", "default", "visible"),
    [
        ("w", ("review", "code", "unknown"), "code", ["code", "review"]),
        ("w", ("review", "ask"), "review", ["ask", "review"]),
        (None, ("ask",), "ask", ["ask"]),
        (None, (), "code", []),
    ],
)
async def test_a_narrowed_session_never_gets_another_agent(
    tmp_path, workspace, narrowed, default, visible
):
    catalog, session = catalog_of(tmp_path), Session("s", workspace, agents=narrowed)
    assert catalog.default_for(session) == default
    assert list(await catalog.visible(session, {})) == visible


def test_the_default_depends_on_the_workspace(tmp_path):
    assert catalog_of(tmp_path).default_for(SESSION) == "code"
    assert catalog_of(tmp_path).default_for(Session("s")) == AgentDefinition("assistant")


async def test_an_upgrade_keeps_edits_and_brings_the_rest(tmp_path):
    store, old = MemoryStorage(), AgentDefinition("a", "old", "old", "p/old", delegates=())
    edited = replace(old, description="mine", model=None, tools=ToolPolicy(deny=("fetch",)))
    await catalog_of(tmp_path, old, store=store).save(edited)

    new = AgentDefinition("a", "new", "new", "p/new", ToolPolicy(read_only=True), ("ask",))
    upgraded = catalog_of(tmp_path, new, store=store)
    assert await upgraded.get("a") == replace(
        new, description="mine", model=None, tools=ToolPolicy(deny=("fetch",), read_only=True)
    )
    await upgraded.reset("a")
    assert await upgraded.get("a") == new


async def test_an_edit_keeps_its_restrictions_when_the_original_is_withdrawn(tmp_path):
    store, original = MemoryStorage(), AgentDefinition("a", tools=ToolPolicy(read_only=True))
    await catalog_of(tmp_path, original, store=store).save(replace(original, prompt="mine"))
    assert await catalog_of(tmp_path, store=store).get("a") == replace(original, prompt="mine")


async def test_a_users_own_agent_takes_nothing_from_a_later_namesake(tmp_path):
    store, mine = MemoryStorage(), AgentDefinition("a", "mine")
    await catalog_of(tmp_path, store=store).save(mine)
    namesake = AgentDefinition("a", "theirs", "theirs", "p/m")
    assert await catalog_of(tmp_path, namesake, store=store).get("a") == mine


async def test_reset_restores_a_built_in_and_deletes_any_other(tmp_path):
    catalog = catalog_of(tmp_path)
    await catalog.save(replace(SHIPPED["plan"], prompt="mine"))
    await catalog.save(AgentDefinition("mine"))
    for name in ("plan", "plan", "mine"):
        await catalog.reset(name)
    assert await catalog.list() == list(SHIPPED.values())
    for missing in (catalog.get, catalog.reset):
        with pytest.raises(NotFoundError, match="no agent 'mine'"):
            await missing("mine")


class Interleaving(MemoryStorage):
    async def get_record(self, namespace, key):
        record = await super().get_record(namespace, key)
        await asyncio.sleep(0.01)
        return record


async def test_writers_that_race_all_succeed(tmp_path):
    catalog = catalog_of(tmp_path, store=Interleaving())
    versions = [replace(SHIPPED["code"], prompt=str(number)) for number in range(5)]
    await asyncio.gather(*map(catalog.save, versions))
    assert await catalog.get("code") in versions
    await asyncio.gather(*(catalog.reset("code") for _ in versions))
    assert await catalog.get("code") == SHIPPED["code"]


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        (AgentDefinition(""), "one word"),
        (AgentDefinition("two words"), "one word"),
        (AgentDefinition("a", model="sonnet"), "PROVIDER/MODEL"),
        (AgentDefinition("a", tools=ToolPolicy(deny="bash")), r"tools\.deny"),
    ],
)
async def test_what_could_not_be_used_is_not_saved(tmp_path, agent, cause):
    catalog = catalog_of(tmp_path)
    with pytest.raises(InvalidInputError, match=cause):
        await catalog.save(agent)
    assert await catalog.list() == list(SHIPPED.values())


async def test_a_change_that_a_file_would_hide_is_refused(tmp_path):
    catalog = catalog_of(tmp_path, files={"code.md": markdown("model: p/m")})
    for change in (catalog.save(SHIPPED["code"]), catalog.reset("code")):
        with pytest.raises(InvalidInputError, match=r"code\.md\. Edit or delete that file"):
            await change


@pytest.mark.parametrize("value", [b"{", b'{"agent": {"id": "code"}, "edited": ["sandboxed"]}'])
async def test_an_edit_that_cannot_be_read_withholds_its_agent_until_a_reset(tmp_path, value):
    store = MemoryStorage()
    await store.put_record("agents", "code", value, expected=0)
    catalog = catalog_of(tmp_path, store=store)
    assert "code" not in await catalog.visible(SESSION, {})
    with pytest.raises(ConfigurationError, match=r"saved agent 'code'.*reset the agent"):
        await catalog.get("code")
    await catalog.reset("code")
    assert await catalog.get("code") == SHIPPED["code"]


def test_yaml_is_not_imported_when_there_is_no_file(tmp_path):
    program = """
import asyncio, pathlib, sys, runably_agents, runably_storage_memory as memory
catalog = runably_agents.AgentCatalog((), memory.MemoryStorage(), pathlib.Path())
print(len(asyncio.run(catalog.list())), "yaml" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert output == "13 False\n"
