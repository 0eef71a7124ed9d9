"""Where a sign-in's model requests go, and in which envelope."""

import re

from msgspec.structs import replace

from runably_llm import Endpoint, Provider, Quirk
from runably_oauth._credential import SignIn, Subscription
from runably_oauth._endpoints import OAuthEndpoints
from runably_oauth._ids import RequestIds

CLAUDE_HEADERS = {"anthropic-beta": "oauth-2025-04-20"}
COPILOT_HEADERS = {"editor-version": "Runably/1"}

_USUAL_HOSTS = {
    "anthropic": "api.anthropic.com",
    "github-copilot": "api.githubcopilot.com",
    "google": "generativelanguage.googleapis.com",
    "openai": "api.openai.com",
}


def is_usual_address(provider: str, url: str) -> bool:
    """Whether `url` is the provider's own API, and not a proxy or another service."""
    return f"{url.strip().lower()}/".startswith(f"https://{_USUAL_HOSTS[provider]}/")


def subscription_endpoint(
    sign_in: SignIn, row: Provider, model: str, origins: OAuthEndpoints
) -> Endpoint:
    """The address comes from the subscription alone, whatever `row` says."""
    token, ids = sign_in.access_token.reveal(), RequestIds.derive(sign_in.id)

    def at(url: str, dialect: str, quirk: Quirk, headers: dict[str, str]) -> Endpoint:
        derived = replace(
            row,
            dialect=dialect,
            base_url=url,
            key_variables=(),
            token_variables=(),
            quirks=row.quirks | {quirk},
        )
        return Endpoint(derived, model, url, token, headers=headers, project=sign_in.project)

    match sign_in.subscription:
        case Subscription.CHATGPT:
            return at(f"{origins.openai_api}/v1", "openai-responses", Quirk.CHATGPT_PLAN, {})
        case Subscription.CLAUDE:
            headers = dict(CLAUDE_HEADERS)
            return at(origins.anthropic_api, "anthropic-messages", Quirk.BEARER_KEY, headers)
        case Subscription.CODE_ASSIST:
            return at(origins.code_assist, "gemini", Quirk.CODE_ASSIST, {})
        case Subscription.CODEX:
            headers = {
                "chatgpt-account-id": sign_in.account_id or "",
                "originator": "runably",
                "session_id": ids.session,
            }
            url = f"{origins.chatgpt}/backend-api/codex"
            return at(url, "openai-responses", Quirk.CODEX_BACKEND, headers)
        case Subscription.COPILOT:
            headers = COPILOT_HEADERS | {
                "editor-device-id": ids.device,
                "x-client-machine-id": ids.machine,
                "x-client-session-id": ids.session,
            }
            url = _copilot_origin(token) or origins.copilot_api
            return at(url, _copilot_dialect(model), Quirk.COPILOT_HEADERS, headers)


def _copilot_origin(token: str) -> str | None:
    """The token names its plan's host. One that is not Copilot's is ignored."""
    named = re.search(r"(?:^|;)proxy-ep=proxy\.((?:[a-z0-9-]+\.)*githubcopilot\.com)(?:;|$)", token)
    return f"https://api.{named[1]}" if named else None


def _copilot_dialect(model: str) -> str:
    """Copilot serves GPT-5 and later over Responses, the Codex models over nothing else."""
    newer = re.match(r"gpt-(?!5-mini)([5-9]|\d\d)", model.lower())
    return "openai-responses" if newer else "openai-chat"
