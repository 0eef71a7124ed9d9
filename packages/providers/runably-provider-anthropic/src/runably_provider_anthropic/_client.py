"""The Messages dialect, which Anthropic and some gateways and local servers speak."""

from urllib.parse import quote, urlsplit

from runably_llm import Endpoint, LlmRequest, Quirk
from runably_llm_http import DialectClient, WireRequest
from runably_models import ProviderToolSpec
from runably_provider_anthropic._model import Model
from runably_provider_anthropic._reply import MessagesReply
from runably_provider_anthropic._request import RequestWriter


class MessagesDialect:
    def __init__(self, endpoint: Endpoint) -> None:
        self._model = Model.at(endpoint)
        self._url = endpoint.url(_path(endpoint))
        self._headers = {} if self._model.on_vertex else {"anthropic-version": "2023-06-01"}

    def encode(self, request: LlmRequest) -> WireRequest:
        return WireRequest(self._url, self._headers, self._writer(request).body(request))

    def decoder(self, request: LlmRequest) -> MessagesReply:
        prefix = self._writer(request).prefix(request)
        return MessagesReply(self._model, request, prefix)

    def lacks(self, tool: ProviderToolSpec, request: LlmRequest) -> str | None:
        only_search = self._model.on_vertex and tool.name != "web_search"
        return "Vertex AI has only web search for Claude" if only_search else None

    def _writer(self, request: LlmRequest) -> RequestWriter:
        """A message's bytes depend on what came before it, which `cache.encode` cannot express."""
        return request.cache.writer(
            (RequestWriter, self._model), lambda: RequestWriter(self._model)
        )


def _path(endpoint: Endpoint) -> str:
    if Quirk.VERTEX in endpoint.provider.quirks:
        return f"/models/{quote(endpoint.wire_model, safe='@')}:streamRawPredict"
    versioned = urlsplit(endpoint.base_url).path.rstrip("/").endswith("/v1")
    return "/messages" if versioned else "/v1/messages"


class AnthropicClient(DialectClient):
    """A model behind `POST /v1/messages`."""

    dialect = MessagesDialect
    key_name = "x-api-key"
