"""A failure as people read it: who failed, in their own words, and what to do. Never the key."""

import re
from functools import reduce
from urllib.parse import quote, urlsplit

from runably_llm import Endpoint
from runably_llm_http._errors import ProviderError
from runably_llm_http._headers import secrets
from runably_llm_http._json import whole_text
from runably_llm_http._retry import MAX_RETRY_DELAY
from runably_models import ErrorInfo, ErrorKind

_MAX_MESSAGE_CHARACTERS = 2000
_SHORTEST_REAL_KEY = 8
_PROXY_STATUSES = (407, 502, 503, 504)


def report(failure: ProviderError, endpoint: Endpoint) -> ErrorInfo:
    said = reduce(_without_key, secrets(endpoint), whole_text(failure.message))
    said = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", said).strip() or "It gave no reason."
    if len(said) > _MAX_MESSAGE_CHARACTERS:
        said = f"{said[:_MAX_MESSAGE_CHARACTERS]} [cut: {len(said):,} characters in all]"
    who = f"{endpoint.provider.id} at {urlsplit(endpoint.base_url).netloc}"
    if failure.proxy:
        who += f", by way of the proxy at {failure.proxy},"
    what = f"answered HTTP {failure.status}" if failure.status else "failed"
    advice = _advice(failure, endpoint)
    return ErrorInfo(failure.kind, f"{who} {what}: {said}" + (f" ({advice})" if advice else ""))


def _without_key(text: str, key: str) -> str:
    pattern = "|".join(map(re.escape, (key, quote(key, safe=""), key.replace("/", "\\/"))))
    if len(key) < _SHORTEST_REAL_KEY:  # A stand-in such as "x" is also a part of many words.
        pattern = rf"(?<!\w)(?:{pattern})(?!\w)"
    return re.sub(pattern, "[key]", text)


def _advice(failure: ProviderError, endpoint: Endpoint) -> str | None:
    if failure.kind is ErrorKind.AUTH:
        if endpoint.key_function or endpoint.credentials:
            return "Check the credentials, and what they are allowed to do."
        variables = (*endpoint.provider.key_variables, *endpoint.provider.token_variables)
        sources = ", ".join((*variables, "`api_key`")) + " or `runably login`"
        return f"Check the key in {sources}." if endpoint.api_key else f"Give a key in {sources}."
    if failure.kind is ErrorKind.MODEL_NOT_FOUND:
        return f"Check the model's name, {endpoint.wire_model!r}, and the base URL."
    if (failure.retry_after or 0) > MAX_RETRY_DELAY:
        return f"It asks for a wait of {failure.retry_after:,.0f} seconds, so try again later."
    if failure.proxy and (failure.kind is ErrorKind.NETWORK or failure.status in _PROXY_STATUSES):
        return "To connect directly, list the host in NO_PROXY."
    return None
