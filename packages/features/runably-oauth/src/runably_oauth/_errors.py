"""How a sign-in or a refresh fails."""

from runably_models import ErrorKind, RunablyError
from runably_oauth._credential import SignIn


class SignInError(RunablyError):
    """A sign-in or a refresh failed. Whatever was stored is as it was.

    `code` is the vendor's OAuth error code, such as "access_denied", if it gave one.
    """

    def __init__(self, message: str, kind: ErrorKind = ErrorKind.AUTH, code: str = "") -> None:
        super().__init__(message)
        self.kind = kind
        self.code = code


def sign_in_again(sign_in: SignIn) -> str:
    if sign_in.name == sign_in.provider:
        return f"Sign in again, with `runably login {sign_in.provider}`."
    return f"Sign in to {sign_in.provider} again, under that name."
