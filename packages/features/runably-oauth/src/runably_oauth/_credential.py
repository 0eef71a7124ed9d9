"""What a store holds: API keys and sign-ins, each under a name."""

from enum import StrEnum
from typing import TypeAlias

from msgspec import Struct


class Secret:
    """Text that no repr, pretty-printer or JSON encoder shows. Only `reveal` gives it."""

    __slots__ = ("_text",)

    def __init__(self, text: str) -> None:
        self._text = text

    def reveal(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return "Secret(...)"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Secret) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)


class Subscription(StrEnum):
    """What a sign-in is to. It decides how the token is renewed, and where it may be sent."""

    CHATGPT = "chatgpt"
    """By "Sign in with ChatGPT", on the public Responses API."""
    CLAUDE = "claude"
    CODE_ASSIST = "code_assist"
    CODEX = "codex"
    """A ChatGPT plan on ChatGPT's own backend."""
    COPILOT = "copilot"


_PROVIDERS = {
    Subscription.CHATGPT: "openai",
    Subscription.CLAUDE: "anthropic",
    Subscription.CODE_ASSIST: "google",
    Subscription.CODEX: "openai",
    Subscription.COPILOT: "github-copilot",
}


class ApiKey(Struct, frozen=True, kw_only=True, tag="api_key"):
    """A provider's key, stored under a name."""

    name: str
    provider: str
    key: Secret


class SignIn(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="sign_in"):
    """The tokens of a subscription, stored under a name."""

    name: str
    id: str
    """Random, and kept through every refresh and every new sign-in under the same name."""
    subscription: Subscription
    client_id: str
    client_secret: Secret | None = None
    access_token: Secret
    refresh_token: Secret | None = None
    """For Copilot this is the GitHub token, which buys access tokens and never changes."""
    expires_at: float | None = None
    """In seconds since the Unix epoch. None if the vendor did not say."""
    account_id: str | None = None
    project: str | None = None

    @property
    def provider(self) -> str:
        return _PROVIDERS[self.subscription]

    def is_expired(self, at: float) -> bool:
        return self.expires_at is not None and self.expires_at <= at


Credential: TypeAlias = ApiKey | SignIn
"""What is stored for a provider: a key, or a sign-in."""
