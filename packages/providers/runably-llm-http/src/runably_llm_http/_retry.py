"""Whether a failed request goes out again, and when."""

import random
from collections.abc import Mapping
from datetime import UTC

from runably_llm_http._errors import ProviderError
from runably_models import ErrorKind

MAX_RETRY_DELAY = 120.0
"""A provider that asks for a longer wait, in seconds, is not waited for."""
_BACKOFF = (1, 2, 4, 8, 16, 30)


def obey_headers(failure: ProviderError, headers: Mapping[str, str], now: float) -> None:
    """Let what the response's headers say about retrying override what its body implied."""
    advice = headers.get("x-should-retry", "").lower()
    if advice in ("true", "false") and failure.kind is not ErrorKind.QUOTA:
        failure.retry = advice == "true"
    after = headers.get("retry-after", "")
    if (milliseconds := _number(headers.get("retry-after-ms", ""))) is not None:
        failure.retry_after = milliseconds / 1000
    elif (seconds := _number(after)) is not None:
        failure.retry_after = seconds
    elif (moment := _moment(after)) is not None:
        failure.retry_after = max(0.0, moment - now)


def retry_delay(failure: ProviderError, attempt: int) -> float | None:
    """Seconds to wait after that attempt, counted from 1, or None to give up."""
    if not failure.retry:
        return None
    if failure.retry_after is not None:
        return failure.retry_after if failure.retry_after <= MAX_RETRY_DELAY else None
    return _BACKOFF[min(attempt, len(_BACKOFF)) - 1] * random.uniform(0.5, 1)


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if number >= 0 else None


def _moment(text: str) -> float | None:
    from email.utils import parsedate_to_datetime

    try:
        moment = parsedate_to_datetime(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
