"""Providers as table rows, and the endpoint that a row and a model's name come to."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, Protocol, TypeAlias
from urllib.parse import urlsplit

from msgspec import Struct

from runably_llm._catalog import ModelInfo, Price
from runably_models import ConfigurationError, JsonObject

_VISIBLE_ASCII = re.compile(r"[!-~]*")
_SECRET_PARAMETER = re.compile(r"(?i)(key|token|secret|password|sig|signature)=")


class Quirk(StrEnum):
    """A way in which one provider departs from the plainest form of its dialect."""

    API_KEY_HEADER = "api_key_header"
    """Takes its key in the header `api-key`."""
    BEARER_KEY = "bearer_key"
    """Takes its key as a bearer token, where the dialect has a header of its own."""
    CHATGPT_PLAN = "chatgpt_plan"
    """The Responses API as "Sign in with ChatGPT" serves it."""
    CODE_ASSIST = "code_assist"
    """Gemini in Code Assist's envelope."""
    CODEX_BACKEND = "codex_backend"
    """The Responses API as ChatGPT's own backend serves it."""
    JSON_SCHEMA_OUTPUT = "json_schema_output"
    """Can hold an answer to a JSON Schema."""
    COPILOT_HEADERS = "copilot_headers"
    """Wants to be told who began the turn, and whether the request holds an image."""
    MAX_COMPLETION_TOKENS = "max_completion_tokens"
    """Takes the output limit under that name, not as `max_tokens`."""
    NINE_CHARACTER_IDS = "nine_character_ids"
    """Takes only call ids of nine letters and digits."""
    NO_FORCED_TOOL_WHILE_THINKING = "no_forced_tool_while_thinking"
    NO_IMAGES = "no_images"
    NO_STREAM_OPTIONS = "no_stream_options"
    """Refuses `stream_options`, and reports usage unasked."""
    OPENROUTER = "openrouter"
    """Takes the effort in `reasoning`, and caches for Claude only when asked to."""
    PDFS = "pdfs"
    PROMPT_CACHE_KEY = "prompt_cache_key"
    REASONING_CONTENT_REQUIRED = "reasoning_content_required"
    """Refuses a replayed reply that lacks `reasoning_content`, though it may be empty."""
    REASONING_SWITCH = "reasoning_switch"
    """Turns reasoning on and off with `reasoning.enabled`."""
    THINKING_SWITCH = "thinking_switch"
    """Turns reasoning on and off with `thinking.type`."""
    TOOL_STREAM = "tool_stream"
    """Streams a call's arguments only when asked to."""
    VERTEX = "vertex"
    """Gemini or Messages as Vertex AI serves them."""


KeyFunction: TypeAlias = Callable[[], str | Awaitable[str]]
"""Gives a key or a token, and is asked before each attempt. A plain function runs in a thread."""


class CloudCredentials(Protocol):
    """An identity at a cloud. Both methods raise `ConfigurationError` if there is none."""

    async def defaults(self) -> Mapping[str, str]:
        """The "region" or the "project" that goes with it, if any."""
        ...

    async def sign(
        self, endpoint: "Endpoint", url: str, headers: Mapping[str, str], body: bytes
    ) -> Mapping[str, str]:
        """The headers that authorise one attempt at this POST."""
        ...


class Provider(Struct, frozen=True):
    """A service that serves models. `id` is what comes before the slash in "provider/model"."""

    id: str
    dialect: str = "openai-chat"
    base_url: str | None = None
    key_variables: tuple[str, ...] = ()
    """The environment variables that may hold its key, the preferred one first."""
    key_required: bool = True
    default_model: str | None = None
    """The model to use when the user names none and this provider's key is set."""
    quirks: frozenset[Quirk] = frozenset()
    token_variables: tuple[str, ...] = ()
    """Variables that may hold a bearer token, which is preferred to a key."""
    base_url_variables: tuple[str, ...] = ()
    """Variables that may hold an address to use in place of `base_url`."""
    headers: Mapping[str, str] = {}
    """Sent with every request."""
    max_output_tokens: int | None = None
    """For a run whose own settings give none."""
    temperature: float | None = None
    """For a run whose own settings give none."""
    extra: JsonObject = {}
    """Fields for the body of every request to this provider. A run's own replace them."""
    silence_timeout: float | None = None
    """How many seconds it may go without adding to its reply."""
    deployments: Mapping[str, str] = {}
    """Which model each deployment, alias or ARN is, as in `{"prod": "gpt-5.5"}`."""
    prices: Mapping[str, Price] = {}
    """Your own, by model or deployment. They replace the catalog's."""
    cloud: Literal["aws", "azure", "gcp"] | None = None
    """Whose addresses it has, and whose usual credentials serve when there is no key."""
    region: str | None = None
    """On Bedrock and Vertex AI."""
    project: str | None = None
    """On Vertex AI."""

    def __hash__(self) -> int:
        return hash(self.id)

    def __rich_repr__(self) -> list[tuple[str, Any]]:
        """Without the headers, which may hold a secret."""
        return [(name, getattr(self, name)) for name in self.__struct_fields__ if name != "headers"]

    def __repr__(self) -> str:
        return f"Provider({', '.join(f'{name}={value!r}' for name, value in self.__rich_repr__())})"


# Not a Struct, whose every field shows in a pretty-printer such as rich's.
@dataclass(frozen=True)
class Endpoint:
    """Where one model is reached. Raises `ConfigurationError` for an unusable URL or key."""

    provider: Provider
    model: str
    base_url: str
    api_key: str | None = field(default=None, repr=False)
    info: ModelInfo | None = None
    headers: Mapping[str, str] = field(default_factory=dict[str, str], repr=False)
    """Sent with every request, over the dialect's own."""
    project: str | None = None
    """The cloud project that a sign-in is billed to."""
    key_function: KeyFunction | None = field(default=None, repr=False)
    """In place of `api_key`."""
    credentials: CloudCredentials | None = field(default=None, repr=False)
    """In place of any key."""
    deployment: str | None = None
    """What the service calls the model, where that is not `model`."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "base_url", _trimmed(self.base_url))
        object.__setattr__(self, "api_key", _trimmed(self.api_key or "") or None)
        # These messages quote neither value, since either may hold a secret.
        if problem := _url_problem(self.base_url):
            raise ConfigurationError(f"The base URL for {self.provider.id} {problem}.")
        if not _VISIBLE_ASCII.fullmatch(self.api_key or ""):
            raise ConfigurationError(
                f"The key for {self.provider.id} holds a space, a line break or a character "
                "that is not ASCII. Copy it again, with nothing around it."
            )

    @property
    def wire_model(self) -> str:
        """The name to ask for. What a model takes goes by `model`."""
        return self.deployment or self.model

    def url(self, path: str) -> str:
        """The address of `path`, which starts with a slash and may have a query of its own."""
        base, _, query = self.base_url.partition("?")
        url = base.rstrip("/").removesuffix(path) + path
        return f"{url}{'&' if '?' in path else '?'}{query}" if query else url


def _trimmed(text: str) -> str:
    return text.removeprefix("\ufeff").strip()


def _url_problem(url: str) -> str | None:
    malformed = "is malformed. Write it in full, as in 'http://localhost:8080/v1'"
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna")
        reachable = parts.scheme in ("http", "https") and host and parts.port != 0
    except ValueError:
        return malformed
    if "@" in parts.netloc or _SECRET_PARAMETER.search(parts.query):
        return (
            "holds credentials, which would be stored with the conversation. "
            "Take them out, and give the key as `api_key` or in the provider's variable"
        )
    if not reachable or not url.isprintable() or " " in url or "#" in url:
        return malformed
    return None
