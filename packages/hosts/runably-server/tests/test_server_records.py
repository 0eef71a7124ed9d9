"""What is stored: sessions, conversations, workspaces and agents."""

from server_support import call, refused
from server_support import server as server
from server_support import servers as servers


async def test_sessions_are_made_found_changed_and_deleted(server):
    made = await server("create_session", name="a", metadata={"owner": "x"}, agents=["code"])
    assert await server("get_session", session=made["id"]) == made
    assert await server("list_sessions", metadata={"owner": "x"}) == {"sessions": [made]}
    assert await server("list_sessions", after=server.session, limit=1) == {"sessions": [made]}
    changes = {"mode": "read-only", "on_ask": "deny"}
    assert await server("update_session", session=made["id"], **changes) == (
        made | changes | {"mode_is_set": True}
    )
    assert await server("delete_session", session=made["id"]) == {}
    with refused("not_found", made["id"]):
        await server("get_session", session=made["id"])


async def test_conversations_are_named_forked_and_deleted(server):
    model = server.model("Hi.")
    await server.send(model=model, conversation="c", agent_definition={"id": "mine"})
    renamed = await server("rename_conversation", conversation="c", name="First")
    assert (renamed["name"], renamed["agent"], renamed["model"]) == ("First", "mine", model)
    assert await server("get_conversation", conversation="c") == renamed

    prompt, _ = (await server("state", conversation="c"))["messages"]
    fork = await server("fork", conversation="c", at=prompt["id"])
    (copied,) = (await server("state", conversation=fork["id"]))["messages"]
    assert copied["parts"] == prompt["parts"]
    await server("delete_conversation", conversation="c")
    assert await server("list_conversations", session=server.session) == {"conversations": [fork]}


async def test_an_approved_write_is_remembered_and_undone(server, tmp_path):
    (project := tmp_path / "project").mkdir()
    session = await server("create_session", folder=str(project))
    turns = [call("write", path="new.txt", content="Hi")], "Written."
    (wait,) = (await server.send(*turns, session=session["id"], conversation="c"))["waits"]
    answer = {"wait": wait["id"], "verdict": "allow", "remember": "session"}
    await server("resume", conversation="c", answers=[answer])

    (grant,) = (await server("list_grants", owner=session["id"]))["grants"]
    await server("revoke_grant", owner=session["id"], resource=grant)
    assert await server("list_grants", owner=session["id"]) == {"grants": []}

    prompt = (await server("state", conversation="c"))["messages"][0]["id"]
    (file := project.resolve() / "new.txt").write_text("Someone else's")
    with refused("undo_conflict"):
        await server("undo", conversation="c", to=prompt)
    file.write_text("Hi")
    assert (await server("undo", conversation="c", to=prompt))["removed"] == [str(file)]
    assert not file.exists()
    assert (await server("redo", conversation="c"))["restored"] == [str(file)]
    (workspace,) = (await server("list_workspaces"))["workspaces"]
    assert workspace["id"] == session["workspace"]


async def test_agents_come_from_the_store_and_from_a_trusted_folder(server, tmp_path):
    async def known(**params):
        return {agent["id"] for agent in (await server("list_agents", **params))["agents"]}

    agent = {"id": "mine", "prompt": "Be brief.", "tools": {"read_only": True}}
    await server("save_agent", agent=agent)
    assert await server("get_agent", agent="mine") == agent
    await server("reset_agent", agent="mine")
    assert "mine" not in await known()

    (agents := tmp_path / "project/.runably/agents").mkdir(parents=True)
    (agents / "local.md").write_text("---\ndescription: Local.\n---\nBe local.")
    folder = str(tmp_path / "project")
    await server("trust", folder=folder)
    assert "local" in await known(folder=folder)
    await server("distrust", folder=folder)
    assert (await server("trust_status", folder=folder))["state"] == "untrusted"


async def test_with_no_workspace_an_agent_gets_no_tool_that_it_did_not_name(server):
    turns = [call("todo", items=[])], "Done."
    for policy, outcome in (({}, "no tool named"), ({"allow": ["todo"]}, "list is empty")):
        sending = server.send(*turns, agent_definition={"id": "bot", "tools": policy})
        await sending
        assert outcome in sending.results[0]["text"]
