"""Approvals that a person asked to have remembered."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec

from runably_models import (
    AnsweredWait,
    Approval,
    Remember,
    Resource,
    Session,
    SessionId,
    StaleRecordError,
    Url,
    Verdict,
    WorkspaceId,
    derived_id,
)
from runably_permissions._hosts import origin_of
from runably_storage import Record, RecordStore

_NAMESPACE = "permission-grants"


class Grants:
    """A grant covers the resource that was shown and no more, except that a URL's covers its site.

    Each is a record of its own, so two that are saved at once cannot lose each other.
    """

    def __init__(self, records: RecordStore) -> None:
        self._records = records

    async def remember(self, session: Session, given: AnsweredWait) -> None:
        """Save the grant that an answer asks for, if any. Saving it twice changes nothing."""
        request, answer = given.wait.request, given.answer
        owner = session.workspace if answer.remember is Remember.WORKSPACE else session.id
        if not (answer.remember and owner and isinstance(request, Approval) and request.resource):
            return
        # A person who changed the call did not approve the resource that it had before.
        if answer.verdict is Verdict.ALLOW and answer.arguments in (None, given.wait.arguments):
            await self._save(owner, _extent(request.resource))

    async def cover(self, session: Session, resource: Resource) -> bool:
        for owner in filter(None, (session.id, session.workspace)):
            record = await self._records.get_record(_NAMESPACE, _key(owner, resource))
            if record and _granted(owner, record):
                return True
        return False

    async def list(self, owner: SessionId | WorkspaceId) -> Sequence[Resource]:
        """What is remembered for a session or for a workspace, by kind and then by name."""
        records = await self._records.list_records(_NAMESPACE, f"{owner}/")
        return sorted(filter(None, (_granted(owner, record) for record in records)), key=repr)

    async def revoke(self, owner: SessionId | WorkspaceId, resource: Resource) -> None:
        """Drop the grant that covers a resource, if there is one."""
        if record := await self._records.get_record(_NAMESPACE, _key(owner, resource)):
            await self._delete(record)

    async def forget(self, owner: SessionId | WorkspaceId) -> None:
        for record in await self._records.list_records(_NAMESPACE, f"{owner}/"):
            await self._delete(record)

    async def _save(self, owner: str, resource: Resource) -> None:
        key, value = _key(owner, resource), msgspec.json.encode(resource)
        record = await self._records.get_record(_NAMESPACE, key)
        if not (record and record.value == value):
            with suppress(StaleRecordError):
                version = record.version if record else 0
                await self._records.put_record(_NAMESPACE, key, value, expected=version)

    async def _delete(self, record: Record) -> None:
        with suppress(StaleRecordError):
            await self._records.delete_record(_NAMESPACE, record.key, expected=record.version)


def _extent(resource: Resource) -> Resource:
    return Url(origin_of(resource.url) or resource.url) if isinstance(resource, Url) else resource


def _key(owner: str, resource: Resource) -> str:
    return f"{owner}/{derived_id('grant', msgspec.json.encode(_extent(resource)).decode())}"


def _granted(owner: str, record: Record) -> Resource | None:
    """None for a damaged record."""
    try:
        resource: Resource = msgspec.json.decode(record.value, type=Resource)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    return resource if record.key == _key(owner, resource) else None
