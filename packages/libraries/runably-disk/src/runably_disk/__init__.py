"""What the parts of Runably that open a user's files have to know of the disk."""

from runably_disk._databases import is_live_database
from runably_disk._indexes import index_folder
from runably_disk._setup import INSTRUCTION_NAMES, PROJECT_FOLDERS, personal_folders

__all__ = [
    "INSTRUCTION_NAMES",
    "PROJECT_FOLDERS",
    "index_folder",
    "is_live_database",
    "personal_folders",
]
