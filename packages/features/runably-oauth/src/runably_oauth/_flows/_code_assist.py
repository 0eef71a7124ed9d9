"""Gemini Code Assist: Google's sign-in, and then the cloud project that requests are billed to."""

import os

from msgspec import Struct, field
from msgspec.structs import replace

from runably_models import JsonObject, sleep
from runably_oauth._credential import Secret, SignIn, Subscription
from runably_oauth._errors import SignInError
from runably_oauth._flows._listener import listen
from runably_oauth._flows._oauth import Attempt, Authorization, TokenEndpoint
from runably_oauth._flows._vendors import Vendors, Word, quotable

_SCOPE = " ".join(
    f"https://www.googleapis.com/auth/{name}"
    for name in ("cloud-platform", "userinfo.email", "userinfo.profile")
)
_CLIENT = {"ideType": "IDE_UNSPECIFIED", "platform": "PLATFORM_UNSPECIFIED", "pluginType": "GEMINI"}
_POLL_SECONDS = 5.0


class _Tier(Struct, rename="camel"):
    id: str = ""
    is_default: bool = False
    reason_message: str = ""


class _Standing(Struct, rename="camel"):
    current_tier: _Tier | None = None
    allowed_tiers: tuple[_Tier, ...] = ()
    ineligible_tiers: tuple[_Tier, ...] = ()
    cloudaicompanion_project: Word | None = None


class _Project(Struct):
    id: Word | None = None


class _Onboarded(Struct, rename="camel"):
    cloudaicompanion_project: _Project = field(default_factory=_Project)


class _Operation(Struct):
    done: bool = False
    response: _Onboarded = field(default_factory=_Onboarded)


def token_endpoint(vendors: Vendors) -> TokenEndpoint:
    return TokenEndpoint(vendors, f"{vendors.endpoints.google_oauth}/token")


async def sign_in(attempt: Attempt, vendors: Vendors) -> SignIn:
    async with listen("/oauth2callback") as listener:
        authorization = Authorization(listener.url(), listener.proof)
        await attempt.ui.open_url(
            authorization.url(
                f"{vendors.endpoints.google_accounts}/o/oauth2/v2/auth",
                attempt.app.id,
                _SCOPE,
                access_type="offline",
                prompt="consent",  # Without it, only the first sign-in gets a refresh token.
            )
        )
        code = (await listener.callback())["code"]
    tokens = await token_endpoint(vendors).redeem(attempt.app, authorization, code)
    own = os.environ.get("GOOGLE_CLOUD_PROJECT", "").strip() or None
    project = await _assigned_project(tokens.access_token, own, vendors) or own
    if not project:
        raise SignInError(
            "Code Assist needs a cloud project for this account. "
            "Set GOOGLE_CLOUD_PROJECT to its id, and sign in again."
        )
    return replace(attempt.granted(Subscription.CODE_ASSIST, tokens), project=project)


async def _assigned_project(token: Secret, own: str | None, vendors: Vendors) -> str | None:
    api = f"{vendors.endpoints.code_assist}/v1internal"
    standing = await vendors.ask(f"{api}:loadCodeAssist", _Standing, json=_for(own), bearer=token)
    if standing.current_tier:
        return standing.cloudaicompanion_project
    if standing.ineligible_tiers and not standing.allowed_tiers:
        raise SignInError(
            f"Code Assist turns this account away: "
            f"{quotable(standing.ineligible_tiers[0].reason_message)} "
            "Use an API key: `runably login google --api-key`."
        )
    tier = next((tier.id for tier in standing.allowed_tiers if tier.is_default), "legacy-tier")
    # The free tier comes with a project, and refuses to be given one.
    request = {"tierId": tier, **_for(None if tier == "free-tier" else own)}
    while True:
        operation = await vendors.ask(f"{api}:onboardUser", _Operation, json=request, bearer=token)
        if operation.done:
            return operation.response.cloudaicompanion_project.id
        await sleep(vendors.clock, _POLL_SECONDS)


def _for(project: str | None) -> JsonObject:
    if project is None:
        return {"metadata": _CLIENT}
    return {"cloudaicompanionProject": project, "metadata": _CLIENT | {"duetProject": project}}
