"""The server of all five dialects. A base URL names the dialect and the script: `/gemini/loop-50`.

It only counts a request's tool results, and does not parse it, so that long runs stay quick.
"""

import asyncio
import itertools
import re

from servers.scripts import plan
from servers.serving import Post, serve, stats, stream
from servers.wires import WIRES

_PATH = re.compile(rb"/([a-z]+)/([a-z]+)-(\d+)/")
_RESULT_END = b"x:END"

_reply_ids = itertools.count()


async def _answer(post: Post) -> None:
    if not (path := _PATH.match(post.path)) or not (wire := WIRES.get(path[1].decode())):
        raise ValueError("the path must start like /gemini/loop-50/")
    turn = post.body.count(_RESULT_END)
    reply = plan(path[2].decode(), int(path[3]), turn)
    events = list(wire(reply, f"{next(_reply_ids):024}"))
    stats.update(requests=1, results_seen=turn, bytes=len(post.body) + sum(map(len, events)))
    if reply.wait:
        await asyncio.sleep(reply.wait)
    await stream(post.writer, events)


if __name__ == "__main__":
    serve(_answer)
