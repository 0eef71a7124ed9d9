"""What the roles share."""

from runably_models import Clock
from runably_storage_sqlite._worker import Worker


class SqliteRole:
    """A method checks and encodes its arguments at once, then hands the worker one job."""

    def __init__(self, worker: Worker, clock: Clock) -> None:
        self._worker = worker
        self._clock = clock
