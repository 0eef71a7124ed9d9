"""Workspaces, sessions and conversations, which follow the same rules."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

import runably_models as m
from runably_storage._roles import Storage
from runably_storage.conformance._samples import (
    AWKWARD,
    CHAT,
    LOOKALIKES,
    NOT_UNICODE,
    OTHER_CHAT,
    OTHER_SESSION,
    SESSION,
    WORKSPACE,
)
from runably_storage.conformance._suite import Suite, case, expect, expect_list, expect_refusal


class _Crud(NamedTuple):
    """One role's methods, so that the rules that the three share are written once."""

    create: Callable[[Any], Awaitable[None]]
    get: Callable[[str], Awaitable[Any]]
    list: Callable[..., Awaitable[Sequence[Any]]]
    update: Callable[[Any], Awaitable[None]]
    delete: Callable[[str], Awaitable[None]]


async def _check_life_cycle(store: Storage, sample: Any) -> None:
    role = _role_for(store, sample)
    await expect_refusal(role.get(sample.id), m.NotFoundError, "Reading needs something to read.")
    await expect_refusal(role.update(sample), m.NotFoundError, "An update never creates.")
    await role.delete(sample.id)

    await role.create(sample)
    renamed = replace(sample, name="renamed")
    again = role.create(renamed)
    await expect_refusal(again, m.AlreadyExistsError, "An id is taken once.", about=sample.id)
    for name in (NOT_UNICODE, None):
        rule = "What could not be read back is refused."
        await expect_refusal(role.update(replace(sample, name=name)), m.InvalidInputError, rule)
    await expect_refusal(role.get(NOT_UNICODE), m.InvalidInputError, "An id must be Unicode.")
    expect(await role.get(sample.id), sample, "What was created comes back exactly.")

    await role.update(renamed)
    expect(await role.get(sample.id), renamed, "An update is kept.")
    await role.delete(sample.id)
    await expect_refusal(role.get(sample.id), m.NotFoundError, "What is deleted is gone.")


async def _check_listing(store: Storage, sample: Any) -> None:
    role = _role_for(store, sample)
    items = [replace(sample, id=key, created_at=-float(n)) for n, key in enumerate(LOOKALIKES)]
    for item in items:
        await role.create(item)
    await role.update(items[0])
    expect_list(await role.list(), items, "A list is in order of creation, whatever is updated.")
    expect_list(await role.list(limit=0), [], "A limit of 0 is a limit.")
    for index, item in enumerate(items, start=1):
        page = await role.list(after=item.id, limit=2)
        expect_list(page, items[index : index + 2], "A page starts just after `after`.")
    await expect_refusal(role.list(limit=-1), m.InvalidInputError, "A limit is never negative.")

    await role.delete(items[0].id)
    await expect_refusal(role.list(after=items[0].id), m.NotFoundError, "`after` must exist.")
    await role.create(items[0])
    expect_list(await role.list(), [*items[1:], items[0]], "An id that is used again comes last.")


def _role_for(store: Storage, sample: object) -> _Crud:
    kind = type(sample).__name__.lower()
    names = (f"create_{kind}", f"get_{kind}", f"list_{kind}s", f"update_{kind}", f"delete_{kind}")
    return _Crud(*(getattr(store, name) for name in names))


class _HierarchySuite(Suite):
    async def _check_creation_race(self, store: Storage, sample: Any) -> None:
        winners = await self._race(
            store,
            lambda handle, n: _role_for(handle, sample).create(replace(sample, name=str(n))),
            m.AlreadyExistsError,
        )
        stored = await _role_for(store, sample).get(sample.id)
        expect(list(winners), [int(stored.name)], "Of those who create one id, one succeeds.")


_WORKSPACE = m.Workspace(WORKSPACE, f"/{AWKWARD}", AWKWARD, 1.5)
_SESSION = m.Session(SESSION, None, AWKWARD, m.PermissionMode.BYPASS, "deny", {AWKWARD: ""}, 1.5)
_AGENT = m.AgentDefinition("agent", AWKWARD, tools=m.ToolPolicy(allow=()))
_CONVERSATION = m.Conversation(CHAT, SESSION, _AGENT, m.ModelRef("provider", "model"), AWKWARD, 1.5)


class WorkspaceStoreSuite(_HierarchySuite):
    @case
    async def test_a_workspace_is_created_updated_and_deleted(self, store: Storage) -> None:
        await _check_life_cycle(store, _WORKSPACE)

    @case
    async def test_workspaces_are_listed_in_pages(self, store: Storage) -> None:
        await _check_listing(store, _WORKSPACE)

    @case
    async def test_one_of_many_creates_a_workspace(self, store: Storage) -> None:
        await self._check_creation_race(store, _WORKSPACE)


class SessionStoreSuite(_HierarchySuite):
    @case
    async def test_a_session_is_created_updated_and_deleted(self, store: Storage) -> None:
        await _check_life_cycle(store, _SESSION)

    @case
    async def test_sessions_are_listed_in_pages(self, store: Storage) -> None:
        await _check_listing(store, _SESSION)

    @case
    async def test_one_of_many_creates_a_session(self, store: Storage) -> None:
        await self._check_creation_race(store, _SESSION)

    @case
    async def test_sessions_are_found_by_metadata(self, store: Storage) -> None:
        first, both, other = sessions = [
            m.Session(m.SessionId("1"), metadata={"owner": "ann", "team": "a\0c"}),
            m.Session(m.SessionId("2"), metadata={"owner": "ann", "team": AWKWARD, AWKWARD: ""}),
            m.Session(m.SessionId("3"), metadata={"owner": "Ann", "team": AWKWARD}),
        ]
        for session in sessions:
            await store.create_session(session)
        searches: list[tuple[dict[str, str], list[m.Session]]] = [
            ({}, sessions),
            ({"owner": "ann"}, [first, both]),
            ({"owner": "ann", "team": AWKWARD}, [both]),
            ({AWKWARD: ""}, [both]),
            ({"owner": "a%"}, []),
            ({"team": "a"}, []),
            ({"team": "ann"}, []),
        ]
        for pairs, found in searches:
            rule = f"A session must hold exactly each pair of {pairs!r}."
            expect_list(await store.list_sessions(metadata=pairs), found, rule)
        page = await store.list_sessions(metadata={"owner": "Ann"}, after=first.id, limit=1)
        expect_list(page, [other], "A limit counts matches, and `after` need not be one.")

        await store.update_session(replace(first, metadata={}))
        owned = await store.list_sessions(metadata={"owner": "ann"})
        expect_list(owned, [both], "A search sees the metadata as last updated.")

    @case
    async def test_a_stored_session_is_a_copy(self, store: Storage) -> None:
        session = m.Session(SESSION, metadata={"owner": "ann"})
        await store.create_session(session)
        session.metadata.clear()
        (await store.get_session(SESSION)).metadata.clear()
        stored = await store.get_session(SESSION)
        expect(stored.metadata, {"owner": "ann"}, "No caller shares an object with the store.")


class ConversationStoreSuite(_HierarchySuite):
    @case
    async def test_a_conversation_is_created_updated_and_deleted(self, store: Storage) -> None:
        await self.given_session(store, SESSION)
        await _check_life_cycle(store, _CONVERSATION)

    @case
    async def test_conversations_are_listed_in_pages(self, store: Storage) -> None:
        await self.given_session(store, SESSION)
        await _check_listing(store, _CONVERSATION)

    @case
    async def test_one_of_many_creates_a_conversation(self, store: Storage) -> None:
        await self.given_session(store, SESSION)
        await self._check_creation_race(store, _CONVERSATION)

    @case
    async def test_a_conversation_stays_in_its_session(self, store: Storage) -> None:
        chat, other = m.Conversation(CHAT, SESSION), m.Conversation(OTHER_CHAT, OTHER_SESSION)
        await expect_refusal(
            store.create_conversation(chat), m.NotFoundError, "It needs a session."
        )
        expect_list(await store.list_conversations(session=SESSION), [], "Nothing has no children.")
        for conversation in (chat, other):
            await self.given_session(store, conversation.session)
            await store.create_conversation(conversation)
        moved = store.update_conversation(replace(chat, session=OTHER_SESSION))
        await expect_refusal(moved, m.InvalidInputError, "An update cannot change the session.")
        listed = await store.list_conversations(session=OTHER_SESSION)
        expect_list(listed, [other], "A session lists its own conversations alone.")

    @case
    async def test_a_new_conversation_is_idle(self, store: Storage) -> None:
        await expect_refusal(store.get_status(CHAT), m.NotFoundError, "Nothing has no status.")
        await self.given_conversation(store, CHAT)
        expect(await store.get_status(CHAT), m.ConversationStatus.IDLE, "It starts as idle.")
