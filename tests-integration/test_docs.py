"""The code in the documentation works. CONTRIBUTING.md states the rules."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from mentions import python_blocks

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = [page for page in PAGES if ".venv" not in page.parts]

# A command of `runably` runs if it is one of these, and names no model, service or store.
OFFLINE = {"demo", "doctor", "logout", "models", "run", "sessions", "show", "trust", "workflow"}
ONLINE = {"-m", "--model", "--base-url", "--refresh"}
SCRIPT = re.compile(r"(\.ci|docs|packages|tools)/[\w./-]+")
UNKNOWN = "--no-such-option"
PYTEST = ["-m", "pytest", "--disable-plugin-autoload"]

DIGEST = """
class Digest:
    name = "digest"

    async def execute(self, ctx, topics: list[str]) -> str:
        return ", ".join(topics)
"""


def shell_blocks(page):
    for token in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        if token.info.strip() in {"sh", "bash", "shell", "console"}:
            yield token.map[0] + 1, token.content.replace("\\\n", "").splitlines()


def by_place(blocks):
    return {f"{page.relative_to(ROOT)}:{n}": code for page in PAGES for n, code in blocks(page)}


PYTHON, SHELL = by_place(python_blocks), by_place(shell_blocks)
EXAMPLES = {example.name: example for example in sorted(ROOT.glob("docs/examples/*.py"))}


@pytest.fixture
def run(tmp_path):
    """Runs a command as a reader with no key and no saved state would."""
    (tmp_path / "folder").mkdir()
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.endswith("_API_KEY") and not name.startswith("RUNABLY_")
    }
    environment |= {
        "HOME": str(tmp_path),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "RUNABLY_HOME": str(tmp_path / "home"),
        "RUNABLY_OFFLINE": "1",
    }

    def run(*command, status=0):
        done = subprocess.run(
            command,
            cwd=tmp_path / "folder",
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, f"{command}\n{done.stdout}\n{done.stderr}"
        return done

    return run


@pytest.mark.parametrize("place", PYTHON)
def test_python_block(place, run, tmp_path):
    script = tmp_path / "block.py"
    script.write_text(PYTHON[place], encoding="utf-8")
    runner = PYTEST if "\nclass Test" in PYTHON[place] else []
    run(sys.executable, "-W", "error", *runner, script)


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, run):
    run(sys.executable, "-W", "error", EXAMPLES[name])


@pytest.mark.parametrize("place", SHELL)
def test_shell_block(place, run, tmp_path, require):
    lines = SHELL[place]
    run("bash", "-n", "-c", "\n".join(lines))
    (tmp_path / "folder/FOLDER").mkdir()  # The manual's name for any folder.
    runnable = []
    for line in lines:
        commands = list(commands_of(line))
        if any(map(runs_offline, commands)):
            require("jq" not in line or shutil.which("jq"), "needs jq")
            runnable.append(line.removeprefix("uv run "))
        else:
            for command in commands:
                check_grammar(command, run)
    if runnable:
        make_project(tmp_path, run)
        if any("conv_…" in line for line in runnable):
            run("runably", "run", "Hello.", "-c", "conv_…")
        run("bash", "-e", "-o", "pipefail", "-c", "\n".join(runnable))


@pytest.mark.parametrize(
    "line",
    [
        "runably cahat",
        "runably chat one two",
        "runably -m ollama/qwen3 --mode careful",
        "runably copy --force",
        "runably answer --allow-all",
        "runably login openai --key",
        "uv run tools/clientgen --verify",
        "uv run tools/nothing.py",
    ],
)
def test_a_wrong_command_is_caught(line, run):
    [command] = commands_of(line)
    with pytest.raises(AssertionError):
        check_grammar(command, run)


def commands_of(line):
    """The words of each command on a line, without its launcher, variables and redirections."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words = iter(lexer)
    while command := list(takewhile(lambda word: word not in {"|", "&&", "||", ";", "&"}, words)):
        while command and re.fullmatch(r"uv|run|python3?|[A-Z_]+=.*", command[0]):
            del command[0]
        if command := list(takewhile(lambda word: word not in {"<", ">", ">>"}, command)):
            yield command


def runs_offline(command):
    program, *arguments = command
    return program == "runably" and OFFLINE & {*arguments[:1]} and not ONLINE & {*arguments}


def check_grammar(command, run):
    """Has the program's own parser read the arguments, and stop before it acts on them."""
    program, *arguments = command
    if program == "runably":
        start = [program]
    elif SCRIPT.fullmatch(program):
        script = ROOT / program
        source = script / "__main__.py" if script.is_dir() else script
        assert source.is_file(), f"There is no {program}."
        if ".parse_args(" not in source.read_text(encoding="utf-8"):
            return
        start = [sys.executable, script]
    else:
        return

    if command[:2] == ["runably", "login"]:  # It never repeats an argument, which may be a key.
        usage = run(*command, "--help").stdout
        assert {word for word in arguments if word.startswith("-")} <= {*usage.split()}
    else:
        # A parser reports unknown arguments last, and all together.
        complaint = run(*start, *arguments, UNKNOWN, status=2).stderr
        assert complaint.endswith(f"unrecognized arguments: {UNKNOWN}\n"), complaint


def make_project(tmp_path, run):
    """A repository with a change in it, the files that the manual names, and a scripted model."""
    licences = {"when": {"last_user_contains": "licences"}, "reply": '{"licences": ["MIT"]}'}
    files = {
        "model.json": json.dumps({"rules": [licences], "default": "Done."}),
        "home/settings.toml": f"model = 'test/{tmp_path / 'model.json'}'",
        "folder/a.py": "print('a')\n",
        "folder/flows.py": DIGEST,
        "folder/licences.json": '{"type": "object", "required": ["licences"]}',
        "folder/topics.json": '["trains", "boats"]',
    }
    (tmp_path / "home").mkdir(exist_ok=True)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    commit = "git -c user.name=Test -c user.email=test@example.com commit -m Start"
    run("bash", "-e", "-c", f"git init; git add .; {commit}; echo 'print(1)' >>a.py")
