"""A model that follows its prompt, and runtimes on one store that each stand for a process."""

import asyncio
import contextvars
import json
from collections import Counter, defaultdict

from runably_sdk import (
    AgentDefinition,
    AgentTool,
    ConfigurationError,
    MockLlmClient,
    Role,
    RunablySDK,
    ToolContext,
    Turn,
    Usage,
    tool,
)


def script(*turns):
    """A prompt. Each turn is a list of calls, `(tool, name)` or `agent(...)`, or the answer."""
    return json.dumps(turns)


def agent(*turns, name="helper"):
    return "agent", {"agent": name, "prompt": script(*turns)}


def _follow(request):
    messages = request.messages
    start = max(
        n for n, m in enumerate(messages) if m.role is Role.USER and m.parts[0].text.startswith("[")
    )
    turns = json.loads(messages[start].parts[0].text)
    done = sum(message.role is Role.ASSISTANT for message in messages[start:])
    turn, wanted = Turn(), turns[done] if done < len(turns) else "Done."
    if isinstance(wanted, str):
        turn = turn.text(wanted)
    else:
        for name, given in wanted:
            turn = turn.tool_call(name, given if isinstance(given, dict) else {"name": given})
    return turn.completed(usage=Usage(9, 1))


class World:
    """`effects` lists what the tools did. A call to `block` lasts until its gate is opened."""

    def __init__(self, storage):
        self.storage = storage
        self.model = MockLlmClient(default=_follow)
        self.effects = []
        self.contexts = []
        self.blocked = Counter()
        self.gates = defaultdict(asyncio.Event)
        self.variables = {}
        self.events = []

    async def resolve(self, model, credential=None):
        if model.provider != "mock":
            raise ConfigurationError(f"There is no key for {model.provider}.")
        return self.model

    def builder(self, *, keys=True):
        async def note(name: str, ctx: ToolContext[object]) -> str:
            self.effects.append(name)
            self.contexts.append(ctx.context)
            return f"Did {name}."

        async def block(name: str, ctx: ToolContext[object]) -> str:
            self.blocked[name] += 1
            self.variables[name] = contextvars.copy_context()
            try:
                await self.gates[name].wait()
            finally:
                self.blocked[name] -= 1
            return await note(name, ctx)

        builder = RunablySDK.builder().with_storage(self.storage).with_model("mock/model")
        builder.with_toolsets([note, block, tool(note, name="pay", approval=True), AgentTool()])
        builder.with_agents(AgentDefinition("helper", description="Helps."))
        return builder.with_resolver(self) if keys else builder

    def worker(self):
        sdk = self.builder().build()
        sdk.subscribe(self.events.append)
        return sdk

    def client(self):
        return self.builder(keys=False).build()


async def results(sdk, conversation):
    messages = (await sdk.state(conversation)).messages
    return [call.result for message in messages for call in message.calls]
