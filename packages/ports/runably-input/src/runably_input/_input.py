"""A person who can answer while the run stays up."""

from typing import Protocol

from runably_models import CallInfo, Question


class UserInputPort(Protocol):
    """Puts a tool's question to a person while the run goes on."""

    async def ask(self, call: CallInfo, question: Question) -> str | None:
        """The person's answer, or None if nobody is there, which makes it a durable wait."""
        ...


class NoInput:
    """An input port with nobody behind it."""

    async def ask(self, call: CallInfo, question: Question) -> str | None:
        return None
