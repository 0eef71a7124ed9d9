"""Cohere's v2 chat dialect."""

from urllib.parse import urlsplit

from runably_llm import Endpoint, LlmRequest
from runably_llm_http import DialectClient, Turns, WireRequest, encode_json, json_body
from runably_provider_cohere._messages import GO_ON, MessageEncoder
from runably_provider_cohere._reply import CohereReply
from runably_provider_cohere._request import request_fields


class CohereDialect:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._encoder = MessageEncoder(endpoint.provider.id, endpoint.model)
        versioned = urlsplit(endpoint.base_url).path.rstrip("/").endswith("/v2")
        self._url = endpoint.url("/chat" if versioned else "/v2/chat")

    def encode(self, request: LlmRequest) -> WireRequest:
        prompt = request.system.text
        system = encode_json({"role": "system", "content": prompt}) if prompt else b""
        encoded = request.cache.encode(self._encoder, request.messages, self._encoder.encode)
        turns = request.cache.writer((Turns, self._encoder), lambda: Turns(GO_ON))
        messages = [system, *turns.alternating(request.messages, encoded)]
        body = json_body(request_fields(self._endpoint, request), "messages", messages)
        return WireRequest(self._url, {}, body)

    def decoder(self, request: LlmRequest) -> CohereReply:
        return CohereReply(self._endpoint, request.tools)


class CohereClient(DialectClient):
    """A model behind `POST /v2/chat`."""

    dialect = CohereDialect
