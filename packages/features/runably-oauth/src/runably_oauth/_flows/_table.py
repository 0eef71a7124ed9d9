"""Which flow serves which provider, and which sign-in."""

from runably_oauth._credential import SignIn, Subscription
from runably_oauth._flows import _chatgpt, _claude, _code_assist, _copilot
from runably_oauth._flows._vendors import Vendors

FLOWS = {
    "anthropic": _claude.sign_in,
    "github-copilot": _copilot.sign_in,
    "google": _code_assist.sign_in,
    "openai": _chatgpt.sign_in,
}


async def refresh(stale: SignIn, vendors: Vendors) -> SignIn:
    match stale.subscription:
        case Subscription.CHATGPT | Subscription.CODEX:
            return await _chatgpt.token_endpoint(stale.subscription, vendors).refresh(stale)
        case Subscription.CLAUDE:
            return await _claude.token_endpoint(vendors).refresh(stale)
        case Subscription.CODE_ASSIST:
            return await _code_assist.token_endpoint(vendors).refresh(stale)
        case Subscription.COPILOT:
            return await _copilot.refresh(stale, vendors)
