"""Changing a record that others may be changing too."""

from collections.abc import Callable
from contextlib import suppress

from runably_models import StaleRecordError
from runably_storage._roles import RecordStore


async def update_record(
    store: RecordStore, namespace: str, key: str, change: Callable[[bytes | None], bytes | None]
) -> bytes | None:
    """Replace a record's value with what `change` makes of it, and return that.

    None stands for no record. `change` is called again if someone else wrote first, and nothing is
    written if it changes nothing.
    """
    while True:
        record = await store.get_record(namespace, key)
        old, version = (record.value, record.version) if record else (None, 0)
        if (new := change(old)) == old:
            return new
        with suppress(StaleRecordError):
            if new is None:
                await store.delete_record(namespace, key, expected=version)
            else:
                await store.put_record(namespace, key, new, expected=version)
            return new


async def forget_record(store: RecordStore, namespace: str, key: str) -> None:
    """Delete a record, whatever its version, if there is one."""
    await update_record(store, namespace, key, lambda _: None)


def key_prefix(owner: str) -> str:
    """What an owner's keys start with. That of "acme" is not the start of that of "acme/kim"."""
    return owner.replace("%", "%25").replace("/", "%2F") + "/"
