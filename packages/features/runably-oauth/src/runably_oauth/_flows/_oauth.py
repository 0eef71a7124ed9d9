"""What the flows share of OAuth 2.0: the authorization request, and the token endpoint."""

import secrets
from base64 import urlsafe_b64encode
from hashlib import sha256
from urllib.parse import urlencode

from msgspec import Struct
from msgspec.structs import replace

from runably_oauth._credential import Secret, SignIn, Subscription
from runably_oauth._errors import SignInError
from runably_oauth._flows._vendors import Vendors, Word
from runably_oauth._ui import LoginUI

_VERIFIER_BYTES = 64


class App(Struct, frozen=True):
    """An OAuth client. Its id is empty until a vendor that registers clients has issued one."""

    id: str
    secret: Secret | None = None


class Tokens(Struct, frozen=True):
    access_token: Secret
    refresh_token: Secret | None
    expires_at: float | None
    id_token: Secret
    scope: str | None


class Attempt(Struct, frozen=True, kw_only=True):
    """One try at signing in. `previous` is the provider's sign-in that it will replace."""

    name: str
    id: str
    app: App
    forwarder: str | None
    previous: SignIn | None
    ui: LoginUI

    def granted(self, subscription: Subscription, tokens: Tokens) -> SignIn:
        return SignIn(
            name=self.name,
            id=self.id,
            subscription=subscription,
            client_id=self.app.id,
            client_secret=self.app.secret,
            access_token=tokens.access_token,
            refresh_token=tokens.refresh_token,
            expires_at=tokens.expires_at,
        )


def unguessable() -> str:
    return secrets.token_urlsafe(32)


class Authorization:
    """One trip through the browser, and the PKCE verifier that ties its code to this process."""

    def __init__(self, redirect_uri: str, state: str) -> None:
        self.redirect_uri = redirect_uri
        self.state = state
        self.verifier = secrets.token_urlsafe(_VERIFIER_BYTES)

    def url(self, endpoint: str, client_id: str, scope: str, **extra: str | None) -> str:
        challenge = urlsafe_b64encode(sha256(self.verifier.encode()).digest())
        query = _given(
            response_type="code",
            client_id=client_id,
            redirect_uri=self.redirect_uri,
            scope=scope,
            state=self.state,
            code_challenge=challenge.decode().rstrip("="),
            code_challenge_method="S256",
            **extra,
        )
        return f"{endpoint}?{urlencode(query)}"


def _given(**fields: str | None) -> dict[str, str]:
    return {name: value for name, value in fields.items() if value}


class _Reply(Struct):
    """Only the first is required by the standard, and some vendors quote their numbers."""

    access_token: Word
    refresh_token: str | None = None
    expires_in: float | None = None
    id_token: str | None = None
    scope: str | None = None


class TokenEndpoint(Struct, frozen=True):
    vendors: Vendors
    url: str
    takes_json: bool = False
    resource: str | None = None

    async def redeem(
        self, app: App, authorization: Authorization, code: str, state: str | None = None
    ) -> Tokens:
        return await self.grant(
            app,
            "authorization_code",
            code=code,
            code_verifier=authorization.verifier,
            redirect_uri=authorization.redirect_uri,
            state=state,
        )

    async def refresh(self, stale: SignIn) -> SignIn:
        app = App(stale.client_id, stale.client_secret)
        tokens = await self.grant(app, "refresh_token", refresh_token=refresh_token(stale).reveal())
        return replace(
            stale,
            access_token=tokens.access_token,
            refresh_token=tokens.refresh_token or stale.refresh_token,
            expires_at=tokens.expires_at,
        )

    async def grant(self, app: App, grant_type: str, **parameters: str | None) -> Tokens:
        fields = _given(
            grant_type=grant_type,
            resource=self.resource,
            **parameters,
            client_id=app.id,
            client_secret=app.secret.reveal() if app.secret else None,
        )
        asked_at = self.vendors.clock.now()
        if self.takes_json:
            reply = await self.vendors.ask(self.url, _Reply, json=fields)
        else:
            reply = await self.vendors.ask(self.url, _Reply, form=fields)
        return Tokens(
            Secret(reply.access_token),
            Secret(reply.refresh_token) if reply.refresh_token else None,
            asked_at + reply.expires_in if reply.expires_in else None,
            Secret(reply.id_token or ""),
            reply.scope,
        )


def refresh_token(sign_in: SignIn) -> Secret:
    if sign_in.refresh_token is None:
        raise SignInError("The vendor gave it no refresh token.")
    return sign_in.refresh_token
