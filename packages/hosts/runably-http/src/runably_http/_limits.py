"""What one session may ask of one worker."""

from collections import Counter
from collections.abc import Generator
from contextlib import contextmanager

from msgspec import Struct
from starlette.exceptions import HTTPException
from starlette.requests import Request


class Limits(Struct, frozen=True, kw_only=True):
    """For each session, on each worker. Past one, the answer is 413 or 429."""

    body_bytes: int = 20 * 2**20
    """Of one post, with the history and the files that a client sends along."""
    streams: int = 32
    """Requests that are open at once."""
    runs: int = 8
    """Runs that are going at once."""


class Slots:
    """Counts something by session, and keeps nothing for a session that has none."""

    def __init__(self, limit: int, what: str) -> None:
        self._limit = limit
        self._what = what
        self._taken = Counter[str]()

    @contextmanager
    def one(self, session: str) -> Generator[None]:
        if self._taken[session] >= self._limit:
            text = f"This session has {self._limit} {self._what} already. Wait for one to end."
            raise HTTPException(429, text, {"retry-after": "1"})
        self._taken[session] += 1
        try:
            yield
        finally:
            self._taken[session] -= 1
            if not self._taken[session]:
                del self._taken[session]


async def body_of(request: Request, limit: int) -> bytes:
    too_large = HTTPException(413, f"A body may have up to {limit} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)
