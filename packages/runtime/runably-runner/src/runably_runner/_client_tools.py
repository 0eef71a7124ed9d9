"""The tools that a conversation's own client declares and runs, such as a browser's."""

from collections.abc import Iterable, Sequence

from runably_functions import ExternalTool, ToolBox
from runably_models import InvalidInputError, Message, RunInfo, ToolSpec
from runably_tool import Offer, Toolset

_ADDED_LATER = ("handoff", "read_result")


def checked_names(tools: ToolBox, specs: Iterable[ToolSpec]) -> tuple[ToolSpec, ...]:
    """A client may describe one of the host's external tools, since it is the one to run it."""
    for spec in (specs := tuple(specs)):
        if spec.name in _ADDED_LATER or ((own := tools.get(spec.name)) and not own.external):
            raise InvalidInputError(f"A client's tool cannot be named {spec.name!r}. It is taken.")
    return specs


def with_client_tools(tools: ToolBox, specs: Sequence[ToolSpec]) -> ToolBox:
    """They come as the last toolset, so not even a tool that is found later loses its name."""
    new = [
        ExternalTool(s.name, s.description, s.parameters) for s in specs if not tools.get(s.name)
    ]
    return tools + ToolBox([_ClientTools(ToolBox(new))]) if new else tools


class _ClientTools(Toolset):
    def __init__(self, tools: ToolBox) -> None:
        self._offer = Offer([*tools])

    async def offer(self, run: RunInfo, messages: Sequence[Message]) -> Offer:
        return self._offer

    async def aclose(self) -> None:
        """It starts nothing."""
