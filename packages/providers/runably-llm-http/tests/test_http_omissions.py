"""What a model cannot take is left out. The refusals here are synthetic."""

import gc
import weakref
from unittest.mock import patch

import httpx
import msgspec
import pytest
from http_support import InstantClock, WordDialect, sse

from runably_llm import Ability, EncodingCache, Endpoint, LlmRequest, ModelInfo, Provider, Quirk
from runably_llm_http import DialectClient, WireRequest
from runably_llm_http._omissions import Omissions
from runably_models import (
    Completed,
    Error,
    FilePart,
    ImagePart,
    Message,
    ModelRef,
    Opaque,
    ReasoningPart,
    Retrying,
    Role,
    TextPart,
    ToolPart,
    ToolSuccess,
)

GOOD, BAD = ImagePart("image/gif", b"GIF89a good"), ImagePart("image/gif", b"GIF89a bad")
PDF = FilePart("a.pdf", "application/pdf", b"%PDF-1")
NOTES = FilePart("a.txt", "text/plain", b"notes")
REFUSED = TextPart("[Left out an attachment (image/gif): the provider refused it.]")
SIGNED = ReasoningPart("Hm", Opaque("acme", "small", {"signature": "old"}))


class HistoryDialect(WordDialect):
    def encode(self, request):
        headers = {"x-schema": "yes"} if request.output_schema else {}
        body = msgspec.json.encode(request.messages) + b" " * len(headers)
        return WireRequest(self.endpoint.url("/words"), headers, body)


class HistoryClient(DialectClient):
    dialect = HistoryDialect


class Model:
    """Refuses any request that holds one of the parts in `refuses`, or an output schema."""

    def __init__(
        self, abilities=None, *, name="small", quirks=(), refuses=(), says="Bad image.", status=400
    ):
        def answer(request):
            messages = msgspec.json.decode(request.content, type=list[Message])
            self.seen.append([part for message in messages for part in message.parts])
            if "x-schema" in request.headers or any(part in refuses for part in self.seen[-1]):
                return httpx.Response(status, json={"error": {"message": says}})
            return httpx.Response(200, content=sse("COMPLETED"))

        self.seen = []
        info = ModelInfo(ModelRef("acme", "small"), abilities=abilities)
        provider = Provider("acme", quirks=frozenset(quirks))
        to = Endpoint(provider, name, "http://127.0.0.1/v1", info=info)
        self.http = http = httpx.AsyncClient(transport=httpx.MockTransport(answer))
        self.client = HistoryClient(to, http_client=http, clock=InstantClock())

    async def turn(self, *parts, max_retries=3, **request):
        """Each part is a message. Gives the types of the events."""
        messages = [Message(f"msg_{n}", Role.USER, (part,)) for n, part in enumerate(parts)]
        request = LlmRequest(messages=messages, max_retries=max_retries, **request)
        return [type(event) async for event in self.client.stream(request)]


def call(text, *attachments):
    return ToolPart("part_1", "call_1", "read", {}, ToolSuccess(text, attachments=attachments))


@pytest.mark.parametrize(
    ("abilities", "quirks", "kept"),
    [
        (None, (), [GOOD, PDF, NOTES]),
        ({Ability.IMAGES, Ability.PDFS}, (), [GOOD, PDF, NOTES]),
        ({Ability.IMAGES}, (), [GOOD, NOTES]),
        ({Ability.IMAGES}, [Quirk.PDFS], [GOOD, PDF, NOTES]),
        ({Ability.TOOLS}, [Quirk.PDFS], [NOTES]),
    ],
)
async def test_attachments_follow_the_models_abilities(abilities, quirks, kept):
    model = Model(abilities, quirks=quirks)
    await model.turn(GOOD, PDF, NOTES)
    assert [part for part in model.seen[0] if not isinstance(part, TextPart)] == kept


async def test_the_model_is_told_what_was_left_out_of_a_message_or_a_result():
    model = Model(frozenset())
    await model.turn(TextPart("See"), PDF, call("Read", GOOD, NOTES), call("Plain"))
    note = "[Left out an attachment (image/gif): this model takes no images.]"
    assert model.seen[0] == [
        TextPart("See"),
        TextPart("[Left out the file 'a.pdf' (application/pdf): this model takes no PDFs.]"),
        call(f"Read\n\n{note}", NOTES),
        call("Plain"),
    ]


async def test_each_message_is_filtered_once_unless_history_is_rewritten():
    model, cache = Model(frozenset()), EncodingCache()
    with patch.object(Omissions, "_message", autospec=True, side_effect=Omissions._message) as seen:
        for count in (1, 2, 3):
            await model.turn(*[GOOD] * count, cache=cache)
    assert seen.call_count == 3
    await model.turn(TextPart("A summary"), cache=cache)
    assert model.seen[-1] == [TextPart("A summary")]


@pytest.mark.parametrize(
    ("status", "says"),
    [
        (400, "messages[0]: unknown variant `image_url`, expected `text`"),
        (400, "messages[1].content must be a string"),
        (400, "Output of tool call should be 'Input text'"),
        (400, "small is not a multimodal model"),
        (400, "Request contains an invalid argument."),
        (400, "unsupported content[].type"),
        (400, "The image exceeds the limit of 10 MB."),
        (413, "Request exceeds the maximum size"),
        (500, "failed to process inputs: image: unknown format"),
        (500, "Failed to load image or audio file"),
        (404, "No endpoints found that support image input"),
        (500, "image input is not supported - hint: you may need to provide the mmproj"),
    ],
)
async def test_a_refused_attachment_stays_out_of_the_conversation(status, says):
    model, cache = Model(refuses=[BAD], says=says, status=status), EncodingCache()
    assert await model.turn(BAD, cache=cache) == [Retrying, Completed]
    assert await model.turn(BAD, GOOD, cache=cache) == [Completed]
    assert model.seen == [[BAD], [REFUSED], [REFUSED, GOOD]]


@pytest.mark.parametrize(
    ("parts", "accepted"),
    [
        ([GOOD, BAD], [GOOD, REFUSED]),
        ([BAD, GOOD], [REFUSED, GOOD]),
        ([BAD, NOTES, BAD], [REFUSED, NOTES, REFUSED]),
        ([BAD, call("", GOOD)], [REFUSED, call("", GOOD)]),
    ],
)
async def test_one_bad_image_hides_little_else_unless_retries_are_off(parts, accepted):
    model = Model(refuses=[BAD])
    assert (await model.turn(*parts, max_retries=0), len(model.seen)) == ([Error], 1)
    model = Model(refuses=[BAD])
    assert (await model.turn(*parts, max_retries=1))[-1] is Completed
    assert model.seen[-1] == accepted


@pytest.mark.parametrize(
    ("status", "says"),
    [(413, "No."), (400, "Too many images."), (400, "Request payload size exceeds the limit")],
)
async def test_when_there_are_too_many_the_newest_is_still_shown(status, says):
    model = Model(refuses=[BAD], says=says, status=status)
    assert await model.turn(BAD, BAD, GOOD) == [Retrying, Completed]
    assert model.seen[-1] == [REFUSED, REFUSED, GOOD]


async def test_attachments_that_were_not_the_cause_come_back():
    model, cache = Model(refuses=[NOTES], status=413), EncodingCache()
    assert await model.turn(NOTES, GOOD, cache=cache) == [Retrying, Error]
    assert await model.turn(GOOD, cache=cache) == [Completed]
    assert model.seen[-1] == [GOOD]


async def test_mending_leaves_the_retries_for_an_outage():
    statuses = iter([400, 503, 503])
    http = httpx.AsyncClient(
        transport=httpx.MockTransport(lambda _: httpx.Response(next(statuses)))
    )
    model = Model()
    model.client = HistoryClient(model.client.endpoint, http_client=http, clock=InstantClock())
    assert await model.turn(BAD, max_retries=1) == [Retrying, Retrying, Error]


async def test_what_was_refused_outlasts_a_client_but_binds_no_other_model():
    first, cache = Model(refuses=[BAD]), EncodingCache()
    await first.turn(BAD, cache=cache)
    first.client = HistoryClient(first.client.endpoint, http_client=first.http)
    assert await first.turn(BAD) == [Completed]
    other = Model(name="large")
    await other.turn(BAD, cache=cache)
    assert other.seen == [[BAD]]


async def test_an_image_that_was_left_out_in_vain_comes_back_after_a_prompt_that_cannot_be_sent():
    model, cache = Model({Ability.IMAGES}, refuses=[NOTES]), EncodingCache()
    assert await model.turn(GOOD, NOTES, cache=cache) == [Retrying, Error]
    for prompt in "msg_2", "msg_3":
        cache = cache.for_the_next_run()
        await model.turn(GOOD, NOTES, PDF, TextPart("So?"), cache=cache, prompts={prompt})
    assert [seen[0] for seen in model.seen[:3]] == [GOOD, REFUSED, GOOD]


async def test_a_second_bad_image_in_a_run_is_left_out_too():
    model, cache = Model(refuses=[BAD]), EncodingCache()
    await model.turn(BAD, cache=cache)
    assert await model.turn(BAD, GOOD, BAD, cache=cache) == [Retrying, Retrying, Completed]
    assert model.seen[-1] == [REFUSED, GOOD, REFUSED]


@pytest.mark.parametrize(
    ("status", "says"),
    [
        (400, "'response_format' is not supported."),
        (400, "Schema is too complex for compilation."),
        (400, "Failed to initialize samplers: std::exception"),
        (400, "Failed to parse grammar"),
        (500, 'response_format type must be one of "text" or "json_object", but got: json_schema'),
        (500, "1 validation error: {'loc': ('body', 'response_format', 'type')}"),
    ],
)
async def test_a_refused_output_schema_stays_out_for_the_rest_of_the_run(status, says):
    model = Model(says=says, status=status)
    request = {"cache": EncodingCache(), "output_schema": {"type": "object"}}
    assert await model.turn(GOOD, **request) == [Retrying, Completed]
    assert await model.turn(GOOD, **request) == [Completed]
    assert model.seen[-1] == [GOOD]


@pytest.mark.parametrize(
    "says",
    [
        "The encrypted content could not be verified.",
        "Item 'rs_1' of type 'reasoning' was provided without its required following item.",
        "`thinking` or `redacted_thinking` blocks cannot be modified.",
        "The block is bound to a different conversation.",
    ],
)
async def test_refused_reasoning_stays_out_and_later_reasoning_goes(says):
    model = Model(refuses=[SIGNED], says=says)
    cache, later = EncodingCache(), ReasoningPart("", Opaque("acme", "small", {}))
    assert await model.turn(SIGNED, GOOD, cache=cache) == [Retrying, Completed]
    await model.turn(SIGNED, GOOD, later, cache=cache)
    assert model.seen[1:] == [[GOOD], [GOOD, later]]


@pytest.mark.parametrize(
    ("parts", "refusal", "max_retries", "events"),
    [
        ([BAD], {"status": 502, "says": "<img src='/images/down.png'>"}, 0, [Error]),
        ([BAD], {"says": "prompt is too long"}, 3, [Error]),
        ([BAD], {"status": 401}, 3, [Error]),
        ([BAD], {"status": 408}, 0, [Error]),
        ([BAD], {"status": 429, "says": "Too much image input."}, 0, [Error]),
        ([NOTES], {"says": "Bad image signature."}, 3, [Error]),
        ([NOTES], {"says": "Bad response_format."}, 3, [Error]),
        ([NOTES, GOOD], {}, 3, [Retrying, Error]),
    ],
)
async def test_a_refusal_that_leaving_out_cannot_mend_stands(parts, refusal, max_retries, events):
    model = Model(refuses=[BAD, NOTES], **refusal)
    assert await model.turn(*parts, max_retries=max_retries) == events


async def test_the_client_keeps_nothing_of_a_run_that_is_over():
    model, cache = Model(refuses=[BAD]), EncodingCache()
    with patch.object(
        Omissions, "filtered", autospec=True, side_effect=Omissions.filtered
    ) as begin:
        await model.turn(BAD, cache=cache)
    omissions = weakref.ref(begin.call_args.args[0])
    begin.reset_mock()
    del cache
    gc.collect()
    assert omissions() is None
