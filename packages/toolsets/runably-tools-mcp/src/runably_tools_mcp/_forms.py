"""A server's form, put to a person one question at a time."""

import math
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, TypeAlias

import msgspec
from msgspec import Meta, Struct

from runably_models import JsonObject, Question

Ask: TypeAlias = Callable[[Question], Awaitable[str | None]]

_ACCEPT, _DECLINE, _SKIP = "accept", "decline", "skip"
_TRIES = 3


class DeclinedError(Exception):
    """Says why, for the model."""


class _Option(Struct):
    const: str
    title: str = ""


class _Choices(Struct, rename="camel"):
    enum: list[str] = []
    one_of: list[_Option] = []
    any_of: list[_Option] = []

    def by_label(self) -> dict[str, str]:
        titled = {each.title or each.const: each.const for each in (*self.one_of, *self.any_of)}
        return {value: value for value in self.enum} | titled


class _Field(_Choices, rename="camel"):
    type: str = "string"
    title: str = ""
    description: str = ""
    default: Any = None
    items: _Choices | None = None
    minimum: float = -math.inf
    maximum: float = math.inf
    min_length: int | None = None
    max_length: int | None = None
    min_items: int | None = None
    max_items: int | None = None

    @property
    def choices(self) -> dict[str, Any]:
        if self.type == "boolean":
            return {"yes": True, "no": False}
        return (self.items or self).by_label()

    def read(self, reply: str) -> Any:
        """Raises `ValueError` or `ValidationError`, which says what to type."""
        if self.type == "array":
            chosen = [self._choose(each.strip()) for each in reply.split(",")]
            count = Meta(min_length=self.min_items, max_length=self.max_items)
            return msgspec.convert(chosen, Annotated[list[str], count])
        if self.choices:
            return self._choose(reply)
        if self.type in ("integer", "number"):
            number = msgspec.convert(reply, int if self.type == "integer" else float, strict=False)
            if not (math.isfinite(number) and self.minimum <= number <= self.maximum):
                raise ValueError(f"Give a number from {self.minimum:g} to {self.maximum:g}")
            return number
        length = Meta(min_length=self.min_length, max_length=self.max_length)
        return msgspec.convert(reply, Annotated[str, length])

    def _choose(self, reply: str) -> Any:
        fits = [
            (label != reply, value)
            for label, value in self.choices.items()
            if reply.casefold() in (label.casefold(), str(value).casefold())
        ]
        if not fits:
            raise ValueError(f"Choose from {', '.join(self.choices)}")
        return min(fits)[1]


class _Form(Struct):
    properties: dict[str, _Field] = {}
    required: list[str] = []


async def confirm(heading: str, ask: Ask) -> None:
    reply = await _reply(Question(heading, (_ACCEPT, _DECLINE)), ask)
    if reply.casefold() not in (_ACCEPT, "yes", "y"):
        raise DeclinedError("the user declined")


async def fill_in(heading: str, schema: JsonObject, ask: Ask) -> JsonObject:
    try:
        form = msgspec.convert(schema, _Form)
    except msgspec.ValidationError as error:
        raise DeclinedError(f"its form is not valid: {error}") from None
    if not form.properties:
        await confirm(heading, ask)
    content: JsonObject = {}
    for name, field in form.properties.items():
        value = await _value(
            f"{heading}\n{_wording(name, field)}", field, name in form.required, ask
        )
        if value is not None:
            content[name] = value
    return content


async def _value(text: str, field: _Field, required: bool, ask: Ask) -> Any:
    may_skip = not required or field.default is not None
    taken = {label.casefold() for label in field.choices}
    commands = [word for word in ([_SKIP] if may_skip else []) + [_DECLINE] if word not in taken]
    complaint = ""
    for _ in range(_TRIES):
        reply = await _reply(Question(text + complaint, (*field.choices, *commands)), ask)
        command = reply.casefold() or _SKIP
        if command == _DECLINE and command in commands:
            raise DeclinedError("the user declined")
        if command in commands:
            return field.default
        try:
            return field.read(reply)
        except (ValueError, OverflowError, msgspec.ValidationError) as error:
            complaint = f"\nThat does not fit. {error}."
    raise DeclinedError("the user's answers did not fit its form")


async def _reply(question: Question, ask: Ask) -> str:
    if (reply := await ask(question)) is None:
        raise DeclinedError("nobody was there to answer")
    return reply.strip()


def _wording(name: str, field: _Field) -> str:
    text = ": ".join(filter(None, [field.title or name, field.description]))
    several = " (any number, with commas between)" if field.type == "array" else ""
    default = "" if field.default is None else f" ({_SKIP} gives {field.default})"
    return text + several + default
