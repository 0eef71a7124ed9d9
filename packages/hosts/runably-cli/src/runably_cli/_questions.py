"""Asks the person at the terminal about a wait."""

import asyncio
import sys
import termios
from collections.abc import Sequence
from typing import NamedTuple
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
    RunablySDK,
    Url,
    Wait,
    WritePath,
)


class Decision(NamedTuple):
    answers: list[Answer]
    widens: Wait | None = None
    """The wait whose offer of rules was taken."""

    async def remember(self, sdk: RunablySDK) -> None:
        """A command's prefix is for the project, and all edits are for the session."""
        if (wait := self.widens) and isinstance(request := wait.request, Approval):
            session = await sdk.get_session((await sdk.get_conversation(wait.conversation)).session)
            project = isinstance(request.resource, Command) and session.workspace
            await sdk.remember_rules(project or session.id, request.rules)


async def ask_about(
    wait: Wait, later: Sequence[Wait], console: Console, streams: Streams
) -> Decision | None:
    """None if the person ends the input. "Always" answers the `later` waits it covers."""
    if always := standing_approval(wait):
        extent = f'"Always" allows {one_line(always[1])}, for every agent in this session.'
        console.print(Text(extent, "dim"))
    if offer := wider_offer(wait):
        console.print(Text(f"{offer.key}: {offer.meaning}.", "dim"))
    question = Text(_question(wait), "bold")
    while True:
        await asyncio.wrap_future(streams.written())
        # What was typed before the question could be seen is no answer to it.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        console.print(question, end=" ")
        line = await typed_line(streams)
        if line is None:
            return None
        if line and (decision := decision_for(wait, later, line)):
            return decision


def _question(wait: Wait) -> str:
    match wait.request:
        case Question():
            return "Your answer:"
        case RetryChoice(options=options):
            return f"Try again? [y]es, [n]o, {'an option, ' if options else ''}or feedback:"
        case _:
            always = "[a]lways, " if standing_approval(wait) else ""
            offer = f"{wider.label}, " if (wider := wider_offer(wait)) else ""
            return f"Allow? [y]es, [n]o, {always}{offer}or feedback:"


def decision_for(wait: Wait, later: Sequence[Wait], line: str) -> Decision | None:
    later = [each for each in later if not each.replaces_a_file]
    if (offer := wider_offer(wait)) and line.lower() in (offer.key, offer.word):
        covered = [each for each in (wait, *later) if _rules(each) and _rules(each) <= _rules(wait)]
        return Decision([Answer.allow(each.id) for each in covered], wait)
    answers = _answers_for(wait, later, line)
    return Decision(answers) if answers else None


def _answers_for(wait: Wait, later: Sequence[Wait], line: str) -> list[Answer]:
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


class Offer(NamedTuple):
    word: str
    meaning: str

    @property
    def key(self) -> str:
        return self.word[0]

    @property
    def label(self) -> str:
        return f"[{self.key}]{self.word[1:]}"


def wider_offer(wait: Wait) -> Offer | None:
    match wait.request:
        case Approval(resource=Command(), rules=[_, *_] as rules):
            prefixes = (rule.removeprefix("command(").removesuffix(")") for rule in rules)
            commands = " and ".join(f"`{one_line(prefix)} …`" for prefix in prefixes)
            return Offer("prefix", f"always allow {commands} in this project")
        case Approval(rules=[_, *_]):
            return Offer("edits", "allow all edits in this session")
        case _:
            return None


def _rules(wait: Wait) -> set[str]:
    return set(wait.request.rules if isinstance(wait.request, Approval) else ())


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
