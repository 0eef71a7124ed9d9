"""The limits of a run."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from msgspec import Struct, StructMeta
from msgspec.structs import asdict, replace

from runably_llm import LlmClient
from runably_models import InvalidInputError, ModelRef, ModelSettings


class _NotesWhatIsSet(StructMeta):
    if not TYPE_CHECKING:  # So that type checkers still see the fields as the parameters.

        def __call__(self, **fields):
            config = super().__call__(**fields)
            vars(config)["set"] = fields
            return config


class LoopConfig(Struct, frozen=True, kw_only=True, dict=True, metaclass=_NotesWhatIsSet):
    """A run's limits. Those that it does not set stay as the runtime, or the prompt, had them.

    Times are in seconds, and a timeout is off until it is set.
    """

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
    max_tools: int = 64
    """With more tools than this, not counting built-in ones, the model finds them by a search."""
    total_deadline: float | None = None
    """For the whole run, which then exits with `TIMEOUT`."""
    per_step_timeout: float | None = None
    """For silence on the model's stream, which is then an error that is retried."""
    per_tool_timeout: float | None = None
    """For one attempt at a call, from its turn on. The call is aborted and the run goes on."""
    stop_grace: float = 5.0
    """How long a cancelled tool has to stop, before the run ends without it."""
    settings: ModelSettings = ModelSettings()

    def over(self, base: "LoopConfig") -> "LoopConfig":
        """`base`, with the fields that this one sets. A copy that `replace` made sets them all."""
        if (fields := vars(self).get("set")) is None:
            return self
        if settings := fields.get("settings"):
            given: dict[str, Any] = {
                k: v for k, v in asdict(settings).items() if v not in (None, {})
            }
            fields = fields | {"settings": replace(base.settings, **given)}
        if (earlier := vars(base).get("set")) is None:
            return replace(base, **fields)
        return LoopConfig(**earlier | fields)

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
    "max_tools",
    "token_budget",
    "cost_budget",
    "total_deadline",
    "per_step_timeout",
    "per_tool_timeout",
    "stop_grace",
)
