"""`runably show`: a stored conversation as text, as JSON or as a page."""

from argparse import Namespace

from rich.text import Text

from runably_cli._console import console_on
from runably_cli._drawing import draw_wait
from runably_cli._json_view import json_line
from runably_cli._lookup import whole_id
from runably_cli._page import Page
from runably_cli._runtime import with_store
from runably_cli._speakers import agent_name
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_cli._text import one_line
from runably_cli._transcripts._as_html import as_html
from runably_cli._transcripts._as_text import write_messages
from runably_cli._transcripts._record import Record, load_record
from runably_sdk import JsonObject, runably_home


async def main(arguments: Namespace, streams: Streams) -> Status:
    async with with_store(runably_home()).build() as sdk:
        record = await load_record(sdk, await whole_id(sdk, arguments.conversation))
    if arguments.json:
        streams.out.write(json_line(_facts(record)))
    elif arguments.html:
        streams.out.write(as_html(record))
    else:
        _write(record, streams)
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
