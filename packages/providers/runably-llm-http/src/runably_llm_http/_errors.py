"""Reads any provider's report of a failure, and says what kind it is."""

import json
import re
from collections.abc import Iterator
from typing import Any, cast

from runably_llm_http import _wording as wording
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


# An error inside a stream has no HTTP status, so its label stands in for one.
_STATUS_BY_LABEL = (
    (wording.RATE_LIMIT, 429),
    (r"authentication_error|permission_error|invalid_user|not_eligible", 401),
    (r"not_found_error|unexpected endpoint", 404),
    (r"request_too_large", 413),
    (r"invalid_(request|prompt|argument)|unsupported_|image_|_image|_policy|data_residency", 400),
)
_UNLABELLED = 0
_MODEL_FAILED = 424  # On Bedrock.
_CANCELLED = 499


def classify(body: bytes, status: int | None = None) -> ProviderError:
    """The failure that an error body, or with no `status` an event in a stream, reports."""
    error = _error_object(body)
    message = " ".join(dict.fromkeys(_explanations(error))) or body.decode(errors="replace")
    # Other fields may quote the conversation, whose words must not decide the kind.
    labels = [error.get(name) for name in ("type", "code", "status", "error_type", "details")]
    labels += [_waits(error), _waits(_object(error.get("metadata")))]
    evidence = f"{message[:_SEARCHED_CHARACTERS]} {str(labels)[:_SEARCHED_CHARACTERS]}".lower()
    code = status or _status_in(error, evidence)
    kind = _kind(code, evidence)
    passing = kind in (ErrorKind.SERVER, ErrorKind.BAD_GENERATION)
    retry = passing or (code in (408, 409, 429) and kind is not ErrorKind.QUOTA)
    failure = ProviderError(kind, message, status=status, retry=retry)
    failure.retry_after, failure.field = wording.wait_in(evidence), str(error.get("param") or "")
    return failure


def _kind(status: int, evidence: str) -> ErrorKind:
    def says(pattern: str) -> bool:
        return re.search(pattern, evidence) is not None

    throttled = status == 429 or (status == 413 and says(wording.RATE_LIMIT))
    if not throttled and (status == 413 or wording.says_overflow(evidence)):
        return ErrorKind.CONTEXT_OVERFLOW
    if status == 402 or says(wording.QUOTA) or (throttled and says(wording.DAILY)):
        return ErrorKind.QUOTA
    if throttled:
        return ErrorKind.RATE_LIMIT
    if status == 400 and says(wording.FILTERED):
        return ErrorKind.REFUSAL
    if says(wording.BAD_GENERATION):
        return ErrorKind.BAD_GENERATION
    if status >= _CANCELLED or status == _MODEL_FAILED:
        return ErrorKind.SERVER
    if status in (401, 403, 498) or says(wording.BAD_KEY):
        return ErrorKind.AUTH
    if status == 404 or says(wording.UNKNOWN_MODEL):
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


def _waits(fields: JsonObject) -> JsonObject:
    return {name: value for name, value in fields.items() if name.startswith("retry")}


def _status_in(error: JsonObject, evidence: str) -> int:
    for name in ("status_code", "code", "status"):
        if re.fullmatch(r"[45]\d\d", code := str(error.get(name))):
            return int(code)
    codes = (code for label, code in _STATUS_BY_LABEL if re.search(label, evidence))
    return next(codes, _UNLABELLED)


def _object(value: Any) -> JsonObject:
    return cast("JsonObject", value) if isinstance(value, dict) else {}
