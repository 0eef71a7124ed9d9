"""The Chat Completions server of the comparison. The model's name is the script, as in `loop-50`.

A request that contains WARMUP is served as loop-1 and is not counted.
"""

import asyncio
import itertools
import re
from collections.abc import Iterator
from typing import Any

from servers.scripts import ANSWER_DELTAS, WORD, Reply, argument_pieces, arguments, plan
from servers.serving import Post, dumps, json_response, serve, stats, stream

_USAGE = {"prompt_tokens": 10, "completion_tokens": 10, "total_tokens": 20}
_ANSWER = (WORD * ANSWER_DELTAS).strip().encode()
_MODEL = re.compile(rb'"model":\s*"([a-z]+)-(\d+)"')
_STREAM = re.compile(rb'"stream":\s*true')
_TOOL_ROLE = re.compile(rb'"role":\s*"tool"')
_TOOL_RESULT = re.compile(rb"RESULT:x{1013}:END")

_reply_ids = itertools.count()


async def _chat(post: Post) -> None:
    body = post.body
    if post.path != b"/v1/chat/completions":
        post.writer.write(json_response({}, b"404 Not Found"))
        return
    if not (model := _MODEL.search(body)):
        raise ValueError("the model name must look like loop-50")
    script, n = model[1].decode(), int(model[2])
    envelope = {"id": f"chatcmpl-{next(_reply_ids):08}", "created": 1, "model": f"{script}-{n}"}
    turn = len(_TOOL_ROLE.findall(body))
    streamed = bool(_STREAM.search(body))
    if b"WARMUP" in body:
        reply = plan("loop", 1, turn)
    else:
        reply = plan(script, n, turn)
        stats.update(
            requests=1,
            streamed=int(streamed),
            connections=int(post.new_connection),
            request_bytes=len(body),
            results_seen=len(_TOOL_RESULT.findall(body)),
            chat_seen=body.count(b"QUESTION: ") + body.count(_ANSWER),
        )
    if reply.wait:
        await asyncio.sleep(reply.wait)
    if streamed:
        await stream(post.writer, _events(reply, envelope))
    else:
        post.writer.write(json_response(_completion(reply, envelope)))


def _tool_call(envelope: dict[str, Any], index: int, text: str) -> dict[str, Any]:
    function = {"name": "lookup", "arguments": text}
    return {"id": f"call_{envelope['id'][9:]}_{index}", "type": "function", "function": function}


def _completion(reply: Reply, envelope: dict[str, Any]) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": WORD * reply.words or None}
    if reply.keys:
        message["tool_calls"] = [
            _tool_call(envelope, i, arguments(key)) for i, key in enumerate(reply.keys)
        ]
    reason = "tool_calls" if reply.keys else "stop"
    choice = {"index": 0, "message": message, "finish_reason": reason}
    return {**envelope, "object": "chat.completion", "choices": [choice], "usage": _USAGE}


def _events(reply: Reply, envelope: dict[str, Any]) -> Iterator[bytes | float]:
    envelope = {**envelope, "object": "chat.completion.chunk"}

    def event(data: bytes) -> bytes:
        return b"data: %b\n\n" % data

    def delta(value: dict[str, Any], reason: str | None = None) -> bytes:
        choice = {"index": 0, "delta": value, "finish_reason": reason}
        return event(dumps({**envelope, "choices": [choice]}))

    yield delta({"role": "assistant", "content": None if reply.keys else ""})
    word = delta({"content": WORD})
    for _ in range(reply.words):
        yield word
        yield reply.pause
    for i, key in enumerate(reply.keys):
        yield delta({"tool_calls": [{"index": i, **_tool_call(envelope, i, "")}]})
        pieces = argument_pieces(key)
        encoded = {
            piece: delta({"tool_calls": [{"index": i, "function": {"arguments": piece}}]})
            for piece in set(pieces)
        }
        for piece in pieces:
            yield reply.spread / len(pieces) if i == len(reply.keys) - 1 else 0
            yield encoded[piece]
    yield delta({}, "tool_calls" if reply.keys else "stop")
    yield event(dumps({**envelope, "choices": [], "usage": _USAGE}))
    yield event(b"[DONE]")


if __name__ == "__main__":
    serve(_chat)
