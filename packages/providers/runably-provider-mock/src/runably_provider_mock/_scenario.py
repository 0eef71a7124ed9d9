"""A script as JSON."""

import json
from functools import reduce
from typing import Annotated, Any, TypeAlias, cast

import msgspec
from msgspec import Meta, Struct

from runably_models import InvalidInputError, JsonObject
from runably_provider_mock._match import Match
from runably_provider_mock._requests import prompts_digest
from runably_provider_mock._rules import Rule, by_turn_index, in_order
from runably_provider_mock._steps import SavedStep
from runably_provider_mock._turn import Turn

SavedTurn: TypeAlias = str | tuple[SavedStep, ...]


class SavedMatch(Struct, frozen=True, omit_defaults=True):
    """Every condition that is given must hold."""

    last_user_contains: str | None = None
    system_contains: str | None = None
    turn_index: Annotated[int, Meta(ge=0)] | None = None
    has_tool_result: bool | str | None = None
    prompts_digest: str | None = None

    def match(self) -> Match:
        matches: list[Match] = []
        if self.last_user_contains is not None:
            matches.append(Match.last_user_contains(self.last_user_contains))
        if self.system_contains is not None:
            matches.append(Match.system_contains(self.system_contains))
        if self.turn_index is not None:
            matches.append(Match.turn_index(self.turn_index))
        if isinstance(self.has_tool_result, str):
            matches.append(Match.has_tool_result(self.has_tool_result))
        elif self.has_tool_result is not None:
            has_result = Match.has_tool_result()
            matches.append(has_result if self.has_tool_result else ~has_result)
        if digest := self.prompts_digest:
            matches.append(Match("the recorded prompts", lambda r: prompts_digest(r) == digest))
        return reduce(Match.__and__, matches or [Match.any()])


class SavedRule(Struct, frozen=True, omit_defaults=True):
    when: SavedMatch
    reply: SavedTurn
    times: Annotated[int, Meta(ge=1)] | None = None


class Scenario(Struct, frozen=True, omit_defaults=True):
    """Rules are tried first, then turns, then the default."""

    description: str = ""
    rules: tuple[SavedRule, ...] = ()
    turns: tuple[SavedTurn, ...] = ()
    by_history: bool = True
    default: SavedTurn | None = None

    def script(self) -> list[Rule]:
        rules = [Rule(rule.when.match(), _turn(rule.reply), rule.times) for rule in self.rules]
        return rules + (by_turn_index if self.by_history else in_order)(map(_turn, self.turns))

    def default_turn(self) -> Turn | None:
        return None if self.default is None else _turn(self.default)


def parse_scenario(text: str | bytes) -> Scenario:
    try:
        raw = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"The scenario is not JSON: {error}.") from error
    try:
        scenario = msgspec.convert(raw, Scenario)
    except ValueError as error:
        raise InvalidInputError(f"The scenario has a mistake: {error}.") from error
    _reject_unknown_fields(raw, scenario, "$")
    return scenario


def _turn(saved: SavedTurn) -> Turn:
    return Turn((saved,) if isinstance(saved, str) else saved)


def _reject_unknown_fields(raw: Any, value: object, path: str) -> None:
    """Events skip a field that they do not know, but in a file it is a typing mistake."""
    if isinstance(value, tuple):
        for index, item in enumerate(cast(tuple[object, ...], value)):
            _reject_unknown_fields(raw[index], item, f"{path}[{index}]")
    elif isinstance(value, Struct):
        for name, item in cast(JsonObject, raw).items():
            if name in value.__struct_fields__:
                _reject_unknown_fields(item, getattr(value, name), f"{path}.{name}")
            elif name != value.__struct_config__.tag_field:
                known = ", ".join(value.__struct_fields__) or "none"
                raise InvalidInputError(
                    f"The scenario has a mistake: unknown field `{name}` - at `{path}`. "
                    f"The fields there are: {known}."
                )
