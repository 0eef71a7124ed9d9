"""Tools that the provider runs, and what comes of them.

The calls, results and sources here are for people. What the model needs back is `Opaque` data.
"""

from typing import Literal

from msgspec import Struct

from runably_models._json import JsonObject


class ProviderToolSpec(Struct, frozen=True):
    """A tool that the provider is asked to run for its model."""

    name: Literal["web_search", "web_fetch", "code_execution"]
    allowed_domains: tuple[str, ...] = ()
    """Empty for any."""


class ProviderCall(Struct, frozen=True, tag="provider_call"):
    """A call that the provider runs itself. Its result may come in the next reply."""

    call_id: str
    tool: str
    arguments: JsonObject


class ProviderResult(Struct, frozen=True, tag="provider_result", omit_defaults=True):
    """What came of a call that the provider ran, such as the pages found or the code's output."""

    call_id: str
    text: str
    failed: bool = False


class Source(Struct, frozen=True, tag="source"):
    """A page that a reply cites. Its title may be empty."""

    url: str
    title: str = ""
