from runably_models import SystemClock
from runably_storage_memory import MemoryStorage
from runably_workspace import Workspaces


async def test_a_tilde_is_the_users_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    workspace = await Workspaces(MemoryStorage(), SystemClock()).open("~")
    assert (workspace.root, workspace.name) == (str(tmp_path.resolve()), tmp_path.name)
