"""Builds each language's client outside the checkout, and runs its programs."""

import json
import os
import re
import runpy
import shutil
import signal
import subprocess
import sys
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path

HERE = Path(__file__).parent
PACKAGES = HERE.parent.parent / "packages" / "clients"
LANGUAGES = sorted(module.parent.name for module in HERE.glob("*/toolchain.py"))
BIN = Path(sys.executable).parent
TOKEN = "a/b+c=token"

# The toolchains keep their caches in the real home folder, which a test does not have.
_CACHES = {"HOME": os.path.expanduser("~")}  # noqa: PTH111


def build(*command, cwd, env=None):
    """Runs one step of a build, and returns its output. `env` adds to the environment."""
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | _CACHES | (env or {}), capture_output=True, text=True
    )
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}\n{done.stderr}"
    return done.stdout


def install(language, folder, require):
    """The commands of a language's `scenarios`, its README's `example` and its own `tests`."""
    toolchain = runpy.run_path(HERE / language / "toolchain.py")
    for program in "git", *toolchain["NEEDS"]:
        require(shutil.which(program), f"needs {program} on PATH")

    # What git ignores stays behind, so that no earlier build can stand in for this one.
    source, package, project = PACKAGES / language, folder / "package", folder / "project"
    listed = build(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=source
    )
    for name in listed.split("\0")[:-1]:
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source / name, package / name)
    project.mkdir()

    readme = (package / "README.md").read_text(encoding="utf-8")
    example = re.search(rf"(?ms)^```{toolchain['FENCE']}\n(.*?)^```$", readme)[1]
    return toolchain["install"](package, project, example)


class Stage:
    """One test's folder, with ways to make a server's command and to run a program against it."""

    def __init__(self, program, folder):
        self.program, self.folder = program, folder

    def server(self, *turns, rules=(), before=":"):
        """The real server with a scripted model, started after the shell command `before`."""
        script = self.folder / "script.json"
        script.write_text(json.dumps({"turns": turns, "rules": rules}))
        return self._recorded(before, BIN / "runably", "serve", "-m", f"test/{script}")

    def fake(self, behaviour):
        return self._recorded(":", sys.executable, HERE / "clients_fake_server.py", behaviour)

    def _recorded(self, before, *command):
        return ["/bin/sh", "-c", f'echo $$ >server.pid; {before}\nexec "$@"', "sh", *command]

    @property
    def server_pid(self):
        return int((self.folder / "server.pid").read_text())

    def server_is_running(self):
        try:
            os.kill(self.server_pid, 0)
        except ProcessLookupError:
            return False
        return True

    def play(self, verb, server, *, at_pause=None):
        """The values that the program printed under each key."""
        printed = defaultdict(list)
        with subprocess.Popen(
            [*self.program, verb, *server],
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        ) as process:
            try:
                for line in process.stdout:
                    key, _, value = line.decode().removesuffix("\n").partition(" ")
                    if key == "pause":
                        value = at_pause()
                        process.stdin.write(b"\n")
                        process.stdin.flush()
                    printed[key].append(value)
                assert process.wait() == 0, dict(printed)
                if (self.folder / "server.pid").exists():
                    assert not self.server_is_running(), "The server outlived its client."
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        return dict(printed)


class RemoteStage(Stage):
    """Its server is one that is already running, and reads the script for each connection."""

    def __init__(self, program, folder, url, script):
        super().__init__(program, folder)
        self.url, self.script = url, script

    def server(self, *turns, rules=()):
        self.script.write_text(json.dumps({"turns": turns, "rules": rules}))
        return [self.url, TOKEN]


@contextmanager
def serving_rpc(home):
    """The real server, and the URL of its WebSocket."""
    (script := home / "script.json").write_text("{}")
    with subprocess.Popen(
        [BIN / "runably", "serve", "--http", "127.0.0.1:0", "-m", f"test/{script}"],
        cwd=home,
        env=os.environ | {"RUNABLY_HOME": str(home), "RUNABLY_TOKEN": TOKEN},
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process, re.search(r"http(://\S+)", process.stderr.readline()).expand(r"ws\1/rpc")
        finally:
            process.kill()


def call(tool, **arguments):
    return {"type": "tool_call", "name": tool, "arguments": arguments}


def kinds(printed):
    return [error.partition(" ")[0] for error in printed["error"]]
