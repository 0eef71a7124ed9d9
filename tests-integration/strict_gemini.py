"""Refuses what Gemini refuses, and streams replies as it does. It imports none of our wheels.

The model's name is in the path, which `refusal` does not see, so every request is held to Gemini
3's rules on signatures. A request in Code Assist's envelope is answered in it.
"""

import hashlib
import json
import re
from base64 import b64decode, b64encode

PATH = r"(/v1beta/models/[^/:]+|/v1internal):streamGenerateContent(\?alt=sse)?"

_FIELDS = {
    "cachedContent",
    "contents",
    "generationConfig",
    "labels",
    "safetySettings",
    "systemInstruction",
    "toolConfig",
    "tools",
}
_DATA = {
    "codeExecutionResult",
    "executableCode",
    "fileData",
    "functionCall",
    "functionResponse",
    "inlineData",
    "text",
}
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.:-]{0,63}")
_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_MEDIA = re.compile(r"(image|audio|video|text)/.+|application/pdf")
_FIT_IN_A_RESULT = re.compile(r"image/(png|jpeg|webp)|application/pdf|text/plain")
_PLACEHOLDERS = (b"skip_thought_signature_validator", b"context_engineering_is_the_way_to_go")
_NOT_OPENAPI = {"$defs", "$ref", "$schema", "additionalProperties", "const", "oneOf"}
_NOT_IN_ANSWERS = {"allOf", "pattern"}
_USERS_OWN = {"args", "parameters", "parametersJsonSchema", "response", "responseJsonSchema"}


def refusal(headers, body):
    """Why Gemini would refuse this request, or None."""
    return next(_faults({name.lower(): value for name, value in headers.items()}, body), None)


def reply(body, *, reasoning=None, text=None, calls=()):
    """The signature is on the first call, or else on an empty part at the end."""
    config = _normal(body.get("request", body)).get("generationConfig", {})
    parts = []
    if reasoning and config.get("thinkingConfig", {}).get("includeThoughts"):
        parts.append({"text": reasoning, "thought": True})
    if text:
        parts += [
            {"text": piece} for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece
        ]
    called = [{"functionCall": {"name": name, "args": arguments}} for name, arguments in calls]
    parts += [*called, {"text": ""}]
    signed = called[0] if called else parts[-1]
    signed["thoughtSignature"] = _signature(signed, _digest(body))
    chunks = [{"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts]
    chunks[-1]["candidates"][0]["finishReason"] = "STOP"
    chunks[-1]["usageMetadata"] = {"promptTokenCount": 10, "candidatesTokenCount": 5}
    if "request" in body:
        chunks = [{"response": chunk} for chunk in chunks]
    return b"".join(b"data: %b\r\n\r\n" % json.dumps(chunk).encode() for chunk in chunks)


def _digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).digest()[:12]


def _signature(part, salt):
    """It holds only for a call with the same arguments, or for the empty part that it came on."""
    subject = part["functionCall"].get("args", {}) if "functionCall" in part else part.get("text")
    return b64encode(salt + _digest([salt.hex(), subject])).decode()


def _bytes(text):
    """Gemini reads either alphabet of base64."""
    try:
        return b64decode(text.replace("-", "+").replace("_", "/"), validate=True)
    except ValueError:
        return b""


def _normal(value):
    """As Gemini reads it: a name in snake case is one in camel case, and null is absent."""
    if isinstance(value, list):
        return [*map(_normal, value)]
    if not isinstance(value, dict):
        return value
    named = {re.sub(r"_(\w)", lambda m: m[1].upper(), key): each for key, each in value.items()}
    return {k: v if k in _USERS_OWN else _normal(v) for k, v in named.items() if v is not None}


def _faults(headers, body):
    bearer = headers.get("authorization", "").startswith("Bearer ")
    if "request" in body:
        if not (bearer and body.get("model") and body.get("project")):
            yield "Code Assist needs a bearer token, a model and a project"
        body = body["request"]
    elif not (bearer or headers.get("x-goog-api-key")):
        yield "there is no key"
    if re.search("[\ud800-\udfff]", json.dumps(body, ensure_ascii=False)):
        yield "a string is not valid Unicode"
    body = _normal(body)
    if unknown := body.keys() - _FIELDS:
        yield f"unknown fields: {sorted(unknown)}"
    if "systemInstruction" in body:
        parts = body["systemInstruction"].get("parts")
        if not (parts and all(part.get("text") for part in parts)):
            yield "the system instruction must be parts with text"
    yield from _content_faults(body.get("contents", []))
    yield from _tool_faults(body)
    yield from _config_faults(body)


def _held(content, kind):
    return [part[kind] for part in content.get("parts", ()) if kind in part]


def _content_faults(contents):
    if not contents or contents[-1].get("role") == "model":
        yield "the contents must end with a user turn"
    # The current turn is all since the user last said anything but results.
    asked = [c.get("role") == "user" and not _held(c, "functionResponse") for c in contents]
    for at, content in enumerate(contents):
        if content.get("role") not in ("user", "model"):
            yield "a role must be user or model"
        if not content.get("parts"):
            yield "a turn has no parts"
        for part in content["parts"]:
            yield from _part_faults(part, content["role"])
        before = contents[at - 1] if at else {}
        yield from _pairing_faults(before, content)
        calls = [part for part in content["parts"] if "functionCall" in part]
        if calls and before.get("role") != "user":
            yield "a turn with calls must come right after a user turn"
        if any("thoughtSignature" in part for part in calls[1:]):
            yield "only the first of parallel calls has a signature"
        if calls and "thoughtSignature" not in calls[0] and not any(asked[at:]):
            yield "a call in the current turn is missing its signature"


def _pairing_faults(before, content):
    calls, results = _held(before, "functionCall"), _held(content, "functionResponse")
    if len(calls) != len(results):
        yield "the results in one turn must equal in number the calls of the turn before"
    if [(c.get("id"), c["name"]) for c in calls] != [(r.get("id"), r["name"]) for r in results]:
        yield "a result does not match its call"
    if results and len(results) != len(content["parts"]):
        yield "a turn with results may hold nothing else"


def _part_faults(part, role):
    if len(part.keys() & _DATA) != 1 or part.keys() - _DATA - {"thought", "thoughtSignature"}:
        yield "a part must hold one kind of data"
    signature = part.get("thoughtSignature")
    if part.get("text") == "" and not signature:
        yield "a text part is empty"
    if signature is not None:
        raw = _bytes(signature)
        placeholder = raw in _PLACEHOLDERS or signature.encode() in _PLACEHOLDERS
        if not (placeholder or raw == _bytes(_signature(part, raw[:12]))):
            yield "a signature is corrupted, or is not on the part that it came on"
    for kind, speaker, payload in (
        ("functionCall", "model", "args"),
        ("functionResponse", "user", "response"),
    ):
        if (function := part.get(kind)) is None:
            continue
        if role != speaker:
            yield f"a {kind} belongs in a {speaker} turn"
        if not (
            _NAME.fullmatch(function.get("name", "")) and _ID.fullmatch(function.get("id", "x"))
        ):
            yield f"a {kind} has an invalid name or id"
        if not isinstance(function.get(payload, {} if payload == "args" else None), dict):
            yield f"{payload} must be an object"
        for blob in _held(function, "inlineData"):
            yield from _blob_faults(blob, _FIT_IN_A_RESULT)
    if "inlineData" in part:
        yield from _blob_faults(part["inlineData"], _MEDIA)


def _blob_faults(blob, kinds):
    if not (kinds.fullmatch(blob.get("mimeType", "")) and _bytes(blob.get("data", ""))):
        yield "inline data must be base64 of a supported type"


def _declarations(body):
    return [each for tool in body.get("tools", ()) for each in tool.get("functionDeclarations", ())]


def _tool_faults(body):
    declarations = _declarations(body)
    names = [each.get("name", "") for each in declarations]
    if len(set(names)) < len(names) or not all(map(_NAME.fullmatch, names)):
        yield "function names must be valid and distinct"
    for each in declarations:
        if "parameters" in each and "parametersJsonSchema" in each:
            yield "the two forms of parameters exclude each other"
        if any(node.keys() & _NOT_OPENAPI for node in _nodes(each.get("parameters"))):
            yield "`parameters` takes only a subset of OpenAPI"
        if (schema := each.get("parametersJsonSchema")) is not None:
            if schema.get("type") != "object":
                yield "the parameters must be an object"
            yield from _schema_faults(schema)


def _config_faults(body):
    mode = body.get("toolConfig", {}).get("functionCallingConfig", {}).get("mode")
    if mode and not (mode in ("AUTO", "ANY", "NONE", "VALIDATED") and _declarations(body)):
        yield "a calling mode must be known, and needs declarations"
    config = body.get("generationConfig", {})
    if {"thinkingBudget", "thinkingLevel"} <= config.get("thinkingConfig", {}).keys():
        yield "a thinking budget and a level exclude each other"
    if schema := config.get("responseJsonSchema"):
        if config.get("responseMimeType") != "application/json" or mode == "ANY":
            yield "a response schema needs the JSON media type, and no forced call"
        if any(node.keys() & _NOT_IN_ANSWERS for node in _nodes(schema)):
            yield "a response schema has an unsupported keyword"
        yield from _schema_faults(schema)


def _nodes(schema, *, needed=False):
    """The schema and those inside it, or only those that every value has to go through."""
    if not isinstance(schema, dict):
        return
    yield schema
    properties = schema.get("properties", {})
    inner = [each for word in ("allOf", "anyOf", "oneOf") for each in schema.get(word, ())]
    inner += [schema.get("additionalProperties"), *schema.get("prefixItems", ())]
    if needed:
        inner += map(properties.get, schema.get("required", ()))
    else:
        inner += [*properties.values(), schema.get("items")]
        inner += [*schema.get("$defs", {}).values(), *schema.get("definitions", {}).values()]
    for each in inner:
        yield from _nodes(each, needed=needed)


def _schema_faults(root):
    targets = {"#": root} | {f"#/$defs/{k}": each for k, each in root.get("$defs", {}).items()}

    def loops(reference, path):
        onward = {node.get("$ref") for node in _nodes(targets[reference], needed=True)}
        return reference in path or any(
            loops(each, [*path, reference]) for each in onward & targets.keys()
        )

    for node in _nodes(root):
        if set(node.get("required", ())) - node.get("properties", {}).keys():
            yield "a schema requires a property that it does not declare"
        if isinstance(node.get("items"), list) or isinstance(node.get("exclusiveMinimum"), bool):
            yield "a schema is of an older draft"
        if reference := node.get("$ref"):
            if reference not in targets or node.keys() - {"$ref", "description", "default"}:
                yield "a reference is undefined, or has siblings"
            if loops(reference, []):
                yield "references loop through required properties"
