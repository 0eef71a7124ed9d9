"""Approvals that a person asked to have remembered."""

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
    WorkspaceId,
    derived_id,
)
from runably_storage import RecordStore

_NAMESPACE = "permission-grants"


class Grants:
    """Each grant is a record of its own, so two that are saved at once cannot lose each other."""

    def __init__(self, records: RecordStore) -> None:
        self._records = records

    async def remember(self, session: Session, given: AnsweredWait) -> None:
        """Save the grant that an answer asks for, if any. Saving it twice changes nothing."""
        request, scope = given.wait.request, given.answer.remember
        owner = session.workspace if scope is Remember.WORKSPACE else session.id
        if scope and owner and isinstance(request, Approval) and request.resource:
            key, value = _key(owner, request.resource), msgspec.json.encode(request.resource)
            with suppress(StaleRecordError):
                await self._records.put_record(_NAMESPACE, key, value, expected=0)

    async def cover(self, session: Session, resource: Resource) -> bool:
        for owner in (session.id, session.workspace):
            if owner and await self._records.get_record(_NAMESPACE, _key(owner, resource)):
                return True
        return False

    async def forget(self, owner: SessionId | WorkspaceId) -> None:
        for record in await self._records.list_records(_NAMESPACE, f"{owner}/"):
            with suppress(StaleRecordError):
                await self._records.delete_record(_NAMESPACE, record.key, expected=record.version)


def _key(owner: str, resource: Resource) -> str:
    return f"{owner}/{derived_id('grant', msgspec.json.encode(resource).decode())}"
