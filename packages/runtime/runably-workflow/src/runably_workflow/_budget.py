"""The limits of a workflow's run."""

from msgspec import Struct

from runably_models import InvalidInputError


class WorkflowBudget(Struct, frozen=True, kw_only=True):
    """How many steps may run at once, how deep workflows may nest, and for how long."""

    concurrency: int = 3
    """How many agents work at once, in the whole run."""
    depth: int = 3
    """How many times over `descend` may nest."""
    timeout: float | None = None
    """Seconds for one invocation, from when its turn comes. It then fails."""

    def __post_init__(self) -> None:
        check_count("concurrency", self.concurrency)
        check_count("depth", self.depth)
        if self.timeout is not None and not self.timeout > 0:
            raise InvalidInputError(f"timeout must be more than 0, not {self.timeout}.")


def check_count(name: str, count: object) -> None:
    if not isinstance(count, int) or count < 0:
        raise InvalidInputError(f"{name} must be a whole number from 0 up, not {count!r}.")
