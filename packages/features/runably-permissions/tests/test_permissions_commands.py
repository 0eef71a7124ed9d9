import shutil
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from permissions_support import Desk

from runably_models import Command, PermissionMode
from runably_permissions._shell import parse

ALLOW = ["command(git status)", "command(ls)", "command(cd)", "command(CI=1 uv run)"]
DENY = ["command(rm)", "command(git push --force)", "command(chmod -R 777)"]


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path.resolve() / "repo"


@pytest.mark.parametrize(
    "command",
    [
        "git status",
        "  git   'status' --short # rm x",
        "git \\\n  status",
        "git status && ls -l *.py | ls; (cd a || ls) &\nls",
        "ls 'a;b' \"c|d$\" e\\;f '$(x)' HEAD@{1} {} é",
        "ls 2>&1 >/dev/null 3>&- < a.txt",
        "CI=1 uv run ruff check . -k read tests/*.py",
        "ls && " * 400 + "ls",
    ],
)
async def test_a_command_runs_if_every_part_is_allowed(root, command):
    assert await Desk(root, allow=ALLOW, deny=DENY).fate(Command(command)) == "allow"


@pytest.mark.parametrize(
    "command",
    [
        *(
            "",
            "git",
            "git statusx",
            "GIT status",
            "./git status",
            "'git status'",
            "git -C a status",
        ),
        *(f"git status{joint}touch x" for joint in (";", "&&", "||", "|", "&", "\n", "|&")),
        *("git status > x", "> x git status", "ls &>> x", "ls < ../x", "ls < .env"),
        *("PATH=. ls", "PATH=.; ls", "export PATH=.; ls", "sudo ls", "uv run x", "git >&2 diff"),
    ],
)
async def test_a_command_asks_if_any_part_is_not_allowed(root, command):
    assert await Desk(root, allow=ALLOW).fate(Command(command)) == "ask"


@pytest.mark.parametrize(
    "command",
    [
        *("ls $(ls)", "ls `ls`", 'ls "$(ls)"', "ls <(ls)", "ls $X", "ls ${x:-`touch y`}", "$X"),
        *("ls $((1))", "ls $'a'", "ls {a,b}", "ls {1..3}", "l? a", "ls {fd}>/dev/null"),
        *("ls <<E\n`touch x`\nE", "ls <<< a", "for a in b; do ls; done", "f() { ls; }", "((a))"),
        *("ls 'a", "ls |", "ls >", "ls\r\n", "ls\0", "l\\\ns", "ls\n\\touch x", "ls \\ a"),
        *("ls >& '$(touch x)'", ">& -touch ls", "'A=b/c' ls"),
        *("bash -c ls", "ls | sh", "eval ls", "source /dev/stdin", "env -S ls", "printf -v a b"),
        *("ls " + "a" * 10_000, "ls|" * 1_001 + "ls", "eval " * 50, "eval $(" * 400 + ")" * 400),
    ],
    ids=lambda command: ascii(command[:30]),
)
async def test_what_is_opaque_asks_and_in_bypass_mode_too_if_a_limit_could_apply(root, command):
    command = Command(command)
    assert await Desk(root, allow=["command(*)"]).fate(command) == "ask"
    assert await Desk(root, "bypass", deny=["url(*)"]).fate(command) == "allow"
    assert await Desk(root, "bypass", deny=["command(*)"]).fate(command) == "deny"
    for limits in ("ask", "deny"):
        decision = await Desk(root, "bypass", **{limits: ["command(rm)"]}).decide(command)
        assert decision.reason == "Its text does not show whether command(rm) applies."


@pytest.mark.parametrize(
    "command",
    [
        *("rm x", "ls; rm x", "/bin/rm x", "RM x", "r''m x", '"rm" x', "\\rm x", "0<a rm x"),
        *("A=1 B+=2 rm x", "env -i A=1 rm x", "sudo -u me nice -n 5 timeout 9 rm x", "time rm x"),
        *("ls | xargs -0 rm", "find . -exec rm {} +", "uv run rm x", "command eval 'rm x'"),
        *("ls $(rm x)", 'ls "a`rm x`"', "A=$(rm x)", "ls > >(rm x)", "ls <<E && rm x\na\nE"),
        *("if ls; then rm x; fi", "! rm x", "{ rm x; }", "f() { rm x; }", "rm $X", "rm x; ls 'a"),
        *("bash -o pipefail -ec 'ls; rm x'", "sh -c \"sh -c 'rm x'\"", "eval chmod -R 777 x"),
        *("git -C a push origin --force", "ls | git >/dev/null push --force", "chmod 777 -vR x"),
        "git push --force=yes",
    ],
)
async def test_a_denied_command_is_denied_wherever_it_stands(root, command):
    for mode in PermissionMode:
        desk = Desk(root, mode, allow=["command(*)"], deny=DENY)
        assert await desk.fate(Command(command)) == "deny"


@pytest.mark.parametrize(
    "command",
    [
        *("echo rm", "git rm x", "rmdir x", "git push", "chmod 777 x", "find . -name rm", "A=rm"),
        *("git commit -m 'push --force'", "bash build.sh", ". venv/activate", "uv pip show rm"),
    ],
)
async def test_a_deny_leaves_other_commands_alone(root, command):
    assert await Desk(root, "bypass", deny=DENY).fate(Command(command)) == "allow"


@pytest.mark.parametrize(
    "command", ["git push --forc?", "ls | xargs git", "env /bin/r? x", "env r[[:alpha:]] x"]
)
async def test_words_that_are_filled_in_later_could_be_denied_ones(root, command):
    assert await Desk(root, "bypass", deny=DENY).fate(Command(command)) == "ask"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("ls > out", "allow allow"),
        ("ls > '~/out'", "allow allow"),
        ("ls > ~/out", "ask allow"),
        ("ls > .git/config", "ask allow"),
        ("ls > lo'ck'ed/a", "deny deny"),
        ("ls 2>> ~/repo/a/../locked/a", "deny deny"),
        ("ls > link/a", "deny deny"),
        ("ls < secrets/a", "deny deny"),
        ("ls <<E > locked/a\nb\nE", "deny deny"),
        ("sh -c 'ls > locked/a'", "deny deny"),
        ("cd a; ls > ~/repo/out 2> /dev/null", "allow allow"),
        ("cd locked; ls > a", "deny deny"),
        ("ls > lock*/a", "ask ask"),
        ("ls > $X", "ask ask"),
        ("ls >& out", "ask ask"),
        ("ls > ~+/locked/a", "ask ask"),
        ("ls > /proc/self/cwd/locked/a", "ask ask"),
        ("ls <> locked/a", "deny deny"),
        ("ls " + "a" * 10_000 + " > locked/a", "ask ask"),
    ],
    ids=lambda value: value[:30],
)
async def test_a_redirection_is_judged_as_its_path(root, command, expected):
    root.mkdir()
    (root / "link").symlink_to("locked")
    rules = {"allow": ALLOW, "deny": ["write(locked/**)", "read(secrets/**)"]}
    desks = [Desk(root, mode, **rules) for mode in ("accept-edits", "bypass")]
    assert [await desk.fate(Command(command)) for desk in desks] == expected.split()


def test_the_parser_is_not_loaded_until_a_command_is_judged():
    code = "import sys, runably_permissions as p; p.PermissionRules(deny=['command(rm)'])\n"
    code += "assert not {'tree_sitter', 'tree_sitter_bash'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


PIECES = st.sampled_from(
    [*"aab01    \n;\\#'\"$={},!-()\r\t", "\\\n", "&&", "'a b'", '"a\\"b"', ">o ", "2>&1", "$(b)"]
)
# With no PATH, the only thing that bash can run is this, which notes its arguments.
RECORDER = "command_not_found_handle() { printf '%s\\0' \"$@\" END >&9; }; exec 9>&1; PATH=/none\n"


@settings(suppress_health_check=list(HealthCheck))
@given(st.lists(PIECES, max_size=12).map(lambda pieces: "a " + "".join(pieces)))
def test_bash_runs_just_what_a_script_that_is_not_opaque_says(tmp_path, require, command):
    require(shutil.which("bash"), "bash is not installed")
    script = parse(command)
    assume(not script.opaque and not any("=" in part.words[0] for part in script.parts))
    ran = subprocess.run(
        ["bash", "-c", RECORDER + command], cwd=tmp_path, capture_output=True, check=False
    )
    assume(not ran.stderr)
    said = [word for part in script.parts for word in (*part.words, "END")]
    assert ran.stdout.decode().split("\0")[:-1] == said
