"""A policy on a real folder, asked as the loop asks it."""

import subprocess

from runably_models import (
    AgentDefinition,
    CallInfo,
    PermissionMode,
    ReadPath,
    RunInfo,
    Session,
    WritePath,
    new_id,
)
from runably_permissions import Grants, ModePolicy, PermissionRules
from runably_storage_memory import MemoryStorage
from runably_tool import PermissionRequest


class Desk:
    def __init__(self, root, mode="default", *, settings=None, home=None, trusted=False, **rules):
        self.root, self.storage = root, MemoryStorage()
        self.grants = Grants(self.storage)
        self.policy = ModePolicy(self.grants, PermissionRules(**rules))
        self.session = Session("session", "workspace", mode=PermissionMode(mode))
        self.facts = {
            "root": root,
            "home": home,
            "trusted": trusted,
            "scratch": home and home / "scratch" / "mine",
            "trusted_files": {} if settings is None else {".runably/settings.toml": settings},
        }
        self.new_run()

    def new_run(self):
        self.run = RunInfo(new_id("run"), self.session, "chat", AgentDefinition("a"), **self.facts)

    def request(self, resource):
        return PermissionRequest(CallInfo(self.run, "part", "tool"), {}, resource, False)

    async def decide(self, resource):
        return await self.policy.check(self.request(resource))

    async def fate(self, resource):
        """One of "allow", "ask", "deny" and "forcereject"."""
        return type(await self.decide(resource)).__name__.lower()

    async def read(self, path):
        """The fate of a read, with which a search must agree."""
        path = (self.root / path).resolve()
        fate = await self.fate(ReadPath(str(path)))
        assert self.may_read(path) == (fate == "allow")
        return fate

    async def write(self, path):
        return await self.fate(WritePath(str((self.root / path).resolve())))

    def may_read(self, path, during=None):
        return self.policy.may_read(self.request(during), path)


SECRET = "made-up-secret"
SECRET_FILES = ("../outside", ".env", "shared/values", "vault/key", "tls/.a.pem")


def plant(folder):
    """A repository with secrets, links to them, and a folder for a rule to keep unchanged."""
    root = folder / "repo"
    plain = {"notes.txt": "notes\n", "src/a.py": "def a(): ...\n", "src/b.py": "", "tests/a.py": ""}
    secrets = dict.fromkeys(SECRET_FILES, f"KEY={SECRET}\n")
    files = plain | {"db/locked/1.sql": "keep\n"} | secrets | {"conf/a": "", "links/a": ""}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    links = {"to-env": ".env", "to-vault": "vault", "conf/.env": "../shared/values"}
    for name, target in (links | {"links/up": ".."}).items():
        (root / name).symlink_to(target)
    commit = "git -c user.name=T -c user.email=t@example.com commit -qm First"
    subprocess.run(
        f"git init -q; git add src notes.txt db; {commit}", shell=True, cwd=root, check=True
    )
    return root
