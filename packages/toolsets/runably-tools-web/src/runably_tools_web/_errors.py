"""How a fetch fails."""

from runably_models import RunablyError


class FetchError(RunablyError):
    """The message is for the model."""
