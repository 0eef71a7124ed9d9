"""SQLite cannot announce what another process writes, so the worker looks now and then."""

from runably_models import ConversationId
from runably_storage import Watchers
from runably_storage_sqlite._database import Database

_UNCHANGED = """
    SELECT 1 FROM conversations WHERE id = ? AND NOT EXISTS
    (SELECT 1 FROM entries WHERE conversation = conversations.seq AND position > ?)
"""


class Feed:
    def __init__(self) -> None:
        self.journals = Watchers[ConversationId]()
        self.records = Watchers[tuple[str, str]]()
        self._newest_record: int | None = None

    def __bool__(self) -> bool:
        return bool(self.journals or self.records)

    def poll(self, db: Database) -> None:
        """Wake those whose journal has grown or is gone, or whose record was written."""
        if not db.has_changed():
            return
        for conversation, seen in self.journals.watched().items():
            if not db.value(_UNCHANGED, conversation, seen):
                self.journals.wake(conversation)
        if self._newest_record is None:  # Each looks for itself, so no old record is read.
            self._newest_record = db.value("SELECT max(version) FROM records") or 0
            self.records.wake_all()
        written = "SELECT version, namespace, key FROM records WHERE version > ? ORDER BY version"
        with db.scan(written, self._newest_record) as rows:
            for self._newest_record, namespace, key in rows:
                self.records.wake((namespace, key))

    def wake_all(self) -> None:
        self.journals.wake_all()
        self.records.wake_all()
