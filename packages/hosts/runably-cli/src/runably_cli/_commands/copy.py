"""`runably copy`: fill an empty PostgreSQL store from a SQLite one."""

from argparse import Namespace
from contextlib import aclosing
from pathlib import Path

from runably_cli._runtime import DATABASE_VARIABLE, database_url, postgres, store_path
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_cli._text import one_line
from runably_sdk import (
    BlobFsAttachments,
    ConfigurationError,
    InvalidInputError,
    SqliteStorage,
    runably_home,
)


async def main(arguments: Namespace, streams: Streams) -> Status:
    if not (url := database_url()):
        raise ConfigurationError(
            f"There is nowhere to copy to. Set {DATABASE_VARIABLE} to the URL of an empty "
            "PostgreSQL database."
        )
    path = _existing(Path(arguments.store or store_path(runably_home())))
    blobs = path.with_name("blobs")
    async with aclosing(SqliteStorage(path)) as source:
        copied = await postgres(url).copy_from(source, BlobFsAttachments(blobs))
    counts = {
        "workspaces": copied.workspaces,
        "sessions": copied.sessions,
        "conversations": copied.conversations,
        "journal entries": copied.entries,
        "open waits": copied.waits,
        "queued messages": copied.queue,
        "attachments": copied.attachments,
        "records": copied.records,
    }
    streams.out.write(f"Copied {one_line(str(path))}, which is as it was, into PostgreSQL:\n")
    streams.out.write("".join(f"  {name:16}{count:>9,}\n" for name, count in counts.items()))
    if copied.lost_attachments:
        streams.err.write(
            f"Attachments left out: {copied.lost_attachments}. They are damaged, or not in "
            f"{one_line(str(blobs))}. If you have them, put them there and copy into a new "
            "database.\n"
        )
    return Status.COMPLETED


def _existing(path: Path) -> Path:
    """Opening a missing or empty file would make a store of it."""
    if not (path.is_file() and path.stat().st_size):
        raise InvalidInputError(f"There is no store at {path}. Give the SQLite file to copy.")
    return path
