import os

import pytest
from agents_support import SESSION, SHIPPED, catalog_of, markdown
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from runably_agents._markdown import BadFile, parse
from runably_models import AgentDefinition, ToolPolicy

SHELL = ("bash", "job_output", "job_stop")
CLEAN = """\
---
name: doc-writer
description: Writes docs.
model: groq/llama
tools: read, search
deny: fetch
read_only: true
delegates: [ask]
---
Write well.

---
Be brief.
"""
WRITER = AgentDefinition(
    "doc-writer",
    "Write well.\n\n---\nBe brief.",
    "Writes docs.",
    "groq/llama",
    ToolPolicy(allow=("read", "search"), deny=("fetch",), read_only=True),
    ("ask",),
)


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("", ""),
        ("\n", "\r\n"),
        ("\n", "\r"),
        (": ", ":\xa0"),
        ("---\nname", "\ufeff\n---  \n\n# Mine\nname"),
        ("name: doc-writer", "Name: Doc Writer\ncolor: blue"),
        ("name: doc-writer", "name:"),
        ("Writes docs.", ">\n  Writes\n  docs."),
        ("tools: read, search", "allowed-tools:\n  - Read\n  - Grep"),
        ("read, search", "READ search  # Enough."),
        ("deny: fetch", "disallowedTools: [WebFetch]"),
        ("read_only: true", "Read-Only: Yes"),
        ("[ask]", "Ask"),
        ("read_only: true", "permissionMode: plan\nmemory: user\nmetadata:\n  a: [b]"),
        ("deny: fetch", "disallowedTools: WebFetch, NotebookEdit\npermissionMode: acceptEdits"),
        ("deny: fetch", "permission:\n  webfetch: deny\n  edit: allow"),
    ],
)
async def test_a_file_means_the_same_however_it_was_typed(tmp_path, clean, typed):
    catalog = catalog_of(tmp_path, files={"Doc-Writer.MD": CLEAN.replace(clean, typed)})
    assert await catalog.get("doc-writer") == WRITER
    assert await catalog.problems({}) == []


async def test_a_description_needs_no_quotes(tmp_path):
    prose = 'Use when: the user says "docs" 📚'
    catalog = catalog_of(tmp_path, files={"a.md": markdown(f"description: {prose}", "tools: []")})
    assert await catalog.get("a") == AgentDefinition(
        "a", "Do it.", prose, None, ToolPolicy(allow=())
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("tools: read\nBe careful.", "must start with front matter"),
        ("---\ntools: read\nBe careful.", "must start with front matter"),
        (markdown(), "lines of `key: value`"),
        (markdown("tools:read"), "lines of `key: value`"),
        (markdown("model: p/m", "tools: read: yes"), "line 3 is not valid YAML"),
        (markdown("description: Use when: x", "  tools: read"), "is not valid YAML"),
        (markdown("description: Reads. tools: read"), "line 2 is not valid YAML"),
        (markdown("description: >", "  Reads.", "  tools: read"), "runs on into a setting"),
        (markdown("tools: all"), "Remove the line for no limit"),
        (markdown("tools: \x01"), "not valid YAML"),
        (markdown('tools: "\\UFFFFFFFF"'), "not valid YAML"),
        (markdown("tools: " + "[" * 600), "not valid YAML"),
        (markdown("tool: read"), "'tool' is no setting"),
        (markdown("permissionMode: dontAsk"), "'permissionMode' is no setting"),
        (markdown("maxTurns: 3"), "may be a restriction"),
        (markdown("hooks:", "  PreToolUse:", "    - matcher: Bash"), "may be a restriction"),
        (markdown("permission:", "  bash: ask"), "may be a restriction"),
        (markdown("metadata:", "  tools: read"), "indented under `metadata`"),
        (markdown("tools: Bash(git:*)"), "not patterns"),
        (markdown("effort: lots"), "must be one of none"),
        (markdown("deny: bash", "disallowedTools: fetch"), "`deny` is set twice"),
        (markdown("tools:"), "`tools` is empty"),
        (markdown("tools: [[read]]"), "must be a list of names"),
        (markdown("[a]: b"), "line 2 is nested"),
        (markdown("deny: Bash(rm:*)"), "not patterns such as 'Bash(rm:*)'"),
        (markdown("deny: mcp__db__*"), "not patterns"),
        (markdown("deny: mcp__db"), "'mcp__db', which is no tool"),
        (markdown("deny: bsah"), "'bsah', which is no tool"),
        (markdown("read_only: mostly"), "must be true or false"),
        (markdown("description: [a, b]"), "must be text"),
        (markdown("model: sonnet/"), "PROVIDER/MODEL"),
        (markdown("name: ../x"), "its name '../x'"),
        (markdown("tools: read").encode("utf-16"), "Save it as UTF-8"),
        (markdown("description: " + "x" * 16_000), "over 16,000 characters"),
        (markdown("tools: read", prompt="x" * 100_000), "over 100,000 bytes"),
    ],
    ids=lambda value: ascii(value[:40]),
)
async def test_a_malformed_file_is_named_and_its_agent_withheld(tmp_path, caplog, content, cause):
    catalog = catalog_of(tmp_path, files={"code.md": content, "good.md": markdown("tools: read")})
    agents = await catalog.visible(SESSION, {})
    [problem] = await catalog.problems({})
    assert problem.startswith(f"Skipped {tmp_path / 'code.md'}: ")
    assert cause in problem
    assert caplog.messages == [problem]
    assert "code" not in agents
    assert "good" in agents


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
async def test_a_malformed_file_withholds_the_agent_that_it_names(tmp_path, encoding):
    content = markdown("name: 'Code'", "tools: [read").encode(encoding)
    catalog = catalog_of(tmp_path, files={"careful.md": content})
    later = {".runably/agents/code.md": markdown("model: p/m").encode()}
    assert "code" not in await catalog.visible(SESSION, later)


async def test_two_files_for_one_agent_are_both_left_out(tmp_path):
    files = {"a.md": markdown("name: x", "tools: read"), "b.md": markdown("name: X")}
    catalog = catalog_of(tmp_path, files=files)
    assert "x" not in await catalog.visible(SESSION, {})
    [problem] = await catalog.problems({})
    assert "a.md defines 'x' too" in problem


async def test_a_file_changes_only_what_it_sets(tmp_path):
    files = {"review.md": markdown("model: p/m", "deny: skill", prompt="")}
    shipped = SHIPPED["review"]
    assert await catalog_of(tmp_path, files=files).get("review") == replace(
        shipped, model="p/m", tools=replace(shipped.tools, deny=(*shipped.tools.deny, "skill"))
    )


async def test_a_denied_tool_comes_back_only_by_name(tmp_path):
    files = {"review.md": markdown("tools: read, Bash", "read_only: false")}
    tools = (await catalog_of(tmp_path, files=files).get("review")).tools
    assert (tools.allow, tools.read_only) == (("read", *SHELL), False)
    assert tools.offers("bash")
    assert "write" in tools.deny


async def test_names_reach_the_hosts_own_agents_and_tools(tmp_path):
    settings = "deny: refund, Search, search, mcp__db__drop", "delegates: billing", "model: inherit"
    host = AgentDefinition("Billing", "Bill.", model="p/m")
    catalog = catalog_of(
        tmp_path, host, tools=["Refund", "Search"], files={"billing.md": markdown(*settings)}
    )
    denied = ToolPolicy(deny=("Refund", "Search", "search", "mcp__db__drop"))
    assert await catalog.get("Billing") == AgentDefinition(
        "Billing", "Do it.", tools=denied, delegates=("Billing",)
    )


async def test_other_files_are_left_alone(tmp_path):
    names = ["README.md", ".#code.md", "code.md~", "notes.txt"]
    catalog = catalog_of(tmp_path, files=dict.fromkeys(names, "Not an agent."))
    trusted = {".runably/agents/README.md": b"", ".runably/notes.md": b"", ".mcp.json": b"{}"}
    assert await catalog.problems(trusted) == []


async def test_what_is_not_a_file_or_a_folder_is_reported(tmp_path):
    os.mkfifo(tmp_path / "code.md")
    assert await catalog_of(tmp_path).problems({}) == [
        f"Skipped {tmp_path / 'code.md'}: it is not a file."
    ]
    [problem] = await catalog_of(tmp_path / "code.md").problems({})
    assert "cannot be listed" in problem
    (tmp_path / "code.md").unlink()
    (tmp_path / "code.md").symlink_to("moved.md")
    assert "code" not in await catalog_of(tmp_path).visible(SESSION, {})


async def test_a_changed_file_counts_at_once(tmp_path):
    catalog = catalog_of(tmp_path)
    for prompt in ("One.", "Two."):
        (tmp_path / "a.md").write_text(markdown("name: a", prompt=prompt))
        assert (await catalog.get("a")).prompt == prompt


@given(st.integers(0, 60), st.text(" \t\n:-[]{}&*!|>'\",?\\", min_size=1, max_size=3))
def test_a_slip_of_the_finger_never_lifts_a_restriction(position, slip):
    text = markdown("description: Reads.", "tools: read", "read_only: true")
    file = parse("a.md", (text[:position] + slip + text[position:]).encode(), frozenset())
    if not isinstance(file, BadFile):
        tools = file.over(None, {}).tools
        assert tools.read_only
        assert not tools.offers("write")


async def test_another_clients_file_loads_and_what_it_lacks_is_reported(tmp_path):
    files = {
        "a.md": markdown("model: Sonnet", "effort: xhigh", "tools: Read, WebSearch, TodoWrite"),
        "b.md": markdown("model: gpt-5", "tools:", "  write: false", "  bash: true"),
        "c.md": markdown("permission:", "  edit: deny"),
    }
    catalog = catalog_of(tmp_path, files=files)
    a, b, c = [await catalog.get(name) for name in "abc"]
    assert (a.model, a.reasoning_effort, a.tools.allow) == (None, "max", ("read", "todo"))
    assert (b.model, b.tools, c.tools.deny) == (
        None,
        ToolPolicy(deny=("write",)),
        ("edit", "write"),
    )
    lacking, model = await catalog.problems({})
    assert lacking == f"{tmp_path / 'a.md'} names tools that Runably lacks: WebSearch."
    assert "no provider for 'gpt-5'" in model
