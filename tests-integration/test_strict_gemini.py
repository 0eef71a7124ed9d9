"""The strict Gemini refuses by each of its rules, and accepts what the real one accepted."""

import json
import re

import pytest
from strict_gemini import PATH, refusal, reply

KEY = {"X-Goog-Api-Key": "key"}
PLACEHOLDER = "skip_thought_signature_validator"
HI = {"text": "Hi."}
ASKED = {"role": "user", "parts": [HI]}
CALL = {"functionCall": {"name": "read", "args": {}}}
SIGNED = {**CALL, "thoughtSignature": PLACEHOLDER}
RESULT = {"functionResponse": {"name": "read", "response": {"output": ""}}}
GIF = {"inlineData": {"mimeType": "image/gif", "data": "R0lG"}}
OBJECT = {"type": "object"}


def user(*parts):
    return {"role": "user", "parts": list(parts)}


def model(*parts):
    return {"role": "model", "parts": list(parts)}


def talk(*contents, **fields):
    return {"contents": [ASKED, *contents], **fields}


def offering(*declarations):
    return talk(tools=[{"functionDeclarations": [{"name": "read", **d} for d in declarations]}])


def taking(schema):
    schema = {**OBJECT, "properties": {"a": schema}, "required": ["a"]}
    return offering({"parametersJsonSchema": schema})


def answered(**fields):
    return talk(model(SIGNED), user({"functionResponse": RESULT["functionResponse"] | fields}))


def streamed(body, **what):
    chunks = [json.loads(each[6:]) for each in reply(body, **what).split(b"\r\n\r\n") if each]
    chunks = [chunk["response"] for chunk in chunks] if "request" in body else chunks
    return [part for chunk in chunks for part in chunk["candidates"][0]["content"]["parts"]]


JSON = {"responseMimeType": "application/json"}
REFUSED = [
    ("bearer token", {"model": "m", "project": "p", "request": talk()}),
    ("Unicode", talk(user({"text": "\ud83c"}))),
    ("unknown fields", talk(model="m")),
    ("system instruction", talk(systemInstruction={"parts": [{"text": ""}]})),
    ("end with a user", {}),
    ("end with a user", talk(model(HI))),
    ("role must be", talk({"role": "assistant", "parts": [HI]})),
    ("no parts", talk(user())),
    ("one kind of data", talk(user(HI | GIF))),
    ("is empty", talk(user({"text": ""}))),
    ("right after a user", talk(model(HI), model(SIGNED), user(RESULT))),
    ("right after a user", {"contents": [model(SIGNED), user(RESULT)]}),
    ("missing its signature", talk(model(CALL), user(RESULT))),
    ("only the first", talk(model(CALL, SIGNED), user(RESULT, RESULT))),
    ("corrupted", talk(model({**CALL, "thoughtSignature": "Zm9yZ2Vk"}), user(RESULT))),
    ("corrupted", talk(model({**HI, "thoughtSignature": "?"}), ASKED)),
    ("equal in number", talk(model(SIGNED), ASKED)),
    ("equal in number", talk(user(RESULT))),
    ("equal in number", talk(model(SIGNED, CALL), user(RESULT), user(RESULT))),
    ("does not match", answered(name="write")),
    ("nothing else", talk(model(SIGNED), user(RESULT, HI))),
    ("belongs in a model turn", talk(user(SIGNED))),
    ("invalid name or id", answered(id="functions.read:0")),
    ("invalid name or id", answered(name="a b")),
    ("must be an object", answered(response="done")),
    ("supported type", answered(parts=[GIF])),
    ("supported type", talk(user({"inlineData": {"mimeType": "application/zip", "data": "UEs="}}))),
    ("valid and distinct", offering({}, {})),
    ("valid and distinct", offering({"name": "9/a"})),
    ("two forms", offering({"parameters": OBJECT, "parametersJsonSchema": OBJECT})),
    ("subset of OpenAPI", offering({"parameters": {"properties": {"a": {"const": 1}}}})),
    ("must be an object", offering({"parametersJsonSchema": {"type": "string"}})),
    ("does not declare", taking({"required": ["b"]})),
    ("older draft", taking({"items": [OBJECT]})),
    ("undefined", taking({"$ref": "#/definitions/A"})),
    ("loop", taking({"$ref": "#"})),
    ("calling mode", talk(toolConfig={"functionCallingConfig": {"mode": "ANY"}})),
    (
        "budget and a level",
        talk(generationConfig={"thinkingConfig": {"thinkingBudget": 1, "thinking_level": "LOW"}}),
    ),
    ("JSON media type", talk(generationConfig={"responseJsonSchema": OBJECT})),
    (
        "unsupported keyword",
        talk(generationConfig={**JSON, "responseJsonSchema": {"pattern": "a"}}),
    ),
]


@pytest.mark.parametrize(("why", "body"), REFUSED, ids=[why for why, _ in REFUSED])
def test_each_rule_fires(why, body):
    assert why in refusal(KEY, body)


def test_a_key_is_needed():
    assert refusal({}, talk()) == "there is no key"


def test_what_the_rules_allow():
    assert refusal(KEY, talk(model(CALL), user(RESULT), ASKED)) is None
    assert refusal(KEY, taking({"type": "array", "items": {"$ref": "#"}})) is None
    wrapped = {"model": "m", "project": "p", "request": talk()}
    assert refusal({"Authorization": "Bearer token"}, wrapped) is None


def test_its_own_signatures_hold_only_where_they_came():
    first, second, _ = streamed(talk(), calls=[("read", {"a": 1}), ("read", {"a": 2})])
    *said, last = streamed({"request": talk()}, text="Hello.")
    results = user(RESULT, RESULT)
    assert refusal(KEY, talk(model(first, second), results, model(*said, last), ASKED)) is None
    assert "only the first" in refusal(KEY, talk(model(second, first), results))
    for part, source in ((second, first), (second, last), (HI, last)):
        moved = {**part, "thoughtSignature": source["thoughtSignature"]}
        assert "corrupted" in refusal(KEY, talk(model(moved), user(RESULT)))


def test_thoughts_are_shown_only_when_asked_for():
    asking = talk(generationConfig={"thinkingConfig": {"includeThoughts": True}})
    assert streamed(asking, reasoning="Hm.")[0] == {"text": "Hm.", "thought": True}
    assert [part["text"] for part in streamed(talk(), reasoning="Hm.")] == [""]


def test_recorded_requests_pass_but_for_their_signatures(shared):
    recordings = [json.loads(p.read_bytes()) for p in shared.glob("wire/recordings/gemini/*.json")]
    accepted = [r["request"] for r in recordings if r["request"] and r["response"]["status"] == 200]
    assert len(accepted) >= 20
    for request in accepted:
        text = json.dumps(request["body"])
        text = re.sub(r'("thought_?[Ss]ignature": ")[^"]+', rf"\g<1>{PLACEHOLDER}", text)
        assert refusal(KEY, json.loads(text)) is None, request["url_path"]
    assert sum(bool(re.fullmatch(PATH, request["url_path"])) for request in accepted) >= 12
