"""The runtime as a host uses it. Ids are enough for every call."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, Unpack

from runably_loop import LoopConfig
from runably_models import ConversationId, RunResult, SessionId
from runably_runner import (
    DEFAULT_BUFFER,
    AgentOptions,
    EventStream,
    Listener,
    Model,
    RunOptions,
    checked,
    toolsets_of,
)
from runably_sdk._records import Records, optional
from runably_sdk._relay import Relay
from runably_sdk._runs import Runs
from runably_sdk._runtime import Runtime

if TYPE_CHECKING:
    from runably_replay import Replay
    from runably_sdk._builder import SDKBuilder
    from runably_workflow import Workflow


class RunablySDK(Runs, Records):
    """A runtime for many conversations, which drives their runs in this process.

    Make one with `RunablySDK.builder()`, and close it, or use it in `async with`.
    """

    def __init__(self, runtime: Runtime) -> None:
        Runs.__init__(self, runtime, runtime.scheduler)
        Records.__init__(self, runtime)

    @staticmethod
    def builder() -> "SDKBuilder":
        """Start here: set up the builder, and then call its `build`."""
        from runably_sdk._builder import SDKBuilder

        return SDKBuilder()

    @property
    def config(self) -> LoopConfig:
        """The limits for a run that is given none."""
        return self._runtime.config

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self, *, grace: float = 0.0) -> None:
        """Let go of the runs in progress, and of the toolsets and the store.

        A turn has `grace` seconds to end in, and is then cut short. Each caller gets `INTERRUPTED`,
        but the store has the run as unfinished, for `resume` to carry on.
        """
        await self._runtime.close(grace)

    async def drain(self, *, grace: float = 0.0) -> None:
        """Let go of the runs in progress as `close` does, and keep everything open."""
        await self._runtime.services.live.shut_down(grace)

    async def compact(self, conversation: str, *, model: Model | None = None) -> RunResult[str]:
        """Cut what the model sees to half or less. Unless that completes, nothing has changed."""
        return await self._runtime.compact(ConversationId(conversation), model)

    async def replay(
        self,
        conversation: str,
        *,
        against: Model | None = None,
        output: type[Any] | None = None,
        **options: Unpack[AgentOptions],
    ) -> "Replay":
        """Find the first request or verdict of a stored conversation that would differ today.

        No tool runs, and nothing is stored. No model is asked but `against`, at each stored turn.
        `output` is today's type for the answers that had one.
        """
        from runably_sdk._past import recording_of, replayed

        runtime, given = self._runtime, checked(RunOptions(**options))
        runtime.toolsets.use(*toolsets_of(given))
        recording = await recording_of(runtime, ConversationId(conversation))
        return await replayed(runtime, recording, given, output, against)

    @cached_property
    def relay(self) -> Relay:
        """Runs in stages, for a host that has other processes drive them."""
        return Relay(self._runtime)

    async def remember_rules(self, owner: str, rules: Sequence[str]) -> None:
        """Add allow rules for a session or a workspace, given its id.

        A permission wait suggests some as `wait.request.rules`: `command(npm test)` for "always
        for this prefix", or `write(**)` for "allow all edits". Open waits still need answers.
        """
        await self._runtime.grants.add_rules(SessionId(owner), rules)

    async def list_rules(self, owner: str) -> Sequence[str]:
        """The allow rules that are remembered for a session or a workspace, given its id."""
        return await self._runtime.grants.rules(SessionId(owner))

    async def revoke_rule(self, owner: str, rule: str) -> None:
        """Drop one of the rules that `list_rules` gives."""
        await self._runtime.grants.remove_rule(SessionId(owner), rule)

    def list_workflows(self) -> "Sequence[Workflow[Any, Any]]":
        """The workflows that can be run by name."""
        from runably_sdk._workflows import registry_of

        return list(registry_of(self._runtime))

    def subscribe(self, listener: Listener, conversation: str | None = None) -> Callable[[], None]:
        """Call `listener`, which must not block, with each event. Returns how to stop."""
        return self._runtime.broadcaster.subscribe(listener, optional(conversation))

    def events(
        self, conversation: str | None = None, *, buffer: int = DEFAULT_BUFFER
    ) -> EventStream:
        """Events from now on, to read at your own pace. Close it, or use it in `with`."""
        return EventStream(self._runtime.broadcaster, optional(conversation), buffer)
