"""Reads any provider's report of a failure, and says what kind it is."""

import json
import re
from collections.abc import Iterator
from typing import Any, cast

from runably_models import ErrorKind, JsonObject, RunablyError

MAX_ERROR_BYTES = 1024 * 1024
_SEARCHED_CHARACTERS = 10_000


class ProviderError(RunablyError):
    """One attempt failed. The client retries it, or turns it into an `Error` event."""

    def __init__(
        self, kind: ErrorKind, message: str, *, status: int | None = None, retry: bool | None = None
    ) -> None:
        # The message stays out of `args`, and so out of any repr: it may echo the key.
        super().__init__(kind)
        self.kind = kind
        self.message = message
        self.status = status
        self.retry = kind.retryable if retry is None else retry
        self.retry_after: float | None = None
        self.field = ""
        """The field of the request that the provider blames, if it says so apart."""
        self.proxy: str | None = None


# These are searched for in lower-case text.
_RATE_LIMIT = r"rate.?limit|too many requests|per.?minute|resource_exhausted"
_OVERFLOW = (
    r"(prompt|input|messages) (is |are )?too long|context.length.exceeded"
    r"|exceeds the maximum number of tokens"
    r"|maximum (context|prompt) length|too.many.tokens|exceed_context_size_error"
    r"|reduce the length of the messages|than the (model's )?context length"
    r"|exceeds the limit of(?! [\d.,]+ ?([kmg]i?b|bytes|images|pages|pixels))"
    r"|prompt exceeds max length"
    r"|exceeds? (the )?(model's |available )?context (window|size|limit)"
    r"|model_max_prompt_tokens_exceeded|prefill memory guard"
    r"|context (size|window|length|limit) (has been |was |is )?(exceed|only|of only)"
    r"|context( the)? overflow|reached context length|exceeded model token limit"
    r"|range of input length|maximum (allowed )?(input|model) length|input token count.{0,20}exceed"
    r"|inputs`? tokens.{0,40}must|must have less than \d+ tokens|too large for model with"
    r"|(input|prompt) (tokens|length) exceeds?|超长|超过.{0,12}(长度|上下文)"
)
# Never "exceeded your current quota": Gemini says that of a limit that passes within the minute.
_QUOTA = (
    r"insufficient.(quota|balance|credits)|spend(ing)?.limit|usage.limit|credit balance"
    r"|billing_error|billing.hard.limit|arrearage|exceeded_current_quota|out of credits"
    r"|(used all|run out of|no) (available |your )?credits|credit limit|(balance|credits) (is|are) "
    r"(insufficient|not enough|exhausted)|budget.(has been )?exceeded|(month|week)ly limit"
    r"|余额不足|欠费|使用上限|套餐已到期|额度(不足|已用)"
)
_DAILY = r"per.?day"
_BAD_KEY = r"api.key.(is )?(invalid|not valid|expired)|(incorrect|invalid).(x-)?api.key"
_UNKNOWN_MODEL = (
    r"model.not.(found|exist|supported)|(unknown|invalid) model\b|supported api model names"
    r"|model \S+ (does not exist|(is |was )?not found)|not a valid model"
    r"|model identifier is invalid"
)
_FILTERED = r"'content_filter'|content management policy"
_BAD_GENERATION = (
    r"tool_use_failed|invalid_tool_generation|(json_validate|output_parse)_failed"
    r"|error parsing tool call|invalid sequence as part of tooluse"
)
_WAIT = re.compile(
    r"(?:(?:try again|retry|retrying|resets?) (?:in|after)|wait|'retrydelay':) '?(?:about |~)?"
    r"((?:\d+(?:\.\d+)? ?"
    r"(?:ms|millisecond|h(?:our)?|m(?:in(?:ute)?)?|s(?:ec(?:ond)?)?)s?(?![a-z]) ?)+)"
)
_SECONDS = {"ms": 0.001, "mil": 0.001, "h": 3600, "m": 60, "s": 1}

# An error inside a stream has no HTTP status, so its label stands in for one.
_STATUS_BY_LABEL = (
    (_RATE_LIMIT, 429),
    (r"authentication_error|permission_error|invalid_user|not_eligible", 401),
    (r"not_found_error|unexpected endpoint", 404),
    (r"request_too_large", 413),
    (r"invalid_(request|prompt|argument)|unsupported_|image_|_image|_policy|data_residency", 400),
)
_UNLABELLED = 0
_CANCELLED = 499


def classify(body: bytes, status: int | None = None) -> ProviderError:
    """The failure that an error body, or with no `status` an event in a stream, reports."""
    error = _error_object(body)
    message = " ".join(dict.fromkeys(_explanations(error))) or body.decode(errors="replace")
    # Other fields may quote the conversation, whose words must not decide the kind.
    labels = [error.get(name) for name in ("type", "code", "status", "error_type", "details")]
    evidence = f"{message[:_SEARCHED_CHARACTERS]} {str(labels)[:_SEARCHED_CHARACTERS]}".lower()
    code = status or _status_in(error, evidence)
    kind = _kind(code, evidence)
    passing = kind in (ErrorKind.SERVER, ErrorKind.BAD_GENERATION)
    retry = passing or (code in (408, 409, 429) and kind is not ErrorKind.QUOTA)
    failure = ProviderError(kind, message, status=status, retry=retry)
    failure.retry_after, failure.field = _wait_in(evidence), str(error.get("param") or "")
    return failure


def _wait_in(evidence: str) -> float | None:
    """The longest wait that the text names, as in "try again in 1m2.5s"."""
    waits = (re.findall(r"([\d.]+) ?(ms|mil|h|m|s)", wait) for wait in _WAIT.findall(evidence))
    return max((sum(float(n) * _SECONDS[unit] for n, unit in wait) for wait in waits), default=None)


def _kind(status: int, evidence: str) -> ErrorKind:
    def says(pattern: str) -> bool:
        return re.search(pattern, evidence) is not None

    throttled = status == 429 or (status == 413 and says(_RATE_LIMIT))
    if not throttled and (status == 413 or (says(_OVERFLOW) and not says(_RATE_LIMIT))):
        return ErrorKind.CONTEXT_OVERFLOW
    if status == 402 or says(_QUOTA) or (throttled and says(_DAILY)):
        return ErrorKind.QUOTA
    if throttled:
        return ErrorKind.RATE_LIMIT
    if status == 400 and says(_FILTERED):
        return ErrorKind.REFUSAL
    if says(_BAD_GENERATION):
        return ErrorKind.BAD_GENERATION
    if status >= _CANCELLED:
        return ErrorKind.SERVER
    if status in (401, 403, 498) or says(_BAD_KEY):
        return ErrorKind.AUTH
    if status == 404 or says(_UNKNOWN_MODEL):
        return ErrorKind.MODEL_NOT_FOUND
    return ErrorKind.SERVER if status == _UNLABELLED else ErrorKind.INVALID_REQUEST


def _error_object(body: bytes) -> JsonObject:
    """The innermost object of any provider's error shape. Empty if the body is not JSON."""
    try:
        value: Any = json.loads(body.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return {}
    error = _object(cast("list[Any]", value)[0] if value and isinstance(value, list) else value)
    for wrapper in ("response", "delta", "detail", "error"):
        error = _object(error.get(wrapper)) or error
    return error


def _explanations(error: JsonObject) -> Iterator[str]:
    upstream = _object(error.get("metadata")).get("raw")  # A router keeps the real cause here.
    for value in (error.get("message"), error.get("error"), error.get("detail"), upstream):
        if isinstance(value, str):
            yield value
    # A validator's list of faults. Mistral puts it inside `message`.
    faults = (_object(error.get("message")) or error).get("detail")
    if isinstance(faults, list):
        for fault in map(_object, cast("list[Any]", faults)):
            yield f"{fault.get('loc')}: {fault.get('msg')}."


def _status_in(error: JsonObject, evidence: str) -> int:
    for name in ("status_code", "code", "status"):
        if re.fullmatch(r"[45]\d\d", code := str(error.get(name))):
            return int(code)
    codes = (code for label, code in _STATUS_BY_LABEL if re.search(label, evidence))
    return next(codes, _UNLABELLED)


def _object(value: Any) -> JsonObject:
    return cast("JsonObject", value) if isinstance(value, dict) else {}
