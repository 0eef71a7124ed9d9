"""What an allowed command's arguments reach, and the commands that need no rule."""

import os
import subprocess

import pytest
from permissions_support import Desk, plant

from runably_models import Command, WritePath
from runably_permissions import _disk

LIMITS = ["read(vault/**)", "write(db/locked/**)"]


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return plant(tmp_path.resolve())


def allowing(root, *programs, mode="default", deny=LIMITS):
    return Desk(root, mode, allow=[f"command({each})" for each in programs], deny=deny)


async def others(desk, fate, *commands):
    """The commands whose fate is another."""
    fates = {each: await desk.fate(Command(each)) for each in commands}
    return {command: found for command, found in fates.items() if found != fate}


def git(root, line):
    name = "git -c user.name=T -c user.email=t@example.com"
    return subprocess.run(f"{name} {line}", shell=True, cwd=root, check=True, capture_output=True)


async def test_commands_that_only_look_need_no_rule(root):
    lines = [
        *("ls", "ls -la src", "pwd", "cat src/a.py", "wc -l src/*.py", "head -20 notes.txt"),
        *("grep -rn 'def a' src | sort -u | head -n 3", "cd src && cat a.py ../notes.txt"),
        *(f"cd {root} && ls", "cd src; ls", "grep -r x . --include='*.py'", "cat src/[ab].p? -"),
        *(
            "find . -name '*.py' -not -path './.git/*'",
            "sed -n '1,5p;/a/p' notes.txt",
            "rg def",
            "rg def -g '*.py'",
            "git diff --diff-filter=M",
        ),
        *(
            "grep -e .env -- notes.txt 2>/dev/null",
            "ls | rg -u a",
            "cat ~/repo/notes.txt",
            "cat no*",
        ),
        *("git status -sb", "git --no-pager log --oneline -5", "git -C src diff", "git branch -a"),
        *(
            "git diff HEAD --stat",
            "git show HEAD:notes.txt",
            "git log -p -n1 -- src",
            "git diff nope",
        ),
        *("git grep -n def -- src", "git blame src/a.py", "cat <<'END' | wc -l\n$(x)\nEND"),
        "grep -r x . --exclude-dir=conf --exclude=.env --exclude='*.pem'",
    ]
    desk = Desk(root, trusted=True)
    assert await others(desk, "allow", *lines) == {}
    assert all([(await desk.decide(Command(line))).read_only for line in lines])


async def test_rg_reaches_only_the_files_that_it_is_told_to_choose(root):
    (root / "server.pem").touch()
    desk = Desk(root)
    chosen = ("-t py", "-g '*.{ts,py}'", "-g 'src/**/*.py' -g '!a/**'", "--type=go -uu")
    listing = ("rg --files", "rg --hidden --files src | head")
    assert not await others(desk, "allow", *listing, *(f"rg x {each}" for each in chosen))
    wide = ("-t sh", "-g '!*.py'", "-g '#a'", "-g '*.pem '", "-g '*.{py,pem}'", "-t py -g '**/s*'")
    assert not await others(desk, "ask", "rg -e --files .env", *(f"rg x {each}" for each in wide))


async def test_awk_may_compare_but_not_redirect(root):
    desk = allowing(root, "awk")
    fine = ("NR>=1 && NR<=9", "$2 > 3 || /a|b/ {print $1}", '{printf "%s\\n", $1}')
    assert not await others(desk, "allow", *(f"awk '{each}' notes.txt" for each in fine))
    acting = ('{print > "a"}', '{printf "a" | "sh"}', '{"ls" | getline}', '{print \\\n> "a"}')
    assert not await others(desk, "ask", *(f"awk '{each}' notes.txt" for each in acting))


async def test_a_link_does_not_travel_unasked_inside_a_folder(root):
    desk = allowing(root, "cp", "mv")
    assert await desk.fate(Command("cp -r src new; cat new/a.py")) == "allow"
    lines = (f"{move} links new; cat new/up/vault/key" for move in ("cp -r", "mv"))
    assert not await others(desk, "ask", *lines)


async def test_a_form_that_unpacks_removes_or_runs_asks(root):
    desk = allowing(root, "tar", "gzip", "fd", "install")
    assert not await others(desk, "allow", "tar czf a.tgz src", "gzip notes.txt", "fd -e py")
    assert not await others(
        desk,
        "ask",
        *("tar xf a.tar", "tar -cf a.tar --remove-files db", "tar -I sh -cf a.tar src"),
        *("gzip -9r db", "fd -e sql -x rm", "install -D notes.txt db/locked/new/a"),
    )


async def test_no_other_command_does(root):
    assert not await others(
        Desk(root, "accept-edits", trusted=True),
        "ask",
        *("cat .env", "cat .e*", "cat */.env", "cat to-env", "cat conf/.env", "grep -r x ."),
        *(
            "cd conf && cat .env",
            "cd ..; ls",
            "cd; ls",
            "cat ../outside",
            "ls /",
            "cat .*",
            "cd src; cat ../notes.txt",
        ),
        *(
            "rg --hidden x",
            "rg x -g '.{env,a}'",
            "ls | rg -u x < src",
            "grep -R x src to-env",
            "grep -R x links",
            "diff src conf",
            "grep -f .env notes.txt",
        ),
        *(
            "cat notes.txt > copy",
            "sort -o copy notes.txt",
            "uniq notes.txt copy",
            "sed -i 1d notes.txt",
        ),
        *(
            "sed 'w copy' notes.txt",
            "sed 1e notes.txt",
            "find . -delete",
            "tail --pid=1 notes.txt",
            "head -n",
        ),
        *(
            "./cat notes.txt",
            "A=1 cat notes.txt",
            "sudo ls",
            "echo a",
            "cat /proc/self/environ",
            "cat $A",
        ),
        *(
            "git branch new",
            "git commit",
            "git -c a=b status",
            "git diff --output=x",
            "git show HEAD:.env",
        ),
        *(
            "git diff /dev/null .env",
            "git diff ../outside notes.txt",
            "git grep x HEAD",
            "git -C .. status",
        ),
        *("grep src/* notes.txt", "grep -e src/* notes.txt", "cat --bad", "cat <<E\n$(x)\nE"),
        *(
            "ls || cd src && cat ../notes.txt",
            "cat <<'E'\na\nE\ntouch x\nE",
            "ls \"<<'E' \"\ntouch x\nE",
        ),
        "cd a;cd b;cd c;cd d;cd e;cd f;cd g;ls",
    )


async def test_git_needs_trust_and_a_real_repository(root):
    assert await Desk(root).fate(Command("git status")) == "ask"
    (root / "src/HEAD").touch()
    assert await Desk(root, trusted=True).fate(Command("cd src && git status")) == "ask"


async def test_a_program_of_the_workspace_is_not_taken_for_the_usual_one(root, monkeypatch):
    monkeypatch.setenv("PATH", f"{root}/src:{os.environ['PATH']}")
    (root / "src/ls").touch()
    assert await others(Desk(root), "allow", "ls", "pwd") == {"ls": "ask"}


async def test_a_name_that_would_become_an_option_or_that_rg_is_told_to_search_asks(root):
    (root / "src/-r").touch()
    (root / ".gitignore").write_text("!.e[n]v\n")
    assert not await others(Desk(root), "ask", "cd src && grep x *", "rg x")


async def test_ordinary_allowed_commands_run(root):
    programs = "pytest npm uv make git ruff mkdir rm cp mv echo timeout awk jq python tar ln"
    assert not await others(
        allowing(root, *programs.split(), "sed -i", "tee out.log", "find . -delete"),
        "allow",
        *(
            "pytest -q tests/",
            "pytest db/locked -k 'vault or key'",
            "npm test",
            "npm run db/locked",
        ),
        *("uv run pytest -x tests/a.py::t[1] --junitxml=out.xml", "make -j4", "ruff check ."),
        *(
            "git status",
            "git add -A",
            "git push -u origin main",
            "git checkout -b new",
            "git stash",
        ),
        *("git commit -m 'Ignore .env'", "git commit -F - <<'E'\nIt's $5.\nE", "git remote -v"),
        "git commit -m \"$(cat <<'E'\nDon't (ever)\n\n`rm`\nE\n)\"",
        *("mkdir -p a/b", "rm -rf src links", "cp -r src lib", "mv notes.txt src", "echo .env *"),
        *(
            "timeout 9 pytest",
            "awk '{print $1}' notes.txt",
            "jq .env notes.txt",
            "tar cf a.tar src",
        ),
        *(
            "sed -i 's/a/b/g' notes.txt",
            "echo a | tee out.log",
            "find . -delete",
            "python -c 'print(1)'",
        ),
        *("ln -s src lib", "git --version", "pytest /dev/null"),
    )


async def test_an_allowed_command_does_not_reach_what_is_denied(root):
    lines = [
        *("cat vault/key", "cat v*/k?y", "grep -r x .", "cd vault && cat key", "cat to-vault/key"),
        *("echo a | tee db/locked/1.sql", "rm -r db", "mv db old", "cp notes.txt db/locked"),
        *(
            "cp -r other/locked db",
            "sort notes.txt -odb/locked/1.sql",
            "pytest vault/key",
            "git add vault",
        ),
        *(
            "uv run cat vault/*",
            "uv run --env-file=vault/key x",
            "cat --bad vault/key",
            "tar cf - .",
        ),
    ]
    (root / "other/locked").mkdir(parents=True)
    (root / "other/locked/1.sql").touch()
    for desk in (allowing(root, "*"), allowing(root, mode="bypass")):
        assert await others(desk, "deny", *lines) == {}
    feedback = (await desk.decide(Command("grep -r x ."))).feedback
    assert feedback == "It reaches vault/key. The rule read(vault/**) forbids it."


async def test_what_may_reach_it_asks_in_any_mode(root):
    lines = [
        *("find . -delete", "find . -exec rm {} +", "git diff --output=db/locked/1.sql", "ls -R"),
        *("ls | xargs cat", "ruff format db/locked", "pytest --basetemp db/locked", "git clean -f"),
        *(
            "python -c 'open(\"vault/key\")'",
            "ln -s . d; cat d/vault/key",
            "git checkout -- '*.sql'",
        ),
        *("cd - && cat key", "mv to-env src", "touch ./-r", "awk 'BEGIN{system(\"x\")}'", "cat $A"),
    ]
    for desk in (allowing(root, "*"), allowing(root, mode="bypass")):
        assert await others(desk, "ask", *lines) == {}
    assert await others(allowing(root, mode="bypass", deny=[]), "allow", *lines) == {}
    assert await others(desk, "allow", "echo $A", "cd - && echo a", "pytest $A") == {}


async def test_to_allow_a_program_is_not_to_allow_its_other_forms(root):
    desk = allowing(
        root, "find", "tee", "git", "env", "timeout", "cp", "gcc", "ls", "rm", "mv", "ln", deny=[]
    )
    assert not await others(
        desk,
        "ask",
        *(
            "find . -fprint x",
            "ls | tee out",
            "git config a b",
            "git branch -D x",
            "timeout 5 make",
        ),
        *(
            "env PATH=. ls",
            "cp notes.txt ../copy",
            "rm /dev/null",
            "mv notes.txt /dev/null",
            "ln -sf a /dev/null",
            "cp .env copy",
            "gcc -o ../a.out",
            "gcc @.env",
        ),
        'git commit -m "$(cat <<\'E\'\na)"; rm x; "\nE\n)"',
    )
    reason = (await desk.decide(Command("find . -delete"))).reason
    assert reason == "No rule can tell what it does, because of -delete."


async def test_git_shows_no_guarded_file_that_is_tracked_or_once_was(root):
    desk = allowing(root, "git", deny=[])
    assert await desk.fate(Command("git add -A && git diff --cached")) == "ask"
    git(root, "add .env")
    assert not await others(desk, "ask", "git diff --cached", "git diff HEAD", "git grep x")
    git(root, "commit -m Add; git rm .env")
    git(root, "commit -m Remove")
    blob = git(root, "rev-parse HEAD~:.env").stdout.decode().strip()
    assert not await others(
        desk,
        "ask",
        "git show",
        "git log -p",
        "git log -SKEY",
        f"git show {blob}",
        "git diff HEAD~..HEAD",
    )
    assert not await others(
        desk, "allow", "git show --stat", "git log", "git diff", "git log -p src"
    )
    git(root, "remote add origin https://me:made-up@a.test/r")
    assert not await others(desk, "ask", "git remote -v", "git config -l", "grep -r x .git")


async def test_to_ask_git_starts_no_program_of_the_repository(root):
    git(root, "config core.fsmonitor 'touch ran'; git config filter.a.clean 'touch ran'")
    (root / ".gitattributes").write_text("* filter=a")
    (root / "notes.txt").write_text("NOTES\n")
    assert await allowing(root, "git").fate(Command("git diff")) == "allow"
    assert not (root / "ran").exists()


async def test_what_git_cannot_be_asked_about_asks(root, monkeypatch):
    desk, bare = allowing(root, "git"), allowing(root.parent, "git")
    git(root, "init -q src")
    assert not await others(desk, "ask", "git -C src diff", "git log -p --since")
    assert await desk.fate(Command("git diff --reverse=x")) == "ask"
    assert await others(bare, "allow", "git diff", "git diff a b") == {"git diff a b": "ask"}
    monkeypatch.setenv("PATH", "")
    assert await desk.fate(Command("git diff")) == "ask"


async def test_too_many_files_to_judge_asks(root, monkeypatch):
    monkeypatch.setattr(_disk, "MAX_ENTRIES", 1)
    assert await allowing(root, "grep").fate(Command("grep -r x src")) == "ask"


@pytest.mark.parametrize(
    ("command", "prefixes"),
    [
        ("pytest -q tests | tail -3", ["pytest"]),
        ("cd src && npm run build && npm test -- -u", ["npm run build", "npm test"]),
        ("CI=1 uv run python -m pytest a.py", ["CI=1 uv run python -m pytest"]),
        ("timeout 60 cargo test x", ["timeout 60 cargo test"]),
        ("git diff --stat", ["git diff"]),
        *((each, []) for each in ("python -c 1", "rm x", "npm", "pytest $A", "pytest .env")),
        *((each, []) for each in ("pytest; sudo ls", "find . -delete", "pytest > out")),
    ],
)
async def test_a_question_offers_the_rules_that_would_settle_it(root, command, prefixes):
    desk = Desk(root)
    rules = (await desk.decide(Command(command))).rules
    assert list(rules) == [f"command({each})" for each in prefixes]
    await desk.grants.add_rules("workspace", rules)
    assert await desk.fate(Command(command)) == ("allow" if rules else "ask")


async def test_all_edits_are_offered_only_for_an_ordinary_file_of_the_workspace(root):
    paths = (root / "a", root / ".git/a", root.parent / "a")
    offers = [(await Desk(root).decide(WritePath(str(path)))).rules for path in paths]
    assert offers == [("write(**)",), (), ()]
