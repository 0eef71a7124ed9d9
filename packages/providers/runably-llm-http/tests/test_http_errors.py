import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runably_llm_http import classify
from runably_llm_http._sse import SseParser


def error(message="", **fields):
    return {"error": {"message": message, **fields}}


def failure(body, status):
    return classify(json.dumps(body).encode(), status)


def gemini_quota(quota_id):
    details = [{"violations": [{"quotaId": quota_id}]}, {"retryDelay": "48s"}]
    return error("You exceeded your current quota", status="RESOURCE_EXHAUSTED", details=details)


@pytest.mark.parametrize(
    "wording",
    [
        "prompt is too long: 9 tokens > 8 maximum",
        "The input token count (9) exceeds the maximum number of tokens allowed (8).",
        "This model's maximum context length is 8 tokens.",
        "prompt too long; exceeded max context length",
        "This model's maximum prompt length is 8",
        "Please reduce the length of the messages or completion.",
        "The input (9 tokens) is longer than the model's context length (8 tokens).",
        "prompt token count of 9 exceeds the limit of 8",
        "The number of tokens to keep is greater than the context length",
        "Prompt exceeds max length",
        "The total length of all messages is too long.",
    ],
)
def test_an_overflow_is_known_by_its_wording(wording):
    assert failure(error(wording), 400).kind == "context_overflow"


@pytest.mark.parametrize(
    ("status", "body", "kind", "retry"),
    [
        (400, error(code="context_length_exceeded"), "context_overflow", False),
        (500, error(type="exceed_context_size_error"), "context_overflow", False),
        (400, {"message": "no", "error_type": "TOO_MANY_TOKENS"}, "context_overflow", False),
        (413, "Payload Too Large", "context_overflow", False),
        (413, error("too large on tokens per minute (TPM)"), "rate_limit", False),
        (429, error("Too many tokens, please wait"), "rate_limit", True),
        (429, gemini_quota("RequestsPerMinute"), "rate_limit", True),
        (429, gemini_quota("RequestsPerDayPerProject"), "quota", False),
        (429, error("Rate limit reached on tokens per day (TPD)"), "quota", False),
        (429, error(code="insufficient_quota"), "quota", False),
        (429, error(type="usage_limit_reached"), "quota", False),
        (429, error(details={"error_code": "enforced_spend_limit_reached"}), "quota", False),
        (400, error("Your credit balance is too low"), "quota", False),
        (402, {}, "quota", False),
        (401, {"detail": "no"}, "auth", False),
        (403, {}, "auth", False),
        (400, [error(details=[{"reason": "API_KEY_INVALID"}])], "auth", False),
        (400, {"code": "invalid-argument", "error": "Incorrect API key provided."}, "auth", False),
        (404, {}, "model_not_found", False),
        (400, {"message": "Invalid model: big"}, "model_not_found", False),
        (400, error("Model Not Exist"), "model_not_found", False),
        (400, error(code="tool_use_failed"), "bad_generation", True),
        (408, {}, "invalid_request", True),
        (409, {}, "invalid_request", True),
        (422, {}, "invalid_request", False),
        (503, error("model not found on this replica"), "server", True),
        (500, error("image input is not supported"), "server", True),
        (529, error(type="overloaded_error"), "server", True),
        (None, error(type="overloaded_error"), "server", True),
        (None, error(type="rate_limit_error"), "rate_limit", True),
        (None, error(type="authentication_error"), "auth", False),
        (None, error(type="invalid_request_error"), "invalid_request", False),
        (None, {"response": error(code="image_too_large")}, "invalid_request", False),
        (None, {"response": error(code="bio_policy")}, "invalid_request", False),
        (None, error(code="subscription_sharing_usage_limit_exceeded"), "quota", False),
        (None, error(code="subscription_sharing_user_not_eligible"), "auth", False),
        (None, error(code="subscription_sharing_unsupported_capability"), "invalid_request", False),
        (None, error(code=429), "rate_limit", True),
        (None, error(code=499, status="CANCELLED"), "server", True),
        (None, {"response": error(code="insufficient_quota")}, "quota", False),
        (None, {"error": "Unexpected endpoint or method."}, "model_not_found", False),
        (None, {"error": "the worker died"}, "server", True),
    ],
)
def test_kinds(status, body, kind, retry):
    found = failure(body, status)
    assert (found.kind, found.retry) == (kind, retry)


def test_words_quoted_from_the_conversation_do_not_decide_the_kind():
    body = error("no", code="tool_use_failed", failed_generation="prompt is too long")
    assert failure(body, 400).kind == "bad_generation"
    fault = {"loc": ["body", "n"], "msg": "Not allowed", "input": "invalid api key"}
    for body in ({"detail": [fault]}, {"message": {"detail": [fault]}}):
        found = failure(body, 422)
        assert (found.kind, found.message) == ("invalid_request", "['body', 'n']: Not allowed.")


def test_a_router_passes_on_the_real_cause():
    found = failure(error("Provider returned error", metadata={"raw": "prompt is too long"}), 400)
    assert found.kind == "context_overflow"
    assert found.message == "Provider returned error prompt is too long"


def test_a_delay_in_the_body_is_read():
    assert failure(gemini_quota("RequestsPerMinute"), 429).retry_after == 48


@pytest.mark.parametrize("body", [b"<h1>Bad gateway</h1>", b"[" * 100_000])
def test_a_body_that_is_not_json_is_the_message(body):
    found = classify(body, 502)
    assert (found.kind, found.message) == ("server", body.decode())


_FIELDS = st.sampled_from(["error", "message", "detail", "code", "metadata", "raw", "response"])


@given(
    st.recursive(
        st.none() | st.integers() | st.text(max_size=5),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_FIELDS, inner, max_size=3),
    )
)
def test_a_body_of_any_shape_is_classified(body):
    assert failure(body, 503).kind == "server"


def test_the_recorded_failures_of_every_dialect(shared):
    recordings = [json.loads(path.read_bytes()) for path in shared.glob("wire/recordings/*/*.json")]
    failures = [recording for recording in recordings if "error" in recording["expect"]]
    assert len({recording["dialect"] for recording in failures}) == 5
    for recording in failures:
        status, body = recording["response"]["status"], recording["response"]["body"].encode()
        if status == 200:
            parser = SseParser()
            events = [data for _, data in parser.feed(body + b"\n\n") if data != b"[DONE]"]
            status, body = None, bytes(parser.stray) or events[-1]
        assert classify(body, status).kind == recording["expect"]["error"], body


@pytest.mark.parametrize(
    ("status", "said", "kind"),
    [
        (500, "Context size has been exceeded.", "context_overflow"),
        (400, "The model's context length is only 4096 tokens.", "context_overflow"),
        (400, "Range of input length should be [1, 30720]", "context_overflow"),
        (400, "Prompt contains 9 tokens, too large for model with 8 at most", "context_overflow"),
        (400, "The input token count (9) exceeds the maximum (8).", "context_overflow"),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 4097.", "context_overflow"),
        (400, "Prompt 超长", "context_overflow"),
        (429, "余额不足", "quota"),
        (400, "Access denied: Arrearage", "quota"),
        (403, "Your team has used all available credits.", "quota"),
        (400, "Budget has been exceeded! Current cost: 11, Max budget: 10", "quota"),
        (429, "Input tokens exceed the rate limit for this minute.", "rate_limit"),
        (500, "error parsing tool call: raw='{'", "bad_generation"),
    ],
)
def test_a_kind_is_known_in_each_services_words(status, said, kind):
    assert classify(json.dumps({"error": {"message": said}}).encode(), status).kind == kind
