"""Rules bind every tool, by every name, and whether or not their repository is trusted."""

import subprocess

import pytest

from runably_sdk import (
    AgentDefinition,
    Answer,
    ConfigurationError,
    MockLlmClient,
    PermissionRules,
    Provider,
    Remember,
    RunablySDK,
    ToolPolicy,
    Turn,
    default_tools,
    tool,
)

SETTINGS = ".runably/settings.toml"


class Bench:
    """A runtime with the built-in tools, whose model makes the calls that a test gives it."""

    def __init__(self, folder, **rules):
        self.folder, self.model = folder, MockLlmClient(default="Done.")
        builder = RunablySDK.builder().with_model(self.model).with_toolsets(default_tools())
        self.sdk = builder.with_rules(PermissionRules(**rules)).build()

    def put(self, name, text="marked"):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    async def call(self, name, arguments, *more, session=None, mode="default", **options):
        turn = Turn().tool_call(name, arguments)
        for each in more:
            turn = turn.tool_call(*each)
        self.session = session or await self.sdk.create_session(self.folder, mode=mode)
        model = MockLlmClient.from_turns(turn, "Done.")
        self.run = await self.sdk.send(self.session, "Go.", model=model, **options)
        if self.run.waits or self.run.error:
            return "asks" if self.run.waits else self.run.error.message
        return model.received[-1].messages[-1].calls[-1].result.text

    async def allow(self, remember=None, **options):
        answers = [Answer.allow(wait.id, remember=remember) for wait in self.run.waits]
        return await self.sdk.resume(self.run.conversation, answers, model=self.model, **options)


@pytest.fixture
async def bench(tmp_path):
    made = []

    def make(**rules):
        made.append(Bench(tmp_path.resolve(), **rules))
        return made[-1]

    yield make
    for each in made:
        await each.sdk.close()


def refund() -> str:
    return "paid"


async def test_a_limit_binds_the_tool_that_it_names(bench):
    b = bench(deny=["custom(Ref*)", "custom(list)"], ask=["custom(todo)"])
    assert "custom(Ref*) forbids" in await b.call("refund", {}, tools=[refund], mode="bypass")
    assert "custom(list) forbids" in await b.call("list", {})
    b = bench(ask=["custom(*)"])
    assert await b.call("list", {}) != "asks"
    assert await b.call("refund", {}, tools=[refund]) == "asks"
    assert (await b.allow(tools=[refund])).text == "Done."


async def test_a_remembered_approval_does_not_cover_another_tool_of_that_name(bench):
    def wire() -> str:
        return "wired"

    b = bench()
    first, second = ([tool(each, name="pay", approval=True)] for each in (refund, wire))
    assert await b.call("pay", {}, tools=first) == "asks"
    await b.allow(Remember.SESSION, tools=first)
    assert await b.call("pay", {}, tools=second, session=b.session) == "asks"
    assert await b.call("pay", {}, tools=first, session=b.session) == "paid"
    [grant] = await b.sdk.list_grants(b.session.id)
    await b.sdk.revoke_grant(b.session.id, grant)
    assert await b.call("pay", {}, tools=first, session=b.session) == "asks"


async def test_an_offered_rule_can_be_kept_for_the_project_and_revoked(bench):
    b = bench()
    assert await b.call("bash", {"command": "echo one"}) == "asks"
    project, rules = b.session.workspace, b.run.waits[0].request.rules
    await b.sdk.remember_rules(project, rules)
    assert await b.sdk.list_rules(project) == ["command(echo)"]
    assert "two" in await b.call("bash", {"command": "ls | wc -l && echo two"})
    await b.sdk.revoke_rule(project, "command(echo)")
    assert await b.call("bash", {"command": "echo one"}) == "asks"


async def test_all_edits_can_be_allowed_for_a_session(bench):
    b = bench()
    first, second, guarded = ({"path": name, "content": ""} for name in ("a", "b/c", ".env"))
    assert await b.call("write", first) == "asks"
    await b.sdk.remember_rules(b.session.id, b.run.waits[0].request.rules)
    assert await b.call("write", second, session=b.session) != "asks"
    assert await b.call("write", guarded, session=b.session) == "asks"
    assert await b.call("write", first) == "asks"


@pytest.mark.parametrize(
    ("policy", "cure"),
    [
        (ToolPolicy(deny=("refnud",)), "Did you mean 'refund'"),
        (ToolPolicy(deny=("Bash",)), "Did you mean 'bash'"),
        (ToolPolicy(allow=("raed",)), "Did you mean 'read'"),
        (ToolPolicy(deny=("shell",)), "The tools are agent, ask_user, bash"),
        (ToolPolicy(allow=("read", "pay_back")), "'pay_back', which is no tool"),
    ],
)
async def test_a_misspelt_name_in_a_tool_policy_is_an_error(bench, policy, cure):
    b = bench()
    with pytest.raises(ConfigurationError, match=cure):
        await b.call("refund", {}, tools=[refund], agent=AgentDefinition("a", tools=policy))
    absent = ToolPolicy(allow=("refund", "mcp_search"), deny=("lsp_hover", "mcp__db__drop"))
    assert (
        await b.call("refund", {}, tools=[refund], agent=AgentDefinition("a", tools=absent))
        == "paid"
    )


@pytest.mark.parametrize("tool", ["read", "write", "bash"])
async def test_a_limit_holds_for_each_name_on_the_way_to_a_file(bench, tool):
    b = bench(deny=["read(*.secret)"])
    b.put("values")
    (b.folder / "db.secret").symlink_to("values")
    (b.folder / "alias").symlink_to("db.secret")
    for name in ("db.secret", "alias"):
        arguments = {"read": {"path": name}, "write": {"path": name, "content": ""}}
        told = await b.call(tool, arguments.get(tool, {"command": f"cat {name}"}), mode="bypass")
        assert "read(*.secret) forbids" in told


async def test_a_repositorys_limits_need_no_trust_and_outlast_it(bench):
    b = bench()
    b.put("private/a")
    b.put(SETTINGS, '[permissions]\nallow = ["command(echo)"]\ndeny = ["read(private)"]\n')

    async def fates():
        denied = "forbids" in await b.call("read", {"path": "private/a"})
        return denied, await b.call("bash", {"command": "echo a"}) == "asks"

    assert await fates() == (True, True)
    await b.sdk.trust(b.folder)
    assert await fates() == (True, False)
    b.put(".runably/agents/new.md")
    assert await fates() == (True, True)
    assert await b.call("bash", {"command": f"rm {SETTINGS}"}, mode="bypass") == "asks"


@pytest.mark.parametrize(
    ("text", "why"),
    [("[permissions", "valid TOML"), ("#" * 300_000, "256 KiB")],
    ids=["cut", "large"],
)
async def test_limits_that_cannot_be_read_stop_the_run(bench, text, why):
    b = bench()
    b.put(SETTINGS, text)
    assert why in await b.call("list", {})


async def test_a_read_only_agent_runs_the_commands_that_only_look(bench):
    b, agent = bench(allow=["command(*)"]), AgentDefinition("a", tools=ToolPolicy(read_only=True))
    b.put("a.txt")
    assert "marked" in await b.call("bash", {"command": "cat a.txt | head"}, agent=agent)
    for command in ("rm a.txt", "cat a.txt > b", "sed -i 1d a.txt", "cat $(rm a.txt)", "make"):
        assert "Only read-only" in await b.call("bash", {"command": command}, agent=agent)
    assert [path.read_text() for path in b.folder.glob("*.txt")] == ["marked"]


def committed(folder):
    line = "git init -q; git add .; git -c user.name=T -c user.email=t@example.com commit -qm First"
    subprocess.run(line, shell=True, cwd=folder, check=True)


@pytest.mark.parametrize("agent", ["plan", "review"])
async def test_plan_and_review_read_the_diff_of_a_trusted_workspace(bench, agent):
    b = bench()
    b.put("a.txt", "old\n")
    committed(b.folder)
    b.put("a.txt", "new\n")
    assert await b.call("bash", {"command": "git diff"}, agent=agent) == "asks"
    await b.sdk.trust(b.folder)
    assert "-old\n+new" in await b.call("bash", {"command": "git diff"}, agent=agent)


async def test_a_command_gets_no_key_of_a_provider_that_the_host_added(bench, monkeypatch):
    monkeypatch.setenv("SHOP_MODELS", "marked")
    b, call = bench(), {"command": "printenv SHOP_MODELS"}
    assert "marked" in await b.call("bash", call, mode="bypass")
    RunablySDK.builder().with_provider(Provider("shop", key_variables=("SHOP_MODELS",)))
    assert "marked" not in await b.call("bash", call, mode="bypass")


async def test_a_command_is_judged_by_the_files_as_they_are_at_its_turn(bench):
    b = bench(allow=["command(sh)"])
    b.put(".env")
    b.put("link.sh", "ln -s .env later")
    assert (
        await b.call("bash", {"command": "sh link.sh"}, ("bash", {"command": "cat later"}))
        == "asks"
    )
    assert [wait.arguments["command"] for wait in b.run.waits] == ["cat later"]


@pytest.mark.parametrize(
    ("tool", "names"),
    [
        ("read", ".env~ .env.bak .dev.vars a/secrets.yaml prod.tfvars terraform.tfstate.backup"),
        ("read", ".kube/config .docker/config.json .config/gh/hosts.yml .zsh_history kubeconfig"),
        (
            "write",
            ".bashrc .zshenv .config/fish/config.fish .gitconfig .husky/pre-push lefthook.yml",
        ),
    ],
)
async def test_the_usual_credentials_and_start_up_files_ask(bench, tool, names):
    b, more = bench(), {"content": ""} if tool == "write" else {}
    for name in names.split():
        assert await b.call(tool, {"path": name, **more}, mode="accept-edits") == "asks", name
    for name in ("secrets.py", "credentials/models.py", ".dev.vars.example", "profile.py"):
        assert await b.call(tool, {"path": name, **more}, mode="accept-edits") != "asks", name
