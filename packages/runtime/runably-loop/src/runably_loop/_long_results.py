"""Sets a long result aside, and lets an agent with no file tools read the rest."""

from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from runably_disk import set_aside
from runably_models import (
    JsonObject,
    Message,
    ToolFailure,
    ToolOutcome,
    ToolSpec,
    ToolSuccess,
    ToolWait,
)
from runably_tool import Tool, ToolContext, run_in_thread

if TYPE_CHECKING:
    from runably_loop._state import LoopState

_MOST_CHARACTERS = 100_000
_PAGE_CHARACTERS = 50_000
_NO_READ = "\n[To read that file here, use read_result in place of read.]"


async def within_limit(outcome: ToolOutcome, tool: Tool | None, run: "LoopState") -> ToolOutcome:
    if isinstance(outcome, ToolWait):
        return outcome
    scratch = run.spec.info.scratch
    if len(outcome.text) > _MOST_CHARACTERS and not (tool and tool.limits_its_result):
        text, _ = await run_in_thread(partial(set_aside, outcome.text, scratch))
        outcome = replace(outcome, text=text)
    if scratch and str(scratch) in outcome.text and not run.tools.reads_files:
        run.tools.add(ReadResult())
        return replace(outcome, text=outcome.text + _NO_READ)
    return outcome


def needs_read_result(run: "LoopState") -> bool:
    return any(run.spec.cache.encode(ReadResult, run.transcript.messages, _names_a_file))


def _names_a_file(message: Message) -> bool:
    return any(call.result and call.result.text.endswith(_NO_READ) for call in message.calls)


class ReadResult(Tool):
    """It is offered only once there is something to read, so most agents never pay for it."""

    name = "read_result"
    spec = ToolSpec(
        name,
        "Read on in a long result that was set aside in a file.",
        {
            "type": "object",
            "properties": {
                "path": {"type": "string"},
                "offset": {
                    "type": "integer",
                    "description": "The first line.",
                    "minimum": 1,
                    "maximum": 2**31,
                    "default": 1,
                },
            },
            "required": ["path"],
        },
    )

    def is_read_only(self, arguments: JsonObject) -> bool:
        return True

    async def invoke(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolOutcome:
        assert ctx.scratch
        path = ctx.scratch / Path(arguments["path"]).name
        try:
            return ToolSuccess(await run_in_thread(partial(_page, path, int(arguments["offset"]))))
        except (OSError, ValueError):
            return ToolFailure("No such result is kept. Ask for less at once; repeat no effect.")


def _page(path: Path, offset: int) -> str:
    page: list[str] = []
    room = _PAGE_CHARACTERS
    with path.open(encoding="utf-8", errors="replace", newline="\n") as file:
        for line in islice(file, offset - 1, None):
            if (room := room - len(line)) < 0 and page:
                return "".join([*page, f"[There is more. Go on with offset={offset + len(page)}.]"])
            page.append(line)
    return "".join(page) or "[That is past the end.]"
