"""Where the database is, how to connect to it, and what its failures mean."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Protocol, cast

import asyncpg  # pyright: ignore[reportMissingTypeStubs]

from runably_models import ConfigurationError, StorageError

# A URL is held to this, since the driver would quote the pieces of a misread password in errors.
_HOST = r"(?:\[[^\]@]+\]|[^\[\]:/?#@,]*)(?::\d+)?"
_PAIR = r"\w+=[^&#@]*"
_URL = re.compile(
    r"postgres(?:ql)?(?:\+\w+)?://(?P<user>[^\[\]/?#@]*@)?"
    rf"(?P<place>{_HOST}(?:,{_HOST})*(?:/[^?#@]*)?)(?:\?(?P<query>{_PAIR}(?:&{_PAIR})*))?"
)
# These are libpq's, and `timeout` does their job. The driver would send them on as settings.
_TIMERS = ("connect_timeout=", "keepalives=", "keepalives_")

# Not sent with the request to connect, where a pooler refuses or ignores them.
_SETTINGS = """
    SET search_path = "{schema}";
    SET default_transaction_isolation = 'read committed';
    -- The server does not notice that an attempt was given up on while it waits for a lock.
    SET lock_timeout = {patience:.0f};
    -- A side effect may follow a write as soon as it returns, so it has to be on disk.
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'"""

_PASSING = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.OperatorInterventionError,
    asyncpg.PostgresConnectionError,
    asyncpg.ReadOnlySQLTransactionError,  # A primary that has been demoted.
    asyncpg.TooManyConnectionsError,
    asyncpg.TransactionRollbackError,
)


class Connection(Protocol):
    """What is used of asyncpg's, which has no types."""

    async def execute(self, query: str, *arguments: object) -> str: ...
    async def executemany(self, query: str, rows: list[tuple[object, ...]]) -> None: ...
    async def fetch(self, query: str, *arguments: object) -> list[Any]: ...
    async def fetchval(self, query: str, *arguments: object) -> Any: ...
    async def add_listener(self, channel: str, callback: Callable[..., None]) -> None: ...
    def add_termination_listener(self, callback: Callable[..., None]) -> None: ...
    def terminate(self) -> None: ...


class Server:
    def __init__(self, url: str, schema: str, timeout: float) -> None:
        if not (parts := _URL.fullmatch(url.strip())) or not parts[0].isascii():
            raise ConfigurationError(
                "The database's URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/NAME. "
                "Inside a part, percent-encode @ / ? # [ ] & and all but ASCII, as %40 for @."
            )
        if not re.fullmatch("[a-z_][a-z0-9_]{0,62}", schema):
            raise ConfigurationError(
                f"{schema!r} cannot name a schema. Use up to 63 of a-z, 0-9 and _, with no digit "
                "first."
            )
        query = (pair for pair in (parts["query"] or "").split("&") if not pair.startswith(_TIMERS))
        self._url = f"postgresql://{parts['user'] or ''}{parts['place']}?{'&'.join(query)}"
        self.name = f"postgresql://{parts['place']}"
        self.schema = schema
        self.timeout = timeout

    async def connect(self) -> Connection:
        connect, settings = cast("Any", asyncpg).connect, {"application_name": "runably"}
        connection: Connection = await connect(self._url, server_settings=settings)
        with ExitStack() as on_failure:
            on_failure.callback(connection.terminate)
            patience = min(self.timeout * 1000 + 1, 2**31 - 1)
            await connection.execute(_SETTINGS.format(schema=self.schema, patience=patience))
            on_failure.pop_all()
        return connection

    def explain(self, error: Exception) -> StorageError:
        if isinstance(error, StorageError):
            return error
        reason = "no answer" if isinstance(error, TimeoutError) else error
        advice = (
            "Check that it is running, and that this machine can reach it."
            if may_pass(error)
            else f"Check the URL, and that its user may create or use the schema {self.schema!r}."
        )
        failure = StorageError(f"The store at {self.name} failed ({reason}). {advice}")
        failure.__cause__ = error
        return failure


def may_pass(error: Exception) -> bool:
    """Whether another attempt could succeed. A bad option or certificate is a `ValueError` too."""
    return isinstance(error, _PASSING) and not isinstance(error, ValueError)
