"""The limits of a run."""

from collections.abc import Sequence

from msgspec import Struct

from runably_llm import LlmClient
from runably_models import InvalidInputError, ModelRef, ModelSettings


class LoopConfig(Struct, frozen=True, kw_only=True):
    """Times are in seconds, and a timeout is off until it is set."""

    max_turns: int = 200
    """Model requests for one `send`, counted across its pauses."""
    max_retries: int = 3
    """Retries in a row of a model request that failed. 0 turns them all off."""
    fallback_models: Sequence[str | ModelRef | LlmClient] = ()
    """Each takes over in turn, for the rest of the run, when an outage outlasts the retries."""
    max_output_retries: int = 2
    """How often an answer of the wrong shape for `output` is sent back to the model."""
    token_budget: int | None = None
    """Input and output tokens for one `send`. No request goes out once they are spent."""
    cost_budget: float | None = None
    """The same in US dollars. It is refused for a model whose price is not known."""
    subagent_concurrency: int = 4
    """How many subagents work at once, in the whole tree."""
    max_subagents: int = 200
    """How many one `send` or `resume` may start."""
    total_deadline: float | None = None
    """For the whole run, which then exits with `TIMEOUT`."""
    per_step_timeout: float | None = None
    """For silence on the model's stream, which is then an error that is retried."""
    per_tool_timeout: float | None = None
    """For one attempt at a call, from its turn on. The call is aborted and the run goes on."""
    stop_grace: float = 5.0
    """How long a cancelled tool has to stop, before the run ends without it."""
    settings: ModelSettings = ModelSettings()

    def __post_init__(self) -> None:
        if isinstance(self.fallback_models, str):
            raise InvalidInputError("fallback_models must be a list of models, not one string.")
        for name in ("max_retries", "max_output_retries"):
            if (value := getattr(self, name)) < 0:
                raise InvalidInputError(f"{name} must be 0 or more, not {value}.")
        for name in _POSITIVE:
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InvalidInputError(f"{name} must be more than 0, not {value}.")


_POSITIVE = (
    "max_turns",
    "subagent_concurrency",
    "max_subagents",
    "token_budget",
    "cost_budget",
    "total_deadline",
    "per_step_timeout",
    "per_tool_timeout",
    "stop_grace",
)
