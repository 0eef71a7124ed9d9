"""Where the database is, how to connect to it, and what its failures mean."""

import re
from contextlib import ExitStack
from typing import Any, cast

import asyncpg  # pyright: ignore[reportMissingTypeStubs]

from runably_models import ConfigurationError, StorageError
from runably_storage_postgres._connection import Connection, Driver, is_pooled

# A URL is held to this, since the driver would quote the pieces of a misread password in errors.
_HOST = r"(?:\[[^\]@]+\]|[^\[\]:/?#@,]*)(?::\d+)?"
_PAIR = r"\w+=[^&#@]*"
_URL = re.compile(
    r"postgres(?:ql)?(?:\+\w+)?://(?P<user>[^\[\]/?#@]*@)?"
    rf"(?P<place>{_HOST}(?:,{_HOST})*(?:/[^?#@]*)?)(?:\?(?P<query>{_PAIR}(?:&{_PAIR})*))?"
)
# These are libpq's, and `timeout` does their job. The driver would send them on as settings.
_TIMERS = ("connect_timeout=", "keepalives=", "keepalives_")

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
        self._pooled = False

    async def connect(self) -> Connection:
        pooled = self._pooled
        driver: Driver = await cast("Any", asyncpg).connect(
            self._url,
            statement_cache_size=0 if pooled else 100,  # A named statement would stay behind.
        )
        with ExitStack() as unless_used:
            unless_used.callback(driver.terminate)
            if pooled or not await is_pooled(driver):
                connection = Connection(driver, self.schema, self.timeout, pooled=pooled)
                await connection.set_up()
                unless_used.pop_all()
                return connection
        self._pooled = True
        return await self.connect()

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
