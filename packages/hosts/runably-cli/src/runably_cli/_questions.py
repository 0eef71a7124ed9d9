"""Asks the person at the terminal about a wait."""

import asyncio
import sys
import termios
from collections.abc import Sequence
from urllib.parse import urlsplit

from rich.console import Console
from rich.text import Text

from runably_cli._input import typed_line
from runably_cli._streams import Streams
from runably_cli._text import one_line
from runably_sdk import (
    Answer,
    Approval,
    Command,
    Custom,
    Mcp,
    Question,
    ReadPath,
    Remember,
    Resource,
    RetryChoice,
    Url,
    Wait,
    WritePath,
)


async def ask_about(
    wait: Wait, later: Sequence[Wait], console: Console, streams: Streams
) -> list[Answer]:
    """No answers if the person ends the input. "Always" answers the `later` waits it covers."""
    if always := standing_approval(wait):
        extent = f'"Always" allows {one_line(always[1])}, for every agent in this session.'
        console.print(Text(extent, "dim"))
    question = Text(_question(wait), "bold")
    while True:
        await asyncio.wrap_future(streams.written())
        # What was typed before the question could be seen is no answer to it.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        console.print(question, end=" ")
        line = await typed_line(streams)
        if line is None:
            return []
        if line and (answers := answers_for(wait, later, line)):
            return answers


def _question(wait: Wait) -> str:
    match wait.request:
        case Question():
            return "Your answer:"
        case RetryChoice(options=options):
            return f"Try again? [y]es, [n]o, {'an option, ' if options else ''}or feedback:"
        case _:
            always = "[a]lways, " if standing_approval(wait) else ""
            return f"Allow? [y]es, [n]o, {always}or feedback:"


def answers_for(wait: Wait, later: Sequence[Wait], line: str) -> list[Answer]:
    request = wait.request
    if isinstance(request, Question) or (
        isinstance(request, RetryChoice) and line in request.options
    ):
        return [Answer.reply(wait.id, line)]
    match line.lower():
        case "y" | "yes":
            return [Answer.allow(wait.id)]
        case "n" | "no":
            return [Answer.deny(wait.id)]
        case "a" | "always":
            extent = standing_approval(wait)
            covered = [each for each in (wait, *later) if standing_approval(each) == extent]
            always = [Answer.allow(each.id, remember=Remember.SESSION) for each in covered]
            return always if extent else []
        case _:
            return [Answer.deny(wait.id, line)]


def standing_approval(wait: Wait) -> tuple[Resource, str] | None:
    """What "always" would cover, also in words. A call with a reason of its own is always asked."""
    request = wait.request
    if not isinstance(request, Approval) or request.reason:
        return None
    match resource := request.resource:
        case None | Custom(always_ask=True):
            return None
        case ReadPath():
            return resource, "reading exactly this path"
        case WritePath():
            return resource, "any change to this file"
        case Command():
            return resource, "exactly this command"
        case Url(url):
            site = "{0.scheme}://{0.netloc}".format(urlsplit(url))
            return Url(site), f"every URL on {site}"
        case Mcp(server, tool):
            return resource, f"the tool {tool} of {server}, with any arguments"
        case Custom(name):
            return resource, f"{name}, with any arguments"
