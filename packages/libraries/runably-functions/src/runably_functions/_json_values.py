"""Everyday Python values as JSON."""

import numbers
import re
from collections.abc import Collection, Iterable
from datetime import date, time
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any, cast

import msgspec

from runably_functions._annotations import is_pydantic_class


def to_json_value(value: object) -> Any:
    """`value` as lists, dicts and scalars. Raises `TypeError` if it has no such form."""
    return msgspec.to_builtins(value, str_keys=True, enc_hook=plainer)


def plainer(value: Any) -> object:
    """One step nearer to JSON, for a value that msgspec does not know. No library is imported."""
    cls = type(cast(object, value))
    if is_pydantic_class(cls):
        from runably_functions._msgspec import pydantic_class

        return pydantic_class(cls).dump(value, fallback=to_json_value)
    if hasattr(value, "to_dicts"):  # A table of Polars.
        return value.to_dicts()
    if hasattr(value, "to_dict") and hasattr(value, "index"):  # A table or a column of pandas.
        return _of_pandas(value)
    if hasattr(value, "tolist"):  # NumPy's times would come out as counts of nanoseconds.
        is_time = getattr(getattr(value, "dtype", None), "kind", "") in ("m", "M")
        return (value.astype(str) if is_time else value).tolist()
    if hasattr(value, "_asdict"):  # A row of SQLAlchemy.
        return _whole_row(value._asdict(), getattr(value, "_fields", ()), value)
    if hasattr(value, "keys") and hasattr(value, "__getitem__"):  # Any mapping, or a row.
        return _whole_row(dict(value), value.keys(), value)
    for scalar in (str, int, float):
        if isinstance(value, scalar):
            return str.__str__(value) if isinstance(value, str) else scalar(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, PurePath | numbers.Number) or cls.__module__ == "ipaddress":
        return str(value)
    if isinstance(value, re.Pattern):
        return cast(re.Pattern[str], value).pattern
    if isinstance(value, SimpleNamespace):
        return vars(value)
    if isinstance(value, Collection):
        return list(cast(Collection[object], value))
    raise TypeError(f"{cls.__qualname__} has no JSON form")


def _whole_row(by_name: dict[Any, object], names: Iterable[object], row: Any) -> object:
    """A join may have two columns of one name, and a form two values. Those become pairs."""
    if len(names := list(names)) <= len(by_name):
        return by_name
    return list(row.items() if hasattr(row, "items") else zip(names, row, strict=True))


def _of_pandas(value: Any) -> object:
    if value.ndim == 1:
        return value.to_dict()
    is_labelled = any(value.index.names) or value.index.dtype.kind not in "iu"
    return (value.reset_index() if is_labelled else value).to_dict("records")
