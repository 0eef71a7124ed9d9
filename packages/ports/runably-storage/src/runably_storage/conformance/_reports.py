"""The sidebar, the bill and the search, which follow from what was appended."""

from collections.abc import Sequence

import runably_models as m
from runably_storage._roles import Storage
from runably_storage._values import ConversationSummary, Passage, UsageTotal
from runably_storage.conformance._samples import (
    AWKWARD,
    CHAT,
    LONG_TTL,
    OTHER_CHAT,
    OTHER_SESSION,
    PART,
    SESSION,
    said,
    wait,
)
from runably_storage.conformance._suite import Suite, case, expect, expect_list, expect_refusal

Status = m.ConversationStatus
_CHILD = m.ConversationId("child")
_FOREIGN = m.ConversationId("foreign")


class ReportsSuite(Suite):
    """Also uses `SessionStore`, `ConversationStore`, `LeaseStore`, `MessageWriter`, `WaitStore`."""

    async def _given_two_sessions(self, store: Storage) -> list[m.Conversation]:
        await store.create_session(m.Session(SESSION, metadata={"tenant": AWKWARD, "plan": "a"}))
        await store.create_session(m.Session(OTHER_SESSION, metadata={"plan": "a"}))
        conversations = [
            m.Conversation(CHAT, SESSION, name=AWKWARD, created_at=10),
            m.Conversation(OTHER_CHAT, SESSION, created_at=10),
            m.Conversation(_CHILD, SESSION, created_at=99, parent=m.Parent(CHAT, PART)),
            m.Conversation(_FOREIGN, OTHER_SESSION, created_at=99),
        ]
        for conversation in conversations:
            await store.create_conversation(conversation)
        return conversations

    @case
    async def test_a_sidebar_has_the_latest_first(self, store: Storage) -> None:
        async def expect_order(*ids: str, rule: str) -> None:
            expect(
                [each.conversation.id for each in await store.list_recent(SESSION)], [*ids], rule
            )

        expect_list(await store.list_recent(SESSION), [], "Nothing has no conversations.")
        chat, other, *_ = await self._given_two_sessions(store)
        await expect_order(
            OTHER_CHAT, CHAT, rule="The later created wins a tie. No subagent shows."
        )
        await _append(store, CHAT, [said("new", at=20), said("imported", at=5)])
        await expect_order(CHAT, OTHER_CHAT, rule="A prompt moves a conversation up.")
        await _append(store, OTHER_CHAT, [m.ReplyFinished(m.FinishReason.TOOL_CALLS, at=25)])
        await expect_order(CHAT, OTHER_CHAT, rule="A turn in the middle of a run does not.")

        lease = await store.acquire_lease(OTHER_CHAT, 0)
        answer = [m.ReplyFinished(m.FinishReason.STOP, at=30.5)]
        await store.append(lease, answer, status=Status.WAITING, due_at=40)
        await store.append(await store.acquire_lease(CHAT, LONG_TTL), [said("older", at=15)])
        lines = [
            ConversationSummary(other, Status.WAITING, 30.5, 40),
            ConversationSummary(chat, Status.RUNNING, 20),
        ]
        expect_list(await store.list_recent(SESSION), lines, "Each line has its status and times.")
        expect_list(await store.list_recent(SESSION, limit=1), lines[:1], "A limit is kept.")
        for index, after in enumerate((OTHER_CHAT, CHAT), start=1):
            page = await store.list_recent(SESSION, after=after)
            expect_list(page, lines[index:], "A page starts just after `after`.")
        for after, ids in (None, [_FOREIGN, OTHER_CHAT]), (_FOREIGN, [OTHER_CHAT, CHAT]):
            page = await store.list_recent(None, after=after, limit=2)
            expect([each.conversation.id for each in page], ids, "None is every session.")
        gone = store.list_recent(SESSION, after=m.ConversationId("gone"))
        await expect_refusal(gone, m.NotFoundError, "`after` must exist.")

    @case
    async def test_children_are_listed_by_their_parent(self, store: Storage) -> None:
        _, _, child, _ = await self._given_two_sessions(store)
        expect_list(await store.list_conversations(parent=CHAT), [child], "It has one child.")
        expect_list(await store.list_conversations(parent=_CHILD), [], "That one has none.")
        await store.update_conversation(m.Conversation(_CHILD, SESSION))
        expect_list(await store.list_conversations(parent=CHAT), [], "An update is followed.")

    @case
    async def test_waits_are_found_by_their_session(self, store: Storage) -> None:
        for each in await self._given_two_sessions(store):
            await store.append(await store.acquire_lease(each.id, 0), [], waits=[wait(each.id)])
        ours, rule = [wait(CHAT), wait(OTHER_CHAT), wait(_CHILD)], "Every filter must match."
        expect_list(await store.list_waits(session=SESSION), ours, rule)
        expect_list(await store.list_waits(metadata={"plan": "a", "tenant": AWKWARD}), ours, rule)
        expect_list(await store.list_waits(metadata={"plan": "a"}), [*ours, wait(_FOREIGN)], rule)
        expect_list(await store.list_waits(CHAT, session=OTHER_SESSION), [], rule)

    @case
    async def test_usage_is_added_up_by_session_and_time(self, store: Storage) -> None:
        await self._given_two_sessions(store)
        one, stop = m.Usage(2**40, 4, 3, 2, 1), m.FinishReason.STOP
        await _append(store, CHAT, [m.ReplyFinished(stop, one, 0.5, at=100), m.ReplyFinished(stop)])
        await _append(store, _CHILD, [m.ReplyFinished(stop, one, at=200), m.UsageAdded(one, 0.25)])
        await _append(store, _FOREIGN, [m.ReplyFinished(stop, one, 2, at=100)])
        copied = m.Message(m.MessageId("copy"), m.Role.ASSISTANT, (), 100, stop, one, cost=0.5)
        await _append(store, OTHER_CHAT, [m.MessageAdded(copied)])

        ours, rule = (
            UsageTotal(one + one + one, 0.75),
            "Subagents count, and a fork's copies do not.",
        )
        expect(await store.sum_usage(session=SESSION), ours, rule)
        expect(await store.sum_usage(metadata={"tenant": AWKWARD}), ours, rule)
        rule = "A period has its start and not its end."
        expect(await store.sum_usage(since=100, until=200), UsageTotal(one + one, 2.5), rule)
        rule = "Usage with no time of its own is dated when it is appended."
        expect(await store.sum_usage(since=201), UsageTotal(one, 0.25), rule)
        await store.delete_conversation(CHAT)
        expect(await store.sum_usage(session=SESSION), ours, "A bill outlasts a conversation.")
        await store.delete_session(SESSION)
        expect(await store.sum_usage(session=SESSION), UsageTotal(), "Nothing used nothing.")
        expect(await store.sum_usage(), UsageTotal(one, 2), "It goes with its session.")

    @case
    async def test_a_search_finds_every_word_in_any_case(self, store: Storage) -> None:
        await self._given_two_sessions(store)
        texts = [
            "The CAF\u00c9's code is A-17.",
            f"\u6771\u4eac\u90fd {AWKWARD}",
            "code OR not",
            "!",
        ]
        call = m.ToolPart(PART, m.ToolCallId("call"), "tool", {}, m.ToolFailure(texts[2]))
        entries = [
            said(texts[0]),
            m.PartAdded(m.TextPart(texts[1])),
            m.MessageAdded(m.Message(m.MessageId("copy"), m.Role.ASSISTANT, (call,))),
            m.CallSettled(PART, m.ToolSuccess(texts[3])),
            m.PartAdded(m.ReasoningPart("code")),
            m.RunOpened(m.RunId("code")),
        ]
        await _append(store, CHAT, entries)
        searches = {
            "code": [2, 0],
            "17 cafe\u0301": [0],
            "cafe \u0130S": [0],
            "\u6771\u4eac": [1],
            '"code" OR*': [2],
            "code NOT & ':*": [2],
            "cod": [],
            "_s1": [],
            "!": [],
        }
        for query, positions in searches.items():
            found = [Passage(CHAT, position, texts[position]) for position in positions]
            expect_list(await store.search(SESSION, query), found, f"Searching for {query!r}.")

    @case
    async def test_a_search_keeps_up_and_stays_in_its_scope(self, store: Storage) -> None:
        async def expect_found(
            rule: str, *places: tuple[str, int], only: m.ConversationId | None = None
        ) -> None:
            found = await store.search(SESSION, "needle", conversation=only)
            expect([(each.conversation, each.position) for each in found], [*places], rule)

        for each in await self._given_two_sessions(store):
            await _append(store, each.id, [said("needle")])
        expect(len(await store.search(OTHER_SESSION, "needle")), 1, "Sessions are apart.")
        await expect_found("Another session's conversation is not searched.", only=_FOREIGN)
        await expect_found("One conversation can be searched.", (CHAT, 0), only=CHAT)
        long = " ".join(f"word{number}" for number in range(30_000)) + " needle"
        await _append(store, CHAT, [*[said("hay")] * 450, m.CallSettled(PART, m.ToolSuccess(long))])
        counts = await self._race(store, lambda handle, _: handle.search(SESSION, "needle"))
        expect({*map(len, counts.values())}, {4}, "Searches made together index each text once.")
        expect(len(await store.search(SESSION, "needle", limit=3)), 3, "A limit is kept.")
        await store.delete_conversation(_CHILD)
        await store.delete_conversation(OTHER_CHAT)
        await expect_found("What is new is found, and nothing deleted.", (CHAT, 451), (CHAT, 0))


async def _append(
    store: Storage, conversation: m.ConversationId, entries: Sequence[m.Entry]
) -> None:
    await store.append(await store.acquire_lease(conversation, 0), entries)
