"""A model client that keeps its sign-in alive."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from runably_llm import LlmClient, LlmRequest
from runably_models import Error, ErrorInfo, ErrorKind, Retrying, StorageError, StreamEvent
from runably_oauth._credential import SignIn
from runably_oauth._errors import SignInError, sign_in_again
from runably_oauth._refresher import OAuthRefresher


class RefreshingLlmClient:
    """Sends a request again, once, if its token was refused. Every other failure passes through.

    `connect` makes the client for a token, and is called again only when the token changes.
    """

    def __init__(
        self, sign_in: SignIn, refresher: OAuthRefresher, connect: Callable[[SignIn], LlmClient]
    ) -> None:
        self._sign_in = sign_in
        self._refresher = refresher
        self._connect = connect
        self._client = connect(sign_in)

    async def stream(self, request: LlmRequest) -> AsyncGenerator[StreamEvent, None]:
        sign_in, refusal = self._sign_in, ""
        for obtain in (self._refresher.fresh, self._refresher.renew):
            try:
                sign_in = await obtain(sign_in)
            except (SignInError, StorageError) as error:
                kind = error.kind if isinstance(error, SignInError) else ErrorKind.STORAGE
                yield Error(ErrorInfo(kind, str(error)))
                return
            begun = False
            async with aclosing(self._client_for(sign_in).stream(request)) as events:
                async for event in events:
                    if not begun:
                        if isinstance(event, Error) and event.error.kind is ErrorKind.AUTH:
                            refusal = event.error.message
                            break
                        begun = not isinstance(event, Retrying)
                    yield event
                else:
                    return
        problem = f"The sign-in {sign_in.name!r} was refused, also with a new token."
        yield Error(ErrorInfo(ErrorKind.AUTH, f"{problem} {sign_in_again(sign_in)} {refusal}"))

    def _client_for(self, sign_in: SignIn) -> LlmClient:
        if sign_in is not self._sign_in:
            self._sign_in, self._client = sign_in, self._connect(sign_in)
        return self._client
