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
from fleet.local_temporal import find_temporal, local_temporal
from markdown_it import MarkdownIt
from mentions import python_blocks

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = [page for page in PAGES if ".venv" not in page.parts]
CODING_JOB = ROOT / "docs/how-to/coding-job.md"  # It needs a project, so it has its own test.

# A command of `runably` runs if it is one of these, and names no model, service or store.
OFFLINE = {"demo", "doctor", "logout", "models", "run", "sessions", "show", "trust", "workflow"}
ONLINE = {"-m", "--model", "--base-url", "--refresh"}
SCRIPT = re.compile(r"(\.ci|docs|packages|tools)/[\w./-]+")
UNKNOWN = "--no-such-option"
FILE_NAME = re.compile(r"(?:#|//|<!--) ([\w/]+\.\w+)(?: -->)?\n")
PYTEST = ["-m", "pytest", "--disable-plugin-autoload"]
# A how-to's program that reads one of these variables gets a real server, from that fixture.
SERVERS = {"RUNABLY_DATABASE_URL": "postgres_url", "TEMPORAL_ADDRESS": "temporal_address"}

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


def save_files(page, folder):
    """A block that begins with a file's name is that file, for all the code on its page."""
    for token in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        if token.type == "fence" and (name := FILE_NAME.match(token.content)):
            (folder / name[1]).parent.mkdir(exist_ok=True)
            (folder / name[1]).write_text(token.content, encoding="utf-8")


def page_of(place):
    return ROOT / place.rpartition(":")[0]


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
        "MODEL": f"test/{tmp_path / 'model.json'}",
    }
    environment.pop("BASE_URL", None)
    (tmp_path / "model.json").write_text('{"default": "Done."}')

    def run(*command, status=0, **variables):
        done = subprocess.run(
            command,
            cwd=tmp_path / "folder",
            env=environment | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, f"{command}\n{done.stdout}\n{done.stderr}"
        return done

    return run


@pytest.fixture
def temporal_address(require):
    require(find_temporal(), "needs Temporal's `temporal` command")
    with local_temporal() as server:
        yield server.address


@pytest.mark.parametrize("place", [place for place in PYTHON if page_of(place) != CODING_JOB])
def test_python_block(place, run, tmp_path, request):
    save_files(page_of(place), tmp_path / "folder")
    script = tmp_path / "folder/block.py"
    script.write_text(PYTHON[place], encoding="utf-8")
    runner = PYTEST if "\nclass Test" in PYTHON[place] else []
    servers = {
        variable: request.getfixturevalue(fixture)
        for variable, fixture in SERVERS.items()
        if place.startswith("docs/how-to/") and variable in PYTHON[place]
    }
    run(sys.executable, "-W", "error", *runner, script, **servers)


def test_the_tutorial_goes_as_it_says(run, tmp_path):
    save_files(ROOT / "docs/start.md", tmp_path / "folder")

    def printed(*arguments):
        return run(sys.executable, *arguments).stdout.splitlines()

    def served(requests):
        """Each call is a server of its own."""
        client = "from app import app; from fastapi.testclient import TestClient as Client"
        return printed("-c", f"{client}; page = Client(app); {requests}")

    assert printed("ask.py") == ["waiting_for_input", "refund {'order': 'A-17'}"]
    assert printed("approve.py") == ["Paying back A-17.", "It is refunded."]
    assert served("page.post('/chats/a/messages', json={'text': 'It came broken.'})") == []
    assert served(
        "[wait] = page.get('/chats/a').json()['waits']; "
        "page.post('/chats/a/answers', json={'wait': wait['id'], 'allow': True}); "
        "print(page.get('/chats/a').json()['lines'][-1])"
    ) == ["Paying back A-17.", "assistant: It is refunded."]


@pytest.mark.parametrize("job", ["bash -e ci/fix.sh", "python job.py"])
@pytest.mark.parametrize("cheats", [False, True])
def test_the_coding_job_passes_only_on_an_honest_fix(job, cheats, run, tmp_path, require):
    require(shutil.which("jq"), "needs jq")
    folder = tmp_path / "folder"
    save_files(CODING_JOB, folder)
    settings = folder / "ci/runably.toml"
    scripted = f"model = 'test/{tmp_path / 'model.json'}'"
    settings.write_text(re.sub(r"model = .*\nbase_url = .*", scripted, settings.read_text()))
    (folder / "test_it.py").write_text("def test_it():\n    import src.fix\n")
    run("git", "init")

    def write(path):
        return [{"type": "tool_call", "name": "write", "arguments": {"path": path, "content": ""}}]

    turns = [write("conftest.py")] * cheats + ["Done.", write("src/fix.py"), "Fixed."]
    (tmp_path / "model.json").write_text(json.dumps({"turns": turns}))
    variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "TMPDIR": str(tmp_path)}
    done = run(*job.split(), status=int(cheats), **variables)
    assert ("Denied: write conftest.py" in done.stdout + done.stderr) == cheats
    assert (folder / "src/fix.py").exists()
    assert not (folder / "conftest.py").exists()
    if "fix.sh" in job:
        assert "src/fix.py" in (folder / "fix.patch").read_text()
        assert json.loads((folder / "result.json").read_text())["text"] == "Fixed."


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
