"""`runably show`: a stored conversation as text, as JSON or as a page."""

from argparse import Namespace

import msgspec
from rich.text import Text

from runably_cli._console import console_on
from runably_cli._drawing import draw_wait
from runably_cli._json_view import json_line
from runably_cli._lookup import whole_id
from runably_cli._page import Page
from runably_cli._runtime import with_store
from runably_cli._settings import load_settings
from runably_cli._speakers import agent_name
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_cli._text import one_line
from runably_cli._transcripts._as_html import as_html
from runably_cli._transcripts._as_text import write_messages
from runably_cli._transcripts._record import Record, load_record
from runably_sdk import JsonObject, runably_home


async def main(arguments: Namespace, streams: Streams) -> Status:
    if arguments.requests:
        return await _write_requests(arguments.conversation, streams)
    async with with_store(runably_home()).build() as sdk:
        conversation = await whole_id(sdk, arguments.conversation)
        if arguments.export:
            streams.out.write((await sdk.export(conversation)).decode())
            return Status.COMPLETED
        record = await load_record(sdk, conversation)
    if arguments.json:
        streams.out.write(json_line(_facts(record)))
    elif arguments.html:
        streams.out.write(as_html(record))
    else:
        _write(record, streams)
    return Status.COMPLETED


async def _write_requests(named: str, streams: Streams) -> Status:
    """What is not a body goes to standard error."""
    builder = with_store(runably_home())
    for name, provider in load_settings().providers.items():
        provider.enable(builder, name)
    async with builder.build() as sdk:
        conversation = await whole_id(sdk, named)
        requests, bodies = await sdk.requests(conversation), sdk.request_bodies(conversation)
        if requests and (lost := requests[0].turn - 1):
            streams.err.write(
                f"Requests up to turn {lost} are of format 1, and cannot be rebuilt.\n"
            )
        for line, sent in enumerate(requests, 1):
            if sent.breaks:
                streams.err.write(f"Request {line} broke the cache: {', '.join(sent.breaks)}.\n")
            streams.out.write(json_line(msgspec.json.decode(await anext(bodies))))
    return Status.COMPLETED


def _write(record: Record, streams: Streams) -> None:
    console, stored = console_on(streams.out), record.conversation
    page = Page(console.print)
    page.block(Text(one_line(f"{stored.id} · {agent_name(stored)} · {stored.model}"), "dim"))
    write_messages(record, page, console)
    for wait in record.waits:
        page.block(draw_wait(wait, with_id=True))
    page.block(Text(" · ".join(filter(None, [record.status, record.tally().summary])), "dim"))


def _facts(record: Record) -> JsonObject:
    tally = record.tally()
    return {
        "conversation": record.conversation,
        "status": record.status,
        "usage": tally.usage,
        "cost": tally.cost,
        "messages": record.messages,
        "waits": record.waits,
        "subagents": [_facts(child) for child in record.subagents.values()],
    }
