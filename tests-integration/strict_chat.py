"""A Chat Completions server's rules, and its replies, written apart from the client.

`provider` picks whose: "openai", "deepseek" or "mistral". OpenAI streams no reasoning in this
dialect, so under its rules reasoning comes signed, as OpenRouter sends it.
"""

import base64
import hashlib
import json
import re

PATH = r".*/chat/completions"

_FIELDS = {
    *("model", "messages", "stream", "stream_options", "temperature", "top_p", "stop", "seed", "n"),
    *("max_tokens", "max_completion_tokens", "tools", "tool_choice", "parallel_tool_calls"),
    *("response_format", "reasoning_effort", "prompt_cache_key", "store", "logprobs", "user"),
}
_MESSAGE_FIELDS = {"role", "content", "name", "refusal", "tool_calls", "tool_call_id"}
_REASONING_FIELDS = {
    "openai": {"reasoning", "reasoning_details"},
    "deepseek": {"reasoning_content"},
    "mistral": set(),
}
_CALL_ID = {"openai": r"(?s).{1,40}", "deepseek": r"(?s).+", "mistral": r"[A-Za-z0-9]{9}"}
_PARTS = {
    "openai": {"text", "image_url", "file"},
    "deepseek": {"text"},
    "mistral": {"text", "image_url"},
}
_MAGIC = {
    "image/png": b"\x89PNG",
    "image/jpeg": b"\xff\xd8\xff",
    "image/gif": b"GIF8",
    "image/webp": b"RIFF",
    "application/pdf": b"%PDF",
}
EFFORTS = (None, "none", "minimal", "low", "medium", "high", "xhigh", "max")


def refusal(headers, body, *, provider="openai", signatures=True):
    """Why the provider would refuse this request, or None."""
    return next(_faults(headers, body, provider, signatures), None)


def reply(body, *, reasoning, text, calls, provider="openai"):
    deltas = [{"role": "assistant", "content": ""}]
    if reasoning:
        deltas += _reasoning_deltas(body["model"], reasoning, provider)
    deltas += [{"content": piece} for piece in pieces(text or "")]
    for index, (name, arguments) in enumerate(calls):
        key = digest(body["messages"], index)
        call = {"index": index, "id": key[:9] if provider == "mistral" else f"call_{key}"}
        function = {"name": name, "arguments": ""}
        deltas.append({"tool_calls": [{**call, "type": "function", "function": function}]})
        deltas += [
            {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
            for piece in pieces(json.dumps(arguments))
        ]
    chunks = [{"choices": [{"index": 0, "delta": each, "finish_reason": None}]} for each in deltas]
    finish = "tool_calls" if calls else "stop"
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    if provider != "openai" or body.get("stream_options", {}).get("include_usage"):
        usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
        chunks.append({"choices": [], "usage": usage})
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "model": body["model"]}
    lines = [*(json.dumps(head | chunk) for chunk in chunks), "[DONE]"]
    return "".join(f"data: {line}\n\n" for line in lines).encode()


def _reasoning_deltas(model, reasoning, provider):
    if provider == "deepseek":
        return [{"reasoning_content": piece} for piece in pieces(reasoning)]
    if provider == "mistral":
        thoughts = ([{"type": "text", "text": piece}] for piece in pieces(reasoning))
        return [{"content": [{"type": "thinking", "thinking": each}]} for each in thoughts]
    detail = {"type": "reasoning.text", "index": 0}
    return [
        *({"reasoning": p, "reasoning_details": [detail | {"text": p}]} for p in pieces(reasoning)),
        {"reasoning_details": [detail | {"signature": digest(model, reasoning)}]},
    ]


def _faults(headers, body, provider, signatures):
    yield from key_faults(headers)
    if not (body.get("model") and body.get("messages")):
        yield "`model` and `messages` are required"
    for name in body.keys() - _FIELDS - ({"thinking"} if provider == "deepseek" else set()):
        yield f"unknown parameter {name}"
    yield from _setting_faults(body, provider)
    for tool in body.get("tools", ()):
        if tool.get("type") != "function" or "function" not in tool:
            yield "a tool must hold a `function`"
        yield from function_faults(tool["function"])
    for message in body["messages"]:
        yield from _message_faults(message, provider)
        for detail in message.get("reasoning_details", ()) if signatures else ():
            if detail.get("signature") != digest(body["model"], detail.get("text")):
                yield "invalid signature in reasoning"
    yield from _order_faults(body["messages"], provider)
    if provider == "deepseek" and body.get("thinking") != {"type": "disabled"}:
        if body.get("tool_choice") not in (None, "auto", "none"):
            yield "thinking mode does not support this tool_choice"
        replies = [message for message in body["messages"] if message["role"] == "assistant"]
        if body.get("tools") and any("reasoning_content" not in each for each in replies):
            yield "the reasoning_content in the thinking mode must be passed back"


def _setting_faults(body, provider):
    if body.get("tools") == [] or ("tool_choice" in body and "tools" not in body):
        yield "`tools` may not be empty, and `tool_choice` needs it"
    if "stream_options" in body and not body.get("stream"):
        yield "`stream_options` needs `stream`"
    if body.get("reasoning_effort") not in EFFORTS:
        yield "unknown reasoning effort"
    if "max_tokens" in body and provider == "openai" and re.match(r"o\d|gpt-[5-9]", body["model"]):
        yield "this model takes `max_completion_tokens`"
    if "max_completion_tokens" in body and provider != "openai":
        yield "this provider takes `max_tokens`"
    if (shape := body.get("response_format", {})).get("type") == "json_schema":
        if provider == "deepseek" or (provider == "mistral" and "tools" in body):
            yield "this response_format is unavailable"
        yield from format_faults(shape["json_schema"])


def _message_faults(message, provider):
    role, content = message.get("role"), message.get("content")
    if role not in ("system", "user", "assistant", "tool") and (role, provider) != (
        "developer",
        "openai",
    ):
        yield f"unknown role {role}"
    for name in message.keys() - _MESSAGE_FIELDS - _REASONING_FIELDS[provider]:
        yield f"unknown message field {name}"
    if not (content or message.get("tool_calls") or (role == "tool" and content == "")):
        yield "a message needs content or calls"
    if message.get("tool_calls") == []:
        yield "`tool_calls` may not be empty"
    allowed = _PARTS[provider] if role == "user" else {"text"}
    if (role, provider) == ("assistant", "mistral"):
        allowed = {"text", "thinking"}
    for part in content if isinstance(content, list) else ():
        if part["type"] not in allowed:
            yield f"a {role} message cannot hold a part of type {part['type']}"
        elif part["type"] == "image_url":
            yield from media_faults(part["image_url"]["url"], "image/")
        elif part["type"] == "file":
            yield from media_faults(part["file"]["file_data"], "application/pdf")
    for call in message.get("tool_calls") or ():
        if not re.fullmatch(_CALL_ID[provider], call["id"]):
            yield f"invalid call id {call['id']!r}"
        yield from call_faults(call["function"])


def _order_faults(messages, provider):
    unanswered, last = [], None
    for message in messages:
        role = message["role"]
        if role == "tool":
            if message["tool_call_id"] not in unanswered:
                yield "a tool message answers no open call"
            unanswered.remove(message["tool_call_id"])
        elif unanswered:
            break
        else:
            unanswered = [call["id"] for call in message.get("tool_calls") or ()]
            if len(set(unanswered)) < len(unanswered):
                yield "duplicate call id"
        if (provider, last, role) == ("mistral", "tool", "user"):
            yield "unexpected role 'user' after role 'tool'"
        last = role
    if unanswered:
        yield "a call is not answered directly after its message"
    if (provider, last) == ("mistral", "assistant"):
        yield "the last role must be 'user' or 'tool'"


# The Responses dialect shares what follows.


def digest(*values):
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:24]


def pieces(text):
    return [text[start : start + 7] for start in range(0, len(text), 7)]


def key_faults(headers):
    if not re.fullmatch(r"Bearer \S+", header(headers, "authorization") or ""):
        yield "no bearer key"


def header(headers, name):
    return next((value for key, value in headers.items() if key.lower() == name), None)


def call_faults(call):
    yield from _name_faults(call)
    if not isinstance(call.get("arguments"), str):
        yield "`arguments` must be a string"


def function_faults(function):
    yield from _name_faults(function)
    schema = function.get("parameters", {"type": "object", "properties": {}})
    if schema.get("type") != "object" or "properties" not in schema:
        yield "a tool's schema must be an object with properties"
    if schema.keys() & {"allOf", "anyOf", "enum", "not", "oneOf"}:
        yield "a tool's schema may not branch at its root"
    for each in _schemas(schema):
        if "array" in each.get("type", "") and not isinstance(each.get("items"), dict):
            yield "an array schema is missing items"
    if function.get("strict"):
        yield from _strict_faults(schema)


def format_faults(shape):
    yield from _name_faults(shape)
    if shape["schema"].get("type") != "object":
        yield "an output schema must be an object"
    if shape.get("strict"):
        yield from _strict_faults(shape["schema"])


def media_faults(url, family):
    if found := re.fullmatch(r"data:(.*?);base64,(.*)", url):
        kind, data = found[1], base64.b64decode(found[2])
        if not (kind.startswith(family) and kind in _MAGIC and _MAGIC[kind] in data[:16]):
            yield f"the data is no valid {family}"
    elif not url.startswith("https://"):
        yield "invalid URL"


def _name_faults(named):
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", named.get("name", "")):
        yield f"invalid name {named.get('name')!r}"


def _strict_faults(root):
    for schema in _schemas(root):
        for key in schema.keys() & {"allOf", "oneOf", "not", "if", "prefixItems", "uniqueItems"}:
            yield f"strict does not permit {key}"
        if "$ref" in schema and len(schema) > 1:
            yield "strict permits nothing beside $ref"
        if not schema.keys() & {"type", "anyOf", "$ref"}:
            yield "strict needs a type"
        if "object" in schema.get("type", ""):
            if schema.get("additionalProperties") is not False:
                yield "strict needs additionalProperties to be false"
            if set(schema.get("required", ())) != set(schema.get("properties", ())):
                yield "strict needs every property to be required"


def _schemas(schema):
    if isinstance(schema, list):
        for each in schema:
            yield from _schemas(each)
    elif isinstance(schema, dict):
        yield schema
        for key in ("items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf"):
            yield from _schemas(schema.get(key))
        for key in ("properties", "$defs", "definitions"):
            yield from _schemas([*schema.get(key, {}).values()])
