"""When to compact, and how much to keep."""

from typing import Literal

from msgspec import Struct

from runably_models import InvalidInputError


class CompactionConfig(Struct, frozen=True, kw_only=True):
    """When a long conversation is summarised, and how much of it is kept as it is."""

    enabled: bool = True
    context_limit: int | None = None
    """The window, in tokens, of a model for which the catalog has none."""
    threshold: float = 0.8
    """The share of the window that a request may fill before the history is compacted."""
    keep_recent: float = 0.25
    """The share of the history's room for the newest messages. The last turn is kept anyway."""
    summary_tokens: int = 4000
    """How long a summary is asked to be, at most. A small window lowers it."""
    recall: Literal["conversation", "session", "off"] = "conversation"
    """What `recall` searches. For the whole session, it is offered from the first request."""

    def __post_init__(self) -> None:
        if self.recall not in ("conversation", "session", "off"):
            raise InvalidInputError(
                f"recall must be 'conversation', 'session' or 'off', not {self.recall!r}."
            )
        for name in ("context_limit", "summary_tokens"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InvalidInputError(f"{name} must be more than 0, not {value}.")
        for name, least, most in (("threshold", 0.05, 1), ("keep_recent", 0, 0.4)):
            if not least <= (value := getattr(self, name)) <= most:
                raise InvalidInputError(f"{name} must be from {least} to {most}, not {value}.")
