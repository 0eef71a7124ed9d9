"""The OAuth flows. This loads PyJWT and httpx, so import it late, and off the event loop."""

from runably_oauth._flows._oauth import App, Attempt
from runably_oauth._flows._table import FLOWS, refresh
from runably_oauth._flows._vendors import reach_vendors

__all__ = ["FLOWS", "App", "Attempt", "reach_vendors", "refresh"]
