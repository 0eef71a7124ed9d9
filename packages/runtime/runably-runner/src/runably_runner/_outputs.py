"""An answer as a value: whole in a result, and growing while its text streams."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from runably_loop import OutputFormat
from runably_models import ErrorInfo, ErrorKind, ExitReason, InvalidInputError, RunResult
from runably_runner._planner import Plan

_TOKEN = re.compile(r""""(?P<text>(?:[^"\\]++|\\u[0-9a-fA-F]{4}|\\[^u])*+)(?P<end>")?|[\[\]{},]""")
_HALF_A_PAIR = re.compile(r"\\u[dD][89abAB]..$")
_CLOSER = {"[": "]", "{": "}"}
_EVERY_PIECE = 2048
_DEEPEST = 32


def typed(result: RunResult[Any], plan: Plan) -> RunResult[Any]:
    """In the type that the caller asked for or, with none, in that of the final tool."""
    if not plan.output and (tool := result.final_tool and plan.tools.get(result.final_tool)):
        return _parsed(result, tool.read_result, result.parsed)
    return with_output(result, plan.output)


def with_output(result: RunResult[Any], output: OutputFormat[Any] | None) -> RunResult[Any]:
    if not output or result.exit is not ExitReason.COMPLETED:
        return result
    return _parsed(result, output.parse, result.text)


def _parsed(result: RunResult[Any], parse: Callable[[Any], Any], answer: object) -> RunResult[Any]:
    try:
        return replace(result, parsed=parse(answer))
    except InvalidInputError as problem:  # Its driver had no such type, or only its schema.
        error = ErrorInfo(ErrorKind.INVALID_OUTPUT, f"The answer has the wrong shape. {problem}.")
        return replace(result, exit=ExitReason.ERROR, error=error)


class GrowingOutput:
    """A long text is read again only once it has grown by a share, so the cost stays linear."""

    def __init__(self, output: OutputFormat[Any] | None) -> None:
        self._output = output
        self._pieces: list[str] = []
        self._length = self._read = 0

    def add(self, piece: str) -> Any:
        """The value so far, or `UNSET` if there is none to give."""
        self._pieces.append(piece)
        self._length += len(piece)
        if self._length > _EVERY_PIECE and self._length - self._read < self._read // 16:
            return UNSET
        text, self._read = "".join(self._pieces), self._length
        if not self._output:
            return text
        for whole in _completions(text):
            with suppress(InvalidInputError):
                return self._output.parse(whole)
        return UNSET


def _completions(text: str) -> Iterator[str]:
    """Ways to close JSON that is cut, from the one that keeps most. No number is cut."""
    if not (opening := re.search(r"[\[{]", text)):
        return
    start = opening.start()
    closers: list[str] = []
    whole_until: list[int] = []  # For each open list or object: where its last whole item ends.
    in_string = None
    for token in _TOKEN.finditer(text, start):
        if token["text"] is not None and not token["end"]:
            in_string = _HALF_A_PAIR.sub("", text[start : token.end()])
            break
        if token[0] in _CLOSER:
            closers.append(_CLOSER[token[0]])
            whole_until.append(token.end())
        elif token[0] == ",":
            whole_until[-1] = token.start()
        elif token[0] in "]}":
            del closers[-1], whole_until[-1]
            if not closers:
                yield text[start : token.end()]
                return
            whole_until[-1] = token.end()
    if in_string or text.rstrip().endswith('"'):
        yield (f'{in_string}"' if in_string else text[start:]) + "".join(reversed(closers))
    for depth in range(min(len(closers), _DEEPEST), 0, -1):
        yield text[start : whole_until[depth - 1]] + "".join(reversed(closers[:depth]))
