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


@pytest.mark.parametrize(
    ("body", "wait"),
    [
        (error("Request was throttled. Expected available in 58 seconds."), 58),
        (error("Please wait for 1 minute and 30 seconds."), 90),
        (error("Try your request again in 2 hrs, 1 min"), 7260),
        (error("It resets in 2 days."), 172_800),
        (error("请在5秒后重试"), 5),
        (error("Slow down. Retry-After: 7"), 7),
        (error("Slow down.", retry_after=1.5), 1.5),
        (error("Slow down.", metadata={"retry_after_seconds": 9}), 9),
        (error("Try again in a moment, with 5 messages."), None),
    ],
)
def test_a_wait_is_read_however_it_is_put(body, wait):
    assert failure(body, 429).retry_after == wait


@pytest.mark.parametrize("body", [b"<h1>Bad gateway</h1>", b"[" * 100_000])
def test_a_body_that_is_not_json_is_the_message(body):
    found = classify(body, 502)
    assert (found.kind, found.message) == ("server", body.decode())


_FIELDS = st.sampled_from(["error", "message", "detail", "code", "metadata", "raw", "response"])


@pytest.mark.slow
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
        (400, "Input token length too long", "context_overflow"),
        (400, "Token limit exceeded", "context_overflow"),
        (400, "model_context_window_exceeded", "context_overflow"),
        (400, "Messages have 9 tokens, which exceeds the max limit of 8", "context_overflow"),
        (400, "Total tokens of image and text exceed max message tokens", "context_overflow"),
        (400, "The number of input tokens 9 cannot exceed the total limit 8", "context_overflow"),
        (400, "The estimate (9) exceeded this model context window limit (8)", "context_overflow"),
        (400, "Prompt has 9 tokens, but the maximum configured context size", "context_overflow"),
        (500, "Requested tokens (9) are greater than n_ctx (8)", "context_overflow"),
        (400, "输入内容过长", "context_overflow"),
        (400, "max_tokens exceeds the limit of 8192", "invalid_request"),
        (400, "The number of tools exceeds the limit of 128 tools", "invalid_request"),
        (400, "Invalid 'input[2].call_id': string too long. Maximum length 64", "invalid_request"),
        (400, "messages.1: the length of a tool's name must not exceed 64", "invalid_request"),
        (400, "messages.0.image: dimensions exceed max allowed size: 8000", "invalid_request"),
        (504, "Upstream failed: context deadline exceeded", "server"),
        (503, "The request exceeded its time: context canceled", "server"),
        (429, "Your prepayment credits are depleted.", "quota"),
        (429, "Your project has exceeded its monthly spending cap.", "quota"),
        (429, "A Trial key is limited to 1000 API calls / month.", "quota"),
        (403, "Key limit exceeded (total limit).", "quota"),
        (403, "Your account has an overdue balance.", "quota"),
        (403, "NOT_ENOUGH_BALANCE", "quota"),
        (403, "The free tier of the model has been exhausted.", "quota"),
        (403, "This API method requires billing to be enabled.", "quota"),
        (400, "You're out of extra usage.", "quota"),
        (400, "Your request exceeds the service quota for your account.", "quota"),
        (429, "Rate limit reached. Upgrade at https://example.org/billing", "rate_limit"),
        (429, "Allocated quota exceeded, please increase your quota limit.", "rate_limit"),
        (424, "The system encountered an unexpected error.", "server"),
        (400, "Tool call validation failed: unknown tool", "bad_generation"),
        (500, "error parsing tool call: raw='{'", "bad_generation"),
    ],
)
def test_a_kind_is_known_in_each_services_words(status, said, kind):
    assert classify(json.dumps({"error": {"message": said}}).encode(), status).kind == kind
