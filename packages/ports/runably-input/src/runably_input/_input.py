"""A person who can answer while the run stays up."""

from typing import Protocol

from runably_models import CallInfo, Question


class UserInputPort(Protocol):
    async def ask(self, call: CallInfo, question: Question) -> str | None:
        """The person's answer, or None if nobody is there, which makes it a durable wait."""
        ...


class NoInput:
    async def ask(self, call: CallInfo, question: Question) -> str | None:
        return None
