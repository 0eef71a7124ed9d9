"""What the requests of both dialects have in common."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from runably_llm import Ability, Endpoint, LlmRequest, Provider, Quirk
from runably_llm_http import encode_json, safe_tool_name, sendable
from runably_models import (
    FilePart,
    ImagePart,
    JsonObject,
    Message,
    Part,
    ReasoningPart,
    Role,
    Segment,
    TextPart,
    ToolSpec,
)
from runably_provider_openai._strict_schema import strict_schema
from runably_provider_openai._tool_schema import tool_schema

NO_OUTPUT = "[No output.]"
GO_ON = b'{"role":"user","content":"[Continue.]"}'
NOTED = b'{"role":"assistant","content":"Noted."}'


class Encoder(Struct, frozen=True):
    """Its fields are all that a message's bytes depend on, so it is also their key in the cache."""

    provider: Provider
    model: str
    refused: frozenset[str] = frozenset()

    def encode(self, message: Message) -> bytes:
        """The values that this message becomes, with commas between. There may be none."""
        values = self._user(message) if message.role is Role.USER else self._reply(message)
        return b",".join(map(encode_json, values))

    def _user(self, message: Message) -> Iterator[JsonObject]: ...

    def _reply(self, message: Message) -> Iterator[JsonObject]: ...

    def _own_data(self, part: ReasoningPart) -> JsonObject:
        """Its opaque data, if this very model made it, though perhaps in the other dialect."""
        opaque = part.opaque
        own = opaque and (opaque.provider, opaque.model) == (self.provider.id, self.model)
        return opaque.data if opaque and own else {}


def request_headers(
    endpoint: Endpoint, request: LlmRequest, body: bytes, *, image: bytes
) -> dict[str, str]:
    """`image` is how one begins in the body. Inside a string, its quotes would be escaped."""
    headers: dict[str, str] = {}
    if Quirk.COPILOT_HEADERS in endpoint.provider.quirks:
        asked = any(m.role is Role.USER and not m.synthetic for m in request.messages[-1:])
        headers["x-initiator"] = "user" if asked else "agent"
        if image in body:
            headers["copilot-vision-request"] = "true"
    return headers


def may_have(endpoint: Endpoint, ability: Ability) -> bool:
    abilities = endpoint.info.abilities if endpoint.info else None
    return abilities is None or ability in abilities


def output_format(endpoint: Endpoint, request: LlmRequest) -> JsonObject | None:
    """What holds the answer to its schema, if the provider, the model and the schema allow it."""
    if (
        request.output_schema
        and Quirk.JSON_SCHEMA_OUTPUT in endpoint.provider.quirks
        and may_have(endpoint, Ability.STRUCTURED_OUTPUT)
        and (schema := strict_schema(request.output_schema))
    ):
        return {"name": "answer", "schema": schema, "strict": True}
    return None


def cache_key(endpoint: Endpoint, request: LlmRequest) -> str | None:
    """The first message's id, which stays the same for as long as the prefix does."""
    wanted = Quirk.PROMPT_CACHE_KEY in endpoint.provider.quirks
    return request.messages[0].id if wanted and request.messages else None


def function(spec: ToolSpec) -> JsonObject:
    return {
        "name": safe_tool_name(spec.name),
        "description": spec.description,
        "parameters": tool_schema(spec.parameters),
    }


def segments(parts: Iterable[Part], provider: Provider, *, pdf_urls: bool = True) -> list[Segment]:
    """The text and attachments among these parts, in a form that the provider takes."""
    pdfs, found = Quirk.PDFS in provider.quirks, list[Segment]()
    for part in parts:
        if isinstance(part, ImagePart | FilePart):
            urls = pdf_urls or isinstance(part, ImagePart)
            found.append(sendable(part, images=True, pdfs=pdfs, urls=urls))
        elif isinstance(part, TextPart) and part.text:
            found.append(part)
    return found


def plain_text(content: list[Segment]) -> str | None:
    """The content as one string, if it is all text."""
    texts = [segment.text for segment in content if isinstance(segment, TextPart)]
    return "\n\n".join(texts) if len(texts) == len(content) else None


def without_none(fields: JsonObject) -> JsonObject:
    return {name: value for name, value in fields.items() if value is not None}
