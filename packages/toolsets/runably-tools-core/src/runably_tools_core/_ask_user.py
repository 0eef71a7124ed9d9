"""The `ask_user` tool."""

from typing import Any

from runably_models import (
    JsonObject,
    Question,
    ToolFailure,
    ToolOutcome,
    ToolSpec,
    ToolSuccess,
    ToolWait,
)
from runably_tool import Tool, ToolContext
from runably_tools_core._base import parameters


class AskUserTool(Tool):
    """Puts a question to the `UserInputPort` or, if nobody is there, pauses the run on it."""

    name = "ask_user"
    spec = ToolSpec(
        name,
        "Ask the user one question, and wait for the answer. Use it for a choice that is theirs to "
        "make, or a fact that you cannot find out. Do not use it to get leave to call a tool: that "
        "is asked for you. The answer may take long, so make the question clear on its own.",
        parameters(
            {"question": {"type": "string", "description": "What you need to know."}},
            {
                "options": {
                    "type": "array",
                    "items": {"type": "string"},
                    "description": "A few short answers to pick from. The user may give another.",
                }
            },
        ),
    )

    def is_read_only(self, arguments: JsonObject) -> bool:
        return True

    async def invoke(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolOutcome:
        if ctx.answers:
            reply = ctx.answers[-1].text
            return ToolSuccess(reply if reply.strip() else "The user's answer was empty.")
        question: str = arguments["question"].strip()
        if not question:
            return ToolFailure("The question is empty. Say what you need to know.")
        given: list[str] = arguments.get("options") or []
        options = dict.fromkeys(option.strip() for option in given if option.strip())
        return ToolWait(Question(question, tuple(options)))
