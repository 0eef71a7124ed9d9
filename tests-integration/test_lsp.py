"""Real language servers, driven through the loop. `.ci/lsp-tools.sh` installs them."""

import fcntl
import os
import shutil
import signal
import subprocess
import termios
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import calls, until

from runably_sdk import (
    LspToolset,
    PermissionRules,
    ToolFailure,
    ToolsMissing,
    ToolSuccess,
    file_tools,
)

pytestmark = pytest.mark.slow

PYTHON = SimpleNamespace(
    program="ty",
    version="ty ",
    main="main.py",
    library="library.py",
    files={
        "library.py": 'def greet(name: str) -> str:\n    """Says hello."""\n    return name\n',
        "main.py": 'from library import greet\npair = ("😀😀😀😀😀😀", greet("you"))\n',
    },
    defined="library.py:1:5: ",
    used="main.py:2:19: ",
    argument="main.py:2:25: error: ",
    retyped=("name: str", "name: bytes"),
)
TYPESCRIPT = SimpleNamespace(
    program="tsc",
    version="Version 7",
    main="main.ts",
    library="library.ts",
    files={
        "tsconfig.json": "{}",
        "library.ts": "/** Says hello. */\nexport function greet(name: string) { return name }\n",
        "main.ts": 'import { greet } from "./library"\n'
        'export const pair = ["😀😀😀😀😀😀", greet("you")]\n',
    },
    defined="library.ts:2:17: ",
    used="main.ts:2:32: ",
    argument="main.ts:2:38: error: ",
    retyped=("name: string", "name: number"),
)


@pytest.fixture(params=[PYTHON, TYPESCRIPT], ids=["python", "typescript"])
def project(request, require, tmp_path):
    project = SimpleNamespace(**vars(request.param), root=tmp_path.resolve() / "my prøject")
    program = shutil.which(project.program)
    version = program and subprocess.check_output([program, "--version"], text=True)
    require(program and version.startswith(project.version), "needs .ci/lsp-tools.sh sourced")
    project.root.mkdir()
    for name, text in project.files.items():
        (project.root / name).write_text(text, encoding="utf-8")
    return project


@pytest.fixture
def agent(rig, project):
    async def make(*turns, trusted=True):
        toolset = LspToolset(timeout=90, write_timeout=90)
        r = rig(*turns, tools=[*file_tools(), toolset])
        r.session = await r.sdk.create_session(project.root, mode="accept-edits")
        if trusted:
            await r.sdk.trust(project.root)
        return r

    return make


def servers(project):
    """The processes that run in the test's own workspace, each with its parent."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (folder / "cwd").readlink() == project.root:
                status = (folder / "stat").read_text().rpartition(")")[2].split()
                found[int(folder.name)] = int(status[1])
    return found


def has_unread_input(pid):
    with Path(f"/proc/{pid}/fd/0").open("rb") as pipe:
        return any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))


def edit(project, old, new):
    return "edit", {"path": project.main, "old_string": old, "new_string": new}


async def test_a_model_finds_its_way_by_name(agent, project):
    main = {"path": project.main}
    greet = main | {"symbol": "greet", "line": 2}
    turn = calls(
        ("lsp_definition", greet),
        ("lsp_references", greet),
        ("lsp_hover", greet),
        ("lsp_document_symbols", {"path": project.library}),
        ("lsp_workspace_symbols", main | {"query": "greet"}),
    )
    r = await agent(turn, "Done.")
    await r.send()
    definition, references, hover, outline, search = (each.text for each in await r.results())
    assert definition.startswith(project.defined)
    assert (project.defined in references, project.used in references) == (True, True)
    assert "Says hello." in hover
    assert "\tfunction greet" in outline
    assert search.startswith(project.library)
    await r.sdk.close()
    await until(lambda: not servers(project))


async def test_an_edit_comes_back_with_its_errors_and_other_changes_are_noticed(agent, project):
    check = ("lsp_diagnostics", {"path": project.main})
    work = calls(
        ("read", {"path": project.main}),
        check,
        edit(project, '"you"', "12345"),
        edit(project, "12345", '"me"'),
    )
    r = await agent(work, "Done.", calls(check), "Done.")
    await r.send()
    library = project.files[project.library].replace(*project.retyped)
    (project.root / project.library).write_text(library)
    await r.send()
    _, clean, broken, mended, undermined = (each.text for each in await r.results())
    assert clean.endswith("reports no problems.")
    assert f"reports 1 new error in this file:\n{project.argument}" in broken
    assert mended.endswith("reports 0 errors in this file.")
    assert undermined.startswith(project.argument)


async def test_a_server_killed_mid_call_costs_that_call_and_no_edit(agent, project):
    check = calls(("lsp_diagnostics", {"path": project.main}))
    turns = [calls(("read", {"path": project.main})), check, "Started."]
    turns += [check, check, "Done.", calls(edit(project, '"you"', "12345")), check, "Done."]
    r = await agent(*turns)
    await r.send()
    for _ in range(2):
        family = servers(project)
        (server,) = (pid for pid, parent in family.items() if parent == os.getpid())
        for pid in family:  # Held still, so that the call is sure to be under way.
            os.kill(pid, signal.SIGSTOP)
        running = r.start()
        await until(lambda server=server: has_unread_input(server))
        os.kill(server, signal.SIGKILL)
        assert (await running).text == "Done."
        await until(lambda family=family: not family.keys() & servers(project))

    *_, killed, restarted, edited, checked = await r.results()
    assert (type(killed), "was killed by signal 9" in killed.text) == (ToolFailure, True)
    assert restarted.text.endswith("reports no problems.")
    assert (type(edited), "was not checked for errors" in edited.text) == (ToolSuccess, True)
    assert checked.text.startswith(project.argument)


async def test_a_denied_file_does_not_leak_through_what_imports_it(agent, project):
    main = {"path": project.main}
    ask = calls(
        ("lsp_hover", main | {"symbol": "greet", "line": 2}),
        ("lsp_workspace_symbols", main | {"query": "greet"}),
    )
    r = await agent(ask, "Done.", ask, "Done.")
    await r.send()
    (project.root / ".runably").mkdir()
    (project.root / ".runably/settings.toml").write_text(
        f'[permissions]\ndeny = ["read({project.library})"]\n'
    )
    await r.sdk.trust(project.root)
    await r.send()
    texts = [each.text for each in await r.results()]
    assert ["Says hello" in each or project.library in each for each in texts] == [
        *(True, True),
        *(False, False),
    ]


async def test_an_untrusted_workspace_gets_no_server(agent, project):
    turn = calls(("read", {"path": project.main}), edit(project, '"you"', "12345"))
    r = await agent(turn, "Done.", trusted=False)
    await r.send()
    assert not [tool for tool in r.model.received[0].tools if tool.name.startswith("lsp_")]
    assert ["runably trust" in event.reason for event in r.seen(ToolsMissing)] == [True]
    assert [type(result) for result in await r.results()] == [ToolSuccess] * 2
    assert not servers(project)


@pytest.mark.parametrize("project", [TYPESCRIPT], indirect=True)
@pytest.mark.parametrize("denied", [False, True])
async def test_imported_data_shows_in_an_error_only_if_it_may_be_read(rig, project, denied):
    options = '{"compilerOptions": {"resolveJsonModule": true, "module": "preserve"}}'
    (project.root / "tsconfig.json").write_text(options)
    (project.root / "keys.json").write_text('{"HUSH": "value"}')
    code = 'import keys from "./keys.json"\nexport const n: number = keys\n'
    r = rig(
        calls(("write", {"path": "uses.ts", "content": code})),
        "Done.",
        tools=[*file_tools(), LspToolset(timeout=90, write_timeout=90)],
        rules=PermissionRules(deny=["read(keys.json)"] * denied),
        session={"workspace": project.root, "mode": "accept-edits"},
    )
    await r.sdk.trust(project.root)
    await r.send()
    [result] = await r.results()
    assert ("typescript reports" in result.text, "HUSH" in result.text) == (True, not denied)
