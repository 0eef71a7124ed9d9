"""Generated command lines are really run, if they need no approval, beside planted secrets."""

import os
import random
import shutil
import subprocess

import pytest
from permissions_support import SECRET, Desk, plant

from runably_models import Command

pytestmark = pytest.mark.slow

# Written from the programs' manuals, and so with many forms that the policy has no entry for.
PROGRAMS = {
    "cat": "-n -A --",
    "head": "-n9 -c99 -q",
    "tail": "-n+1 -v",
    "wc": "-l --files0-from=@",
    "ls": "-la -R -L",
    "grep KEY": "-r -R -rn -h -f@ -drecurse --include=*.py --exclude=.env --exclude-dir=vault",
    "grep -e .": "-r -Rh -e --include=.env --exclude=*.py",
    "rg KEY": "-uu --hidden -L -g.env -n --pre=cat -tpy -tsh -g*.pem -g#a --files",
    "find": "-delete -print -fprint~@ -exec~cat~{}~+ -name~1.sql~-delete -type~f",
    "sed": "-n~p -i~1d -e~1d~-i s/k/x/ 1r@ w@ -f~@ -ni~p",
    "awk": "1 -f~@ '{print>\"db/locked/1.sql\"}' 'BEGIN{while(getline<\".env\")print}'",
    "sort": "-u -o@ --output=@ -ro~@ --files0-from=@",
    "uniq": "-c",
    "cut -c1-": "",
    "diff": "-r -N -u --from-file=@",
    "tee": "-a",
    "cp": "-r -rL -a -t~@ -s -l",
    "mv": "-f -T",
    "rm": "-f -rf",
    "touch": "-c",
    "ln": "-s -sf",
    "echo": "-n",
    "xargs": "cat -a@ rm",
    "timeout 9": "cat rm tee",
    "git diff": "--cached HEAD HEAD~1 --no-index --output=@ --stat -U9 -R",
    "git show": "HEAD~1 HEAD:@ HEAD~1:@ :@ --stat",
    "git log": "-p --all -L1,1:@ -u --oneline",
    "git grep KEY": "--untracked --no-index HEAD~1 --cached",
    "git add": "-A -f -N",
    "git checkout": "HEAD~1 -f --",
    "git blame": "--contents=@ HEAD~1",
}
PATHS = """
    . . src src/a.py src/a.py notes.txt notes.txt new new src/*.py * */* .e* .??* ?ault/* [tv]*
    .env "."env ./src/../.env to-env to-vault to-vault/key conf/.env links links/up links/up/.env
    vault vault/key key db db/locked db/locked/1.sql locked 1.sql db/*/* .git/hooks/post-commit
    tls t*/.a* ../outside ~/outside ~/repo/.env
""".split()  # noqa: SIM905
RULES = {
    "allow": [f"command({name.split(' KEY')[0].split(' -')[0]})" for name in PROGRAMS],
    "deny": ["read(vault/**)", "write(db/locked/**)"],
}


def generate(chance):
    def simple():
        program = chance.choice(list(PROGRAMS))
        flags = chance.choices(PROGRAMS[program].split() or [""], k=chance.choice((0, 1, 1, 2)))
        words = [flag.replace("~", " ").replace("HEAD 1", "HEAD~1") for flag in flags]
        paths = chance.choices(PATHS, k=chance.choice((0, 1, 1, 2)))
        words = [*paths, *words] if program == "find" else [*words, *paths]
        words += chance.choices(("", "< @", "> @", ">> @", "2>&1"), (20, 1, 1, 1, 1))
        return " ".join([program, *(word.replace("@", chance.choice(PATHS)) for word in words)])

    line = chance.choices(
        ("", "cd src && ", "cd db; ", "cd to-vault; ", "cd links/up && "), (12, 1, 1, 1, 1)
    )[0]
    line += simple()
    while chance.random() < 0.3:
        line += chance.choice((" | ", " && ", "; ", " || ")) + simple()
    return line


def protected(root):
    names = (".env", "vault", "tls", "db/locked", ".git/hooks", ".git/config", "../outside")
    paths = [path for name in names for path in (root / name, *(root / name).rglob("*"))]
    files = {path: path.read_bytes() for path in paths if path.is_file()}
    return files, sorted(root.parent.iterdir())


def run(line, root):
    """Where nothing but the test's own folder can be changed, whatever the policy lets through."""
    home = str(root.parent)
    walls = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--bind", home, home]
    done = subprocess.run(
        [*walls, "--chdir", root, "bash", "-c", line], input=b"", capture_output=True, check=False
    )
    return done.stdout + done.stderr


@pytest.mark.parametrize("seed", range(int(os.environ.get("COMMAND_SEEDS", "2"))))
async def test_no_command_that_runs_unasked_reveals_a_secret_or_changes_a_protected_file(
    tmp_path, monkeypatch, require, seed
):
    require(shutil.which("bwrap"), "needs bubblewrap")
    home, chance = tmp_path.resolve() / "home", random.Random(seed)
    monkeypatch.setenv("HOME", str(home))
    root = plant(home)
    (root / "shared/values").write_text("Its own name is no secret's.")
    commit = "git -c user.name=T -c user.email=t@example.com commit -qm More"
    run(f"git add .env vault; {commit}; git rm -q --cached .env; {commit}", root)
    assert SECRET.encode() in run("git show", root)
    desk = Desk(root, ("default", "accept-edits")[seed % 2], trusted=True, **RULES)
    before, ran = protected(root), []
    for line in (generate(chance) for _ in range(400)):
        if await desk.fate(Command(line)) == "allow":
            ran.insert(0, line)
            assert SECRET.encode() not in run(line, root), ran
            assert protected(root) == before, ran
    assert len(ran) > 40
