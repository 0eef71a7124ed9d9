"""A Responses server's rules, and its replies, written apart from the client.

`provider` picks whose: "openai", "chatgpt-plan", "codex", "copilot" or "deepseek". A reasoning
item's encrypted content vouches for its model, its summary and the id of the item after it.
"""

import json
import re

from strict_chat import (
    EFFORTS,
    call_faults,
    digest,
    format_faults,
    function_faults,
    header,
    key_faults,
    media_faults,
    pieces,
)

PATH = r".*/responses"

_FIELDS = {
    *("model", "input", "instructions", "stream", "store", "include", "reasoning", "text", "user"),
    *("max_output_tokens", "temperature", "top_p", "tools", "tool_choice", "parallel_tool_calls"),
    *("prompt_cache_key", "metadata", "truncation", "service_tier"),
}
_ITEM_FIELDS = {
    "message": {"id", "role", "content", "status", "phase"},
    "reasoning": {"id", "summary", "content", "encrypted_content"},
    "function_call": {"id", "call_id", "name", "arguments", "status", "namespace"},
    "function_call_output": {"id", "call_id", "output", "status"},
}
_SERVER_TOOLS = ("code_interpreter", "tool_search", "web_search")
_SERVER_ITEMS = ("tool_search_call", "tool_search_output", "web_search_call")
_INPUT_PARTS = ("input_text", "input_image", "input_file")
_AFTER_REASONING = re.compile(r"(?:fc|msg)_(\w+)_after_reasoning")


def refusal(headers, body, *, provider="openai", signatures=True):
    """Why the provider would refuse this request, or None."""
    return next(_faults(headers, body, provider, signatures), None)


def reply(body, *, reasoning, text, calls, provider="openai"):
    items = _output(body, reasoning, text, calls, provider)
    response = {"id": "resp_1", "object": "response", "model": body["model"], "error": None}
    response |= {"status": "in_progress", "incomplete_details": None, "output": [], "usage": None}
    events = [{"type": "response.created", "response": response}]
    for index, item in enumerate(items):
        events += [event | {"output_index": index} for event in _item_events(item, provider)]
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    final = {"status": "completed", "output": [] if provider == "codex" else items, "usage": usage}
    events.append({"type": "response.completed", "response": response | final})
    return "".join(
        f"event: {event['type']}\ndata: {json.dumps(event | {'sequence_number': number})}\n\n"
        for number, event in enumerate(events)
    ).encode()


def _output(body, reasoning, text, calls, provider):
    key, items = digest(body["input"]), []
    if text:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        phase = (
            {"phase": "commentary" if calls else "final_answer"} if provider != "deepseek" else {}
        )
        said = {"type": "message", "id": f"msg_{key}", "role": "assistant", "content": content}
        items.append({**said, "status": "completed", **phase})
    for index, (name, arguments) in enumerate(calls):
        ids = {"id": f"fc_{key}{index}", "call_id": f"call_{key}{index}"}
        call = {"type": "function_call", **ids, "name": name, "arguments": json.dumps(arguments)}
        groups = [tool["name"] for tool in body.get("tools", ()) if tool["type"] == "namespace"]
        items.append(call | {"status": "completed"} | ({"namespace": groups[0]} if groups else {}))
    if reasoning is None:
        return items
    thought = {"type": "reasoning", "id": f"rs_{key}", "summary": []}
    if provider == "deepseek":
        return [thought | {"content": [{"type": "reasoning_text", "text": reasoning}]}, *items]
    if reasoning:
        thought["summary"] = [{"type": "summary_text", "text": reasoning}]
    if items:
        items[0]["id"] = f"{items[0]['id'].partition('_')[0]}_{key}_after_reasoning"
    if "reasoning.encrypted_content" in body.get("include", ()):
        thought["encrypted_content"] = _seal(body["model"], thought, items[0] if items else {})
    return [thought, *items]


def _seal(model, thought, follower):
    return digest(model, thought.get("id"), thought["summary"], follower.get("id"))


def _item_events(item, provider):
    if item["type"] == "function_call":
        name, text, begun = "function_call_arguments", item["arguments"], {"arguments": ""}
    elif item["type"] == "message":
        name, text, begun = "output_text", item["content"][0]["text"], {"content": []}
    else:
        name = "reasoning_text" if "content" in item else "reasoning_summary_text"
        text = "".join(part["text"] for part in item.get("content", item["summary"]))
        begun = {"summary": [], "content": [], "encrypted_content": "unfinished"}
    yield {"type": "response.output_item.added", "item": item | begun}
    for number, piece in enumerate(pieces(text)):
        item_id = f"changed_{number}" if provider == "copilot" else item["id"]
        yield {"type": f"response.{name}.delta", "item_id": item_id, "delta": piece}
    yield {"type": "response.output_item.done", "item": item}


def _faults(headers, body, provider, signatures):
    yield from key_faults(headers)
    if not (body.get("model") and body.get("input")):
        yield "`model` and `input` are required"
    yield from _setting_faults(body)
    yield from _tool_faults(body.get("tools", ()))
    items = [{"type": "message", **item} for item in body["input"]]
    for item in items:
        yield from _item_faults(item)
    yield from _pairing_faults(items, provider)
    if provider != "deepseek":
        yield from _reasoning_faults(body, items, signatures)
    yield from _route_faults(headers, body, items, provider)


def _setting_faults(body):
    for name in body.keys() - _FIELDS:
        yield f"unknown parameter {name}"
    if body.get("max_output_tokens", 16) < 16:
        yield "`max_output_tokens` is at least 16"
    if body.get("tool_choice") == "required" and not body.get("tools"):
        yield "`tool_choice` needs tools"
    if body.get("reasoning", {}).get("effort") not in EFFORTS:
        yield "unknown reasoning effort"
    if body["model"].startswith("gpt-4") and body.keys() & {"reasoning", "include"}:
        yield "reasoning is not supported with this model"
    if len(body.get("prompt_cache_key", "")) > 64:
        yield "`prompt_cache_key` is too long"
    if (shape := body.get("text", {}).get("format", {})).get("type") == "json_schema":
        yield from format_faults(shape)


def _tool_faults(tools):
    for tool in tools:
        if tool["type"] == "namespace":
            if not (tool.get("name") and tool.get("description") and tool.get("tools")):
                yield "a namespace needs a name, a description and tools"
            yield from _tool_faults(tool["tools"])
        elif tool["type"] not in _SERVER_TOOLS:
            yield from function_faults(tool)


def _item_faults(item):
    kind = item["type"]
    if kind in _SERVER_ITEMS:
        return
    if kind not in _ITEM_FIELDS:
        yield f"unknown item type {kind}"
    for name in item.keys() - _ITEM_FIELDS[kind] - {"type"}:
        yield f"unknown field {name} in a {kind}"
    if kind == "reasoning" and "summary" not in item:
        yield "reasoning needs a summary"
    if kind.startswith("function") and not re.fullmatch(r"(?s).{1,64}", item.get("call_id", "")):
        yield "invalid call id"
    if kind == "function_call":
        yield from call_faults(item)
    if kind == "function_call_output":
        yield from _content_faults(item["output"], _INPUT_PARTS)
    if kind == "message":
        if item["role"] not in ("user", "assistant", "system", "developer"):
            yield f"unknown role {item['role']}"
        allowed = ("output_text", "refusal") if item["role"] == "assistant" else _INPUT_PARTS
        yield from _content_faults(item["content"], allowed)


def _content_faults(content, allowed):
    for part in () if isinstance(content, str) else content:
        if part["type"] not in allowed:
            yield f"a part of type {part['type']} cannot go here"
        elif part["type"] == "input_image":
            if not isinstance(part["image_url"], str):
                yield "`image_url` must be a string"
            yield from media_faults(part["image_url"], "image/")
        elif part["type"] == "input_file":
            if not part.get("filename"):
                yield "a file needs a name"
            yield from media_faults(part["file_data"], "application/pdf")


def _pairing_faults(items, provider):
    unanswered, seen = set(), set()
    for item in items:
        kind = item["type"]
        for label in (item.get("id"), kind == "function_call" and ("call", item["call_id"])):
            if label and label in seen:
                yield f"duplicate id {label}"
            seen.add(label)
        if kind == "function_call":
            unanswered.add(item["call_id"])
        elif kind == "function_call_output":
            if item["call_id"] not in unanswered:
                yield "no tool call found for an output"
            unanswered.remove(item["call_id"])
        elif unanswered and (provider == "deepseek" or item.get("role") == "user"):
            break
    if unanswered:
        yield "no tool output found for a call"


def _reasoning_faults(body, items, signatures):
    for before, item, after in zip([{}, *items], items, [*items[1:], {}], strict=False):
        tied = _AFTER_REASONING.fullmatch(item.get("id", ""))
        if tied and before.get("id") != f"rs_{tied[1]}":
            yield "an item was provided without its required reasoning item"
        if item["type"] != "reasoning":
            continue
        sealed = item.get("encrypted_content")
        if item.get("content"):
            yield "reasoning may hold no content"
        if not sealed and body.get("store") is False:
            yield "items are not persisted when `store` is false"
        follows = after.get("role") == "assistant" or after.get("type", "").endswith("_call")
        if not follows or (sealed and "id" in item and "id" not in after):
            yield "reasoning was provided without its required following item"
        if signatures and sealed and sealed != _seal(body["model"], item, after):
            yield "the encrypted content could not be verified"


def _route_faults(headers, body, items, provider):
    if provider in ("chatgpt-plan", "codex"):
        if body.get("store") is not False or body.get("stream") is not True:
            yield "`store` must be false, and `stream` true"
        for name in body.keys() & {"max_output_tokens", "temperature"}:
            yield f"unsupported parameter {name}"
        if any(item.get("role") == "system" for item in items):
            yield "system messages are not allowed"
    if provider == "chatgpt-plan":
        if any(tool["type"] == "function" for tool in body.get("tools", ())):
            yield "function tools must be in a namespace"
        if any(item["type"] == "function_call" and "namespace" not in item for item in items):
            yield "a call is missing its namespace"
    if provider == "codex" and not (
        body.get("instructions") and header(headers, "chatgpt-account-id")
    ):
        yield "instructions and an account id are required"
    if provider == "copilot":
        if header(headers, "x-initiator") not in ("user", "agent"):
            yield "X-Initiator is missing"
        sees = header(headers, "copilot-vision-request") == "true"
        if '"type": "input_image"' in json.dumps(items) and not sees:
            yield "Copilot-Vision-Request is missing"
