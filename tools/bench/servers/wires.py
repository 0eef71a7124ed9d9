"""One reply in each dialect, with the events and fields that recorded traffic has.

A reply is text or one call. Each dialect has one event per text delta. Arguments come in pieces,
except from Gemini, which sends a call whole and signs it.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

from servers.scripts import WORD, Reply, argument_pieces, arguments
from servers.serving import dumps

Json = dict[str, Any]
_PROMPT_TOKENS = 600
_SIGNATURE = "c2lnbmVk" * 64


def _data(value: Json) -> bytes:
    return b"data: %b\n\n" % dumps(value)


def _named(kind: str, **fields: object) -> bytes:
    return b"event: %b\n%b" % (kind.encode(), _data({"type": kind, **fields}))


def _chat(reply: Reply, serial: str) -> Iterator[bytes]:
    envelope = {
        "id": f"chatcmpl-{serial}",
        "object": "chat.completion.chunk",
        "created": 1_780_000_000,
        "model": "gpt-4.1",
        "service_tier": "default",
        "system_fingerprint": "fp_0123456789",
    }

    def chunk(delta: Json, reason: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": reason}
        return _data({**envelope, "choices": [choice], "usage": None, "obfuscation": "Zq4x"})

    yield chunk({"role": "assistant", "content": None if reply.keys else "", "refusal": None})
    for _ in range(reply.words):
        yield chunk({"content": WORD})
    for key in reply.keys:
        call = {"index": 0, "id": f"call_{serial}", "type": "function"}
        yield chunk({"tool_calls": [{**call, "function": {"name": "lookup", "arguments": ""}}]})
        for piece in argument_pieces(key):
            yield chunk({"tool_calls": [{"index": 0, "function": {"arguments": piece}}]})
    yield chunk({}, "tool_calls" if reply.keys else "stop")
    usage = {
        "prompt_tokens": _PROMPT_TOKENS,
        "completion_tokens": reply.words + 9,
        "total_tokens": _PROMPT_TOKENS + reply.words + 9,
        "prompt_tokens_details": {"cached_tokens": 0, "audio_tokens": 0},
        "completion_tokens_details": {"reasoning_tokens": 0, "audio_tokens": 0},
    }
    yield _data({**envelope, "choices": [], "usage": usage})
    yield b"data: [DONE]\n\n"


def _responses(reply: Reply, serial: str) -> Iterator[bytes]:
    numbers = itertools.count()

    def event(kind: str, **fields: object) -> bytes:
        return _named(f"response.{kind}", sequence_number=next(numbers), **fields)

    schema = {"type": "object", "properties": {"key": {"type": "string"}}, "required": ["key"]}
    response: Json = {
        "id": f"resp_{serial}",
        "object": "response",
        "created_at": 1_780_000_000,
        "status": "in_progress",
        "error": None,
        "incomplete_details": None,
        "instructions": "You are a helpful assistant.",
        "model": "gpt-5.5",
        "output": [],
        "parallel_tool_calls": True,
        "reasoning": {"effort": "none", "summary": None},
        "store": False,
        "text": {"format": {"type": "text"}, "verbosity": "medium"},
        "tool_choice": "auto",
        "tools": [{"type": "function", "name": "lookup", "parameters": schema, "strict": False}],
        "usage": None,
    }
    yield event("created", response=response)
    yield event("in_progress", response=response)
    item: Json = {"id": f"item_{serial}", "status": "in_progress"}
    place = {"item_id": item["id"], "output_index": 0}
    if reply.keys:
        [key] = reply.keys
        item |= {"type": "function_call", "call_id": f"call_{serial}", "name": "lookup"}
        yield event("output_item.added", output_index=0, item=item | {"arguments": ""})
        for piece in argument_pieces(key):
            yield event("function_call_arguments.delta", **place, delta=piece, obfuscation="Zq4x")
        yield event("function_call_arguments.done", **place, arguments=arguments(key))
        item |= {"status": "completed", "arguments": arguments(key)}
    else:
        item |= {"type": "message", "role": "assistant", "content": []}
        place["content_index"] = 0
        part: Json = {"type": "output_text", "annotations": [], "logprobs": [], "text": ""}
        yield event("output_item.added", output_index=0, item=item)
        yield event("content_part.added", **place, part=part)
        for _ in range(reply.words):
            yield event("output_text.delta", **place, delta=WORD, logprobs=[], obfuscation="Zq4x")
        part["text"] = WORD * reply.words
        yield event("output_text.done", **place, text=part["text"], logprobs=[])
        yield event("content_part.done", **place, part=part)
        item |= {"status": "completed", "content": [part]}
    yield event("output_item.done", output_index=0, item=item)
    usage = {
        "input_tokens": _PROMPT_TOKENS,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": reply.words + 9,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": _PROMPT_TOKENS + reply.words + 9,
    }
    response |= {"status": "completed", "output": [item], "usage": usage}
    yield event("completed", response=response)


def _messages(reply: Reply, serial: str) -> Iterator[bytes]:
    usage = {
        "input_tokens": _PROMPT_TOKENS,
        "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": 0,
        "output_tokens": 1,
    }
    message: Json = {
        "model": "claude-sonnet-4-6",
        "id": f"msg_{serial}",
        "type": "message",
        "role": "assistant",
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": usage | {"service_tier": "standard"},
    }
    yield _named("message_start", message=message)
    block: Json
    if reply.keys:
        [key] = reply.keys
        block = {"type": "tool_use", "id": f"toolu_{serial}", "name": "lookup", "input": {}}
        pieces = ["", *argument_pieces(key)]
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
    else:
        block = {"type": "text", "text": ""}
        deltas = [{"type": "text_delta", "text": WORD}] * reply.words
    yield _named("content_block_start", index=0, content_block=block)
    yield _named("ping")
    for delta in deltas:
        yield _named("content_block_delta", index=0, delta=delta)
    yield _named("content_block_stop", index=0)
    stop = {"stop_reason": "tool_use" if reply.keys else "end_turn", "stop_sequence": None}
    yield _named("message_delta", delta=stop, usage=usage | {"output_tokens": reply.words + 9})
    yield _named("message_stop")


def _gemini(reply: Reply, serial: str) -> Iterator[bytes]:
    def chunk(part: Json, tokens: int, **ending: str) -> bytes:
        candidate = {"content": {"parts": [part], "role": "model"}, **ending, "index": 0}
        usage = {
            "promptTokenCount": _PROMPT_TOKENS,
            "candidatesTokenCount": tokens,
            "totalTokenCount": _PROMPT_TOKENS + tokens,
            "promptTokensDetails": [{"modality": "TEXT", "tokenCount": _PROMPT_TOKENS}],
        }
        envelope = {"modelVersion": "gemini-3.5-flash", "responseId": serial}
        value = {"candidates": [candidate], "usageMetadata": usage, **envelope}
        return b"data: %b\r\n\r\n" % dumps(value)

    for sent in range(reply.words):
        yield chunk({"text": WORD}, sent + 1)
    for key in reply.keys:
        call = {"name": "lookup", "args": {"key": key}, "id": serial[-8:]}
        yield chunk({"functionCall": call, "thoughtSignature": _SIGNATURE}, 9)
    last = {"text": ""} if reply.keys else {"text": "", "thoughtSignature": _SIGNATURE}
    yield chunk(last, reply.words + 9, finishReason="STOP")


def _cohere(reply: Reply, serial: str) -> Iterator[bytes]:
    def addition(kind: str, **message: object) -> bytes:
        return _named(kind, index=0, delta={"message": message})

    empty: Json = {"content": [], "tool_plan": "", "tool_calls": [], "citations": []}
    yield _named("message-start", id=serial, delta={"message": {"role": "assistant", **empty}})
    if reply.keys:
        [key] = reply.keys
        function = {"name": "lookup", "arguments": ""}
        call = {"id": f"lookup_{serial[-12:]}", "type": "function", "function": function}
        yield addition("tool-call-start", tool_calls=call)
        for piece in argument_pieces(key):
            yield addition("tool-call-delta", tool_calls={"function": {"arguments": piece}})
        yield _named("tool-call-end", index=0)
    else:
        yield addition("content-start", content={"type": "text", "text": ""})
        for _ in range(reply.words):
            yield addition("content-delta", content={"text": WORD})
        yield _named("content-end", index=0)
    tokens = {"input_tokens": _PROMPT_TOKENS, "output_tokens": reply.words + 9}
    usage = {"billed_units": tokens, "tokens": tokens, "cached_tokens": 0}
    reason = "TOOL_CALL" if reply.keys else "COMPLETE"
    yield _named("message-end", delta={"finish_reason": reason, "usage": usage})
    yield b"data: [DONE]\n\n"


WIRES: dict[str, Callable[[Reply, str], Iterator[bytes]]] = {
    "chat": _chat,
    "responses": _responses,
    "messages": _messages,
    "gemini": _gemini,
    "cohere": _cohere,
}
