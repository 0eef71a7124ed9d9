"""Workspaces, sessions and conversations, and what a conversation remembers."""

import os

import pytest

from runably_sdk import (
    Ability,
    AgentDefinition,
    ConfigurationError,
    InvalidInputError,
    MockCatalog,
    MockLlmClient,
    ModelInfo,
    ModelRef,
    ModelSettings,
    NotFoundError,
    PermissionMode,
    RunablySDK,
)


@pytest.fixture
def sdk():
    return RunablySDK.builder().build()


async def test_a_folder_has_one_workspace_however_it_is_reached(sdk, tmp_path):
    (tmp_path / "repo").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "repo")
    workspace = await sdk.open_workspace(tmp_path / "repo")
    assert await sdk.open_workspace(f"{tmp_path}/link/../link") == workspace
    renamed = await sdk.rename_workspace(workspace.id, "Mine")
    assert (renamed.name, await sdk.get_workspace(workspace.id)) == ("Mine", renamed)
    assert await sdk.list_workspaces() == [renamed]
    session = await sdk.create_session(tmp_path / "link")
    await sdk.delete_workspace(workspace.id)
    assert await sdk.list_workspaces() == []
    with pytest.raises(NotFoundError):
        await sdk.get_session(session.id)


@pytest.mark.parametrize("folder", ["missing", ""])
async def test_a_workspace_must_be_a_folder(sdk, folder):
    with pytest.raises(InvalidInputError, match="not a folder"):
        await sdk.create_session(folder)


async def test_a_folder_whose_name_cannot_be_stored_is_refused(sdk, tmp_path):
    (folder := tmp_path / os.fsdecode(b"caf\xe9")).mkdir()
    with pytest.raises(InvalidInputError, match="not valid Unicode"):
        await sdk.open_workspace(folder)


async def test_sessions_need_no_model(sdk):
    mine = await sdk.create_session(name="first", metadata={"owner": "a"})
    other = await sdk.create_session(metadata={"owner": "b"})
    assert await sdk.list_sessions(metadata={"owner": "a"}) == [mine]
    assert await sdk.list_sessions(after=mine.id, limit=1) == [other]
    await sdk.update_session(mine, mode=PermissionMode.BYPASS)
    updated = await sdk.get_session(mine.id)
    assert (updated.name, updated.mode) == ("first", PermissionMode.BYPASS)
    await sdk.delete_session(mine)
    assert await sdk.list_sessions() == [other]


@pytest.mark.parametrize("wrong", [{"mode": "yolo"}, {"metadata": {"owner": 7}}, {"on_ask": "no"}])
async def test_a_session_that_could_not_be_read_back_is_refused(sdk, wrong):
    with pytest.raises(InvalidInputError, match=next(iter(wrong))):
        await sdk.create_session(**wrong)


async def test_a_conversation_stays_in_its_session(rig):
    r = rig("Hi.")
    await r.send()
    other = await r.sdk.create_session()
    with pytest.raises(InvalidInputError, match="another session"):
        await r.sdk.send(other, "Mine now.", conversation=r.conversation)
    assert await r.sdk.list_conversations(other) == []
    await r.sdk.delete_conversation(r.conversation)
    assert await r.sdk.list_conversations(r.session) == []


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({}, "No model was given"),
        ({"model": "groq/m"}, r"groq/m\. Add `\.with_provider\('groq'\)`"),
        ({"agent": "coder"}, "The agents are: code"),
    ],
)
async def test_what_is_not_set_up_is_raised_before_anything_is_stored(sdk, options, advice):
    with pytest.raises(ConfigurationError, match=advice):
        await sdk.send(await sdk.create_session(), "Hello.", **options)
    assert await sdk.list_conversations() == []


class Naming:
    async def resolve(self, model, credential):
        return MockLlmClient(default=model.name)


@pytest.mark.parametrize(
    ("abilities", "chosen", "sent"),
    [({Ability.REASONING}, "low", "high"), (None, None, "high"), (set(), None, None)],
)
async def test_an_agents_effort_beats_the_default_unless_the_model_cannot_reason(
    rig, abilities, chosen, sent
):
    class Same:
        async def resolve(self, model, credential):
            return r.model

    catalog = MockCatalog(ModelInfo(ModelRef("p", "m"), abilities=abilities))
    config = {"settings": ModelSettings(reasoning_effort=chosen)}
    r = rig("Hi.", resolver=Same(), catalog=catalog, config=config)
    await r.send(agent="smart", model="p/m")
    assert r.model.received[0].settings.reasoning_effort == sent


async def test_a_conversation_remembers_its_agent_and_model(rig):
    r = rig(resolver=Naming(), agents=AgentDefinition("bound", model="p/its-own"))
    choices = [{"model": "p/a"}, {}, {"agent": "bound"}, {"model": "p/b"}, {"agent": "bound"}, {}]
    answers = [(await r.send(**choice)).text for choice in choices]
    assert answers == ["a", "a", "its-own", "b", "b", "b"]
    stored = await r.sdk.get_conversation(r.conversation)
    assert (stored.agent, stored.model) == ("bound", ModelRef("p", "b"))
