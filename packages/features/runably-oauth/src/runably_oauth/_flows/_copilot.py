"""GitHub Copilot: a lasting GitHub token, which buys the short-lived ones that Copilot takes."""

from msgspec import Struct
from msgspec.structs import replace

from runably_models import ErrorKind, sleep
from runably_oauth._credential import Secret, SignIn, Subscription
from runably_oauth._errors import SignInError
from runably_oauth._flows._listener import listen
from runably_oauth._flows._oauth import (
    Attempt,
    Authorization,
    TokenEndpoint,
    Tokens,
    refresh_token,
)
from runably_oauth._flows._vendors import Vendors, Word
from runably_oauth._subscriptions import COPILOT_HEADERS

_SCOPE = "read:user"
_DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"
_POLL_SECONDS = 5.0  # The standard's default interval, and also its step for slowing down.


class _DeviceCode(Struct):
    device_code: Word
    user_code: Word
    verification_uri: Word
    interval: float = _POLL_SECONDS


class _CopilotToken(Struct):
    token: Word
    expires_at: float


async def sign_in(attempt: Attempt, vendors: Vendors) -> SignIn:
    endpoint = TokenEndpoint(vendors, f"{vendors.endpoints.github}/login/oauth/access_token")
    if attempt.forwarder:
        github = await _by_forwarder(attempt, endpoint, attempt.forwarder)
    else:
        github = await _by_device_code(attempt, endpoint)
    signed_in = attempt.granted(Subscription.COPILOT, github)
    return await refresh(replace(signed_in, refresh_token=github.access_token), vendors)


async def refresh(stale: SignIn, vendors: Vendors) -> SignIn:
    reply = await vendors.ask(
        f"{vendors.endpoints.github_api}/copilot_internal/v2/token",
        _CopilotToken,
        bearer=refresh_token(stale),
        headers=COPILOT_HEADERS,
    )
    return replace(stale, access_token=Secret(reply.token), expires_at=reply.expires_at)


async def _by_device_code(attempt: Attempt, endpoint: TokenEndpoint) -> Tokens:
    vendors, github = endpoint.vendors, endpoint.vendors.endpoints.github
    form = {"client_id": attempt.app.id, "scope": _SCOPE}
    device = await vendors.ask(f"{github}/login/device/code", _DeviceCode, form=form)
    if not device.verification_uri.startswith(f"{github}/"):
        problem = "GitHub named a page that is not its own. Check the proxy, and try again."
        raise SignInError(problem, ErrorKind.INVALID_RESPONSE)
    await attempt.ui.show_device_code(device.user_code, device.verification_uri)
    interval = max(1.0, device.interval)
    while True:
        await sleep(vendors.clock, interval)
        try:
            return await endpoint.grant(attempt.app, _DEVICE_GRANT, device_code=device.device_code)
        except SignInError as error:
            if error.code == "slow_down" or error.kind.retryable:
                interval += _POLL_SECONDS
            elif error.code != "authorization_pending":
                raise


async def _by_forwarder(attempt: Attempt, endpoint: TokenEndpoint, forwarder: str) -> Tokens:
    """The client's one fixed address sends the browser on to the address that is in `state`."""
    async with listen("/callback", proof_name="nonce") as listener:
        authorization = Authorization(forwarder, f"{listener.url()}?nonce={listener.proof}")
        page = f"{endpoint.vendors.endpoints.github}/login/oauth/authorize"
        await attempt.ui.open_url(authorization.url(page, attempt.app.id, _SCOPE))
        code = (await listener.callback())["code"]
    return await endpoint.redeem(attempt.app, authorization, code)
