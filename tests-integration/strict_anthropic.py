"""What Anthropic's Messages API refuses, and how it streams a reply.

Written from the vendor's documentation and SDK, and never compared with the live service. Where
those leave room for doubt, it takes the stricter view.
"""

import hashlib
import json
import re
from base64 import b64decode
from itertools import groupby

import jsonschema_rs

PATH = r"/v1/messages$"

FIELDS = {
    *("cache_control", "container", "context_management", "max_tokens", "mcp_servers", "messages"),
    *("metadata", "model", "output_config", "service_tier", "stop_sequences", "stream", "system"),
    *("temperature", "thinking", "tool_choice", "tools", "top_k", "top_p"),
}
THINKING = ("thinking", "redacted_thinking")
MAGIC = {
    "image/gif": b"GIF8",
    "image/jpeg": b"\xff\xd8\xff",
    "image/png": b"\x89PNG",
    "image/webp": b"RIFF",
    "application/pdf": b"%PDF-",
}
BOUNDS = {"exclusiveMaximum", "exclusiveMinimum", "maximum", "minimum", "multipleOf"}
NOT_IN_STRICT = {*BOUNDS, "maxItems", "maxLength", "minLength", "not", "oneOf", "prefixItems"}


class RefusedError(Exception):
    pass


def need(condition, reason):
    if not condition:
        raise RefusedError(reason)


def refusal(headers, body, *, signatures=True):
    """Why the request would be refused, or None. Pass `signatures=False` for real ones."""
    try:
        check_envelope({name.lower(): value for name, value in headers.items()}, body)
        check_settings(body)
        check_tools(body)
        check_strict_schemas(body)
        check_breakpoints(body)
        check_turns(body)
        check_thinking_in_turn(body)
        if signatures:
            check_signatures(body)
    except RefusedError as reason:
        return str(reason)
    return None


def version(body):
    """A name that tells none is taken for a model of version 4.5."""
    found = re.search(r"claude\D*(\d)(?:-(\d)(?!\d))?", body["model"])
    return (int(found[1]), int(found[2] or 0)) if found else (4, 5)


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def of_type(content, *kinds):
    return [block for block in content if block["type"] in kinds]


def turns(body):
    """Each role and its blocks. Consecutive messages of one role count as one."""
    return [
        (role, [block for message in group for block in blocks(message["content"])])
        for role, group in groupby(body["messages"], lambda message: message["role"])
    ]


def thinking_type(body):
    return body.get("thinking", {}).get("type")


def check_envelope(headers, body):
    bearer = headers.get("authorization", "").startswith("Bearer ")
    need(headers.get("x-api-key") or bearer, "x-api-key header is required")
    need(headers.get("anthropic-version") == "2023-06-01", "anthropic-version header is required")
    for name in ("model", "messages", "max_tokens"):
        need(body.get(name), f"{name}: Field required")
    for name, value in body.items():
        need(name in FIELDS, f"{name}: Extra inputs are not permitted")
        need(value is not None, f"{name}: Input should not be null")
    for block in blocks(body.get("system", [])):
        need(block["type"] == "text" and block["text"].strip(), "system: blocks must hold text")


def output_limit(body):
    if version(body) < (3, 7):
        return 8192 if version(body) == (3, 5) else 4096
    if version(body) < (4, 5) and "opus" in body["model"]:
        return 32_000
    return 64_000 if version(body) < (4, 6) else 128_000


def check_settings(body):
    at, kind, config = version(body), thinking_type(body), body.get("output_config", {})
    fable = re.search("fable|mythos", body["model"])
    wilful = fable or at > ((5, 5) if "haiku" in body["model"] else (5, 0))
    need(body["max_tokens"] <= output_limit(body), "max_tokens: above the model's maximum")
    accepted = {
        None: True,
        "enabled": (3, 7) <= at < (4, 7),
        "adaptive": at >= (4, 6),
        "disabled": not wilful,
        "between_tools": "sonnet-5-5" in body["model"],
    }
    need(accepted.get(kind), f"thinking.type.{kind} is not supported for this model")
    if kind == "enabled":
        budget = body["thinking"]["budget_tokens"]
        need(budget >= 1024, "thinking.budget_tokens: must be at least 1024")
        need(budget < body["max_tokens"], "max_tokens must be greater than thinking.budget_tokens")
    if "effort" in config:
        known = config["effort"] in ("low", "medium", "high", "xhigh", "max")
        need(known and at >= (4, 6), "output_config.effort: not supported")
    need("format" not in config or at >= (4, 1), "output_config.format: not supported")
    if body.keys() & {"temperature", "top_k", "top_p"}:
        need(at < (4, 7), "sampling settings are deprecated for this model")
    temperature = body.get("temperature", 1)
    need(0 <= temperature <= 1, "temperature: range is 0 to 1")
    if kind in ("enabled", "adaptive"):
        need(temperature == 1, "temperature may only be 1 when thinking is enabled")
    if "tool_choice" in body:
        choice = isinstance(body["tool_choice"], dict) and body["tool_choice"].get("type")
        need(choice in ("auto", "any", "tool", "none"), "tool_choice: unknown type")
        need(body.get("tools"), "tool_choice may only be given with tools")
        if choice in ("any", "tool"):
            need(not wilful, "tool_choice: this model cannot be forced to use a tool")
            need(kind != "enabled", "thinking may not be enabled when tool_choice forces tool use")


def check_tools(body):
    names = [tool.get("name", "") for tool in body.get("tools", ())]
    need(len(set(names)) == len(names), "tools: names must be unique")
    for name, tool in zip(names, body.get("tools", ()), strict=True):
        need(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name), "tools.name: should match the pattern")
        if tool.get("type", "custom") != "custom":
            continue
        schema = tool.get("input_schema", {})
        need(schema.get("type") == "object", "input_schema.type: Input should be 'object'")
        need(
            not schema.keys() & {"allOf", "anyOf", "oneOf"},
            "input_schema does not support oneOf, allOf or anyOf at the top level",
        )
        need(
            all(re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", key) for key in schema.get("properties", ())),
            "input_schema.properties: keys should match the pattern",
        )
        current = {**schema, "$schema": "https://json-schema.org/draft/2020-12/schema"}
        need(jsonschema_rs.meta.is_valid(current), "input_schema: must match draft 2020-12")


def check_strict_schemas(body):
    roots = [tool["input_schema"] for tool in body.get("tools", ()) if tool.get("strict")]
    need(len(roots) <= 20, "too many strict tools")
    if shape := body.get("output_config", {}).get("format"):
        roots.append(shape["schema"])
    nodes = [node for root in roots for node in strict_nodes(root, root, ())]
    optional = sum(len(n.get("properties", {}).keys() - n.get("required", [])) for n in nodes)
    unions = sum("anyOf" in node or isinstance(node.get("type"), list) for node in nodes)
    need(optional <= 24, "schemas contain too many optional parameters")
    need(unions <= 16, "schemas contain too many parameters with union types")


def strict_nodes(node, root, followed):
    if reference := node.get("$ref"):
        need(reference not in followed, "recursive schemas are not supported")
        _, section, name = reference.split("/")
        yield from strict_nodes(root[section][name], root, (*followed, reference))
        return
    need(node.keys() & {"allOf", "anyOf", "const", "enum", "type"}, "a schema must have a type")
    need(
        not node.keys() & NOT_IN_STRICT and node.get("minItems", 0) <= 1,
        "a schema has a keyword that is not supported",
    )
    if node.get("type") == "object":
        need(node.get("additionalProperties") is False, "additionalProperties must be false")
    yield node
    children = [*node.get("properties", {}).values(), *node.get("anyOf", ())]
    for child in children + ([node["items"]] if "items" in node else []):
        yield from strict_nodes(child, root, followed)


def check_breakpoints(body):
    content = [block for _, content in turns(body) for block in content]
    in_order = [*body.get("tools", ()), *blocks(body.get("system", [])), *content, body]
    marked = [each for each in in_order if "cache_control" in each]
    need(len(marked) <= 4, "a maximum of 4 blocks with cache_control may be provided")
    need(not any(each.get("type") in THINKING for each in marked), "thinking cannot be cached")
    short = [each["cache_control"].get("ttl", "5m") == "5m" for each in marked]
    need(short == sorted(short), "a cache_control of 1h must not come after one of 5m")


def check_turns(body):
    for message in body["messages"]:
        need(message["role"] in ("user", "assistant"), "messages: unexpected role")
        need(message["content"], "messages: all messages must have non-empty content")
    conversation = turns(body)
    need(conversation[0][0] == "user", "messages: the first message must use the user role")
    used, unanswered, running = [], [], set()
    for role, content in conversation:
        for block in content:
            check_block(role, block)
        kinds = [block["type"] for block in content]
        if role == "assistant":
            need(kinds[-1] not in THINKING, "the final block of a reply cannot be thinking")
            blank = all(block.get("text", "x").isspace() for block in content)
            need(not blank, "text content blocks must contain non-whitespace text")
            unanswered = [block["id"] for block in of_type(content, "tool_use")]
            used += unanswered
            if unanswered:
                need("text" not in kinds[kinds.index("tool_use") :], "text follows a tool_use")
            track_server_tools(content, running)
        else:
            answered = [block["tool_use_id"] for block in of_type(content, "tool_result")]
            need(set(unanswered) <= set(answered), "tool_use ids without a tool_result next")
            need(sorted(answered) == sorted(unanswered), "unexpected tool_use_id in a tool_result")
            need(set(kinds[: len(answered)]) <= {"tool_result"}, "tool_result must come first")
            need(not running or len(kinds) == len(answered), "a server tool use has no result")
            unanswered = []
    need(not unanswered, "tool_use ids without a tool_result next")
    need(len(set(used)) == len(used), "tool_use ids must be unique")
    role, content = conversation[-1]
    if role == "assistant" and content[-1]["type"] == "text":  # Otherwise it resumes a pause.
        plain = thinking_type(body) != "enabled" and "format" not in body.get("output_config", {})
        need(plain and version(body) < (4, 6), "assistant message prefill is not supported")
        need(not content[-1]["text"][-1].isspace(), "prefill cannot end with whitespace")


def track_server_tools(content, running):
    for block in content:
        if block["type"].endswith("_tool_use"):
            running.add(block["id"])
        elif block["type"].endswith("_tool_result"):
            need(block["tool_use_id"] in running, "a server tool result has no use before it")
            running.remove(block["tool_use_id"])


def check_block(role, block):
    kind = block["type"]
    users = ("image", "document", "tool_result")
    replies = kind in (*THINKING, "compaction") or kind.endswith(("tool_use", "_tool_result"))
    need(kind == "text" or (kind in users if role == "user" else replies), f"unexpected {kind}")
    if kind == "text":
        said = block["text"].strip() if role == "user" else block["text"]
        need(said, "text content blocks must contain non-whitespace text")
    elif kind in ("image", "document"):
        source = block["source"]
        start = MAGIC.get(source["media_type"])
        need(start and b64decode(source["data"]).startswith(start), "media_type does not match")
        need(kind != "image" or len(source["data"]) <= 5 * 2**20, "image exceeds 5 MB maximum")
    elif kind == "thinking":
        need(block.get("signature") and "thinking" in block, "thinking.signature: Field required")
    elif kind == "tool_use":
        need(re.fullmatch(r"[A-Za-z0-9_-]+", block["id"]), "tool_use.id: should match the pattern")
        need(0 < len(block["name"]) <= 200, "tool_use.name: should have 1 to 200 characters")
        need(isinstance(block["input"], dict), "tool_use.input: should be an object")
    elif kind == "tool_result":
        need(block.get("content") or not block.get("is_error"), "an error's content is empty")
        for inner in blocks(block.get("content") or []):
            check_block(role, inner)


def check_thinking_in_turn(body):
    """A loop of calls and results is one turn. On a budget, it must begin with thinking."""
    opening = None
    for role, content in turns(body):
        if role == "assistant":
            opening = opening or content[0]["type"]
        elif not of_type(content, "tool_result"):
            opening = None
    if thinking_type(body) == "enabled":
        need(opening in (None, *THINKING), "the final assistant turn must start with thinking")


def digest(*values):
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:24]


def unmarked(items):
    return [{key: item[key] for key in item if key != "cache_control"} for item in items]


def flat(body):
    return [(role, block) for role, content in turns(body) for block in unmarked(content)]


def signature(body, before, text):
    """It covers the model and the text, and on newer models all that came `before`."""
    head = unmarked(blocks(body.get("system", []))), unmarked(body.get("tools", ()))
    prefix = digest(head, before) if version(body) >= (5, 1) else "unbound"
    return f"{digest(body['model'], text)}.{prefix}"


def check_signatures(body):
    history = flat(body)
    for at, (_, block) in enumerate(history):
        need(block["type"] != "redacted_thinking", "Invalid data in redacted_thinking block")
        if block["type"] == "thinking":
            expected = signature(body, history[:at], block["thinking"])
            genuine = block["signature"].partition(".")[0] == expected.partition(".")[0]
            need(genuine, "Invalid signature in thinking block")
            role, previous = history[at - 1]
            moved = role == "assistant" and previous["type"] in ("text", "tool_use")
            need(not moved, "a thinking block was moved")
            need(block["signature"] == expected, "The block is bound to a different conversation")


def reply(body, *, reasoning=None, text=None, calls=()):
    """The bytes of a streamed reply. `calls` are pairs of a name and arguments."""
    history, content = flat(body), []
    if reasoning is not None:
        signed = {"type": "signature_delta", "signature": signature(body, history, reasoning)}
        deltas = [*pieces("thinking_delta", "thinking", reasoning), signed]
        content.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
    if text:
        content.append(({"type": "text", "text": ""}, pieces("text_delta", "text", text)))
    for number, (name, arguments) in enumerate(calls):
        call = {"type": "tool_use", "id": f"toolu_{digest(history, number)}", "name": name}
        written = json.dumps(arguments) if arguments else ""
        content.append(({**call, "input": {}}, pieces("input_json_delta", "partial_json", written)))

    usage = {"input_tokens": 10 * len(history), "cache_read_input_tokens": 0, "output_tokens": 1}
    message = {"id": f"msg_{digest(history)}", "type": "message", "role": "assistant"}
    message |= {"model": body["model"], "content": [], "stop_reason": None, "usage": usage}
    events = [("message_start", {"message": message}), ("ping", {})]
    for index, (block, deltas) in enumerate(content):
        events.append(("content_block_start", {"index": index, "content_block": block}))
        events += [("content_block_delta", {"index": index, "delta": delta}) for delta in deltas]
        events.append(("content_block_stop", {"index": index}))
    stop = {"stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None}
    events.append(("message_delta", {"delta": stop, "usage": {"output_tokens": len(events)}}))
    events.append(("message_stop", {}))
    return "".join(
        f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"
        for kind, fields in events
    ).encode()


def pieces(kind, field, text):
    return [{"type": kind, field: text[at : at + 7]} for at in range(0, len(text) or 1, 7)]
