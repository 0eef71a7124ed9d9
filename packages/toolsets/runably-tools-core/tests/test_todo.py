"""The list of steps that a UI shows."""

from runably_sdk import Agent, MockLlmClient, PermissionMode, ToolData, Turn
from runably_tools_core import TodoTool


async def result_of(items):
    model = MockLlmClient.from_turns(Turn().tool_call("todo", {"items": items}), "Done.")
    async with Agent(model, tools=[TodoTool()], mode=PermissionMode.READ_ONLY) as agent:
        await agent.prompt("Go.")
        return (await agent.state()).messages[1].calls[0].result


async def test_the_list_is_stored_with_each_item_on_one_line():
    done, next_one = {"text": "Read", "status": "completed"}, {"status": "in_progress"}
    result = await result_of([done, next_one | {"text": "Fix\n it"}])
    assert result.text == "[x] Read\n[>] Fix it"
    assert result.data == ToolData("todo", {"items": [done, next_one | {"text": "Fix it"}]})


async def test_the_list_can_be_cleared_and_a_bad_item_changes_nothing():
    assert (await result_of([])).data.value == {"items": []}
    assert (await result_of([{"text": " ", "status": "pending"}])).data is None
    assert (await result_of([{"text": "a", "status": "someday"}])).data is None
