"""The Converse dialect, in which Amazon Bedrock serves every model."""

from urllib.parse import quote

from runably_llm import Endpoint, LlmRequest
from runably_llm_http import DialectClient, WireRequest
from runably_provider_anthropic import claude
from runably_provider_bedrock._frames import Frames
from runably_provider_bedrock._reply import ConverseReply
from runably_provider_bedrock._request import RequestWriter

_HEADERS = {"accept": "application/vnd.amazon.eventstream"}


class ConverseDialect:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._rules = claude.Model.at(endpoint)
        self._url = endpoint.url(f"/model/{quote(endpoint.wire_model, safe='')}/converse-stream")

    def encode(self, request: LlmRequest) -> WireRequest:
        return WireRequest(self._url, _HEADERS, self._writer(request).body(request))

    def decoder(self, request: LlmRequest) -> ConverseReply:
        prefix = self._writer(request).written(request).prefix
        return ConverseReply(self._endpoint, request, prefix)

    def _writer(self, request: LlmRequest) -> RequestWriter:
        target = self._rules, self._endpoint.base_url
        return request.cache.writer((RequestWriter, target), lambda: RequestWriter(*target))


class ConverseClient(DialectClient):
    """A model behind `POST /model/ID/converse-stream`."""

    dialect = ConverseDialect
    framing = Frames
