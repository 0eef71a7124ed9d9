"""A store that could not carry a run is refused before one begins."""

import asyncio

import pytest

from runably_sdk import (
    Agent,
    ImagePart,
    InvalidInputError,
    MemoryStorage,
    MockLlmClient,
    NoAttachments,
    RunablySDK,
    SqliteStorage,
)


class Without:
    def __init__(self, *missing):
        self._store, self._missing = MemoryStorage(), missing

    def __getattr__(self, name):
        if name in self._missing:
            raise AttributeError(name)
        return getattr(self._store, name)


@pytest.mark.parametrize(
    ("storage", "message"),
    [
        (NoAttachments(), r"This NoAttachments cannot be the store, .* and \d+ more\. .* subclass"),
        (Without("search", "list_due"), r"since it lacks list_due, search\. Give a whole store"),
        ("agent.db", r'This str cannot be the store, .* `SqliteStorage\("agent.db"\)`'),
        (SqliteStorage, "SqliteStorage is a class. Give an instance as the store."),
    ],
)
def test_what_is_not_a_whole_store_is_refused(storage, message):
    with pytest.raises(InvalidInputError, match=message):
        Agent(MockLlmClient(), storage=storage)
    with pytest.raises(InvalidInputError, match=message):
        RunablySDK.builder().with_storage(storage).build()


def test_a_store_may_forward_its_methods():
    assert Agent(MockLlmClient(default="Hi."), storage=Without()).prompt_sync("Hi.").text == "Hi."


def test_a_second_whole_store_cannot_keep_the_attachments():
    with pytest.raises(InvalidInputError, match=r"since it lacks delete_attachments\."):
        RunablySDK.builder().with_attachments(MemoryStorage()).build()


def test_with_no_attachments_the_bytes_stay_in_the_journal_until_it_is_deleted():
    image = ImagePart("image/png", b"\x89PNG\r\n\x1a\n" + bytes(100_000))
    builder = RunablySDK.builder().with_model(MockLlmClient(default="Black."))

    async def main():
        async with builder.with_attachments(NoAttachments()).build() as sdk:
            run = await sdk.send(await sdk.create_session(), ["Which colour?", image])
            assert image in (await sdk.state(run.conversation)).messages[0].parts
            await sdk.delete_conversation(run.conversation)
            assert not await sdk.list_conversations()

    asyncio.run(main())
