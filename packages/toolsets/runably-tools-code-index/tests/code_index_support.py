"""A workspace to search, and an embedder whose sense of meaning a test can foresee."""

import asyncio
import os
import re
import subprocess
import threading
from pathlib import Path

import pytest

from runably_models import ToolSuccess
from runably_tool import ToolContext
from runably_tools_code_index import CodeIndexToolset

UPLOAD = "def resend(blob):\n    while not put(blob):\n        backoff()\n"
LOGIN = "def sign_in(user):\n    return check(user.password)\n"


class Topics:
    """Each dimension counts the words of one topic."""

    name = "topics"
    topics = ("retry|resend|backoff", "authenticate|password", "paint|colour")

    def __init__(self):
        self.seen = []
        self.gate = threading.Event()
        self.gate.set()

    def embed_code(self, texts):
        self.seen += texts
        self.gate.wait()
        return [Topics.embed_query(self, text) for text in texts]

    def embed_query(self, query):
        return [len(re.findall(topic, query)) for topic in self.topics]


class Project:
    def __init__(self, root, home, toolset):
        self.root, self.home, self.toolset = root, home, toolset
        root.mkdir(parents=True, exist_ok=True)

    def add(self, files):
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(
                content.encode() if isinstance(content, str) else content
            )
        return self

    def git(self, *arguments):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        environment = {"PATH": os.environ["PATH"]}
        command = ["git", *identity, "-C", self.root, *arguments]
        subprocess.run(command, env=environment, check=True, capture_output=True)

    async def call(self, query, limit=None, **context):
        (tool,) = (await self.toolset.offer(None, ())).tools
        ctx = ToolContext(context=None, **{"root": self.root, "home": self.home} | context)
        return await tool.invoke({"query": query, "limit": limit}, ctx)

    async def search(self, query, **options):
        outcome = await self.call(query, **options)
        assert isinstance(outcome, ToolSuccess), outcome
        return outcome

    async def paths(self, query, **options):
        return paths(await self.search(query, **{"limit": 25} | options))

    async def search_until(self, query, condition, **options):
        async with asyncio.timeout(90):
            while not condition(outcome := await self.search(query, **options)):  # noqa: ASYNC110
                await asyncio.sleep(0.02)
        return outcome

    async def search_whole(self, query, **options):
        return await self.search_until(query, lambda o: "partial" not in o.text, **options)

    async def status(self):
        return await self.toolset.status(self.root, trusted_files=None, home=self.home)

    @property
    def database(self):
        (file,) = self.home.glob("code-index/*/*.sqlite")
        return file


def paths(outcome):
    return [span["path"] for span in outcome.data.value["spans"]]


def our_threads():
    return [thread for thread in threading.enumerate() if thread.name == "code index"]


@pytest.fixture(name="project")
async def project_fixture(tmp_path):
    """Makes projects, which share a workspace and a home unless told otherwise."""
    made = []

    def make(model=None, root="work", wait=100):
        toolset = CodeIndexToolset(model, wait=wait)
        made.append(Project(tmp_path.resolve() / root, tmp_path.resolve() / "home", toolset))
        return made[-1]

    yield make
    for each in made:
        await each.toolset.aclose()
    assert not our_threads()


@pytest.fixture(name="model_folder")
def model_folder_fixture(require):
    folder = os.environ.get("RUNABLY_TEST_INDEX_MODEL")
    require(folder, "needs an embedding model, which .ci/index-tools.sh fetches")
    return Path(folder)
