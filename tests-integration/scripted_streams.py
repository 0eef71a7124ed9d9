"""A synthetic reply as each dialect's events, of which only the last finishes it.

The text and each call's arguments come in pieces. `limited` ends it at the token limit.
"""

import json

from strict_converse import block


def chat(texts, calls, limited):
    for index, pieces in enumerate(calls):
        for at, piece in enumerate(pieces):
            function = {"name": None if at else "put", "arguments": piece}
            yield {"choices": [{"delta": {"tool_calls": [{"index": index, "function": function}]}}]}
    yield from ({"choices": [{"delta": {"content": text}}]} for text in texts)
    yield {"choices": [{"delta": {}, "finish_reason": "length" if limited else "stop"}]}


def messages(texts, calls, limited):
    for index, pieces in enumerate(calls):
        block = {"type": "tool_use", "id": f"c{index}", "name": "put", "input": {}}
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for piece in pieces:
            delta = {"type": "input_json_delta", "partial_json": piece}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    for text in texts:
        delta = {"type": "text_delta", "text": text}
        yield {"type": "content_block_delta", "index": 9, "delta": delta}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": "max_tokens" if limited else "end_turn"},
    }


def responses(texts, calls, limited):
    for index, pieces in enumerate(calls):
        place = {"output_index": index}
        item = {"type": "function_call", "call_id": f"c{index}", "name": "put"}
        yield {"type": "response.output_item.added", **place, "item": item}
        for piece in pieces:
            yield {"type": "response.function_call_arguments.delta", **place, "delta": piece}
        whole = "".join(pieces).removeprefix("{}")
        yield {"type": "response.output_item.done", **place, "item": item | {"arguments": whole}}
    for text in texts:
        yield {"type": "response.output_text.delta", "output_index": 9, "delta": text}
    status = "incomplete" if limited else "completed"
    details = {"reason": "max_output_tokens"} if limited else None
    response = {"status": status, "incomplete_details": details}
    yield {"type": f"response.{status}", "response": response}


def cohere(texts, calls, limited):
    for index, pieces in enumerate(calls):
        for at, piece in enumerate(pieces):
            message = {"tool_calls": {"function": {"name": "put", "arguments": piece}}}
            kind = "tool-call-delta" if at else "tool-call-start"
            yield {"type": kind, "index": index, "delta": {"message": message}}
        yield {"type": "tool-call-end", "index": index}
    for text in texts:
        yield {"type": "content-delta", "delta": {"message": {"content": {"text": text}}}}
    yield {
        "type": "message-end",
        "delta": {"finish_reason": "MAX_TOKENS" if limited else "COMPLETE"},
    }


def gemini(texts, calls, limited):
    for index, pieces in enumerate(calls):
        rest = "".join(pieces)
        while rest:  # A call comes whole, so a placeholder or a repeat is one more part.
            args, end = json.JSONDecoder().raw_decode(rest)
            call, rest = {"id": f"c{index}", "name": "put", "args": args}, rest[end:]
            yield {"candidates": [{"content": {"parts": [{"functionCall": call}]}}]}
    yield from ({"candidates": [{"content": {"parts": [{"text": text}]}}]} for text in texts)
    yield {"candidates": [{"finishReason": "MAX_TOKENS" if limited else "STOP"}]}


def converse(texts, calls, limited):
    """Each event is its name and its payload."""
    for index, pieces in enumerate(calls):
        deltas = ({"toolUse": {"input": piece}} for piece in pieces)
        yield from block(index, *deltas, call={"toolUseId": f"c{index}", "name": "put"})
    yield from block(9, *({"text": text} for text in texts))
    yield "messageStop", {"stopReason": "max_tokens" if limited else "end_turn"}


DIALECTS = {
    "bedrock": converse,
    "groq": chat,
    "anthropic": messages,
    "openai": responses,
    "cohere": cohere,
    "google": gemini,
}
