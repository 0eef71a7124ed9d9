"""What the parts of Runably that open a user's files have to know of the disk."""

from runably_disk._databases import is_live_database
from runably_disk._indexes import index_folder
from runably_disk._scratch import (
    HEAD_LENGTH,
    MAX_FILE_BYTES,
    MAX_FOLDER_BYTES,
    TAIL_LENGTH,
    gap_note,
    keep,
    make_private_folder,
    make_room,
    set_aside,
)
from runably_disk._setup import INSTRUCTION_NAMES, PROJECT_FOLDERS, personal_folders

__all__ = [
    "HEAD_LENGTH",
    "INSTRUCTION_NAMES",
    "MAX_FILE_BYTES",
    "MAX_FOLDER_BYTES",
    "PROJECT_FOLDERS",
    "TAIL_LENGTH",
    "gap_note",
    "index_folder",
    "is_live_database",
    "keep",
    "make_private_folder",
    "make_room",
    "personal_folders",
    "set_aside",
]
