from runably_tool import ToolContext
from runably_tools_subagent import AgentTool


async def test_without_a_spawner_the_call_is_an_error():
    arguments = {"agent": "explore", "prompt": "Look."}
    outcome = await AgentTool().invoke(arguments, ToolContext(context=None))
    assert "no subagents" in outcome.text
