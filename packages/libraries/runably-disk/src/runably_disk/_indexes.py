"""Where a workspace's code index is. Deleting one must not need the wheel that made it."""

import os
from pathlib import Path


def index_folder(root: Path, home: Path) -> Path:
    import hashlib

    return home / "code-index" / hashlib.sha256(os.fsencode(root)).hexdigest()[:24]
