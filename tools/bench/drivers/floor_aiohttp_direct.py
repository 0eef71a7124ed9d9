"""The floor: the minimal loop, with aiohttp to move its bytes."""

import _minimal as minimal

# isort: split
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from functools import partial

import _kit as kit
import aiohttp
import yarl


@asynccontextmanager
async def build(job: kit.Job) -> AsyncGenerator[kit.Converse]:
    url = yarl.URL(job.base_url) / "chat/completions"
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"authorization": f"Bearer {kit.API_KEY}", "content-type": "application/json"},
        raise_for_status=True,
    )

    async def post(body: bytearray, feed: minimal.Feed) -> None:
        async with session.post(url, data=bytes(body)) as response:
            async for data in response.content.iter_any():
                feed(data)

    db = minimal.open_db(job) if job.store else None
    async with session:
        yield partial(minimal.converse, job, db, post)
    if db:
        db.close()


kit.main(build, minimal.recover)
