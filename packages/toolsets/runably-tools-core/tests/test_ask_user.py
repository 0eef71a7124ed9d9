import pytest

from runably_models import Answer, Question, ToolFailure, ToolSuccess, ToolWait
from runably_tool import ToolContext
from runably_tools_core import AskUserTool, file_tools


async def ask(*replies, **arguments):
    ctx = ToolContext(context=None, answers=tuple(Answer.reply("w", text) for text in replies))
    return await AskUserTool().invoke(arguments, ctx)


@pytest.mark.parametrize(
    ("given", "shown"), [(None, ()), (["b", "a"], ("b", "a")), (["a ", " ", "a"], ("a",))]
)
async def test_a_question_is_a_wait(given, shown):
    assert await ask(question="Which?", options=given) == ToolWait(Question("Which?", shown))


async def test_the_reply_is_the_result_even_if_it_is_no_option():
    assert await ask("Neither.", question="Which?", options=["a", "b"]) == ToolSuccess("Neither.")


async def test_an_empty_reply_is_said_to_be_one():
    assert await ask(" ", question="Why?") == ToolSuccess("The user's answer was empty.")


async def test_nobody_is_asked_an_empty_question():
    assert isinstance(await ask(question=" \n"), ToolFailure)


async def test_it_needs_no_permission_or_workspace_and_is_not_a_file_tool():
    tool, arguments = AskUserTool(), {"question": "Why?"}
    assert tool.is_read_only(arguments)
    assert await tool.permission_resource(arguments, ToolContext(context=None)) is None
    assert not tool.requires_workspace_root
    assert tool.name not in [each.name for each in file_tools()]
