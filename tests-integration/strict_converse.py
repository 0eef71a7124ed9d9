"""Refuses what Bedrock's Converse refuses, and streams as it does. It imports none of our wheels.

A request's shape is checked against botocore's model of the service. Claude signs its reasoning
together with all that came before it, and no other model takes a signature.
"""

import hashlib
import json
import re
import struct
from functools import cache
from itertools import pairwise
from zlib import crc32

PATH = r"/model/[^/]+/converse-stream"


def refusal(headers, body, *, model):
    """Why Bedrock would refuse this request, or None."""
    return next(_faults(headers, body, model), None)


def reply(body, *, model, reasoning=None, text=None, calls=()):
    turn, blocks = _digest(body)[:10], []
    if reasoning:
        signed = [{"signature": _signature(body, body["messages"])}] if "claude" in model else []
        blocks.append([{"reasoningContent": piece} for piece in [{"text": reasoning}, *signed]])
    if text:
        blocks.append([{"text": text[:1]}, {"text": text[1:]}])
    events = [("messageStart", {"role": "assistant"})]
    for index, deltas in enumerate(blocks):
        events += block(index, *deltas)
    for index, (name, arguments) in enumerate(calls, len(blocks)):
        given = json.dumps(arguments) if arguments else ""
        pieces = [{"toolUse": {"input": piece}} for piece in (given[:3], given[3:])]
        events += block(index, *pieces, call={"toolUseId": f"tooluse_{turn}{index}", "name": name})
    events.append(("messageStop", {"stopReason": "tool_use" if calls else "end_turn"}))
    events.append(("metadata", {"usage": {"inputTokens": 10, "outputTokens": 5}}))
    return b"".join(frame(*event) for event in events)


def block(index, *deltas, call=None):
    at = {"contentBlockIndex": index}
    start = [("contentBlockStart", {**at, "start": {"toolUse": call}})] if call else []
    middle = [("contentBlockDelta", {**at, "delta": delta}) for delta in deltas]
    return [*start, *middle, ("contentBlockStop", at)]


def frame(name, payload, kind="event"):
    head = b"\x04seen\x04\0\0\0\1"  # A header that is no string.
    for key, value in {":message-type": kind, f":{kind}-type": name}.items():
        head += (
            bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        )
    data = json.dumps(payload).encode()
    whole = struct.pack(">II", 16 + len(head) + len(data), len(head))
    whole += struct.pack(">I", crc32(whole)) + head + data
    return whole + struct.pack(">I", crc32(whole))


def _digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _signature(body, before):
    def bare(blocks):
        return [each for each in blocks if "cachePoint" not in each]

    said = [(message["role"], bare(message["content"])) for message in before]
    return _digest([bare(body.get("system", ())), body.get("toolConfig", {}).get("tools"), said])


@cache
def _request_shape():
    from botocore.session import Session

    return Session().get_service_model("bedrock-runtime").shape_for("ConverseStreamRequest")


def _faults(headers, body, model):
    from botocore.validate import ParamValidator

    if not headers.get("authorization", "").startswith(("Bearer ", "AWS4-HMAC-SHA256 ")):
        yield "there is no key"
    report = ParamValidator().validate({"modelId": "m", **body}, _request_shape())
    if report.has_errors():
        yield report.generate_report()
    messages, claude = body["messages"], "claude" in model
    if [m["role"] for m in messages] != (["user", "assistant"] * len(messages))[
        : len(messages) | 1
    ]:
        yield "roles must alternate, from the user to the user"
    everything = [each for message in messages for each in message["content"]]
    if "toolConfig" not in body and _of("toolUse", everything):
        yield "toolConfig must be defined when using toolUse and toolResult content blocks"
    points = _of("cachePoint", [*everything, *body.get("system", ())])
    if len(points) > (4 if claude or "nova" in model else 0):
        yield "too many cache points for this model"
    names = [document["name"] for document in _of("document", everything)]
    if len(set(names)) < len(names) or any(re.search(r"[^ ()A-Za-z0-9-]|  ", n) for n in names):
        yield "a document's name must be distinct and plain"
    for before, message in pairwise([{"content": []}, *messages]):
        asked = [call["toolUseId"] for call in _of("toolUse", before["content"])]
        if asked != [result["toolUseId"] for result in _of("toolResult", message["content"])]:
            yield "each call must have its result in the next message"
        yield from _content_faults(message["content"], rich=claude or "nova" in model)
    for at, message in enumerate(messages):
        for reasoning in _of("reasoningText", _of("reasoningContent", message["content"])):
            if reasoning.get("signature") != (_signature(body, messages[:at]) if claude else None):
                yield "invalid signature in thinking block"


def _of(kind, blocks):
    return [each[kind] for each in blocks if kind in each]


def _content_faults(blocks, *, rich):
    results = _of("toolResult", blocks)
    inner = [each for result in results for each in result["content"]]
    if not blocks or not all(text.strip() for text in _of("text", [*blocks, *inner])):
        yield "content cannot be blank"
    elif "reasoningContent" in blocks[-1]:
        yield "a reply cannot end with reasoning"
    if _of("document", blocks) and (results or not _of("text", blocks)):
        yield "a document needs a text block beside it, and no result"
    for call in _of("toolUse", blocks):
        if not re.fullmatch(r"[\w-]{1,64} [\w.:-]{1,64}", f"{call['name']} {call['toolUseId']}"):
            yield "a call's name or id is malformed"
    if results and not rich:
        if len(results) < len(blocks):
            yield "conversation blocks and tool result blocks cannot be provided in the same turn"
        if _of("status", results) or _of("image", inner):
            yield "this model takes no status and no image in a result"
