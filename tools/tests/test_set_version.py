import json
import shutil
import tomllib
from pathlib import Path

import pytest
from tooling_support import manifest, run_tool, wheel, workspace, write

pytestmark = pytest.mark.slow

LLM = Path("packages/ports/runably-llm/pyproject.toml")

# Each with the number of times that it states the version.
CLIENT_FILES = {
    "packages/clients/dotnet/src/Runably.csproj": 1,
    "packages/clients/go/README.md": 1,
    "packages/clients/java/README.md": 1,
    "packages/clients/java/pom.xml": 1,
    "packages/clients/node/package-lock.json": 2,
    "packages/clients/node/package.json": 1,
    "tests-integration/clients/java/pom.xml": 1,
}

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


@pytest.mark.parametrize(("version", "semantic"), [("7.8", "7.8.0"), ("7.8.9rc1", "7.8.9-rc.1")])
def test_the_real_clients_get_the_version_in_their_own_form(version, semantic):
    root, project = Path(__file__).parents[2], Path("pyproject.toml")
    project.write_text(project.read_text().replace("packages/*/*", "packages/*/runably-*"))
    before = {name: (root / name).read_text() for name in CLIENT_FILES}
    for name, text in before.items():
        write(Path(name), text)
    assert run_tool("set_version.py", version)[0] == 0

    current = json.loads(before["packages/clients/node/package.json"])["version"]
    for name, places in CLIENT_FILES.items():
        after = Path(name).read_text()
        assert after.count(semantic) - before[name].count(semantic) == places, name
        assert after.replace(semantic, current) == before[name].replace(semantic, current), name


@pytest.mark.parametrize("version", ["1.0.0.post1", "1.0.0.dev1", "1.2.3.4", "1!2.0", "1.0+here"])
def test_a_version_that_a_client_cannot_have_changes_nothing(version):
    before = files()
    status, _, errors = run_tool("set_version.py", version)
    assert (status, files()) == (1, before)
    assert "The clients cannot have" in errors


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
