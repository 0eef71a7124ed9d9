"""A request before it is stored: its plan, its checks, and its entry in the journal."""

from contextlib import AsyncExitStack

from msgspec.structs import replace

from runably_engine import LeasedConversation
from runably_loop import OutputFormat, RunControl
from runably_models import (
    ConfigurationError,
    Conversation,
    ExitReason,
    InvalidInputError,
    Message,
    Request,
    Role,
    RunClosed,
    RunId,
    Transcript,
    new_id,
    new_message_id,
)
from runably_runner._guardrails import guard, guard_answers
from runably_runner._handoffs import with_handoffs
from runably_runner._lineage import root_of
from runably_runner._options import Submission, check_storable, config_to_store, tools_of
from runably_runner._planner import Plan, agent_id
from runably_runner._policy_names import check_policy_names
from runably_runner._services import Services
from runably_runner._sessions import validated
from runably_runner._sidebar import excerpt_of
from runably_runner._tree import Tree

FINAL = (ExitReason.COMPLETED, ExitReason.BLOCKED)


class PlannedRequest:
    """`plan` it, and `create` what is new. `driving` is for a caller that drives."""

    tree: Tree
    planned: Plan
    _stack: AsyncExitStack

    def __init__(
        self, services: Services, submission: Submission, driving: RunControl | None
    ) -> None:
        self.leased: LeasedConversation | None = None
        """The root, unless another driver has it."""
        self.services = services
        self.given = submission
        self.driving = driving
        self.here = driving is not None
        self._now = services.ports.clock.now()
        self._output = None if submission.output is str else OutputFormat(submission.output)
        self.is_new = False
        self._planned_for: tuple[object, ...] | None = None
        self.refused: RunClosed | None = None
        self._context: object = submission.options.get("context")
        self.message = None
        if submission.prompt:
            message = Message(new_message_id(), Role.USER, submission.prompt, self._now)
            self.message = validated(replace(message, key=submission.key))

    async def plan(self, stack: AsyncExitStack) -> None:
        """`stack` keeps the host's context open. A subagent is resumed through its root."""
        self._stack = stack
        await self._plan()
        if self.message and self.services.guards_prompts:
            match await guard(self.services, self.planned.info, self.given.prompt):
                case RunClosed() as refused:
                    self.refused = refused
                case parts:
                    self.message = validated(replace(self.message, parts=parts))
        elif self.services.guards_prompts:
            match await guard_answers(self.services, self.planned.info, self.given.answers):
                case RunClosed() as refused:
                    self.refused = refused
                case answers:
                    self.given = replace(self.given, answers=answers)

    async def _plan(self) -> None:
        services, given = self.services, self.given
        options, output = given.options, self._output
        if not self.here:
            check_storable(options, services.planner.default_config)
        if self.message:
            session, root = await services.sessions.locate(given.conversation, given.session)
            new = Conversation(given.conversation, session.id, created_at=self._now)
            self.tree = Tree(services, root or new)
        else:
            named = await services.store.get_conversation(given.conversation)
            root = await root_of(services.store, named)
            session, _ = await services.sessions.locate(root.id, given.session)
            self.tree = Tree(services, root)
            self._planned_for = _stored_options(await self.tree.replica(root.id).catch_up())
            stored, config = self.tree.stored_config(), options.get("config")
            options = options | {"config": replace(config.over(stored) if config else stored)}
            output = output or (self.tree.stored_output() if self._continues_a_task() else None)
        if self.here and self._context is None:
            self._context = await services.enter_context(self._stack, session)
        options = options | {"context": self._context}
        plan = await services.planner.plan(session, self.tree.root, options, output)
        await with_handoffs(services.planner, plan, plan.info.agent)  # A wrong name is refused.
        if self.message:  # An answer may come from a host that has not got the prompt's tools.
            check_policy_names(plan.info.agent, plan.tools)
        self.planned = self.tree.plan = await services.planner.connect(plan) if self.here else plan
        self.is_new = not root
        if self.is_new:
            self._check_live_options()

    async def create(self) -> None:
        while self.is_new:
            plan = self.planned
            titled = replace(plan.conversation, excerpt=self.excerpt())
            if await self.services.sessions.begin(titled, plan.session, self.given.session):
                self.tree.root = plan.conversation
                return
            await self._plan()  # Another first send has stored the conversation meanwhile.

    def excerpt(self) -> str:
        return excerpt_of([self.message] if self.message and not self.refused else [])

    @property
    def is_stale(self) -> bool:
        """Whether another request has changed the stored options that this one builds on."""
        return self._planned_for not in (None, _stored_options(self.tree.transcript))

    def entry(self) -> Request:
        """A run that was cut short keeps its id, and so whoever waits for it gets its result."""
        plan, transcript = self.planned, self.tree.transcript
        typed = bool(self._output and not self._output.by_schema and not self.tree.root.workflow)
        own = [tool.name for tool in tools_of(plan.options)]
        if self.given.unattended and (last := transcript.request):
            typed, own = last.typed, [*last.tools]
        given = self.given
        is_repeat = given.key in transcript.keys  # Its `agent` had its say the first time.
        chooses = "agent" in given.options and not (
            (given.keeps_handoff or is_repeat) and plan.conversation.agent == self.tree.root.agent
        )
        request = Request(
            transcript.run if transcript.run_is_open else RunId(new_id("run")),
            self.services.ports.clock.now(),
            (None if chooses else transcript.handed_to) or agent_id(plan.conversation),
            plan.conversation.model and str(plan.conversation.model),
            config=config_to_store(plan.config, self.services.planner.default_config),
            output=plan.output and plan.output.value_schema,
            typed=typed,
            tools=tuple(own),
            scheduled=not self.here,
            checked="check" in given.options,
        )
        return validated(request) if request.config or request.output else request

    async def read_children(self) -> None:
        for child in [*self.tree.transcript.children]:
            await self.tree.read(child)

    def open(self, leased: LeasedConversation, request: Request) -> None:
        if request.run != leased.transcript.run:  # What earlier runs' children used is not its.
            for child in [*leased.transcript.children]:
                self.tree.count_child(leased, child)
        leased.record(request)

    async def remember_options(self) -> None:
        """Only those, since its name or its metadata may have changed meanwhile."""
        if (new := self.planned.conversation) != self.tree.root:
            sessions = self.services.sessions
            await sessions.change(new.id, agent=new.agent, model=new.model, mode=new.mode)

    def _continues_a_task(self) -> bool:
        closed = self.tree.transcript.closed
        return not (closed and closed.exit in FINAL)

    def _check_live_options(self) -> None:
        """What no store can hold must be given again, before anything is spent."""
        request, continues = (
            self.tree.transcript.request,
            self._planned_for and self._continues_a_task(),
        )
        if self.given.unattended:
            brought = request.tools if request and self.here else ()
            if missing := [name for name in brought if not self.planned.tools.get(name)]:
                raise ConfigurationError(
                    f"Its caller had the tool {missing[0]!r}, and this runtime has not."
                )
        elif continues and request and request.typed and not self._output:
            raise InvalidInputError(
                "This run was asked for a typed answer, and a type is never stored. "
                "Pass the same `output` again."
            )
        if self.here:
            self.planned.check_context()

    async def check_ready(self, *, carries_on: bool) -> None:
        """A run that `carries_on` needs its `check` too, which a new one drops."""
        self._check_live_options()
        await self._require_reconcilers()
        request = self.tree.transcript.request
        needed = carries_on and request and request.checked and self._continues_a_task()
        if needed and "check" not in self.given.options:
            raise InvalidInputError(
                "This run's answer has a `check`, and a function is never stored. "
                "Pass the same `check` again."
            )

    async def _require_reconcilers(self) -> None:
        """A process that cannot find out how a call ended leaves it for one that can."""
        tree, tools = self.tree, self.planned.tools
        if not (self.here and self.leased) or tools.toolsets:  # Their tools are not known yet.
            return
        await tree.below(tree.transcript)
        for transcript in (replica.transcript for replica in tree.replicas.values()):
            for call in map(transcript.call, transcript.reconcilable):
                if call.started and not ((tool := tools.get(call.name)) and tool.reconciles):
                    raise ConfigurationError(
                        f"A call to {call.name!r} was cut short, and this runtime lacks that tool "
                        "or its `reconcile`. Go on in one that has it, or `interrupt` the run to "
                        "leave the outcome unknown."
                    )


def is_scheduled(transcript: Transcript) -> bool:
    """Such a run has the conversation from when it is stored, with or without a driver."""
    return bool(transcript.run_is_open and transcript.request and transcript.request.scheduled)


def _stored_options(transcript: Transcript) -> tuple[object, ...]:
    request = transcript.request
    return (request.config, request.output) if request else ({}, None)
