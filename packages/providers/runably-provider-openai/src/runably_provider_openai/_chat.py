"""The Chat Completions dialect, which most providers and local servers speak."""

from typing import TYPE_CHECKING

from runably_llm import Endpoint, LlmRequest, Quirk
from runably_llm_http import SILENCE_TIMEOUT, HttpLlmClient, WireRequest, tool_names
from runably_models import Clock, Role
from runably_provider_openai._chat_reply import ChatReply
from runably_provider_openai._chat_request import request_body

if TYPE_CHECKING:
    import httpx


class ChatCompletionsClient(HttpLlmClient):
    """A model behind `POST /chat/completions`."""

    def __init__(
        self,
        endpoint: Endpoint,
        *,
        http_client: "httpx.AsyncClient | None" = None,
        clock: Clock | None = None,
        silence_timeout: float = SILENCE_TIMEOUT,
    ) -> None:
        super().__init__(
            endpoint,
            ChatDialect(endpoint),
            http_client=http_client,
            clock=clock,
            silence_timeout=silence_timeout,
        )


class ChatDialect:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    def encode(self, request: LlmRequest) -> WireRequest:
        endpoint = self._endpoint
        body = request_body(endpoint, request)
        headers = {"authorization": f"Bearer {endpoint.api_key}"} if endpoint.api_key else {}
        if Quirk.COPILOT_HEADERS in endpoint.provider.quirks:
            asked = any(m.role is Role.USER and not m.synthetic for m in request.messages[-1:])
            headers["x-initiator"] = "user" if asked else "agent"
            if b'{"type":"image_url"' in body:  # Inside a string, the quotes would be escaped.
                headers["copilot-vision-request"] = "true"
        return WireRequest(endpoint.url("/chat/completions"), headers, body)

    def decoder(self, request: LlmRequest) -> ChatReply:
        return ChatReply(self._endpoint, tool_names(request.tools))
