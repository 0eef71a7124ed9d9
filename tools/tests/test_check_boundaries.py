import shutil
from pathlib import Path

import pytest
from check_boundaries import problems
from layers import LAYER_OF
from tooling_support import manifest, run_tool, wheel, write

ADAPTER = Path("docs/examples/file-adapter")
CLI = Path("packages/hosts/runably-cli")
ONLY_SDK = "names runably-loop, but may name only runably-sdk."


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    """Every wheel of the table, with no dependency yet."""
    monkeypatch.chdir(tmp_path)
    write("pyproject.toml", manifest("root", "runably-cli", "runably-sdk"))
    for name, layer in LAYER_OF.items():
        wheel(f"{layer}/{name.removeprefix('runably-')}")


def found():
    return list(problems())


def init_of(folder):
    return next(folder.glob("src/*/__init__.py"))


def test_the_command_passes_a_sound_repository():
    assert run_tool("check_boundaries.py") == (0, "Every boundary holds.\n", "")


def test_the_command_lists_every_problem_and_fails():
    write("tests-integration/test_it.py", "import runably_loop\n" * 2)
    status, _, errors = run_tool("check_boundaries.py")
    file = Path("tests-integration/test_it.py")
    assert (status, errors.splitlines()) == (1, [f"{file}:1: {ONLY_SDK}", f"{file}:2: {ONLY_SDK}"])


def test_the_wrong_folder_is_no_pass(monkeypatch):
    monkeypatch.chdir("packages")
    with pytest.raises(SystemExit, match="from the repository's root"):
        found()


@pytest.mark.parametrize(
    ("place", "siblings"),
    [
        ("ports/tool", "models"),
        ("runtime/loop", "models llm tool storage event hooks input log"),
        ("runtime/engine", "loop"),
        ("runtime/runner", "engine loop storage"),
        ("features/compaction", "engine"),
        ("features/queue", "engine"),
        ("features/workflow-fanout", "workflow"),
        ("features/workflow-review", "workflow"),
        ("toolsets/tools-mcp", "tool models"),
        ("providers/provider-google", "llm llm-http"),
        ("adapters/log-otel", "log event"),
        ("sdk/sdk", "models tool engine runner tools-core provider-mock storage-postgres"),
        ("hosts/server", "sdk"),
        ("hosts/cli", "sdk server acp temporal http"),
    ],
)
def test_what_the_table_allows(place, siblings):
    code = "".join(f"import runably_{name.replace('-', '_')}\n" for name in siblings.split())
    wheel(place, *siblings.split(), code=code)
    assert found() == []


@pytest.mark.parametrize(
    ("place", "sibling"),
    [
        ("kernel/models", "log"),
        ("ports/tool", "llm"),
        ("runtime/loop", "engine"),
        ("runtime/workflow", "loop"),
        ("runtime/engine", "runner"),
        ("runtime/runner", "permissions"),
        ("features/prompt", "engine"),
        ("features/oauth", "llm-http"),
        ("toolsets/tools-shell", "tools-core"),
        ("toolsets/tools-subagent", "engine"),
        ("providers/provider-google", "provider-openai"),
        ("adapters/storage-sqlite", "storage-memory"),
        ("adapters/storage-sqlite", "sdk"),
        ("sdk/sdk", "cli"),
        ("hosts/cli", "models"),
        ("hosts/server", "loop"),
        ("hosts/server", "cli"),
    ],
)
def test_what_the_table_forbids_is_found_in_dependencies_and_in_imports(place, sibling):
    folder = wheel(place, sibling, code=f"import runably_{sibling.replace('-', '_')}")
    assert [problem.partition(", but")[0] for problem in found()] == [
        f"{folder / 'pyproject.toml'}: names runably-{sibling}",
        f"{init_of(folder)}:1: names runably-{sibling}",
    ]


def test_an_extra_is_no_way_round_the_table():
    extra = '[project.optional-dependencies]\nfast = ["Runably_Loop==0.1.0"]'
    folder = wheel("hosts/server", "sdk", more=extra)
    assert found() == [f"{folder / 'pyproject.toml'}: {ONLY_SDK}"]


@pytest.mark.parametrize("place", ["kernel/models", "ports/llm"])
def test_the_models_and_the_ports_require_no_library_but_msgspec(place):
    extra = '[project.optional-dependencies]\ntesting = ["pytest"]'
    folder = wheel(place, libraries=["msgspec>=0.23", "httpx"], more=extra)
    assert found() == [
        f"{folder / 'pyproject.toml'}: requires httpx, but this layer may require only msgspec."
    ]


@pytest.mark.parametrize(
    ("code", "module"),
    [
        ("import runably_models", "runably_models"),
        ("import os, httpx.auth as auth", "httpx"),
        ("from httpx._client import Client", "httpx"),
        ("def later(): import httpx", "httpx"),
        ("if TYPE_CHECKING: from httpx import Client", "httpx"),
        ("importlib.import_module('httpx.auth')", "httpx"),
        ("__import__('httpx')", "httpx"),
        ("\ufeffimport httpx\r\n", "httpx"),
    ],
)
def test_a_wheel_declares_what_it_imports(code, module):
    folder = wheel("runtime/loop", "llm", code=code)
    assert found() == [
        f"{init_of(folder)}:1: imports {module}, which runably-loop does not declare."
    ]


def test_imports_that_are_declared_or_need_no_declaration():
    code = """
'''
import runably_sdk
'''
import asyncio, runably_loop._run
from . import _run
from ._run import run
import_module("._run", __name__)
import jsonschema_rs, markdown_it, heavy
"""
    extra = '[project.optional-dependencies]\nheavy = ["heavy"]\nall = ["runably-loop[heavy]"]'
    wheel("runtime/loop", libraries=["jsonschema-rs", "Markdown-It-Py>=4"], code=code, more=extra)
    assert found() == []


def test_a_wheels_own_tests_are_free():
    write(CLI / "tests/test_it.py", "import httpx, runably_loop")
    assert found() == []


@pytest.mark.parametrize(
    "file", ["tests-integration/deep/test_it.py", "docs/examples/it.py", "docs/examples/app/it.py"]
)
@pytest.mark.parametrize(
    "code",
    [
        "import runably_loop",
        "from runably_loop._run import run",
        "pytest.importorskip('runably_loop')",
        "CHILD = 'import sys; from runably_loop import run'",
    ],
)
def test_examples_and_integration_tests_import_only_the_sdk(file, code):
    write(file, f"import httpx, runably_sdk\nrun(['runably', 'demo'])\n{code}")
    assert found() == [f"{Path(file)}:3: {ONLY_SDK}"]


def test_an_integration_test_may_not_import_a_host():
    write("tests-integration/test_it.py", "import runably_cli")
    assert "names runably-cli, but may name only runably-sdk." in "".join(found())


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("docs/examples/app/pyproject.toml", manifest("app", "runably-sdk", "runably-loop")),
        ("tests-integration/pyproject.toml", '[dependency-groups]\ndev = ["runably-loop"]'),
        ("docs/examples/it.py", '# /// script\n# dependencies = ["runably-loop"]\n# ///\n'),
        ("pyproject.toml", manifest("root", "runably-sdk[all]", "runably-loop")),
    ],
)
def test_examples_and_integration_tests_depend_on_no_inner_wheel(file, text):
    write(file, text)
    [problem] = found()
    assert problem.startswith(f"{Path(file)}: names runably-loop, but")


@pytest.mark.parametrize("page", ["README.md", "docs/deep/page.md"])
@pytest.mark.parametrize(
    "block",
    [
        "```python\nimport runably_loop\n```",
        "```Python title=it\r\nimport runably_loop\r\n```",
        "- ~~~py\n  import runably_loop\n  ~~~",
    ],
)
def test_python_blocks_import_only_the_sdk(page, block):
    write(page, f"```text\nimport runably_engine\n```\n{block}\n")
    assert found() == [f"{Path(page)}:5: {ONLY_SDK}"]


def test_code_that_cannot_be_read_is_no_pass():
    write("README.md", "# Title\n```python\ndef broken(:\n```\n")
    with pytest.raises(SystemExit, match=r"README\.md:3: is not valid Python"):
        found()


@pytest.fixture
def adapter():
    write(ADAPTER / "pyproject.toml", manifest("file-adapter", "runably-storage", "msgspec"))
    write(ADAPTER / "src/file_adapter/_store.py", "import file_adapter, msgspec, runably_storage")
    write(ADAPTER / "tests/test_it.py", "import pytest, runably_sdk, runably_storage")
    write(ADAPTER / "README.md", "```python\nimport runably_sdk, runably_storage\n```")
    write(ADAPTER / ".venv/runably_storage/__init__.py", "import runably_models")


def test_an_example_adapter_names_its_port(adapter):
    assert found() == []


@pytest.mark.parametrize("name", ["sdk", "models", "llm"])
def test_an_example_adapter_imports_no_other_wheel(adapter, name):
    write(ADAPTER / "store.py", f"import runably_{name}")
    assert found() == [
        f"{ADAPTER / 'store.py'}:1: names runably-{name}, but may name only runably-storage.",
        f"{ADAPTER / 'store.py'}:1: imports runably_{name}, which file-adapter does not declare.",
    ]


def test_the_tests_of_an_example_adapter_import_no_inner_wheel(adapter):
    write(ADAPTER / "test_it.py", "import runably_loop")
    assert found() == [
        f"{ADAPTER / 'test_it.py'}:1: names runably-loop, "
        "but may name only runably-sdk, runably-storage."
    ]


@pytest.mark.parametrize("names", ["", "sdk", "storage llm", "storage models"])
def test_an_example_adapter_depends_on_one_port(adapter, names):
    file = ADAPTER / "pyproject.toml"
    write(file, manifest("file-adapter", *(f"runably-{name}" for name in names.split())))
    assert found() == [f"{file}: must depend on one port, and on no other Runably wheel."]


@pytest.mark.parametrize(
    "needed",
    ["README.md", "src/runably_cli/py.typed", "src/runably_cli/__init__.py", "tests/test_*.py"],
)
def test_a_wheel_has_all_its_parts(needed):
    next(CLI.glob(needed)).unlink()
    assert found() == [f"{CLI}: has no {needed}."]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (manifest("runably"), "the name must be runably-cli, like its folder."),
        (
            manifest("runably-cli", version="0.2.0"),
            "the version must be 0.1.0. Run tools/set_version.py.",
        ),
        (manifest("runably-cli", "runably-sdk"), "must pin runably-sdk==0.1.0."),
        (manifest("runably-cli", "runably-sdk>=0.1.0"), "must pin runably-sdk==0.1.0."),
        (manifest("runably-cli", "runably-sdk==0.0.9"), "must pin runably-sdk==0.1.0."),
    ],
)
def test_a_wheel_has_its_folders_name_and_the_shared_version(text, problem):
    write(CLI / "pyproject.toml", text)
    assert found() == [f"{CLI / 'pyproject.toml'}: {problem}"]


def test_a_sibling_that_an_installer_would_seek_in_an_index():
    shutil.rmtree("packages/hosts/runably-acp")
    wheel("hosts/cli", "acp")
    assert found() == [
        f"{CLI / 'pyproject.toml'}: requires runably-acp, which is not in this repository."
    ]


def test_a_wheel_lives_in_its_layer():
    moved = CLI.rename("packages/features/runably-cli")
    assert found() == [f"{moved}: belongs in packages/hosts."]


def test_a_new_wheel_must_join_the_table():
    folder = wheel("features/surprise")
    assert found() == [f"{folder}: is not in the layer table. Add it to tools/layers.py."]
