"""What can go wrong with an index."""

from runably_models import RunablyError


class CodeIndexError(RunablyError):
    """The workspace cannot be searched."""


class NoModelError(RunablyError):
    """There is no embedding model for now, so a search goes by words alone."""
