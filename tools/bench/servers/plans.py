"""A Chat Completions server that follows the plan which was last posted to `/plan`.

The plan is for a prompt that contains `MARK`. Any other, such as a subagent's, gets `ANSWER`.
Post the path of a certificate and its key to `/tls`, and it gives a port that has TLS.
"""

import itertools
import re
import ssl
from collections.abc import Iterator
from typing import Any

import msgspec

from servers.serving import Post, dumps, json_response, listen, serve, stats, stream

MARK = "[plan]"
ANSWER = "That is done, and here is what came of it."


class Call(msgspec.Struct, frozen=True):
    name: str
    arguments: dict[str, Any]
    result: str = ""
    """Text that its result must contain."""


class Reply(msgspec.Struct, frozen=True):
    text: str = ""
    calls: list[Call] = []
    pause: float = 0
    """Seconds between the words of the text."""


class _Message(msgspec.Struct):
    role: str
    content: msgspec.Raw = msgspec.Raw(b"")


class _Request(msgspec.Struct):
    messages: list[_Message]


_plan: list[Reply] = []
_serials = itertools.count()


def words(text: str) -> list[str]:
    return re.findall(r"\S+\s*|\s+", text)


async def _answer(post: Post) -> None:
    if post.path == b"/plan":
        _plan[:] = msgspec.json.decode(post.body, type=list[Reply])
        post.writer.write(json_response({}))
    elif post.path == b"/tls":
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(msgspec.json.decode(post.body, type=str))
        post.writer.write(json_response(await listen(_answer, tls)))
    else:
        stats.update(requests=1)
        messages = msgspec.json.decode(post.body, type=_Request).messages
        await stream(post.writer, _events(_next_reply(messages), next(_serials)))


def _next_reply(messages: list[_Message]) -> Reply:
    prompt = max(at for at, message in enumerate(messages) if message.role == "user")
    if MARK.encode() not in bytes(messages[prompt].content):
        return Reply(ANSWER)
    turn = sum(message.role == "assistant" for message in messages[prompt:])
    if turn >= len(_plan):
        raise ValueError("the plan has no more replies")
    calls = _plan[turn - 1].calls if turn else []
    for call, message in zip(calls, messages[len(messages) - len(calls) :], strict=True):
        if call.result not in (result := bytes(message.content).decode()):
            raise ValueError(f"{call.name} should give {call.result!r}, and gave {result:.300}")
    return _plan[turn]


def _events(reply: Reply, serial: int) -> Iterator[bytes | float]:
    def chunk(delta: object, reason: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return b"data: %b\n\n" % dumps({"id": f"chatcmpl-{serial}", "choices": [choice]})

    for word in words(reply.text):
        yield chunk({"content": word})
        yield reply.pause
    for index, call in enumerate(reply.calls):
        opening = {"index": index, "id": f"call_{serial}_{index}", "type": "function"}
        yield chunk({"tool_calls": [{**opening, "function": {"name": call.name}}]})
        for word in words(dumps(call.arguments).decode()):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": word}}]})
    yield chunk({}, "tool_calls" if reply.calls else "stop")
    yield b"data: [DONE]\n\n"


if __name__ == "__main__":
    serve(_answer)
