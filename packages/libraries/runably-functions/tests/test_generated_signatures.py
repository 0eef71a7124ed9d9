"""Over generated signatures, the schema that is shown and the check that is applied agree."""

import dataclasses
import datetime
import enum
import inspect
import itertools
import json
import random
import typing
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal, NamedTuple
from uuid import UUID

import annotated_types
import jsonschema_rs
import msgspec
import pydantic
import pytest
import typing_extensions
from pydantic import Field

from runably_functions import checked_arguments, to_json_value, tool
from runably_models import InvalidInputError, ToolSuccess
from runably_tool import ToolContext


class Sample(NamedTuple):
    annotation: object
    good: object
    bad: list
    """Each breaks one thing that the type declares."""


class Size(enum.Enum):
    SMALL = "small"


ID = "12345678-1234-5678-1234-567812345678"
PLAIN = [
    Sample(int, 3, [3.5, "many"]),
    Sample(str, "text", [[]]),
    Sample(Size, "small", ["large"]),
    Sample(Literal["a", 1], 1, ["b"]),
    Sample(Path, "a/b", [[]]),
    Sample(UUID, ID, ["12"]),
    Sample(datetime.date, "2030-01-02", ["soon"]),
    Sample(datetime.datetime, "2030-01-02T03:04:05Z", ["soon"]),
    Sample(datetime.time, "03:04:05Z", ["noon"]),
    Sample(Decimal, "19.99", [[]]),
]
FOR_MSGSPEC = [
    Sample(Annotated[int, msgspec.Meta(le=5)], 5, [6]),
    Sample(Annotated[str, msgspec.Meta(pattern="^a")], "ab", ["ba"]),
]
FOR_PYDANTIC = [
    Sample(Annotated[int, Field(le=5000)], 5000, [5001]),
    Sample(Annotated[str, annotated_types.MaxLen(2)], "ab", ["abc"]),
    Sample(typing.NewType("Count", pydantic.PositiveInt), 1, [0]),
    Sample(typing_extensions.TypeAliasType("Low", Annotated[int, Field(lt=3)]), 2, [3]),
    Sample(datetime.date | list[int] | list[Path], ["a"], [{}, "soon"]),
]
RECORDS = {
    "dataclass": lambda name, fields: dataclasses.make_dataclass(name, fields.items()),
    "typing": typing.TypedDict,
    "extensions": typing_extensions.TypedDict,
    "struct": lambda name, fields: msgspec.defstruct(name, fields.items()),
    "model": lambda name, fields: pydantic.create_model(name, **fields),
}


class Samples:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = itertools.count()

    def make(self, depth, dialect):
        leaves = PLAIN + {"msgspec": FOR_MSGSPEC, "pydantic": FOR_PYDANTIC}.get(
            dialect, FOR_MSGSPEC + FOR_PYDANTIC
        )
        shape = self.random.choice(["leaf", "list", "dict", "optional", "record", "union"])
        if not depth or shape == "leaf":
            return self.random.choice(leaves)
        if shape == "record":
            return self.record(depth, dialect)
        if shape == "union":
            first, second = self.record(depth, dialect), self.record(depth, dialect)
            if dialect == "msgspec":  # It takes no union of untagged records.
                return second
            return Sample(first.annotation | second.annotation, second.good, first.bad + second.bad)
        kind, good, bad = self.make(depth - 1, dialect)
        if shape == "list":
            return Sample(list[kind], [good], [[each] for each in bad])
        if shape == "dict":
            return Sample(dict[str, kind], {"k": good}, [{"k": each} for each in bad])
        return Sample(typing.Optional[kind], good, bad)  # noqa: UP045

    def record(self, depth, dialect):
        others = {"msgspec": "model", "pydantic": "struct"}
        kind = self.random.choice([kind for kind in RECORDS if kind != others.get(dialect)])
        if kind == "dataclass":
            dialect = dialect or self.random.choice(["msgspec", "pydantic"])
        dialect = {"struct": "msgspec", "model": "pydantic"}.get(kind, dialect)
        if (kind, dialect) == ("typing", "pydantic"):  # pydantic refuses one inside a model.
            kind = "extensions"
        fields = {f"f{next(self.numbers)}": self.make(depth - 1, dialect) for _ in range(2)}
        good = {name: each.good for name, each in fields.items()}
        bad = [good | {name: wrong} for name, each in fields.items() for wrong in each.bad]
        name = f"R{next(self.numbers)}"
        cls = RECORDS[kind](name, {name: each.annotation for name, each in fields.items()})
        return Sample(cls, good, [*bad, {}])


@pytest.mark.parametrize("seed", range(200))
async def test_what_is_shown_is_what_is_checked(seed):
    make, got = Samples(seed).make, []
    samples = {name: make(3, None) for name in "ab"}

    async def function(**arguments):
        got.append(arguments)

    function.__signature__ = inspect.Signature(
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=each.annotation)
        for name, each in samples.items()
    )
    made, ctx = tool(function), ToolContext(context=None)
    shown = jsonschema_rs.validator_for(made.spec.parameters, validate_formats=True)
    good = {name: each.good for name, each in samples.items()}
    assert shown.is_valid(good)
    assert isinstance(await made.invoke(checked_arguments(made.spec, good), ctx), ToolSuccess)
    assert to_json_value(got) == [good]
    quoted = {k: json.dumps(v) if isinstance(v, dict) else v for k, v in good.items()}
    assert checked_arguments(made.spec, quoted) == good

    for name, sample in samples.items():
        for wrong in sample.bad:
            assert not shown.is_valid(good | {name: wrong})
            with pytest.raises(InvalidInputError):
                made._signature.keywords(good | {name: wrong}, ctx)
