"""A runtime on a scripted model and a fake clock, and a tool that can be anything."""

import asyncio
import inspect
from collections import Counter
from contextlib import nullcontext

import pytest

from runably_sdk import (
    Answer,
    BusyError,
    FakeClock,
    LoopConfig,
    MessageEnded,
    MessageStarted,
    MessageUpdated,
    MockLlmClient,
    RemoteRuns,
    RunablySDK,
    RunEnded,
    RunStarted,
    StorageError,
    Tool,
    ToolEnded,
    ToolSpec,
    ToolStarted,
    ToolSuccess,
    ToolUpdated,
    Turn,
    TurnEnded,
    TurnStarted,
    new_conversation_id,
)


def calls(*wanted):
    """A turn of tool calls, each a name or a `(name, arguments)` pair."""
    turn = Turn()
    for call in wanted:
        turn = turn.tool_call(*((call,) if isinstance(call, str) else call))
    return turn


def allow_all(run):
    return [Answer.allow(wait.id) for wait in run.waits]


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.001)


async def settle():
    """Let everything that can happen without the clock or a thread happen."""
    for _ in range(100):
        await asyncio.sleep(0)


async def forever(*_):
    await asyncio.Event().wait()


class Probe(Tool):
    """Notes each invocation, and does `action(arguments, ctx)`."""

    def __init__(self, name, action=None, *, read_only=False, resource=None, schema=None):
        self.name = name
        self.spec = ToolSpec(name, f"The {name} tool.", schema or {"type": "object"})
        self.action = action
        self.read_only = read_only
        self.resource = resource
        self.invocations = []
        self.contexts = []

    def is_read_only(self, arguments):
        return self.read_only

    async def permission_resource(self, arguments, ctx):
        return self.resource(arguments) if callable(self.resource) else self.resource

    async def invoke(self, arguments, ctx):
        self.invocations.append(arguments)
        self.contexts.append(ctx)
        outcome = self.action(arguments, ctx) if self.action else None
        if inspect.isawaitable(outcome):
            outcome = await outcome
        return ToolSuccess(f"{self.name} done") if outcome is None else outcome


local_only = pytest.mark.parametrize("driver", ["local"])
"""For a test of what only a caller that drives its own run can see or do."""


class Workers:
    """What a fleet does for each stored request, as tasks of this process."""

    def __init__(self, sdk):
        self.runs = RemoteRuns(sdk, self._wake)
        self.context = None
        self._sdk = sdk
        self._tasks = []

    async def idle(self):
        await asyncio.shield(asyncio.gather(*self._tasks))

    async def _wake(self, root, session):
        self._tasks.append(asyncio.create_task(self._carry(root, root, {})))

    async def _carry(self, conversation, root, slots):
        while True:
            try:
                async with slots.get("children") if conversation != root else nullcontext():
                    step = await self._sdk.relay.advance(
                        conversation, root=root, context=self._open
                    )
            except (BusyError, StorageError):
                await asyncio.sleep(0.001)
                continue
            if not step.children:
                return
            slots.setdefault("children", asyncio.Semaphore(step.concurrency))
            await asyncio.gather(*(self._carry(child, root, slots) for child in step.children))

    async def _open(self, session):
        return self.context


class Rig:
    """One conversation. Other keywords go to the builder: `hooks=x` is `.with_hooks(x)`."""

    def __init__(
        self, *turns, tools=(), config=None, session=None, model=None, driver="local", **ports
    ):
        self.model = model or MockLlmClient.from_turns(*turns)
        self.clock = FakeClock()
        self.events = []
        self.conversation = new_conversation_id()
        self.session = None
        self._session_options = session or {}
        self._inherits = False
        builder = RunablySDK.builder().with_model(self.model).with_clock(self.clock)
        builder.with_toolsets(tools).with_config(LoopConfig(**(config or {})))
        if "storage" in ports:  # So that a test's own store sees each step as it is taken.
            builder.with_storage(ports.pop("storage"), write_delay=0)
        for port, value in ports.items():
            for each in value if isinstance(value, list) else [value]:
                getattr(builder, f"with_{port}")(each)
        self.sdk = builder.build()
        self.sdk.subscribe(self.events.append)
        self.workers = Workers(self.sdk) if driver == "staged" else None

    def take_over(self, other):
        """Carry on with another rig's conversation, as a new process on the same store would."""
        self.conversation, self.session, self._inherits = other.conversation, other.session, True
        return self

    async def send(self, prompt="Go.", **options):
        self.session = self.session or await self.sdk.create_session(**self._session_options)
        return await self._run(
            "send", self.session, prompt, conversation=self.conversation, **options
        )

    def start(self, prompt="Go.", **options):
        return asyncio.create_task(self.send(prompt, **options))

    async def resume(self, answers=(), **options):
        return await self._run("resume", self.conversation, answers, **options)

    async def _run(self, how, *arguments, **options):
        if not self.workers:
            return await getattr(self.sdk, how)(*arguments, **options)
        self.workers.context = options.pop("context", None)
        result = await getattr(self.workers.runs, how)(*arguments, **options)
        await self.workers.idle()
        return result

    async def state(self):
        return await self.sdk.state(self.conversation)

    async def results(self):
        """Every stored call's result, in call order."""
        return [call.result for message in (await self.state()).messages for call in message.calls]

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def updates(self, kind):
        return [event.update for event in self.seen(ToolUpdated) if isinstance(event.update, kind)]

    @property
    def streamed_text(self):
        return "".join(event.delta.text for event in self.seen(MessageUpdated))

    def check_events(self):
        """Things start before they are updated, end once, and are never heard of again."""
        started, ended = set(), set()
        for event in self.events:
            match event:
                case MessageStarted(message=identity) | ToolStarted(part=identity):
                    assert identity not in started
                    started.add(identity)
                    continue
                case MessageUpdated(message=identity) | ToolUpdated(part=identity):
                    ends = False
                case ToolEnded(part=identity):
                    ends = True
                case MessageEnded(message=message):
                    identity, ends = message.id, True
                case _:
                    continue
            assert identity in started or self._inherits, event
            assert identity not in ended, event
            if ends:
                ended.add(identity)
        count = Counter(map(type, self.events))
        assert count[RunStarted] == count[RunEnded]
        assert count[TurnStarted] == count[TurnEnded]
        assert {event.message for event in self.seen(MessageStarted)} <= ended
