"""Refuses what Cohere refuses, and streams replies as it does. It imports none of our wheels.

Cohere signs nothing. Its newer models think and refuse a `tool_plan`; older ones only plan.
"""

import hashlib
import json
import re

PATH = r"/v2/chat"

_FIELDS = re.compile(
    r"citation_options|documents|frequency_penalty|k|logprobs|max_tokens|messages|model|p"
    r"|presence_penalty|priority|response_format|safety_mode|seed|stop_sequences|stream"
    r"|strict_tools|temperature|thinking|tool_choice|tools"
)
# Each role's fields beside `role` and `content`, and the kinds of content that it may have.
_ROLES = {
    "system": (set(), {"text"}),
    "user": (set(), {"text", "image_url"}),
    "assistant": ({"citations", "tool_calls", "tool_plan"}, {"text", "thinking"}),
    "tool": ({"tool_call_id"}, {"text", "document"}),
}
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_IMAGE = re.compile(r"https?://|data:image/(png|jpeg|gif|webp);base64,.")
_OLDER_MODEL = re.compile(r"aya|command-(r|a-(03|translate|vision))")
_NOT_IN_ANSWERS = re.compile(r"allOf|oneOf|not|uniqueItems|(max|min)(imum|Items|Length)")


def refusal(headers, body):
    """Why Cohere would refuse this request, or None."""
    return next(_faults({name.lower(): value for name, value in headers.items()}, body), None)


def reply(body, *, reasoning=None, text=None, calls=()):
    turn = hashlib.sha256(json.dumps(body).encode()).hexdigest()[:10]
    opening = {"role": "assistant", "content": [], "tool_plan": "", "tool_calls": []}
    events = [{"id": turn, **_event("message-start", None, **opening)}]
    blocks = {"thinking": reasoning, "text": text}
    if _OLDER_MODEL.search(body["model"]):
        plan = reasoning if calls else ""
        events += [_event("tool-plan-delta", None, tool_plan=piece) for piece in _halves(plan)]
        blocks = {"text": text}
    for index, (kind, whole) in enumerate(item for item in blocks.items() if item[1]):
        events.append(_event("content-start", index, content={"type": kind, kind: ""}))
        events += [_event("content-delta", index, content={kind: p}) for p in _halves(whole)]
        events.append({"type": "content-end", "index": index})
    for index, (name, arguments) in enumerate(calls):
        function = {"name": name, "arguments": ""}
        call = {"id": f"{name}_{turn}{index:02}", "type": "function", "function": function}
        events.append(_event("tool-call-start", index, tool_calls=call))
        events += [
            _event("tool-call-delta", index, tool_calls={"function": {"arguments": piece}})
            for piece in _halves(json.dumps(arguments) if arguments else "")
        ]
        events.append({"type": "tool-call-end", "index": index})
    usage = {"tokens": {"input_tokens": 10, "output_tokens": 5}}
    finish = {"finish_reason": "TOOL_CALL" if calls else "COMPLETE", "usage": usage}
    events.append({"type": "message-end", "delta": finish})
    framed = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
    return f"{framed}data: [DONE]\n\n".encode()


def _event(kind, index, **message):
    position = {} if index is None else {"index": index}
    return {"type": kind, **position, "delta": {"message": message}}


def _halves(text):
    return [*filter(None, (text[: len(text) // 2], text[len(text) // 2 :]))] if text else []


def _faults(headers, body):
    if not headers.get("authorization", "").startswith("Bearer "):
        yield "there is no key"
    if not (body.get("model") and body.get("messages")):
        yield "a model and messages are required"
    if unknown := [name for name in body if not _FIELDS.fullmatch(name)]:
        yield f"unknown fields: {unknown}"
    if re.search("[\ud800-\udfff]", json.dumps(body, ensure_ascii=False)):
        yield "a string is not valid Unicode"
    older = bool(_OLDER_MODEL.search(body["model"]))
    for message in body["messages"]:
        yield from _message_faults(message, older)
    yield from _pairing_faults(body["messages"])
    yield from _setting_faults(body, older)


def _parsed(text):
    try:
        return json.loads(text)
    except (TypeError, ValueError):
        return None


def _message_faults(message, older):
    if message.get("role") not in _ROLES:
        yield "unknown role"
    fields, kinds = _ROLES[message["role"]]
    if message.keys() - fields - {"role", "content"}:
        yield "a message has a field that its role does not"
    if "tool_plan" in message and not older:
        yield "a tool plan cannot be used with this model"
    items = message.get("content") or []
    items = [{"type": "text", "text": items}] if isinstance(items, str) else items
    if not all(item.get("type") in kinds and item["type"] in item for item in items):
        yield "a message has content that its role does not"
    if not all(_IMAGE.match(item["image_url"]["url"]) for item in items if "image_url" in item):
        yield "an image must be a web address or a data URL"
    said = "".join(item.get("text", "") for item in items)
    calls = message.get("tool_calls", ())
    if calls and said:
        yield "a message with calls cannot have text"
    if not (calls or said.strip() or any(item["type"] != "text" for item in items)):
        yield "a message must have content or calls"
    for call in calls:
        if not (call.get("id") and _NAME.fullmatch(call["function"]["name"])):
            yield "a call needs an id and a valid name"
        if not isinstance(_parsed(call["function"].get("arguments")), dict):
            yield "arguments must be a JSON object in a string"
    if message["role"] == "tool":
        output = _parsed(said)
        for document in output if isinstance(output, list) else [output]:
            if isinstance(document, dict) and not isinstance(document.get("id", ""), str):
                yield "the id in a result's output must be a string"


def _pairing_faults(messages):
    waiting, seen = [], set()
    for message in [*messages, {"role": "user"}]:
        if message["role"] == "tool":
            if message.get("tool_call_id") not in waiting:
                yield "a result answers no open call"
            waiting.remove(message["tool_call_id"])
        elif waiting:
            yield "a call has no result"
        for call in message.get("tool_calls", ()):
            if call["id"] in seen:
                yield "a call's id is used twice"
            waiting.append(call["id"])
            seen.add(call["id"])


def _setting_faults(body, older):
    functions = [tool["function"] for tool in body.get("tools", ())]
    names = [function["name"] for function in functions]
    if len(set(names)) < len(names) or not all(map(_NAME.fullmatch, names)):
        yield "tool names must be distinct, and only letters, digits and underscores"
    if any(function.get("parameters", {}).get("type") != "object" for function in functions):
        yield "a tool's parameters must be an object"
    if "tool_choice" in body and not (functions and body["tool_choice"] in ("REQUIRED", "NONE")):
        yield "tool_choice must be REQUIRED or NONE, and needs tools"
    if thinking := body.get("thinking"):
        if thinking.get("type") not in (("disabled",) if older else ("enabled", "disabled")):
            yield "this model does not take that type of thinking"
        if not 0 < thinking.get("token_budget", 1) <= body.get("max_tokens", 32_000):
            yield "the thinking budget must be positive and within max_tokens"
    if shape := body.get("response_format"):
        if shape.get("type") not in ("text", "json_object") or functions or body.get("documents"):
            yield "response_format must be text or json_object, without tools or documents"
        yield from _schema_faults(shape.get("json_schema", {}))


def _schema_faults(schema):
    if any(map(_NOT_IN_ANSWERS.fullmatch, schema)):
        yield "a response schema has an unsupported keyword"
    if schema.get("type") == "object" and not schema.get("required"):
        yield "every object in a response schema needs a required property"
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    for each in filter(None, [*inner, *schema.get("anyOf", ()), schema.get("items")]):
        yield from _schema_faults(each)
