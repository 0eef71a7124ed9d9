"""The real model: from a folder, from the cache, and from a hub on loopback."""

import asyncio
import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from code_index_support import (  # noqa: F401
    LOGIN,
    UPLOAD,
    model_folder_fixture,
    our_threads,
    paths,
    project_fixture,
)
from huggingface_hub import constants

from runably_models import InvalidInputError
from runably_tools_code_index import CodeIndexToolset, _model

pytestmark = pytest.mark.slow

CODE = {"upload.py": UPLOAD, "login.py": LOGIN}
FILES = ["onnx/model_quantized.onnx", "tokenizer.json"]


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.set()
        self.server.gate.wait()
        file = self.server.folder / self.path.removeprefix("/some/model/resolve/main/")
        body = file.read_bytes() if self.path.startswith("/some/model/") else b""
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()
        return body

    def do_GET(self):
        self.server.sent.append((self.path.partition("main/")[2], self.headers["Authorization"]))
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(model_folder, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.sent = model_folder, []
        server.asked, server.gate = threading.Event(), threading.Event()
        server.handle_error = lambda *_: None  # Some tests end the client on purpose.
        server.gate.set()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("RUNABLY_OFFLINE")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.gate.set()
        server.shutdown()


async def test_the_model_finds_code_that_shares_no_word_with_the_question(project, model_folder):
    p = project(model_folder).add(CODE)
    assert paths(await p.search_whole("authenticate an account"))[0] == "login.py"
    assert paths(await p.search_whole("try transmitting again after a delay"))[0] == "upload.py"
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
    assert [status.ok for status in await p.status()] == [True, True]


async def test_a_model_is_downloaded_once_and_then_used_offline(project, hub, monkeypatch, caplog):
    caplog.set_level("INFO", "runably")
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    p, said = project("some/model").add(CODE), []
    _, model = await p.status()
    assert (model.ok, "will be downloaded" in model.detail, hub.asked.is_set()) == (
        True,
        True,
        False,
    )
    assert "words alone" not in (await p.search("blob", progress=said.append)).text
    assert any(line.startswith("some/model is being downloaded (") for line in said)
    assert "some/model is being downloaded (100%)." in caplog.messages
    await project("some/model").search("blob")
    monkeypatch.setenv("RUNABLY_OFFLINE", "1")
    assert paths(await project("some/model").search_whole("authenticate"))[0] == "login.py"
    assert hub.sent == [(file, None) for file in FILES]


async def test_offline_and_with_no_model_a_search_is_lexical(project, hub, monkeypatch):
    monkeypatch.setenv("RUNABLY_OFFLINE", "1")
    p = project("some/model").add(CODE)
    outcome = await p.search("blob")
    assert (paths(outcome), outcome.data.value["lexical_only"]) == (["upload.py"], True)
    assert "words alone, not by meaning. some/model is not downloaded while" in outcome.text
    assert ((await p.status())[1].ok, hub.asked.is_set()) == (False, False)


async def test_a_failed_download_is_named_and_tried_again_later(project, hub, monkeypatch):
    p = project("no/model").add(CODE)
    assert "no/model could not be downloaded" in (await p.search("blob")).text
    assert "could not be downloaded" in (await p.search("blob")).text
    assert not (await p.status())[1].ok
    hub.gate.clear()
    monkeypatch.setattr(_model, "_RETRY_SECONDS", 0)
    assert "is being downloaded" in (await p.search("blob")).text


async def test_closing_ends_a_download_that_hangs_and_it_got_no_keys(project, hub, monkeypatch):
    started, popen = [], subprocess.Popen

    def note(*arguments, **options):
        started.append((popen(*arguments, **options), options["env"]))
        return started[-1][0]

    monkeypatch.setattr(subprocess, "Popen", note)
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    hub.gate.clear()
    p = project("some/model", wait=0).add(CODE)
    assert "is being downloaded (0%)" in (await p.search("blob")).text
    await p.toolset.aclose()
    assert len(started) > 1
    assert all(child.poll() is not None and "OPENAI_API_KEY" not in env for child, env in started)
    assert not our_threads()


@pytest.mark.parametrize(
    ("name", "orphaned", "status", "last"),
    [
        ("some/model", False, 0, "100"),
        ("no/model", False, 1, "NotFound"),
        ("some/model", True, 1, ""),
    ],
)
def test_the_downloader_reports_and_ends_with_its_parent(
    hub, tmp_path, name, orphaned, status, last
):
    program = [sys.executable, "-m", "runably_tools_code_index._downloader"]
    (hub.gate.clear if orphaned else hub.gate.set)()
    with subprocess.Popen(
        [*program, tmp_path, name, "main", *FILES], stdin=-1, stdout=-1, text=True
    ) as child:
        if orphaned:
            child.stdin.close()
        assert last in child.stdout.read().strip().split("\n")[-1]
        assert child.wait() == status


async def test_a_folder_without_a_sound_model_says_what_is_wrong(project, tmp_path):
    p = project(tmp_path).add(CODE)
    assert "needs tokenizer.json and one of" in (await p.search("blob")).text
    (tmp_path / "model.onnx").touch()
    _, model = await p.status()
    assert (model.ok, "cannot be loaded" in model.detail) == (False, True)


def test_a_name_is_checked_at_once_and_no_model_is_no_fault():
    with pytest.raises(InvalidInputError, match="Give a folder as a `Path`"):
        CodeIndexToolset("./models/small")
    assert all(
        each.ok for each in asyncio.run(CodeIndexToolset(None).status(None, trusted_files=None))
    )
