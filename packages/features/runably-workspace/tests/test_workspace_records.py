import pytest

from runably_models import InvalidInputError, SystemClock
from runably_storage_memory import MemoryStorage
from runably_workspace import Workspaces


@pytest.fixture
def workspaces():
    return Workspaces(MemoryStorage(), SystemClock())


async def test_a_new_name_is_kept_when_the_folder_is_opened_again(workspaces, tmp_path):
    await workspaces.rename((await workspaces.open(tmp_path)).id, "Mine")
    assert (await workspaces.open(tmp_path)).name == "Mine"


async def test_a_folder_must_exist_and_have_a_name_that_can_be_stored(workspaces, tmp_path):
    folder = tmp_path / "\udcff"
    with pytest.raises(InvalidInputError, match="not a folder"):
        await workspaces.open(folder)
    folder.mkdir()
    with pytest.raises(InvalidInputError, match="not valid Unicode"):
        await workspaces.open(folder)
