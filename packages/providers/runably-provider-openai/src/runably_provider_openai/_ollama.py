"""Ollama cuts a prompt that does not fit, and says nothing. Only the usage that it reports tells.

That is weighed against a floor for the prompt's tokens. No other provider is judged so, since many
count in ways of their own.
"""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from urllib.parse import urlsplit

from runably_llm import LlmRequest
from runably_llm_http import HttpLlmClient, encode_json, object_in, objects_in, sendable
from runably_models import (
    Completed,
    Error,
    ErrorInfo,
    ErrorKind,
    FilePart,
    Message,
    MessageId,
    ReasoningPart,
    Role,
    StreamEvent,
    TextPart,
    ToolCallDelta,
    ToolCallStart,
    UsageDelta,
    lazy_regex,
)

_DEFAULT_WINDOW = 4096
_LEAST_WINDOW = 2048
_FULLEST_UNASKED = 250
"""A run asks for the window once it has read this much, since one may be set to any size."""
_SLACK = 0.95
_LEAST_SHARE = 0.6
"""The floor of a prompt that overflows is at least this share of the window."""
# Tokenisers split text at these bounds, and then further.
_PIECE = lazy_regex(r"[^\w\s]?[^\W\d]+|\d{1,3}|[^\w\s]+")


async def checked(
    events: AsyncGenerator[StreamEvent, None], request: LlmRequest, client: HttpLlmClient
) -> AsyncGenerator[StreamEvent, None]:
    """The same events, or an overflow at their end. Calls wait for that, so that none runs."""
    held: list[StreamEvent] = []
    async with aclosing(events):
        async for event in events:
            usage = event.usage if isinstance(event, Completed) else None
            if usage and (overflow := await _overflow(request, usage.input_tokens, client)):
                held = [UsageDelta(usage), overflow]
                break
            if held or isinstance(event, ToolCallStart | ToolCallDelta | Completed):
                held.append(event)
            else:
                yield event
    if held and isinstance(held[0], ToolCallStart) and isinstance(held[-1], Error):
        del held[1:-1]  # It broke off, so no usage shows that its calls answer the whole prompt.
    for event in held:
        yield event


async def _overflow(request: LlmRequest, read: int, client: HttpLlmClient) -> Error | None:
    model = f"ollama/{client.endpoint.model}"
    floor = _floor(request, model)
    short = 0 < read < floor * _SLACK
    # Windows are set in round numbers, which a whole prompt seldom comes to.
    brimful = read >= _LEAST_WINDOW and (read + 1) % 1024 <= 1
    asked = request.cache.state(_window, dict[str, int | None])
    doubtful = brimful or (short and floor > _LEAST_WINDOW * _LEAST_SHARE)
    if doubtful or (read >= _FULLEST_UNASKED and model not in asked):
        asked[model] = await _window(client)
    told = asked.get(model)
    window = told or max(read, _DEFAULT_WINDOW)
    # A count far above the window is of a model that has been loaded anew since.
    full = window <= read + 1 <= window + 2 if told else brimful and read + 1 >= window
    if not (full or (short and floor > window * _LEAST_SHARE)):
        return None
    message = (
        f"Ollama cut the prompt to fit a context window of {'' if told else 'about '}{window:,} "
        "tokens. Start it with a larger OLLAMA_CONTEXT_LENGTH, such as 32768, or set the model's "
        "`num_ctx`."
    )
    return Error(ErrorInfo(ErrorKind.CONTEXT_OVERFLOW, message), context_limit=window)


async def _window(client: HttpLlmClient) -> int | None:
    """That of the model as it is loaded now. Older servers, and some proxies, do not tell."""
    base, model = urlsplit(client.endpoint.base_url), client.endpoint.wire_model.lower()
    path = base.path.rstrip("/").removesuffix("/v1") + "/api/ps"
    answer = object_in(await client.look_up(base._replace(path=path).geturl()))
    for loaded in objects_in(answer.get("models")):
        named = str(loaded.get("name")).lower() in (model, f"{model}:latest")
        if named and isinstance(window := loaded.get("context_length"), int):
            return window
    return None


def _floor(request: LlmRequest, model: str) -> int:
    """The fewest tokens that the prompt can have, going by its text and by the last count."""
    sizes = request.cache.state(_floor, dict[MessageId, tuple[Message, int]])
    about_tools = (f"{tool.name} {tool.description}" for tool in request.tools)
    by_text = _tokens(request.system.text) + sum(map(_tokens, about_tools))
    counted = thoughts = 0
    for message in request.messages:
        if message.id not in sizes or sizes[message.id][0] is not message:
            sizes[message.id] = message, sum(map(_tokens, _texts(message)))
        if message.usage and message.usage.input_tokens and message.model == model:
            counted = message.usage.input_tokens
        if message.role is Role.USER:  # A template drops the reasoning of earlier turns.
            counted, thoughts = counted - thoughts, 0
        thoughts += sum(len(p.text) for p in message.parts if isinstance(p, ReasoningPart)) // 2
        by_text += sizes[message.id][1]
        counted += sizes[message.id][1]
    return max(by_text, counted)


def _texts(message: Message) -> Iterator[str]:
    yield message.text
    for part in message.parts:
        if isinstance(part, FilePart):
            sent = sendable(part, images=False, pdfs=False)
            yield sent.text if isinstance(sent, TextPart) else ""
    for call in message.calls:
        yield encode_json(call.arguments).decode()
        yield call.result.text if call.result else ""


def _tokens(text: str) -> int:
    return min(_PIECE.subn("", text)[1], len(text) // 4)
