"""How a test learns that the agent did not do what was expected."""

from runably_models import RunablyError


class UnscriptedCallError(RunablyError):
    """The model was called, and the script has no reply for that call."""


class VerificationError(RunablyError, AssertionError):
    """The requests that the model received are not the ones that were expected."""
