"""How dealing with a server fails."""

from runably_models import RunablyError


class McpError(RunablyError):
    """An MCP server could not be reached, signed in to, or made to answer."""


class UnsentError(McpError):
    """The request is known not to have run, so sending it again repeats nothing."""


class UnansweredError(McpError):
    """The request was sent and no answer came, so it may have run, or may yet."""


class TooSlowError(McpError):
    """The server used up all the time that it had to connect and list its tools."""


class UnavailableError(McpError):
    """There is no connection to send a request on, and none can be made."""
