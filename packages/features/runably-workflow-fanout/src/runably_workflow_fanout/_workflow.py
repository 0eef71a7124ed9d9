"""One task over many inputs."""

from msgspec import Struct

from runably_models import InvalidInputError
from runably_workflow import (
    BestEffort,
    FailFast,
    FanoutPolicy,
    StepOutcome,
    WorkflowContext,
    merge_concat,
)

_PLACEHOLDER = "{input}"
_TITLE_LENGTH = 80


class FanoutInput(Struct, frozen=True, forbid_unknown_fields=True):
    """One task, and the inputs to do it for."""

    task: str
    """Each input takes the place of `{input}` or, if that is not there, follows the task."""
    inputs: tuple[str, ...]
    agent: str | None = None
    min_successes: int | None = None
    """How many must complete. By default all must."""
    fail_fast: bool = False

    def __post_init__(self) -> None:
        if not self.task.strip():
            raise InvalidInputError("`task` is empty. Say what to do with each input.")
        if not self.inputs or isinstance(self.inputs, str):
            raise InvalidInputError("`inputs` must be a list with at least one input.")
        if self.min_successes is not None:
            if self.fail_fast:
                raise InvalidInputError("Give `min_successes` or `fail_fast`, and not both.")
            if not 0 <= self.min_successes <= len(self.inputs):
                raise InvalidInputError(f"`min_successes` must be from 0 to {len(self.inputs)}.")


class FanoutWorkflow:
    """Run one task over many inputs, and join the answers."""

    name = "fanout"

    async def execute(self, ctx: WorkflowContext, input: FanoutInput) -> str:
        task = input.task if _PLACEHOLDER in input.task else f"{input.task}\n\n{_PLACEHOLDER}"

        async def work(ctx: WorkflowContext, item: str) -> StepOutcome[str]:
            return await ctx.invoke_agent(task.replace(_PLACEHOLDER, item), agent=input.agent)

        result = await ctx.fanout(input.inputs, work, policy=_policy(input))
        result.check()
        return merge_concat(result.outcomes, map(_title, input.inputs))


def _policy(input: FanoutInput) -> FanoutPolicy:
    if input.fail_fast:
        return FailFast()
    return BestEffort(len(input.inputs) if input.min_successes is None else input.min_successes)


def _title(item: str) -> str:
    return item if len(item) <= _TITLE_LENGTH else f"{item[:_TITLE_LENGTH]}…"
