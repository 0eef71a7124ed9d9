"""Asks the person at the terminal about a wait."""

import asyncio
import os
import sys
import termios
from collections.abc import Callable, Sequence

from rich.console import Console
from rich.text import Text

from runably_cli._streams import Streams
from runably_sdk import Answer, Approval, Custom, Question, Remember, Resource, RetryChoice, Wait

_LONGEST_LINE = 65536


async def ask_about(
    wait: Wait, later: Sequence[Wait], console: Console, streams: Streams
) -> list[Answer]:
    """No answers if the person ends the input. "Always" answers the `later` waits it covers."""
    question = Text(_question(wait), "bold")
    while True:
        await asyncio.wrap_future(streams.written())
        # What was typed before the question could be seen is no answer to it.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        console.print(question, end=" ")
        line = await _read_line(console.line)
        if line is None:
            return []
        if line and (answers := _answers(wait, later, line)):
            return answers


def _question(wait: Wait) -> str:
    match wait.request:
        case Question():
            return "Your answer:"
        case RetryChoice(options=options):
            return f"Try again? [y]es, [n]o, {'an option, ' if options else ''}or feedback:"
        case _:
            always = "[a]lways for this session, " if _rememberable(wait) else ""
            return f"Allow? [y]es, [n]o, {always}or feedback:"


def _answers(wait: Wait, later: Sequence[Wait], line: str) -> list[Answer]:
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
            resource = _rememberable(wait)
            covered = [each for each in (wait, *later) if _rememberable(each) == resource]
            always = [Answer.allow(each.id, remember=Remember.SESSION) for each in covered]
            return always if resource else []
        case _:
            return [Answer.deny(wait.id, line)]


def _rememberable(wait: Wait) -> Resource | None:
    """What a standing approval would cover. A call with a reason of its own is always asked."""
    match wait.request:
        case Approval(resource=Custom(always_ask=True)):
            return None
        case Approval(resource=resource, reason=""):
            return resource
        case _:
            return None


async def _read_line(end_line: Callable[[], None]) -> str | None:
    """None at the end of input. No thread waits for the line, so Ctrl-C leaves none behind."""
    loop, typed, line = asyncio.get_running_loop(), asyncio.Event(), b""
    loop.add_reader(sys.stdin, typed.set)
    try:
        await typed.wait()
        line = os.read(sys.stdin.fileno(), _LONGEST_LINE)
    finally:
        loop.remove_reader(sys.stdin)
        if not line.endswith(b"\n"):
            end_line()
    return line.decode(sys.stdin.encoding, "replace").strip() if line else None
