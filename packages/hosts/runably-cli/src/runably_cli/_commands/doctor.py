"""`runably doctor`: what is set up, and how to mend what is not. It changes nothing."""

from argparse import Namespace

from rich.text import Text

from runably_cli._checks import Checks
from runably_cli._console import console_on
from runably_cli._findings import Finding, Health
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_cli._text import visible
from runably_sdk import RunablyError

_MARKS = {Health.GOOD: ("✓", "green"), Health.NOTE: ("·", "yellow"), Health.BROKEN: ("✗", "red")}


async def main(arguments: Namespace, streams: Streams) -> Status:
    console, broken = console_on(streams.out), False
    for title, check in Checks(arguments.folder, arguments.mcp_config).in_order():
        try:
            findings = await check()
        except (RunablyError, OSError) as error:
            findings = [Finding(Health.BROKEN, str(error))]
        console.print(Text(title, "bold"))
        for health, text in findings:
            console.print(Text.assemble("  ", _MARKS[health], " ", _indented(text)))
            broken |= health is Health.BROKEN
    return Status.FAILED if broken else Status.COMPLETED


def _indented(text: str) -> str:
    return visible(text).replace("\n", "\n    ")
