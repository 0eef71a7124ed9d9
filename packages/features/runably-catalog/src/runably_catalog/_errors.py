"""The one error of this wheel."""

from runably_models import RunablyError


class CatalogError(RunablyError):
    """The model catalog could not be refreshed. What was known before is still known."""
