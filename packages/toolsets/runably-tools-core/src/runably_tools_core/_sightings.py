"""What a conversation knows of each file, so that another's change can be told from its own.

The notes are in its scratch folder, since its next turn may come in another process. A version is
a fingerprint. Everything here blocks.
"""

import os
from contextlib import suppress

from runably_models import derived_id
from runably_tools_core._target import Target


class Sightings:
    """One file's notes. A note that cannot be kept is no reason to fail a call."""

    def __init__(self, target: Target) -> None:
        self._path = str(target.path)
        self._log = target.scratch and target.scratch / "file-versions"

    def last_seen(self) -> str | None:
        return self._find("seen")

    def note_seen(self, version: str) -> None:
        if self.last_seen() != version:
            self._add("seen", version)

    def origin_of(self, version: str) -> str:
        """The version from which the conversation's own changes alone have led to this one."""
        return self._find(f"origin of {version}") or version

    def note_change(self, before: str, after: str) -> None:
        self._add(f"origin of {after}", self.origin_of(before))
        # An edit shows the model nothing of the rest of a file that had changed unseen.
        if self.last_seen() == before:
            self._add("seen", after)

    def _find(self, subject: str) -> str | None:
        if self._log:
            with suppress(OSError):
                _, found, rest = self._log.read_bytes().rpartition(self._key(subject))
                return rest.partition(b"\n")[0].decode(errors="replace") if found else None
        return None

    def _add(self, subject: str, version: str) -> None:
        if self._log:
            with suppress(OSError):
                for folder in reversed(self._log.parents):  # Runably's own may be among them.
                    if not folder.is_dir():
                        folder.mkdir(0o700, exist_ok=True)
                with open(self._log, "ab", opener=_private) as log:
                    log.write(self._key(subject) + version.encode())

    def _key(self, subject: str) -> bytes:
        return f"\n{derived_id('note', self._path, subject)} ".encode()


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
