"""The headers that an endpoint adds to every request."""

import re
from collections.abc import Iterator

from runably_llm import Endpoint
from runably_models import ConfigurationError

_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_VALUE = re.compile(r"[ -~]*")
_SECRET_NAME = re.compile(r"auth|cookie|key|secret|token")


def endpoint_headers(endpoint: Endpoint) -> dict[str, str]:
    """In lower case, like a dialect's own, so that each replaces its namesake."""
    given = (*endpoint.provider.headers.items(), *endpoint.headers.items())
    headers = {name.lower(): value.strip() for name, value in given}
    for number, (name, value) in enumerate(headers.items(), 1):
        # It quotes neither, since a whole "name: secret" line may have been given as the name.
        if not (_NAME.fullmatch(name) and _VALUE.fullmatch(value)):
            raise ConfigurationError(
                f"Header {number} for {endpoint.provider.id} cannot be sent. Its name must be one "
                "word, and its value one line of ASCII."
            )
    return headers


def secrets(endpoint: Endpoint) -> Iterator[str]:
    """The key, and the credentials in the headers, without a scheme such as "Bearer"."""
    if endpoint.api_key:
        yield endpoint.api_key
    for name, value in endpoint_headers(endpoint).items():
        if _SECRET_NAME.search(name):
            yield from value.split()[1:] or value.split()
