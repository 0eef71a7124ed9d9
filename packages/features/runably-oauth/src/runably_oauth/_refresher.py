"""Renews a sign-in once, however many ask. Refresh tokens rotate, so twice signs the user out."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from runably_log import Component, get_logger
from runably_models import Clock, ErrorKind, SystemClock
from runably_oauth._credential import SignIn
from runably_oauth._endpoints import OAuthEndpoints
from runably_oauth._errors import SignInError, sign_in_again
from runably_oauth._store import CredentialStore
from runably_oauth._uninterrupted import uninterrupted

if TYPE_CHECKING:
    import httpx

_REFRESH_MARGIN = 300.0


class _Queue:
    """The tasks of one loop that want one sign-in renewed. Only the first waits on the store."""

    def __init__(self) -> None:
        self.turn = asyncio.Lock()
        self.failure: SignInError | None = None


_queues = WeakValueDictionary[tuple[asyncio.AbstractEventLoop, str], _Queue]()


class OAuthRefresher:
    """Any number of these, in any number of processes, may share a store.

    Both methods take the sign-in as the caller last saw it, and raise `SignInError` or
    `StorageError`. A cancel that comes once the vendor is being asked waits for the new token to
    be stored. `http_client` stays the host's to close.
    """

    def __init__(
        self,
        store: CredentialStore,
        *,
        endpoints: OAuthEndpoints | None = None,
        http_client: "httpx.AsyncClient | None" = None,
        clock: Clock | None = None,
    ) -> None:
        self._store = store
        self._endpoints = endpoints or OAuthEndpoints()
        self._http_client = http_client
        self._clock = clock or SystemClock()

    async def fresh(self, sign_in: SignIn) -> SignIn:
        """The same, with no I/O, until 300 seconds before it expires. From then on, a new one."""
        if not sign_in.is_expired(self._clock.now() + _REFRESH_MARGIN):
            return sign_in
        try:
            return await self.renew(sign_in)
        except _RefreshError as error:
            if sign_in.is_expired(self._clock.now()):
                raise
            get_logger(Component.LLM).warning("Going on with the old token. %s", error)
            return sign_in

    async def renew(self, stale: SignIn) -> SignIn:
        """Replace one that was refused. If another caller has done so, no request is made."""
        queue = _queues.setdefault((asyncio.get_running_loop(), stale.id), _Queue())
        earlier = queue.failure
        async with queue.turn:
            if (failure := queue.failure) and failure is not earlier:
                # The attempt that this task waited for was made for it too.
                raise _RefreshError(str(failure), failure.kind, failure.code)
            try:
                return await self._renew(stale)
            except _RefreshError as error:
                queue.failure = error
                raise

    async def _renew(self, stale: SignIn) -> SignIn:
        async with self._store.lock(stale.name):
            stored = await self._reread(stale)
            if stored != stale and not stored.is_expired(self._clock.now()):
                return stored
            # A store that cannot be written must say so before the refresh token is spent.
            await self._store.put(stored)
            await asyncio.to_thread(import_module, "runably_oauth._flows")
            try:
                return await uninterrupted(self._exchange(stored))
            except SignInError as error:
                # Someone that the lock does not reach, as on a synced folder, may have been first.
                if (latest := await self._reread(stale)) != stored:
                    return latest
                raise _explained(error, stored) from None

    async def _exchange(self, stored: SignIn) -> SignIn:
        from runably_oauth._flows import reach_vendors, refresh

        async with reach_vendors(self._endpoints, self._http_client, self._clock) as vendors:
            renewed = await refresh(stored, vendors)
            await self._store.put(renewed)
        return renewed

    async def _reread(self, stale: SignIn) -> SignIn:
        stored = await self._store.get(stale.name)
        if not isinstance(stored, SignIn) or stored.provider != stale.provider:
            raise SignInError(f"The sign-in {stale.name!r} was removed. {sign_in_again(stale)}")
        return stored


class _RefreshError(SignInError):
    """The vendor gave no new token. The old one may still be good."""


def _explained(error: SignInError, sign_in: SignIn) -> _RefreshError:
    advice = sign_in_again(sign_in) if error.kind is ErrorKind.AUTH else "Try again later."
    message = f"The sign-in {sign_in.name!r} could not be renewed. {error} {advice}"
    return _RefreshError(message, error.kind, error.code)
