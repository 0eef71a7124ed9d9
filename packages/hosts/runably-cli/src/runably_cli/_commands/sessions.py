"""`runably sessions`: the stored conversations, newest first."""

from argparse import Namespace
from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct
from rich.text import Text

from runably_cli._console import console_on
from runably_cli._json_view import json_line
from runably_cli._lookup import newest_first
from runably_cli._page import Page
from runably_cli._runtime import with_store
from runably_cli._speakers import agent_name
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_cli._text import as_people_write, one_line
from runably_cli._transcripts._record import title
from runably_cli._workspace import folder_of
from runably_sdk import Conversation, ConversationStatus, RunablySDK, runably_home

_STATUS_STYLES = {
    ConversationStatus.IDLE: "dim",
    ConversationStatus.RUNNING: "green",
    ConversationStatus.WAITING: "yellow",
    ConversationStatus.STOPPED: "yellow",
    ConversationStatus.UNFINISHED: "red",
}


class _Summary(Struct, frozen=True):
    conversation: str
    created_at: float
    status: ConversationStatus
    workspace: str | None
    agent: str
    model: str | None
    title: str


async def main(arguments: Namespace, streams: Streams) -> Status:
    async with with_store(runably_home()).build() as sdk:
        roots = await newest_first(sdk, arguments.folder)
        newest = [await _summary(sdk, each) for each in roots[: arguments.limit]]
    if arguments.json:
        streams.out.write("".join(map(json_line, newest)))
    else:
        _write(newest, streams)
    if not roots:
        streams.err.write("There are no conversations. To start one: runably\n")
    elif len(newest) < len(roots):
        streams.err.write(f"These are {len(newest)} of {len(roots)}. For all: -n {len(roots)}\n")
    return Status.COMPLETED


async def _summary(sdk: RunablySDK, stored: Conversation) -> _Summary:
    state = await sdk.state(stored.id)
    return _Summary(
        stored.id,
        stored.created_at,
        state.status,
        await folder_of(sdk, await sdk.get_session(stored.session)),
        agent_name(stored),
        str(stored.model) if stored.model else None,
        title(stored, state.messages),
    )


def _write(summaries: Sequence[_Summary], streams: Streams) -> None:
    console = console_on(streams.out)
    page = Page(console.print)
    for each in summaries:
        started = f"{datetime.fromtimestamp(each.created_at):%Y-%m-%d %H:%M}"
        page.block(
            Text.assemble(
                (one_line(each.title), "bold"),
                (f"\n  {one_line(each.conversation)}", "cyan"),
                (f"  {each.status}", _STATUS_STYLES[each.status]),
                (one_line(f"  {started}  {as_people_write(each.workspace or '')}"), "dim"),
            )
        )
