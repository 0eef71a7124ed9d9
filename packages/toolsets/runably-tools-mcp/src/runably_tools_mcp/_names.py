"""The names that the model knows tools by."""

import hashlib
import json

from runably_models import lazy_regex

_MAX_LENGTH = 64
_DIGEST_LENGTH = 10
_STEM_LENGTH = _MAX_LENGTH - _DIGEST_LENGTH - 1
_ILLEGAL = lazy_regex(r"[^A-Za-z0-9_-]")
_PLAIN_SERVER = lazy_regex(r"[A-Za-z0-9-]+(?:_[A-Za-z0-9-]+)*")
_DIGEST = lazy_regex(rf"_[0-9a-f]{{{_DIGEST_LENGTH}}}\Z")


def tool_name(server: str, tool: str) -> str:
    """It depends on nothing else, so no other server's coming or going can change it.

    A name that could be read two ways, or be mistaken for one with a digest, gets a digest too.
    """
    name = f"mcp__{server}__{tool}"
    legal = tool and len(name) <= _MAX_LENGTH and not _ILLEGAL.search(name)
    if legal and _PLAIN_SERVER.fullmatch(server) and not _DIGEST.search(name):
        return name
    digest = hashlib.sha256(json.dumps([server, tool]).encode()).hexdigest()
    return f"{_stem(name)}_{digest[:_DIGEST_LENGTH]}"


def name_prefix(server: str) -> str:
    """What the names of all a server's tools begin with."""
    return _stem(f"mcp__{server}__")


def _stem(name: str) -> str:
    return _ILLEGAL.sub("_", name[:_STEM_LENGTH])
