"""Moves the tools that the provider runs to their own field of a request, if rules allow them."""

from msgspec.structs import replace

from runably_event import ToolsMissing
from runably_llm import LlmRequest
from runably_loop._state import LoopState
from runably_models import CallInfo, PartId
from runably_tool import Allow, Ask, PermissionRequest, ProviderTool


async def with_provider_tools(request: LlmRequest, run: LoopState) -> LlmRequest:
    its_own = run.tools.of_the_provider
    reported = request.cache.state(ToolsMissing, set[str])
    permitted = [tool for tool in its_own.values() if await _permitted(tool, run, reported)]
    return replace(
        request,
        tools=[spec for spec in request.tools if spec.name not in its_own],
        provider_tools=[tool.wanted for tool in permitted],
    )


async def _permitted(tool: ProviderTool, run: LoopState, reported: set[str]) -> bool:
    """The provider runs it unasked, so this is settled before each request."""
    call = CallInfo(run.spec.info, PartId(""), tool.name)
    for resource in tool.resources:
        decision = await run.ports.permissions.check(PermissionRequest(call, {}, resource, True))
        # An `Ask` with no reason only says that no rule decides, and the host chose the tool.
        if decision not in (Allow(), Ask()):
            if tool.name not in reported:
                reported.add(tool.name)
                why = "a permission rule limits it, and the provider would run it without asking"
                run.emit(ToolsMissing(run.conversation, f"{tool.name} is left out: {why}."))
            return False
    return True
