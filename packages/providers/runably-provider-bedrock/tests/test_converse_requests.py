"""What goes into a Converse request, model by model."""

import json

import pytest

from runably_llm import Ability, Endpoint, LlmRequest, ModelInfo, Provider
from runably_models import (
    FilePart,
    ImagePart,
    Message,
    ModelSettings,
    Opaque,
    ReasoningPart,
    Role,
    SystemPrompt,
    TextPart,
    ToolPart,
    ToolSpec,
    ToolSuccess,
    new_id,
    new_message_id,
)
from runably_provider_bedrock._client import ConverseDialect

CLAUDE, LLAMA = "us.anthropic.claude-sonnet-4-5-20250929-v1:0", "meta.llama3-3-70b"
LOOK = ToolSpec("look", "", {"type": "object", "properties": {}})
POINT = {"cachePoint": {"type": "default"}}
PNG = ImagePart("image/png", b"\x89PNG\r\n\x1a\n")


def message(role, *parts):
    parts = tuple(TextPart(part) if isinstance(part, str) else part for part in parts)
    return Message(new_message_id(), role, parts, 0)


def looked(*before, attachments=()):
    result = ToolSuccess("Seen.", attachments=attachments)
    return message(
        Role.ASSISTANT, *before, ToolPart(new_id("part"), "c1", "look", {}, result=result)
    )


def thought(model, **data):
    return ReasoningPart("Hm.", Opaque("bedrock", model, data))


ASK = message(Role.USER, "Go.")


def dialect(model, info=None):
    return ConverseDialect(Endpoint(Provider("bedrock"), model, "http://a.test", info=info))


def body(model, *messages, info=None, output_schema=None, **settings):
    request = LlmRequest(
        messages=messages or [ASK],
        system=SystemPrompt(("Help.",)),
        tools=[LOOK],
        output_schema=output_schema,
        settings=ModelSettings(**settings),
    )
    return json.loads(dialect(model, info).encode(request).body)


def test_claude_caches_the_prompt_the_last_request_and_this_one():
    sent = body(CLAUDE, ASK, looked())
    ends = [sent["system"][-1], *(each["content"][-1] for each in sent["messages"])]
    assert [end == POINT for end in ends] == [True, True, False, True]
    hour = body(CLAUDE, extra={"cache_control": {"type": "ephemeral", "ttl": "1h"}})
    assert (hour["system"][-1]["cachePoint"]["ttl"], "cache_control" in hour) == ("1h", False)
    assert "cachePoint" not in str([body(CLAUDE, extra={"cache_control": None}), body(LLAMA)])


def test_claude_thinks_on_a_budget_unless_its_turn_began_without():
    def thinking(*before):
        sent = body(CLAUDE, ASK, looked(*before), reasoning_effort="low")
        return sent.get("additionalModelRequestFields"), sent["messages"][1]["content"][:-1]

    on = {"thinking": {"type": "enabled", "budget_tokens": 4096}}
    hidden = {"reasoningContent": {"redactedContent": "eA=="}}
    assert thinking(thought(CLAUDE, redacted="eA==")) == (on, [hidden])
    assert thinking(thought(CLAUDE, signature="")) == (None, [])
    assert thinking(thought(LLAMA, signature="s")) == (None, [])


def test_reasoning_that_was_signed_after_another_prefix_is_left_out():
    model = "anthropic.claude-opus-5-5"
    assert "reasoningContent" not in str(
        body(model, ASK, looked(thought(model, signature="s", prefix=1)))
    )


def test_newer_claudes_take_an_effort_and_a_schema():
    schema = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}
    sent = body("us-gov.anthropic.claude-opus-4-6", reasoning_effort="high", output_schema=schema)
    fields = {"thinking": {"type": "adaptive"}, "output_config": {"effort": "high"}}
    assert sent["additionalModelRequestFields"] == fields
    shape = sent["outputConfig"]["textFormat"]["structure"]["jsonSchema"]
    assert json.loads(shape["schema"])["required"] == ["a"]


@pytest.mark.parametrize(
    ("model", "fields", "config"),
    [
        (
            "openai.gpt-oss-120b-1:0",
            {"reasoning_effort": "high"},
            {"maxTokens": 2000, "temperature": 1},
        ),
        (
            "amazon.nova-2-lite",
            {"reasoningConfig": {"type": "enabled", "maxReasoningEffort": "high"}},
            None,
        ),
        (LLAMA, None, {"maxTokens": 2000, "temperature": 1}),
    ],
)
def test_other_models_get_settings_in_their_own_words(model, fields, config):
    info = ModelInfo(None, "", 8000, 4096, frozenset({Ability.TEMPERATURE}))
    sent = body(model, info=info, reasoning_effort="max", temperature=1.5, tool_choice="required")
    assert (sent.get("additionalModelRequestFields"), sent.get("inferenceConfig")) == (
        fields,
        config,
    )
    assert sent["toolConfig"]["toolChoice"] == {"any": {}}


def test_extra_adds_to_our_objects():
    extra = {"inferenceConfig": {"topP": 1}, "guardrailConfig": {"guardrailIdentifier": "g"}}
    sent = body(LLAMA, max_output_tokens=9, extra=extra)
    assert sent["inferenceConfig"] == {"maxTokens": 9, "topP": 1}
    assert sent["guardrailConfig"] == extra["guardrailConfig"]


def test_with_no_tool_to_call_earlier_calls_go_as_text():
    sent = body(LLAMA, ASK, looked(), message(Role.USER, "Sum up."), tool_choice="none")
    assert "toolConfig" not in sent
    assert [each["content"] for each in sent["messages"][1:]] == [
        [{"text": "[Call c1: look with {}]"}],
        [{"text": "[The result of call c1]\nSeen."}, {"text": "Sum up."}],
    ]


def test_an_attachment_that_a_result_cannot_hold_follows_it():
    pdf = FilePart("Q1_final  (2).pdf", "application/pdf", b"%PDF-1.4")
    assert len(body(CLAUDE, ASK, looked(attachments=(PNG,)))["messages"]) == 3
    assert "image" in body(LLAMA, ASK, looked(attachments=(PNG,)))["messages"][4]["content"][1]
    shown = body(CLAUDE, ASK, looked(attachments=(pdf,)))["messages"][4]["content"]
    assert shown[1]["document"]["name"] == "Q1 final 2 pdf (2-1-1)"


def test_a_run_sends_what_a_fresh_one_would_however_its_history_changed():
    answer = message(Role.ASSISTANT, "Done.", thought(LLAMA, signature=""))
    kept, first = dialect(LLAMA), LlmRequest(messages=[])
    for history in ([answer], [answer, ASK, message(Role.USER, " "), ASK], [ASK, answer]):
        sent = kept.encode(LlmRequest(messages=history, cache=first.cache)).body
        assert sent == dialect(LLAMA).encode(LlmRequest(messages=history)).body
        assert [each["role"] for each in json.loads(sent)["messages"]] == [
            "user",
            "assistant",
            "user",
        ]


def test_what_bedrock_has_refused_stays_out():
    writer, asked = dialect("anthropic.claude-opus-4-6"), ModelSettings(reasoning_effort="low")
    for refused in (frozenset(), frozenset({"cache_control", "display"})):
        sent = writer.encode(LlmRequest(messages=[ASK], settings=asked, refused=refused)).body
        assert (b"cachePoint" in sent, b"display" in sent) == (not refused, not refused)
