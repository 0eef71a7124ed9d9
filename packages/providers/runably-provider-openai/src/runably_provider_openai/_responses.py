"""The Responses dialect, used statelessly: OpenAI stores nothing, and each request holds it all."""

from runably_llm import Endpoint, LlmRequest
from runably_llm_http import DialectClient, WireRequest
from runably_models import ProviderToolSpec
from runably_provider_openai._requests import request_headers
from runably_provider_openai._responses_reply import ResponsesReply
from runably_provider_openai._responses_request import request_body
from runably_provider_openai._responses_tools import INCLUDED


class ResponsesDialect:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    def encode(self, request: LlmRequest) -> WireRequest:
        body = request_body(self._endpoint, request)
        headers = request_headers(self._endpoint, request, body, image=b'{"type":"input_image"')
        return WireRequest(self._endpoint.url("/responses"), headers, body)

    def decoder(self, request: LlmRequest) -> ResponsesReply:
        return ResponsesReply(self._endpoint, request)

    def lacks(self, tool: ProviderToolSpec, request: LlmRequest) -> str | None:
        return None if tool.name in INCLUDED else "it opens pages only as a part of WebSearch()"


class ResponsesClient(DialectClient):
    """A model behind `POST /responses`."""

    dialect = ResponsesDialect
