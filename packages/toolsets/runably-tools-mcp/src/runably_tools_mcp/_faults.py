"""What the errors of the `mcp` package mean."""

import httpx2
from mcp import MCPError
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from runably_tools_mcp._errors import McpError


def was_turned_away(error: Exception) -> bool:
    """Whether the last HTTP request never reached the server's tools."""
    unreachable = isinstance(error.__cause__, httpx2.ConnectError)
    return unreachable or isinstance(error, SessionNotFoundError | OAuthError)


def was_answered(error: Exception) -> bool:
    """Whether the server itself said that the request failed."""
    return isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError)


def wording(error: Exception, server: str, cause: str | None) -> str:
    """`cause` is what the transport knows."""
    match error:
        case ExceptionGroup():
            return wording(error.exceptions[0], server, cause)
        case AuthorizationRequiredError():
            return (
                f"It needs a sign-in: call the toolset's `sign_in({server!r})`, or with the "
                f"command, `runably login mcp:{server}`."
            )
        case OAuthError():
            return f"OAuth failed: {error}."
        case ConnectionClosedError(__cause__=httpx2.ConnectError()):
            return f"It cannot be reached: {error.__cause__}. Check its `url` and that it is up."
        case ConnectionClosedError():
            return cause or f"The connection was lost: {error.message}."
        case MCPError():
            detail = "" if error.data is None else f" {error.data}"
            return f"{cause or ''} The error is {error.code}: {error.message}{detail}".lstrip()
        case McpError():
            return cause or str(error)
        case _:
            return cause or f"Its answer cannot be used: {error}"
