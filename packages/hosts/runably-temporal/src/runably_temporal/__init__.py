"""Runably runs on a fleet of Temporal workers."""

from runably_temporal._client import Fleet, NotScheduledError
from runably_temporal._worker import fleet_worker

__all__ = ["Fleet", "NotScheduledError", "fleet_worker"]
