"""What the machines check last: the store gives back each request that was answered."""

import asyncio

from msgspec.structs import replace

from runably_sdk import FinishReason, RunablySDK


def check_requests(world):
    async def check():
        sdk = RunablySDK.builder().with_storage(world.store).build()
        for conversation in await sdk.list_conversations():
            replies = {each.id: each for each in (await sdk.state(conversation.id)).messages}
            rebuilt = {each.reply: each.request for each in await sdk.requests(conversation.id)}
            for reply in replies.values():
                if reply.finish not in (None, FinishReason.BROKEN_OFF):
                    assert _as_seen(rebuilt[reply.id]) in sent, "A request was rebuilt wrongly."

    sent = [*map(_as_seen, world.requests)]
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        runner.run(check())


def _as_seen(request):
    """Without what is for the client alone."""
    return replace(request, messages=list(request.messages), max_retries=0, cache=None)
