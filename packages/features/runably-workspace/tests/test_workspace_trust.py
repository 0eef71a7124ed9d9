import asyncio
import os

import pytest

from runably_models import InvalidInputError, Workspace
from runably_storage_memory import MemoryStorage
from runably_workspace import Trust, TrustState, TrustStatus

FILES = {".mcp.json": b"{}", ".runably/agents/a.md": b"A", ".runably/settings.toml": b"# \r\n"}


class Records(MemoryStorage):
    """Gives way after each read, as a real store does."""

    reads = 0

    async def get_record(self, namespace, key):
        self.reads += 1
        record = await super().get_record(namespace, key)
        await asyncio.sleep(0)
        return record


@pytest.fixture
def root(tmp_path):
    root = tmp_path.resolve() / "repo"
    (root / ".runably/agents").mkdir(parents=True)
    for name, content in FILES.items():
        (root / name).write_bytes(content)
    return root


@pytest.fixture
def workspace(root):
    return Workspace("ws", str(root))


@pytest.fixture
def records():
    return Records()


@pytest.fixture
def trust(records):
    return Trust(records)


async def test_settings_count_from_trust_until_it_is_revoked(trust, workspace, root):
    for name in ("notes.txt", ".#a.md"):
        (root / ".runably/agents" / name).touch()
    assert await trust.status(workspace) == TrustStatus(TrustState.UNTRUSTED, tuple(FILES))
    assert await trust.trust(workspace) == list(FILES)
    assert await trust.status(workspace) == TrustStatus(TrustState.TRUSTED, tuple(FILES))
    assert await trust.files(workspace) == FILES
    assert await trust.files(Workspace("other", str(root))) is None
    await asyncio.gather(trust.revoke(workspace.id), trust.revoke(workspace.id))
    assert await trust.files(workspace) is None


async def test_an_untrusted_workspace_costs_one_record_and_no_file(trust, records):
    assert await trust.files(Workspace("ws", None)) is None
    assert records.reads == 1


async def test_to_trust_an_empty_workspace_is_not_to_trust_what_comes_later(trust, tmp_path):
    workspace = Workspace("ws", str(tmp_path.resolve()))
    (tmp_path / ".runably").touch()
    assert await trust.status(workspace) == TrustStatus(TrustState.NONE_NEEDED)
    assert await trust.trust(workspace) == []
    assert await trust.status(workspace) == TrustStatus(TrustState.TRUSTED)
    assert await trust.files(workspace) == {}
    (tmp_path / ".mcp.json").touch()
    assert (await trust.status(workspace)).state is TrustState.CHANGED


@pytest.mark.parametrize(
    ("name", "change"),
    [
        (".mcp.json", lambda path: path.write_bytes(b"[]")),
        (".runably/settings.toml", lambda path: path.unlink()),
        (".runably/agents/B.MD", lambda path: path.touch()),
    ],
)
async def test_any_change_suspends_all_trust(trust, workspace, root, name, change):
    await trust.trust(workspace)
    change(root / name)
    assert await trust.status(workspace) == TrustStatus(TrustState.CHANGED, (name,))
    assert await trust.files(workspace) is None
    assert await trust.trust(workspace) == list(await trust.files(workspace)) != []


def lead_outside(path):
    path.symlink_to(path.rename(path.parents[2].parent / "outside"))


def lead_to_a_database(path):
    path.with_name("agent.db").write_bytes(bytes(512))
    path.with_name("agent.db-wal").touch()
    path.symlink_to("agent.db")


def replace_with(make):
    return lambda path: path.unlink() or make(path)


@pytest.mark.parametrize(
    ("name", "spoil", "why"),
    [
        (".runably/agents/a.md", lead_outside, "out of the workspace"),
        (".runably/agents", lambda p: p.symlink_to(p.rename(p.parents[2] / "b")), "out of the"),
        (".mcp.json", replace_with(os.mkfifo), "not a regular file"),
        (".mcp.json", replace_with(lead_to_a_database), "database in use"),
        (".mcp.json", replace_with(os.mkdir), "cannot be read"),
        (".mcp.json", replace_with(lambda path: path.symlink_to(path)), "cannot be read"),
        (".mcp.json", lambda path: os.truncate(path, 2**31), "larger than 256 KiB"),
        (".runably/agents", lambda p: [(p / f"{n}.md").touch() for n in range(200)], "than 200"),
        (".runably/agents/?.md", lambda path: path.with_name("\udcff.md").touch(), "not UTF-8"),
    ],
)
async def test_what_cannot_be_read_safely_is_never_trusted(
    trust, workspace, root, name, spoil, why
):
    await trust.trust(workspace)
    spoil(root / name)
    assert await trust.files(workspace) is None
    with pytest.raises(InvalidInputError, match=why) as caught:
        await trust.trust(workspace)
    assert name in str(caught.value)
    status = await trust.status(workspace)
    assert status == TrustStatus(TrustState.CHANGED, (name,), str(caught.value))
    await trust.revoke(workspace.id)
    assert (await trust.status(workspace)).state is TrustState.UNTRUSTED


async def test_a_link_within_the_workspace_counts_as_what_it_leads_to(trust, workspace, root):
    (root / ".mcp.json").symlink_to((root / ".mcp.json").rename(root / "servers.json"))
    await trust.trust(workspace)
    assert await trust.files(workspace) == FILES
    (root / "servers.json").write_bytes(b"[]")
    assert await trust.files(workspace) is None


@pytest.mark.parametrize("damage", [b"", b"[]", b'{"\xff": ""}'])
async def test_a_damaged_record_trusts_nothing(trust, records, workspace, damage):
    await records.put_record("workspace-trust", workspace.id, damage, expected=0)
    assert await trust.files(workspace) is None
    await trust.trust(workspace)
    assert await trust.files(workspace) == FILES
