"""ChatGPT: OpenAI's route for open-source apps, or its Codex route with a granted client id."""

from typing import Any

import jwt
import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from runably_models import ErrorKind, JsonObject
from runably_oauth._credential import SignIn, Subscription
from runably_oauth._errors import SignInError
from runably_oauth._flows._listener import Listener, listen
from runably_oauth._flows._oauth import (
    App,
    Attempt,
    Authorization,
    TokenEndpoint,
    Tokens,
    unguessable,
)
from runably_oauth._flows._vendors import Vendors, Word, quotable
from runably_oauth._ids import RequestIds

# This is no product's client id. OpenAI documents it as the way for any app to ask for its own:
# https://developers.openai.com/siwc/token-sharing-open-source/sign-in
_REGISTER = "dynamic_agent_client"
_ISSUED_PREFIX = "oaiapp_"
_IDENTITY_SCOPE = "openid profile email offline_access"
_PLAN_SCOPE = "chatgpt.tokens.use.direct"
_CLOCK_SKEW = 300


class _Plan(Struct):
    chatgpt_account_id: Word | None = None


class _Identity(Struct):
    sub: Word
    plan: _Plan = field(name="https://api.openai.com/auth", default_factory=_Plan)


def token_endpoint(subscription: Subscription, vendors: Vendors) -> TokenEndpoint:
    origins = vendors.endpoints
    if subscription is Subscription.CODEX:
        return TokenEndpoint(vendors, f"{origins.openai_auth}/oauth/token")
    url = f"{origins.openai_auth}/api/accounts/oauth/token"
    return TokenEndpoint(vendors, url, resource=f"{origins.openai_api}/v1")


async def sign_in(attempt: Attempt, vendors: Vendors) -> SignIn:
    granted = attempt.app.id and not attempt.app.id.startswith(_ISSUED_PREFIX)
    async with listen("/auth/callback", port=vendors.endpoints.chatgpt_callback_port) as listener:
        return await (_to_codex if granted else _to_plan)(attempt, vendors, listener)


async def _to_plan(attempt: Attempt, vendors: Vendors, listener: Listener) -> SignIn:
    # A registration is reused, or each sign-in would add an agent to the user's account.
    previous = attempt.previous
    if attempt.app.id or (previous and previous.subscription is not Subscription.CHATGPT):
        previous = None
    known_id = previous.client_id if previous else attempt.app.id
    endpoint = token_endpoint(Subscription.CHATGPT, vendors)
    authorization, nonce = Authorization(listener.url(), listener.proof), unguessable()
    await attempt.ui.open_url(
        authorization.url(
            f"{vendors.endpoints.openai_auth}/api/accounts/authorize",
            known_id or _REGISTER,
            f"{_IDENTITY_SCOPE} resource.invoke {_PLAN_SCOPE}",
            agent_name_hint=None if known_id else "Runably",
            ext_agent_host_id=f"urn:uuid:{RequestIds.derive(attempt.id).machine}",
            nonce=nonce,
            resource=endpoint.resource,
        )
    )
    callback = await listener.callback()
    app = App(callback.get("client_id", known_id), attempt.app.secret)
    if app.id in ("", _REGISTER) or known_id not in ("", app.id):
        raise SignInError("OpenAI did not confirm this app's registration. Log out, and try again.")
    tokens = await endpoint.redeem(app, authorization, callback["code"])
    account = (await _verified(tokens, app, nonce, vendors)).sub
    if previous and previous.account_id != account:
        raise SignInError("That is another ChatGPT account than before. Log out first, to switch.")
    if tokens.scope is not None and _PLAN_SCOPE not in tokens.scope.split():
        raise SignInError(
            "The sign-in does not allow use of a ChatGPT plan. Allow that when OpenAI asks, "
            "or use an API key: `runably login openai --api-key`."
        )
    signed_in = attempt.granted(Subscription.CHATGPT, tokens)
    return replace(signed_in, client_id=app.id, account_id=account)


async def _to_codex(attempt: Attempt, vendors: Vendors, listener: Listener) -> SignIn:
    authorization = Authorization(listener.url("localhost"), listener.proof)
    await attempt.ui.open_url(
        authorization.url(
            f"{vendors.endpoints.openai_auth}/oauth/authorize",
            attempt.app.id,
            _IDENTITY_SCOPE,
            codex_cli_simplified_flow="true",
            id_token_add_organizations="true",
            originator="runably",
        )
    )
    code = (await listener.callback())["code"]
    endpoint = token_endpoint(Subscription.CODEX, vendors)
    tokens = await endpoint.redeem(attempt.app, authorization, code)
    account = (await _verified(tokens, attempt.app, None, vendors)).plan.chatgpt_account_id
    if not account:
        raise SignInError(
            "That account has no ChatGPT plan. Use an API key: `runably login openai --api-key`."
        )
    return replace(attempt.granted(Subscription.CODEX, tokens), account_id=account)


async def _verified(tokens: Tokens, app: App, nonce: str | None, vendors: Vendors) -> _Identity:
    """Check the id token's signature, issuer, audience, expiry and nonce."""
    issuer = vendors.endpoints.openai_auth
    keys: Any = await vendors.ask(f"{issuer}/.well-known/jwks.json", JsonObject)
    try:
        token, published = tokens.id_token.reveal(), jwt.PyJWKSet.from_dict(keys)
        name = jwt.get_unverified_header(token).get("kid")  # A lone key need not be named.
        claims = jwt.decode(
            token,
            published[name] if name else published.keys[0],
            ("RS256", "ES256"),
            {"require": ["exp", "iat"]},
            audience=app.id,
            issuer=issuer,
            leeway=_CLOCK_SKEW,
        )
        if nonce and claims.get("nonce") != nonce:
            raise ValueError("Its nonce is not this sign-in's.")
        shared = isinstance(claims["aud"], list) and claims["aud"] != [app.id]
        if claims.get("azp", None if shared else app.id) != app.id:
            raise ValueError("Its azp is not this app.")
        return msgspec.convert(claims, _Identity)
    except (jwt.PyJWTError, ValueError, LookupError, TypeError) as error:
        raise SignInError(
            f"OpenAI's id token is not valid: {quotable(str(error))} "
            "Check this machine's clock, and try again.",
            ErrorKind.INVALID_RESPONSE,
        ) from None
