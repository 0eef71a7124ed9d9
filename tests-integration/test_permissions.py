"""Who decides whether a call runs."""

import pytest
from harness import Probe, allow_all, calls

from runably_sdk import (
    AbortReason,
    AgentDefinition,
    Allow,
    AllowAll,
    Answer,
    Ask,
    Command,
    Custom,
    Deny,
    ErrorKind,
    ExitReason,
    ForceReject,
    InvalidInputError,
    PermissionMode,
    ReadPath,
    Remember,
    ToolPolicy,
    WritePath,
    tool,
)


class Decide(AllowAll):
    def __init__(self, decide):
        self.decide = decide

    async def check(self, request):
        return self.decide(request)


async def fate(r, probe):
    run = await r.send()
    return "asks" if run.waits else "runs" if probe.invocations else "denied"


@pytest.mark.parametrize(
    ("resource", "expected"),
    [
        (lambda root: ReadPath(f"{root}/a"), "runs runs runs runs"),
        (lambda root: ReadPath(f"{root}-sibling/a"), "asks asks asks runs"),
        (lambda root: ReadPath(f"{root}/../a"), "asks asks asks runs"),
        (lambda root: WritePath(f"{root}/a"), "asks runs denied runs"),
        (lambda root: WritePath(f"{root}/.GIT/config"), "asks asks denied runs"),
        (lambda root: WritePath("/elsewhere"), "asks asks denied runs"),
        (lambda root: Command("make"), "asks asks denied runs"),
        (lambda root: Command("ls"), "runs runs runs runs"),
        (lambda root: Command("ls .."), "asks asks asks runs"),
        (lambda root: Custom("pay", always_ask=True), "asks asks denied asks"),
        (lambda root: None, "runs runs denied runs"),
    ],
)
async def test_each_mode(rig, tmp_path, resource, expected):
    resource, fates = resource(tmp_path.resolve()), []
    for mode in PermissionMode:
        probe = Probe("do", resource=resource, read_only=isinstance(resource, ReadPath))
        r = rig(calls("do"), "Done.", tools=[probe], session={"workspace": tmp_path, "mode": mode})
        fates.append(await fate(r, probe))
    assert fates == expected.split()


async def test_a_call_may_reveal_the_workspace_and_what_it_was_allowed(rig, tmp_path):
    root = tmp_path.resolve() / "repo"
    root.mkdir()
    look = Probe("look", read_only=True, resource=ReadPath(f"{root}-docs"))
    r = rig(calls("look"), "Done.", tools=[look], session={"workspace": root})
    await r.resume(allow_all(await r.send()))
    paths = [root / "a", root.with_name("repo-docs") / "a", root.parent / "a"]
    assert [look.contexts[0].may_read(path) for path in paths] == [True, True, False]


async def test_a_function_runs_unless_it_is_marked_for_approval(rig):
    def plain() -> str:
        return "ran"

    @tool(approval=True)
    def marked() -> str:
        return "ran"

    r = rig(calls("plain", "marked"), tools=[plain, marked], session={"mode": "bypass"})
    assert [wait.tool for wait in (await r.send()).waits] == ["marked"]
    assert (await r.results())[0].text == "ran"


async def test_an_unattended_session_never_pauses_for_permission(rig):
    do = Probe("do", resource=Custom("do"))
    r = rig(calls("do"), "I could not.", tools=[do], session={"on_ask": "deny"})
    assert await fate(r, do) == "denied"


@pytest.mark.parametrize(
    ("policy", "offered"),
    [
        (ToolPolicy(deny=("do",)), ["look"]),
        (ToolPolicy(allow=("look",)), ["look"]),
        (ToolPolicy(allow=("do",), deny=("do",)), []),
        (ToolPolicy(read_only=True), ["do", "look"]),
    ],
)
async def test_an_agents_policy_holds_whatever_the_port_says(rig, policy, offered):
    do, look = Probe("do"), Probe("look", read_only=True)
    r = rig(calls("do"), "Done.", tools=[do, look], permissions=AllowAll())
    await r.send(agent=AgentDefinition("narrow", tools=policy))
    assert [spec.name for spec in r.model.received[0].tools] == offered
    assert (await r.results())[0].reason is AbortReason.DENIED
    assert do.invocations == []


async def test_a_tool_that_needs_a_workspace_is_hidden_without_one(rig):
    do = Probe("do")
    do.requires_workspace_root = True
    r = rig(calls("do"), "Done.", tools=[do])
    assert await fate(r, do) == "denied"
    assert r.model.received[0].tools == []
    assert "needs a workspace" in (await r.results())[0].text


async def test_a_denial_gives_the_model_feedback(rig):
    r = rig(calls("do"), "Fine.", tools=[Probe("do")], permissions=Decide(lambda _: Deny("Ask.")))
    assert (await r.send()).text == "Fine."
    assert (await r.results())[0].text.endswith("did not run. Ask.")


async def test_rewritten_arguments_are_checked_and_classified_as_rewritten(rig):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    do = Probe("do", schema=schema)
    do.is_read_only = lambda arguments: arguments["n"] != 30
    rewrites = {1: 10, 2: "twenty", 3: 30}
    port = Decide(lambda request: Allow({"n": rewrites[request.arguments["n"]]}))
    turn = calls(*(("do", {"n": n}) for n in rewrites))
    r = rig(turn, "Done.", tools=[do], permissions=port, session={"mode": "read-only"})
    await r.send()
    assert do.invocations == [{"n": 10}]
    _, misfit, effectful = await r.results()
    assert "not of type" in misfit.text
    assert effectful.reason is AbortReason.DENIED


async def test_a_forced_rejection_ends_the_run_at_the_end_of_the_turn(rig):
    decisions = {1: Allow(), 2: ForceReject("Never."), 3: Allow(), 4: Ask()}
    do = Probe("do")
    turn = calls(*(("do", {"n": n}) for n in decisions)).text("That is all.")
    r = rig(turn, tools=[do], permissions=Decide(lambda request: decisions[request.arguments["n"]]))
    run = await r.send()
    assert (run.exit, run.error.kind, run.waits) == (ExitReason.ERROR, ErrorKind.REJECTED, ())
    assert run.partial_text == "That is all."
    assert do.invocations == [{"n": 1}]


@pytest.mark.parametrize("decide", [lambda _: None, lambda _: 1 / 0])
async def test_a_broken_port_allows_nothing(rig, decide):
    do = Probe("do")
    r = rig(calls("do"), "Done.", tools=[do], permissions=Decide(decide))
    assert await fate(r, do) == "denied"


@pytest.mark.parametrize(
    ("scope", "asks_elsewhere"), [(Remember.SESSION, True), (Remember.WORKSPACE, False)]
)
async def test_an_approval_can_be_remembered(rig, tmp_path, scope, asks_elsewhere):
    run_command = Probe("run", resource=lambda arguments: Command(arguments["c"]))
    make, rm = calls(("run", {"c": "make"})), calls(("run", {"c": "rm"}))
    r = rig(make, make, rm, make, "Done.", tools=[run_command], session={"workspace": tmp_path})
    [wait] = (await r.send()).waits
    [wait] = (await r.resume([Answer.allow(wait.id, remember=scope)])).waits
    assert (wait.arguments, len(run_command.invocations)) == ({"c": "rm"}, 2)
    elsewhere = await r.sdk.send(await r.sdk.create_session(tmp_path), "Go.")
    assert bool(elsewhere.waits) == asks_elsewhere


async def test_remembered_approvals_go_with_their_workspace(rig, tmp_path):
    do = Probe("do", resource=Custom("do"))
    r = rig(calls("do"), "Done.", calls("do"), tools=[do], session={"workspace": tmp_path})
    [wait] = (await r.send()).waits
    await r.resume([Answer.allow(wait.id, remember=Remember.WORKSPACE)])
    await r.sdk.delete_workspace(r.session.workspace)
    assert (await r.sdk.send(await r.sdk.create_session(tmp_path), "Go.")).waits


@pytest.mark.parametrize(("resource", "why"), [(None, "resource"), (Custom("do"), "no workspace")])
async def test_what_cannot_be_remembered_is_refused(rig, resource, why):
    port = Decide(lambda _: Ask())
    r = rig(calls("do"), tools=[Probe("do", resource=resource)], permissions=port)
    [wait] = (await r.send()).waits
    with pytest.raises(InvalidInputError, match=why):
        await r.resume([Answer.allow(wait.id, remember=Remember.WORKSPACE)])
