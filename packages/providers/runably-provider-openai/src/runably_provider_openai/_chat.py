"""The Chat Completions dialect, which most providers and local servers speak."""

from collections.abc import AsyncGenerator

from runably_llm import Endpoint, LlmRequest, Quirk
from runably_llm_http import DialectClient, WireRequest
from runably_models import ProviderToolSpec, StreamEvent
from runably_provider_openai._chat_reply import ChatReply
from runably_provider_openai._chat_request import request_body
from runably_provider_openai._ollama import checked
from runably_provider_openai._requests import request_headers


class ChatDialect:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    def encode(self, request: LlmRequest) -> WireRequest:
        body = request_body(self._endpoint, request)
        headers = request_headers(self._endpoint, request, body, image=b'{"type":"image_url"')
        return WireRequest(self._endpoint.url("/chat/completions"), headers, body)

    def decoder(self, request: LlmRequest) -> ChatReply:
        return ChatReply(self._endpoint, request)

    def lacks(self, tool: ProviderToolSpec, request: LlmRequest) -> str | None:
        routed = Quirk.OPENROUTER in self._endpoint.provider.quirks
        return None if routed and tool.name != "code_execution" else "it has no such tool"


class ChatCompletionsClient(DialectClient):
    """A model behind `POST /chat/completions`."""

    dialect = ChatDialect

    def stream(self, request: LlmRequest) -> AsyncGenerator[StreamEvent, None]:
        events = super().stream(request)
        return checked(events, request, self) if self.endpoint.provider.id == "ollama" else events
