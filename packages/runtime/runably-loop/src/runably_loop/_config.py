"""The limits of a run."""

from msgspec import Struct

from runably_models import InvalidInputError, ModelSettings


class LoopConfig(Struct, frozen=True, kw_only=True):
    """Times are in seconds, and a timeout is off until it is set."""

    max_turns: int = 200
    """Model requests for one `send`, counted across its pauses."""
    max_retries: int = 3
    """Retries in a row of a model request that failed. 0 turns them all off."""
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
        if self.max_retries < 0:
            raise InvalidInputError(f"max_retries must be 0 or more, not {self.max_retries}.")
        for name in _POSITIVE:
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InvalidInputError(f"{name} must be more than 0, not {value}.")


_POSITIVE = ("max_turns", "total_deadline", "per_step_timeout", "per_tool_timeout", "stop_grace")
