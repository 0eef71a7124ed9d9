"""The first screen, and the last lines."""

from importlib.metadata import version

from rich.console import Console
from rich.text import Text

from runably_cli._interactive._setup import Setup
from runably_cli._next_steps import command_line
from runably_cli._page import Page
from runably_cli._tally import Tally
from runably_cli._text import as_people_write, one_line
from runably_cli._transcripts._as_text import write_messages
from runably_cli._transcripts._record import load_record
from runably_cli._workspace import warn_of_what_is_ignored
from runably_sdk import ConversationStatus

_MESSAGES_RECALLED = 30
_STANDINGS = {
    ConversationStatus.RUNNING: "Another process is running this conversation.",
    ConversationStatus.STOPPED: "The last run was stopped. /resume carries on.",
    ConversationStatus.UNFINISHED: "The last run did not finish. /resume carries on.",
}


async def welcome(setup: Setup, page: Page, console: Console) -> None:
    folder = as_people_write(setup.root or "no workspace")
    about = one_line(f" {version('runably-cli')} · {folder}")
    page.line(Text.assemble(("Runably", "bold cyan"), (about, "dim")))
    page.line(Text("Say what to do, or type /help.", "dim"))
    if setup.root:
        await warn_of_what_is_ignored(setup.this, setup.root)
    if setup.stored:
        await recall(setup, page, console)


async def recall(setup: Setup, page: Page, console: Console) -> None:
    """Show the end of a conversation that is being reopened."""
    record = await load_record(setup.this.sdk, setup.conversation, last=_MESSAGES_RECALLED)
    if record.left_out:
        command = command_line("runably", "show", setup.conversation)
        page.block(Text(f"… earlier messages: {command}", "dim"))
    for message in record.messages:
        setup.note(message)
    write_messages(record, page, console)
    if standing := _STANDINGS.get(record.status):
        page.block(Text(standing, "yellow"))


def farewell(setup: Setup, page: Page, tally: Tally) -> None:
    if setup.stored:
        command = command_line("runably", "-c", setup.conversation)
        page.block(Text.assemble("To go on: ", (command, "cyan")))
    if tally.summary:
        page.block(Text(tally.summary, "dim"), continued=True)
