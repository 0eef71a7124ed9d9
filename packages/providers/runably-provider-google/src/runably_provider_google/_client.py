"""The Gemini dialect, as the Gemini API speaks it and as Code Assist wraps it."""

import re
from functools import partial
from urllib.parse import quote, urlsplit

from runably_llm import Endpoint, LlmRequest
from runably_llm_http import (
    REPEATED_ROLES,
    SYSTEM_ROLE,
    DialectClient,
    Turns,
    WireRequest,
    encode_json,
    json_body,
)
from runably_models import ProviderToolSpec
from runably_provider_google._built_in_tools import lacks
from runably_provider_google._contents import GO_ON, ContentEncoder
from runably_provider_google._model import Model
from runably_provider_google._reply import GeminiReply
from runably_provider_google._request import request_fields
from runably_provider_google._signatures import continuation

_NOTED = b'{"role":"model","parts":[{"text":"Noted."}]}'
_METHOD = ":streamGenerateContent?alt=sse"
_VERSIONED = re.compile(r"/v\d+((alpha|beta)\d*)?(/publishers/google|/projects/.+)?/*$")


class GeminiDialect:
    def __init__(self, endpoint: Endpoint) -> None:
        self._model = model = Model.at(endpoint)
        self._encoder = ContentEncoder(model)
        self._url = endpoint.url(_path(endpoint, model))
        self._envelope = _envelope(endpoint, model) if model.code_assist else None

    def encode(self, request: LlmRequest) -> WireRequest:
        messages, make = request.messages, partial(request_fields, self._model, request)
        fields = request.cache.reuse(request_fields, (self._model, request.setup), make).copy()
        token, asked = continuation(self._model, messages)
        if token:
            messages, fields["continuationToken"] = messages[:asked], token
        encoded = request.cache.encode(self._encoder, messages, self._encoder.encode)
        reply = _NOTED if REPEATED_ROLES in request.refused else b""
        turns = request.cache.writer((Turns, self._encoder, reply), lambda: Turns(GO_ON, reply))
        contents = turns.alternating(messages, encoded)
        if SYSTEM_ROLE in request.refused and (prompt := request.system.text):
            del fields["systemInstruction"]
            said = encode_json({"role": "user", "parts": [{"text": prompt}]})
            contents = [said, _NOTED, *contents]
        body = json_body(fields, "contents", contents)
        if self._envelope:
            body = b"".join((self._envelope, body, b"}"))
        return WireRequest(self._url, {}, body)

    def decoder(self, request: LlmRequest) -> GeminiReply:
        return GeminiReply(self._model, request.tools)

    def lacks(self, tool: ProviderToolSpec, request: LlmRequest) -> str | None:
        return lacks(self._model, tool, request)


def _path(endpoint: Endpoint, model: Model) -> str:
    if model.code_assist:
        return f"/v1internal{_METHOD}"
    version = "" if _VERSIONED.search(urlsplit(endpoint.base_url).path) else "/v1beta"
    return f"{version}/models/{quote(endpoint.deployment or model.id, safe='')}{_METHOD}"


def _envelope(endpoint: Endpoint, model: Model) -> bytes:
    """All of Code Assist's envelope that comes before the request inside it."""
    project = {"project": endpoint.project} if endpoint.project else {}
    return encode_json({"model": model.id, **project, "request": None}).removesuffix(b"null}")


class GeminiClient(DialectClient):
    """A model behind `streamGenerateContent`."""

    dialect = GeminiDialect
    key_name = "x-goog-api-key"
