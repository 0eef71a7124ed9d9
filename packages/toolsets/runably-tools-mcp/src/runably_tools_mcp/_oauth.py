"""OAuth. A run uses and refreshes tokens, but only `sign_in` ever turns to a person."""

from collections.abc import Awaitable, Callable

import httpx2
from mcp.client.oauth import (
    OAuthApp,
    OAuthError,
    RegisteredClient,
    ServerSettings,
    UserAuth,
    authorize_in_browser,
    client_credentials,
)

from runably_tools_mcp._config import McpOAuth
from runably_tools_mcp._errors import McpError
from runably_tools_mcp._proxies import Transport
from runably_tools_mcp._tokens import Tokens
from runably_tools_mcp._variables import Variables


def user_auth(url: str, config: McpOAuth, tokens: Tokens, variables: Variables) -> UserAuth:
    try:
        settings = _settings(config, variables)
        app = OAuthApp(
            "Runably",
            store=tokens.store,
            server_settings={url: settings},
            http_client_factory=lambda: httpx2.AsyncClient(transport=Transport()),
        )
        return app.auth(url, user_id="local")
    except ValueError as error:
        raise McpError(variables.presentable(f"Its `oauth` cannot be used: {error}.")) from None


async def sign_in(auth: UserAuth, open_url: Callable[[str], Awaitable[object]] | None) -> None:
    try:
        await authorize_in_browser(auth, open_url=open_url)
    except OAuthError as error:
        raise McpError(f"Signing in failed: {error}.") from None


async def sign_out(auth: UserAuth) -> None:
    try:
        await auth.delete_tokens()
    except OAuthError as error:
        raise McpError(f"Signing out failed: {error}.") from None


def _settings(config: McpOAuth, variables: Variables) -> ServerSettings:
    issuer = config.issuer and variables.expand(config.issuer)
    client = None
    if config.client_id and issuer:
        secrets = variables.expand_secrets({"clientSecret": config.client_secret or ""})
        client = RegisteredClient(
            issuer=issuer,
            client_id=variables.expand(config.client_id),
            client_secret=secrets["clientSecret"] or None,
        )
    unattended = config.grant == "client_credentials"
    return ServerSettings(
        client=client,
        issuer=issuer,
        grant=client_credentials if unattended else None,
        scopes=(config.scopes or ()) if unattended else config.scopes,
        redirect_uri=config.redirect_uri and variables.expand(config.redirect_uri),
        allow_fixed_redirect_uri=bool(client),
    )
