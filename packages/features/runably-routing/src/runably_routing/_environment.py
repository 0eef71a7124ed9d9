"""What the environment's variables say about a provider."""

from collections.abc import Iterable, Mapping

from runably_llm import Provider

_OLLAMA_PORT = 11434


def first_set(environ: Mapping[str, str], names: Iterable[str]) -> str | None:
    """A blank variable counts as unset."""
    return next(filter(None, (environ.get(name, "").strip() for name in names)), None)


def base_url_in(environ: Mapping[str, str], row: Provider) -> str | None:
    given = first_set(environ, row.base_url_variables)
    return _ollama_url(given) if given and "OLLAMA_HOST" in row.base_url_variables else given


def _ollama_url(given: str) -> str:
    """The same variable tells the server where to listen, so it may be "0.0.0.0" or ":11434"."""
    scheme, _, rest = given.strip("\"'").rpartition("://")
    address, _, path = rest.partition("/")
    if address.count(":") > 1 and not address.startswith("["):
        address = f"[{address}]"
    host, colon, port = address.rpartition(":")
    if not colon or port.endswith("]"):
        host, port = address, "" if scheme else str(_OLLAMA_PORT)
    host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(host, host)
    url = f"{scheme or 'http'}://{host}{port and ':'}{port}/{path}"
    return f"{url.rstrip('/').removesuffix('/v1')}/v1"
