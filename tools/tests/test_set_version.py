import shutil
import tomllib
from pathlib import Path

import pytest
from tooling_support import manifest, run_tool, wheel, workspace, write

LLM = Path("packages/ports/runably-llm/pyproject.toml")

BEFORE = """\
[tool.other]
version = "0.1.0"

[project]
name = "runably-llm"
dependencies = [
    "runably-models==0.1.0",
]
version = '0.1.0'  # shared
description = "Since 0.1.0."
requires-python = ">=3.11"

[project.optional-dependencies]
all = ['runably_models[all] == 0.1.0; python_version >= "3.11"']
"""

AFTER = """\
[tool.other]
version = "0.1.0"

[project]
name = "runably-llm"
dependencies = [
    "runably-models==1.2.0rc1",
]
version = '1.2.0rc1'  # shared
description = "Since 0.1.0."
requires-python = ">=3.11"

[project.optional-dependencies]
all = ['runably_models[all] == 1.2.0rc1; python_version >= "3.11"']
"""


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch, require):
    require(shutil.which("uv"), "needs uv")
    monkeypatch.chdir(tmp_path)
    workspace()


def files():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


def test_every_wheel_and_the_lock_get_the_version():
    assert run_tool("set_version.py", "v0.2.0")[:2] == (0, "2 wheels are at 0.2.0.\n")
    locked = tomllib.loads(Path("uv.lock").read_text())["package"]
    assert {package["name"]: package["version"] for package in locked} == {
        "root": "0.2.0",
        "runably-llm": "0.2.0",
        "runably-models": "0.2.0",
    }


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_only_the_version_and_the_sibling_pins_change(line_end):
    write(LLM, BEFORE.replace("\n", line_end))
    assert run_tool("set_version.py", "1.2.0rc1")[0] == 0
    assert LLM.read_bytes().decode() == AFTER.replace("\n", line_end)


def test_an_example_follows_the_pins_and_keeps_its_own_version():
    example = Path("docs/examples/file-adapter/pyproject.toml")
    write(example, manifest("file-adapter", "runably-llm==0.1.0", "other==0.1.0"))
    run_tool("set_version.py", "0.2.0")
    assert example.read_text() == manifest("file-adapter", "runably-llm==0.2.0", "other==0.1.0")


def test_a_bad_version_changes_nothing():
    before = files()
    status, _, errors = run_tool("set_version.py", "next")
    assert (status, files()) == (2, before)
    assert "'next'" in errors


def test_the_wrong_folder_changes_nothing(monkeypatch):
    monkeypatch.chdir(LLM.parent)
    before = files()
    status, _, errors = run_tool("set_version.py", "0.2.0")
    assert (status, files()) == (1, before)
    assert "from the repository's root" in errors


def test_a_failure_to_lock_is_reported():
    wheel("ports/tool", more="[broken")
    status, _, errors = run_tool("set_version.py", "0.2.0")
    assert status == 1
    assert "The version is set, but not in uv.lock." in errors
