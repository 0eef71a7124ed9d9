"""Before each request: measure it, and if it is near the window, make the history smaller."""

from collections.abc import Awaitable, Callable
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from runably_compaction._config import CompactionConfig
from runably_compaction._gauge import Gauge
from runably_compaction._plan import Plan
from runably_compaction._recall import RECALL_NOTE
from runably_compaction._summariser import Summariser
from runably_engine import Registry
from runably_event import CompactionEnded, CompactionStarted
from runably_loop import BoundModel, ContextLimitError, History, NextTurn
from runably_models import AgentDefinition, ErrorInfo, ErrorKind, RunInfo, clean_text

_DEFAULTS = CompactionConfig()
_MOST_OVERFLOWS = 4
_STOPPED = ErrorInfo(ErrorKind.CANCELLED, "The run was stopped during the compaction.")
_NOTHING_TO_CUT = ErrorInfo(ErrorKind.CONTEXT_OVERFLOW, "Nothing more can be left out.")


class CompactionPlugin:
    """`instructions` gives the agent that summarises, and `bind` the model that it may name."""

    name = "compaction"

    def __init__(
        self,
        instructions: Callable[[RunInfo], Awaitable[AgentDefinition]],
        bind: Callable[[str, RunInfo], Awaitable[BoundModel]],
        config: CompactionConfig = _DEFAULTS,
    ) -> None:
        self._instructions = instructions
        self._bind = bind
        self._config = config
        # Each run has a history of its own, so a gauge goes when its run does.
        self._gauges = WeakKeyDictionary[History, Gauge]()

    def register(self, registry: Registry) -> None:
        registry.add_preparer(self)

    async def prepare(self, turn: NextTurn) -> None:
        if turn.ending or not self._config.enabled or not (gauge := self._gauge(turn)):
            return
        gauge.read(turn)
        if not gauge.due:
            return
        _check_there_is_hope(gauge)
        if not (failure := await self._compact(turn, gauge)):
            gauge.note_success(turn.history)
        elif gauge.too_big and failure is _NOTHING_TO_CUT and gauge.prompt > gauge.size / 2:
            raise _prompt_too_long(gauge)
        elif gauge.too_big and not await turn.over_budget():
            raise ContextLimitError(
                f"The request, of about {gauge.tokens(gauge.size):,} tokens, does not fit the "
                f"model's window, and compaction could not help. {failure.message} "
                "Resume to try again, use a model with a larger window, or start a conversation."
            )
        else:
            gauge.note_failure()

    async def compact_now(self, turn: NextTurn) -> ErrorInfo | None:
        """Halve the history at least, however far it is from the window."""
        gauge = Gauge(turn, self._limit_of(turn.model), self._config.threshold)
        gauge.read(turn)
        gauge.aim_at_half()
        return await self._compact(turn, gauge)

    def _gauge(self, turn: NextTurn) -> Gauge | None:
        """None while nothing is known of the window."""
        gauge = self._gauges.get(turn.history)
        if gauge and gauge.model is turn.model:
            return gauge
        limit = self._limit_of(turn.model)
        if not (limit or turn.overflowed):
            return None
        gauge = self._gauges[turn.history] = Gauge(turn, limit, self._config.threshold)
        return gauge

    def _limit_of(self, model: BoundModel) -> int | None:
        return (model.info and model.info.context_limit) or self._config.context_limit

    async def _compact(self, turn: NextTurn, gauge: Gauge) -> ErrorInfo | None:
        """Replace the history in one step, or else leave it as it was and say why."""
        plan = Plan(
            turn.history.messages, turn.history.prompts, gauge.room, gauge.most, self._config
        )
        if not (plan.needs_summary or plan.pruned):
            return _NOTHING_TO_CUT
        conversation, failure = turn.spec.info.conversation, _STOPPED
        turn.emit(CompactionStarted(conversation))
        try:
            failure = await self._carry_out(plan, turn, gauge)
        finally:
            turn.emit(CompactionEnded(conversation, failure))
        return failure

    async def _carry_out(self, plan: Plan, turn: NextTurn, gauge: Gauge) -> ErrorInfo | None:
        messages = plan.pruned
        if plan.needs_summary:
            await turn.flush()
            summary = await self._summarise(plan, turn, gauge)
            if isinstance(summary, ErrorInfo):
                return summary
            messages = plan.summarised(RECALL_NOTE * turn.recalls + summary)
        if not messages:
            return _NOTHING_TO_CUT
        # A reply's usage is that of a history which is gone, and would mislead a gauge.
        turn.history.replace(replace(message, usage=None) for message in messages)
        return None

    async def _summarise(self, plan: Plan, turn: NextTurn, gauge: Gauge) -> str | ErrorInfo:
        model, window = turn.model, gauge.window
        try:
            agent = await self._instructions(turn.spec.info)
            if agent.model:
                model = await self._bind(agent.model, turn.spec.info)
                window = self._limit_of(model) or window
            summariser = Summariser(turn, model, agent.prompt, window)
            spare = window - gauge.size if model is turn.model and not turn.overflowed else 0
            if summary := await summariser.from_cache(len(plan.old), plan.summary_size, spare):
                return summary
            return await summariser.summarise(plan.old, plan.summary_size)
        except Exception as error:
            return ErrorInfo(ErrorKind.INTERNAL, clean_text(f"Summarising raised {error!r}."))


def _prompt_too_long(gauge: Gauge) -> ContextLimitError:
    return ContextLimitError(
        f"The prompt, of about {gauge.tokens(gauge.prompt):,} tokens, is too long for the model's "
        "window, and is never cut to fit. Send less, let the agent read it with a tool, or use a "
        "model with a larger window."
    )


def _check_there_is_hope(gauge: Gauge) -> None:
    if gauge.preamble >= gauge.mark:
        raise ContextLimitError(
            f"The instructions and tools alone take about {gauge.tokens(gauge.preamble):,} tokens, "
            "which leaves too little of the model's window for the conversation. "
            "Offer fewer tools, shorten the instructions, or use a model with a larger window."
        )
    if gauge.prompt_too_big:
        raise _prompt_too_long(gauge)
    if gauge.overflows > _MOST_OVERFLOWS:
        raise ContextLimitError(
            f"The model still refuses the request as too long after {_MOST_OVERFLOWS} compactions "
            "in a row. Lower `max_output_tokens`, or use a model with a larger window."
        )
