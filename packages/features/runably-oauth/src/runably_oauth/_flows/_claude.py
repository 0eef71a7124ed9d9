"""Claude: the vendor's page shows a code, which the user pastes."""

import re
from urllib.parse import unquote

from msgspec import Struct
from msgspec.structs import replace

from runably_oauth._credential import SignIn, Subscription
from runably_oauth._errors import SignInError
from runably_oauth._flows._oauth import Attempt, Authorization, TokenEndpoint, unguessable
from runably_oauth._flows._vendors import Vendors, Word
from runably_oauth._subscriptions import CLAUDE_HEADERS

_SCOPE = "user:profile user:inference"


class _Account(Struct):
    uuid: Word


class _Profile(Struct):
    account: _Account


def token_endpoint(vendors: Vendors) -> TokenEndpoint:
    url = f"{vendors.endpoints.claude_platform}/v1/oauth/token"
    return TokenEndpoint(vendors, url, takes_json=True)


async def sign_in(attempt: Attempt, vendors: Vendors) -> SignIn:
    origins, app = vendors.endpoints, attempt.app
    authorization = Authorization(f"{origins.claude_platform}/oauth/code/callback", unguessable())
    await attempt.ui.open_url(
        authorization.url(f"{origins.claude}/oauth/authorize", app.id, _SCOPE, code="true")
    )
    code = _code_in(await attempt.ui.ask_for_code())
    tokens = await token_endpoint(vendors).redeem(app, authorization, code, authorization.state)
    profile = await vendors.ask(
        f"{origins.anthropic_api}/api/oauth/profile",
        _Profile,
        bearer=tokens.access_token,
        headers=CLAUDE_HEADERS,
    )
    return replace(attempt.granted(Subscription.CLAUDE, tokens), account_id=profile.account.uuid)


def _code_in(pasted: str) -> str:
    """From "code#state" or the page's address. The pasted state is dropped: ours is the one."""
    in_address = re.search(r"[?&]code=([^&#\s]*)", pasted)
    code = unquote(in_address[1]) if in_address else pasted.partition("#")[0]
    code = code.removeprefix("\ufeff").strip()
    if not re.fullmatch(r"[!-~]+", code):
        raise SignInError("That is no code. Start again, and paste the one that the page shows.")
    return code
