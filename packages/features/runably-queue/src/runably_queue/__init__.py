"""Messages that reach a Runably agent while it works."""

from runably_queue._queue import QueuePlugin

__all__ = ["QueuePlugin"]
