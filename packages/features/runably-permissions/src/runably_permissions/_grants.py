"""Approvals that a person asked to have remembered."""

from collections.abc import Sequence

import msgspec

from runably_models import (
    AnsweredWait,
    Approval,
    Custom,
    Mcp,
    Remember,
    Resource,
    Session,
    SessionId,
    Url,
    Verdict,
    WorkspaceId,
    derived_id,
)
from runably_permissions._hosts import origin_of
from runably_permissions._rules import PermissionRules
from runably_storage import Record, RecordStore, forget_record, key_prefix, update_record
from runably_tool import PermissionRequest

_NAMESPACE = "permission-grants"
_RULES = "permission-rules"


class Grants:
    """A grant covers the resource that was shown and no more, except that a URL's covers its site.

    A tool's own name is no identity, so a grant of one also holds the tool's fingerprint.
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
            resource = _extent(request.resource)
            key = _key(owner, resource) + _tool(resource, given.wait.tool, request.fingerprint)
            await self._save(_NAMESPACE, key, msgspec.json.encode(resource))

    async def cover(self, request: PermissionRequest) -> bool:
        session, resource = request.call.run.session, request.resource
        assert resource  # Only a resource can be left undecided.
        tool = _tool(resource, request.call.tool, request.fingerprint)
        for owner in filter(None, (session.id, session.workspace)):
            key = _key(owner, resource)
            for record in await self._records.list_records(_NAMESPACE, key):
                # One that the first release stored has no fingerprint.
                if record.key in (key, key + tool) and _granted(owner, record):
                    return True
        return False

    async def add_rules(self, owner: SessionId | WorkspaceId, rules: Sequence[str]) -> None:
        """Raises `InvalidInputError`, and adds none, if one is malformed."""
        for rule in PermissionRules(allow=rules).allow:
            await self._save(_RULES, _rule_key(owner, rule), rule.encode())

    async def rules(self, owner: SessionId | WorkspaceId) -> Sequence[str]:
        records = await self._records.list_records(_RULES, key_prefix(owner))
        rules = {record.value.decode(errors="replace"): record.key for record in records}
        return sorted(rule for rule, key in rules.items() if key == _rule_key(owner, rule))

    async def rules_for(self, session: Session) -> Sequence[str]:
        owners = filter(None, (session.id, session.workspace))
        return [rule for owner in owners for rule in await self.rules(owner)]

    async def remove_rule(self, owner: SessionId | WorkspaceId, rule: str) -> None:
        await self._delete(_RULES, _rule_key(owner, rule))

    async def list(self, owner: SessionId | WorkspaceId) -> Sequence[Resource]:
        """What is remembered for a session or for a workspace, by kind and then by name."""
        records = await self._records.list_records(_NAMESPACE, key_prefix(owner))
        return sorted(filter(None, {_granted(owner, record) for record in records}), key=repr)

    async def revoke(self, owner: SessionId | WorkspaceId, resource: Resource) -> None:
        """Drop the grant that covers a resource, if there is one."""
        await self._delete(_NAMESPACE, _key(owner, resource))

    async def forget(self, owner: SessionId | WorkspaceId) -> None:
        for namespace in (_NAMESPACE, _RULES):
            await self._delete(namespace, key_prefix(owner))

    async def _save(self, namespace: str, key: str, value: bytes) -> None:
        await update_record(self._records, namespace, key, lambda _: value)

    async def _delete(self, namespace: str, prefix: str) -> None:
        for record in await self._records.list_records(namespace, prefix):
            await forget_record(self._records, namespace, record.key)


def _tool(resource: Resource, tool: str, fingerprint: str) -> str:
    """The end of a key. A custom name that is not the tool's own is one that tools may share."""
    own = isinstance(resource, Mcp) or (isinstance(resource, Custom) and resource.name == tool)
    return f"/{fingerprint}" if own and fingerprint else ""


def _rule_key(owner: str, rule: str) -> str:
    return f"{key_prefix(owner)}{derived_id('rule', rule)}"


def _extent(resource: Resource) -> Resource:
    return Url(origin_of(resource.url) or resource.url) if isinstance(resource, Url) else resource


def _key(owner: str, resource: Resource) -> str:
    return key_prefix(owner) + derived_id("grant", msgspec.json.encode(_extent(resource)).decode())


def _granted(owner: str, record: Record) -> Resource | None:
    """None for a damaged record."""
    try:
        resource: Resource = msgspec.json.decode(record.value, type=Resource)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    return resource if record.key.startswith(_key(owner, resource)) else None
