"""Which exceptions the model reads, and which the host does."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import cast

from runably_models import ToolFailure, clean_text

_watching: dict[object, list[BaseException]] = {}


class ToolError(Exception):
    """Raise it in a tool to tell the model why the call failed.

    Of any other exception the model learns only the class, since its text may hold a secret.
    """


@contextmanager
def raise_tool_exceptions() -> Generator[None]:
    """For tests. As the block ends, raise the first exception of any tool that was no `ToolError`.

    It watches every run of the process.
    """
    key = object()
    caught = _watching[key] = []
    try:
        yield
    finally:
        del _watching[key]
        if caught:
            raise caught[0]


def failure_of(error: BaseException) -> tuple[ToolFailure, bool]:
    """What the model is told of an exception, and whether the tool meant to raise it."""
    lines: list[str] = []
    meant = True
    for each in _leaves(error):
        if isinstance(each, ToolError):
            lines.append(str(each) or "The call failed.")
        else:
            lines.append(f"The call failed with an unexpected {type(each).__name__}.")
            meant = False
            for caught in list(_watching.values()):
                caught.append(each)
    return ToolFailure(clean_text("\n".join(dict.fromkeys(lines)))), meant


def _leaves(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for each in cast("BaseExceptionGroup[BaseException]", error).exceptions:
            yield from _leaves(each)
    else:
        yield error
