"""What can go wrong with a server. Each message is for the model to read."""

from runably_models import RunablyError


class ServerError(RunablyError):
    """A server gave no usable answer."""


class NoServerError(ServerError):
    """No server for a file is known, or none is installed."""


class RefusedError(ServerError):
    """A server answered a request with an error."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code
