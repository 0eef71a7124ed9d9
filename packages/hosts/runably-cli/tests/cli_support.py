"""The installed command as a user runs it: in a real process, on pipes or on a real terminal."""

import json
import os
import re
import select
import shlex
import subprocess
import sys
import sysconfig
import termios
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE

import pytest
from cli_server import Server

RUNABLY = Path(sysconfig.get_path("scripts"), "runably")
PATIENCE = 90


class Done:
    def __init__(self, status, out, err):
        self.status, self.out, self.err = status, out.decode(), err.decode()
        assert "Traceback" not in self.out + self.err, self.out + self.err
        assert "Warning" not in self.err, self.err

    @property
    def events(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def result(self):
        *events, last = self.events
        assert last["type"] == "result"
        assert "result" not in [event["type"] for event in events]
        return last

    @property
    def commands(self):
        """The arguments of each command that was offered."""
        return [shlex.split(line) for line in re.findall(r"(?m)^ *runably (.*)", self.err)]


class Cli:
    """A user with an empty home, no key, and a project whose README has a typo."""

    def __init__(self, folder, cleanup):
        self.folder = folder
        self.home = folder / "home"
        self.project = folder / "project"
        self.project.mkdir()
        self.readme = self.project / "README.md"
        self.readme.write_text("Helo\n")
        self._cleanup = cleanup
        self._program = [RUNABLY]
        self.server = self.another_server()
        self.model = ["-m", "openai-compatible/tiny", "--base-url", self.server.url]
        kept = ("PATH", "LD_LIBRARY_PATH", "COVERAGE_", "PYTHONPYCACHEPREFIX", "PYTHONDONTWRITE")
        self.env = {name: value for name, value in os.environ.items() if name.startswith(kept)} | {
            "HOME": str(folder / "user"),
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
            "PYTHONUTF8": "1",
            "PYTHONWARNINGS": "error",
            "RUNABLY_HOME": str(self.home),
            "RUNABLY_OFFLINE": "1",
            "TERM": "xterm-256color",
        }

    def another_server(self):
        server = Server()
        self._cleanup.callback(server.stop)
        return server

    def at_end(self, action):
        self._cleanup.callback(action)

    def settings(self, content):
        self.home.mkdir(exist_ok=True)
        data = content.encode() if isinstance(content, str) else content
        (self.home / "settings.toml").write_bytes(data)

    def preload(self, code):
        """Run `code` in the command's process first, to change what only code can change."""
        self._program = [sys.executable, "-c", f"{code}\nimport runably_cli.__main__"]

    def write(self, name, content):
        (path := self.project / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
        return path

    def scenario(self, **script):
        """The options for a model that follows a script, whatever order its requests come in."""
        (path := self.folder / "scenario.json").write_text(json.dumps(script))
        return ["-m", f"test/{path}"]

    def with_catalog(self, catalog):
        """Let the command fetch its catalog, from the loopback server."""
        self.server.pages["/api.json"] = catalog
        self.preload(
            "import os, runably_sdk\n"
            "defaults = runably_sdk.ModelsDevCatalog.__init__.__kwdefaults__\n"
            "assert 'url' in defaults\n"
            f"defaults['url'] = '{self.server.origin}/api.json'\n"
            "del os.environ['RUNABLY_OFFLINE']"
        )

    def pipe(self, content, *arguments):
        return finish(self.start(*arguments, stdin=PIPE), input=content)

    def start(self, *arguments, shell=None, **options):
        """`shell` is a line for sh, in which "$@" is the command."""
        command = [*(["sh", "-c", shell, "sh"] if shell else []), *self._program, *arguments]
        defaults = {"cwd": self.project, "stdin": DEVNULL, "stdout": PIPE, "stderr": PIPE}
        process = subprocess.Popen(command, env=self.env, bufsize=0, **defaults | options)
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        return process

    def __call__(self, *arguments, **options):
        return finish(self.start(*arguments, **options))

    def run(self, *arguments, **options):
        return self(*self.task(*arguments), **options)

    def task(self, *arguments):
        """The arguments that start conversation "c" on the loopback server."""
        return ["run", "Fix the typo.", "-c", "c", *self.model, *arguments]

    def on_terminal(self, *arguments, size=(24, 80), **options):
        near, far = os.openpty()
        termios.tcsetwinsize(far, size)
        self._cleanup.callback(os.close, near)
        streams = {"stdin": far, "stdout": far, "stderr": far} | options
        # A session leader that opens a terminal gets it as its own, so that Ctrl-C is a signal.
        shell = f': <>{os.ttyname(far)}; exec "$@"'
        process = self.start(*arguments, shell=shell, start_new_session=True, **streams)
        os.close(far)
        return Terminal(process, near)


class Terminal:
    def __init__(self, process, descriptor):
        self.process = process
        self._descriptor = descriptor
        self._received = b""
        self._seen = 0

    @property
    def raw(self):
        return self._received.decode(errors="replace").replace("\r\n", "\n")

    @property
    def text(self):
        return re.sub(r"\x1b\[[0-9;]*m", "", self.raw)

    @property
    def local_modes(self):
        return termios.tcgetattr(self._descriptor)[3]

    def type(self, keys):
        os.write(self._descriptor, keys.encode())

    def expect(self, text):
        while (at := self.text.find(text, self._seen)) < 0:
            assert self.read(), f"It ended without showing {text!r}:\n{self.text}"
        self._seen = at + len(text)

    def answer(self, line, question="feedback: "):
        self.expect(question)
        self.type(f"{line}\n")

    def wait(self):
        while self.read():
            pass
        assert "Traceback" not in self.text, self.text
        return self.process.wait(PATIENCE)

    def read(self):
        assert select.select([self._descriptor], [], [], PATIENCE)[0], self.text
        data = b""
        with suppress(OSError):  # This is how Linux says that the other end has closed.
            data = os.read(self._descriptor, 65536)
        self._received += data
        return data


def finish(process, already=b"", input=None):
    out, err = process.communicate(input, PATIENCE)
    return Done(process.returncode, already + (out or b""), err or b"")


def read_until(process, text):
    received = b""
    while text.encode() not in received:
        data = process.stdout.read(65536)
        assert data, received + process.stderr.read()
        received += data
    return received


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def cli(tmp_path):
    with ExitStack() as cleanup:
        yield Cli(tmp_path.resolve(), cleanup)
