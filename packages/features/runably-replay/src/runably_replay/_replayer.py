"""Goes through a recording with today's prompts, tools and rules.

It plans and checks as a run does, but it has no loop, so there is no path to a tool's `invoke`.
"""

import asyncio
import re
from contextlib import AsyncExitStack
from functools import partial
from typing import Any, cast

from msgspec.structs import replace

from runably_event import NoEvents
from runably_input import NoInput
from runably_llm import EncodingCache, LlmClient, LlmRequest
from runably_loop import BoundModel, Journal, OutputFormat, Rehearsal, RunControl, schema_type
from runably_models import (
    AgentDefinition,
    Entry,
    FinishReason,
    InstructionsSet,
    InvalidInputError,
    JsonObject,
    Message,
    MessageId,
    ModelRef,
    PartAdded,
    ReplyFinished,
    Spent,
    SystemPrompt,
    ToolPart,
)
from runably_replay import _guardrails
from runably_replay._differences import Difference, Kind, Replay, between
from runably_replay._other_model import OtherModel
from runably_replay._recording import Recording
from runably_replay._requests import Reader, SentRequest
from runably_replay._verdicts import Verdicts
from runably_runner import RunOptions, Services, config_from_store, narrowed, plan_next_turn
from runably_tool import NoSnapshots


async def replay(
    services: Services,
    recording: Recording,
    options: RunOptions,
    output: type[Any] | None = None,
    against: BoundModel | None = None,
) -> Replay:
    async with AsyncExitStack() as stack:
        if options.get("context") is None:
            options = options | {"context": await services.enter_context(stack, recording.session)}
        return await _Replayer(services, recording, options, output, against).run()


class _Offline:
    """Planning needs a client, but no key, since that client is never asked."""

    async def resolve(self, model: ModelRef, credential: str | None = None) -> LlmClient:
        return cast("LlmClient", None)


class _Replayer:
    def __init__(
        self,
        services: Services,
        recording: Recording,
        options: RunOptions,
        output: type[Any] | None,
        against: BoundModel | None,
    ) -> None:
        quiet = replace(
            services.ports, sink=NoEvents(), snapshots=NoSnapshots(), user_input=NoInput()
        )
        self._services = replace(services, ports=quiet)
        self._planner = replace(services.planner, resolver=_Offline())
        self._recording = recording
        self._options = options
        self._output = output
        self._other = against and OtherModel(against)
        self._reader = Reader(recording.conversation.id)
        self._verdicts = Verdicts(recording.entries)
        self._cache = EncodingCache()
        self._planned_for: object = None
        self._guarded = frozenset[MessageId]()
        self._unanswered: LlmRequest | None = None
        self._turns = 0
        self._first: Difference | None = None
        self._calls: list[Difference] = []

    async def run(self) -> Replay:
        for entry in self._recording.entries:
            await self._take(entry)
            if self._first and not self._other:
                break
        self._reader.check_rebuilt()
        if not self._turns:  # Or a test of it could never fail.
            raise InvalidInputError(
                f"{self._recording.conversation.id!r} has nothing to replay: it made no request. "
                "Those behind a fork's history belong to the conversation that it came from."
            )
        found = Replay(self._recording.conversation.id, self._turns, self._first, (*self._calls,))
        if not (other := self._other):
            return found
        stored = {"stored_usage": other.stored.usage, "stored_cost": other.stored.cost}
        return replace(found, usage=other.used.usage, cost=other.used.cost, **stored)

    async def _take(self, entry: Entry) -> None:
        reader = self._reader
        if (sent := reader.request_at(entry)) and sent.reply:
            await self._compare_request(sent)
        reader.record(self._moved_call(entry))
        match entry:
            case InstructionsSet(agent):  # Today's function is asked, if there is one.
                reader.transcript.instructed.discard(agent)
                self._planned_for = None
            case PartAdded(ToolPart(id=part)) if self._turns:
                await self._compare_verdict(reader.transcript.call(part))
            case ReplyFinished(finish) if self._turns and finish is not FinishReason.BROKEN_OFF:
                await self._compare_reply(reader.transcript.messages[-1])
            case _:
                pass

    def _note(self, kind: Kind, detail: str) -> None:
        self._first = self._first or Difference(self._reader.turns, kind, detail)

    async def _compare_request(self, sent: SentRequest) -> None:
        self._turns += 1
        await self._plan(sent)
        then, history, spec = sent.request, self._reader.history, self._spec
        if self._services.guards_prompts and not spec.info.parent:
            new, self._guarded = then.prompts - self._guarded, then.prompts
            for prompt in (message for message in then.messages if message.id in new):
                if detail := await _guardrails.of_prompt(self._services, spec.info, prompt):
                    self._note("guardrail", detail)
        now = await self._rehearsal.request(
            history, then, replace(spec.model, name=sent.model or spec.model.name)
        )
        effort = then.settings.reasoning_effort
        if not effort and now.settings.reasoning_effort == spec.info.agent.reasoning_effort:
            # The catalog may have ruled an agent's own out, and a test has none.
            now = replace(now, settings=replace(now.settings, reasoning_effort=effort))
        then = replace(then, system=SystemPrompt((self._moved(then.system.text),)))
        if found := next(between(then, now), None):
            self._note(*found)
        if self._other:
            request = await self._rehearsal.request(history, then, self._other.model)
            self._unanswered = replace(request, cache=self._cache)

    async def _plan(self, sent: SentRequest) -> None:
        """With the mode, the limits and the agent's name of that time, and all else of today."""
        transcript, recording, options = self._reader.transcript, self._recording, self._options
        request, setup, schema = transcript.request, transcript.setup, sent.request.output_schema
        assert setup
        agent, limits = (request.agent, request.config) if request else ("", {})
        wanted = agent, limits, transcript.handed_to, setup.mode, schema, setup.tools
        if wanted == self._planned_for:
            return
        config = config_from_store(limits, self._planner.default_config)
        if given := options.get("config"):
            config = given.over(config)
        options = options | {
            "agent": options.get("agent") or await self._agent_called(agent),
            "model": (request and request.model) or sent.model or "some/client",
            "mode": options.get("mode") or setup.mode,
            "config": replace(config, cost_budget=None, fallback_models=()),
        }
        session = replace(recording.session, mode=setup.mode, mode_is_set=False)
        plan = await self._planner.plan(
            session, recording.conversation, options, self._form(schema)
        )
        journal = cast("Journal", self._reader)  # Nothing here flushes, so nothing is stored.
        plan = await plan_next_turn(self._planner, plan, journal)
        self._spec = plan.spec(
            transcript.run, RunControl(lambda: False), partial(asyncio.sleep, 0, Spent())
        )
        self._rehearsal = Rehearsal(self._spec, self._services.ports, journal)
        self._planned_for = wanted

    async def _agent_called(self, name: str) -> str | AgentDefinition:
        """A conversation may hold its agent whole. That counts only if today has no such agent."""
        conversation, session = self._recording.conversation, self._recording.session
        stored = conversation.agent
        if not (isinstance(stored, AgentDefinition) and stored.id == name):
            return name
        run = await self._planner.describe(session, conversation.id, stored)
        today = (await self._planner.agents.visible(session, run.trusted_files)).get(stored.id)
        if today and conversation.parent:  # Only the stored policy has what its parent withheld.
            return replace(today, tools=narrowed(today.tools, replace(stored, delegates=None)))
        return today or stored

    def _form(self, schema: JsonObject | None) -> OutputFormat[Any] | None:
        return OutputFormat(self._output or schema_type(schema)) if schema else None

    async def _compare_verdict(self, call: ToolPart) -> None:
        if then := self._verdicts.of(call):
            now, resource, why = await self._rehearsal.ruling(call)
            if not self._verdicts.agree(call, now, resource):
                self._note("verdict", f"{call.name} was {then}, and is now {now}. {why}".strip())

    async def _compare_reply(self, reply: Message) -> None:
        services, run = self._services, self._spec.info
        if (
            services.ports.guards_replies
            and (reply.text or reply.calls)
            and (why := await _guardrails.of_reply(services, run, reply))
        ):
            self._note("guardrail", why)
        request, self._unanswered = self._unanswered, None
        if self._other and request and (detail := await self._other.differs(request, reply)):
            self._calls.append(Difference(self._reader.turns, "calls", detail))

    def _moved(self, text: str) -> str:
        """With today's workspace in place of the recording's."""
        then, now = self._recording.root, self._spec.info.root
        if not then or then == str(now):
            return text
        return re.sub(rf"(?<![\w/.-]){re.escape(then)}(?![\w-])", lambda _: str(now), text)

    def _moved_call(self, entry: Entry) -> Entry:
        if not (self._turns and isinstance(entry, PartAdded) and isinstance(entry.part, ToolPart)):
            return entry
        given = entry.part.arguments.items()
        arguments = {name: self._moved(v) if isinstance(v, str) else v for name, v in given}
        return PartAdded(replace(entry.part, arguments=arguments))
