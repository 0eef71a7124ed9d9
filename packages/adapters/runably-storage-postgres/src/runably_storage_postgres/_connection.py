"""A connection with Runably's settings, which it never leaves on one that others share."""

from collections.abc import Callable
from typing import Any, Protocol

# Not sent with the request to connect, where a pooler refuses or ignores them.
_SETTINGS = """
    SET {scope} application_name = 'runably';
    SET {scope} search_path = "{schema}";
    -- The server does not notice that an attempt was given up on while it waits for a lock.
    SET {scope} lock_timeout = {patience:.0f};
    -- A side effect may follow a write as soon as it returns, so it has to be on disk.
    SELECT set_config('synchronous_commit', 'on', '{scope}' = 'LOCAL')
    WHERE current_setting('synchronous_commit') = 'off';"""
_BEGIN = """
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = {:.0f};  -- In case this process is frozen.
"""


class Driver(Protocol):
    """What is used of asyncpg's connection, which has no types."""

    async def execute(self, query: str, *arguments: object) -> str: ...
    async def executemany(self, query: str, rows: list[tuple[object, ...]]) -> None: ...
    async def fetch(self, query: str, *arguments: object) -> list[Any]: ...
    def add_termination_listener(self, callback: Callable[..., None]) -> None: ...
    def get_server_pid(self) -> int: ...
    def terminate(self) -> None: ...


class Connection:
    """Behind a pooler, each statement runs in a transaction that has the settings for itself."""

    def __init__(self, driver: Driver, schema: str, timeout: float, *, pooled: bool) -> None:
        self.driver = driver
        self.pooled = pooled
        self._patience = min(timeout * 1000 + 1, 2**31 - 1)
        scope = "LOCAL" if pooled else "SESSION"
        self._settings = _SETTINGS.format(scope=scope, schema=schema, patience=self._patience)
        self._in_transaction = False

    async def set_up(self) -> None:
        if not self.pooled:
            isolation = "SET default_transaction_isolation = 'read committed'"
            await self.driver.execute(self._settings + isolation)

    async def begin(self, idle_seconds: float = 60) -> None:
        """It lasts until `commit`. Closing the connection takes it back."""
        idle = min(idle_seconds * 1000, 2**31 - 1)
        await self.driver.execute(_BEGIN.format(idle) + (self._settings if self.pooled else ""))
        self._in_transaction = True

    async def commit(self) -> None:
        await self.driver.execute("COMMIT")
        self._in_transaction = False

    async def rows(self, query: str, *arguments: object) -> list[Any]:
        if self._in_transaction or not self.pooled:
            return await self.driver.fetch(query, *arguments)
        await self.begin(self._patience / 2000)
        rows = await self.driver.fetch(query, *arguments)
        await self.commit()
        return rows

    async def value(self, query: str, *arguments: object) -> Any:
        [(value,)] = await self.rows(query, *arguments)
        return value

    def close(self) -> None:
        self.driver.terminate()


async def is_pooled(driver: Driver) -> bool:
    """A pooler greets its clients with a process id that it made up."""
    query = f"SELECT WHERE pg_backend_pid() = {driver.get_server_pid()}"
    return await driver.execute(query) == "SELECT 0"
