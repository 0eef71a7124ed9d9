"""The model sees all of a prompt, and every size has a limit."""

import itertools
import re

import pytest
from harness import Probe, calls, local_only
from scripted_provider import chat, hello, in_turn, refusal, serving

from runably_sdk import (
    CompactionConfig,
    ErrorKind,
    ExitReason,
    FilePart,
    ImagePart,
    InvalidInputError,
    MockLlmClient,
    NoHooks,
    ToolFailure,
    ToolSuccess,
    Turn,
)

PICTURE = ImagePart("image/gif", b"GIF89a cat")
SHEET = FilePart("costs.xlsx", "application/zip", b"PK\0\0")
LOG = "".join(f"row {n}\n" for n in range(20_000))


@local_only
@pytest.mark.parametrize(
    "prompt", [LOG, ["Read it.", FilePart("a", "text/plain", LOG.encode())]], ids=["text", "file"]
)
async def test_the_newest_prompt_is_never_cut_but_an_older_one_is(rig, prompt):
    r = rig(model=MockLlmClient(default="Fine."), compaction=CompactionConfig(context_limit=8000))
    for run in (await r.send(prompt), await r.resume()):
        assert (run.exit, r.model.call_count) == (ExitReason.CONTEXT_LIMIT, 0)
        assert "never cut" in run.error.message
    assert (await r.send("Never mind.")).text == "Fine."


@local_only
async def test_a_prompt_that_the_provider_finds_too_long_is_not_cut(rig):
    r = rig(model=MockLlmClient(default=Turn().error(ErrorKind.CONTEXT_OVERFLOW)))
    run = await r.send(LOG)
    assert (run.exit, r.model.call_count) == (ExitReason.CONTEXT_LIMIT, 1)
    assert "never cut" in run.error.message


@local_only
async def test_history_gives_way_to_a_long_prompt(rig):
    r = rig("Long. " * 3000, Turn().error(ErrorKind.CONTEXT_OVERFLOW), "A summary.", "Fine.")
    await r.send()
    assert (await r.send(LOG)).exit is ExitReason.COMPLETED
    assert r.model.last_prompt == LOG


@pytest.mark.parametrize("model", ["anthropic/m", "openai/m", "google/m", "groq/m"])
async def test_an_attachment_that_cannot_be_sent_is_an_error_and_later_a_note(model):
    async with serving(model, lambda _: hello(model)) as served:
        run = await served.send(["Add these up.", SHEET])
        assert (run.error.kind, served.bodies) == (ErrorKind.INVALID_REQUEST, [])
        assert re.search(r"'costs.xlsx'.* cannot be sent.* Convert it", run.error.message)
        assert (await served.sdk.resume("c")).error == run.error
        assert (await served.send("Never mind.")).text == "Hello."
        assert "Left out the file 'costs.xlsx'" in str(served.bodies)


async def test_a_prompts_image_that_the_provider_refuses_is_not_left_out():
    replies = in_turn(refusal("No."), refusal("No."), chat("Hello."))
    async with serving("groq/m", replies) as served:
        run = await served.send(["What is it?", PICTURE])
        assert "(image/gif), which may be the cause" in run.error.message
        assert (await served.send("Never mind.")).text == "Hello."


async def test_a_huge_prompt_is_refused(rig):
    with pytest.raises(InvalidInputError, match="64 MiB"):
        await rig().send(["é", FilePart("a", "text/plain", bytes(2**26))])


@local_only
async def test_an_endless_reply_is_stopped_and_not_kept(rig):
    run = await rig(Turn().text(*["x" * 2**20] * 41).hang()).send()
    assert (run.error.kind, run.partial_text) == (ErrorKind.OUTPUT_LIMIT, "")
    assert "40 MiB" in run.error.message


@local_only
async def test_a_reply_with_too_many_calls_is_stopped(rig):
    run = await rig(calls(*["nothing"] * 1001).hang()).send()
    assert "1,000 calls" in run.error.message


async def test_an_effect_that_one_reply_repeats_is_a_loop(rig):
    mail, look, odd = Probe("mail"), Probe("look", read_only=True), Probe("odd")
    odd.is_read_only = lambda arguments: arguments["missing"]
    turn = calls(*[("mail", {"to": "a"}), ("mail", {"to": "b"}), "look", "odd"] * 7)
    r = rig(turn, "Done.", tools=[mail, look, odd])
    await r.send()
    assert (len(mail.invocations), len(look.invocations)) == (10, 7)
    assert "looks like a loop" in (await r.results())[-1].text


@pytest.mark.parametrize(
    ("output", "loops"),
    [
        ("1 failed in 0.{}2s", True),
        ("real\t0m1.{}s", True),
        ("[12:00:0{}] FAIL (1{} ms)", True),
        ("2027-01-01T12:00:00.{}Z duration_ms: 3.{}", True),
        ("{} failed in 0.12s", False),
        ("a.py:1{}:10: {} errors", False),
    ],
)
async def test_a_failure_that_differs_only_in_a_timing_is_a_loop(rig, output, loops):
    ticks = itertools.count()
    test = Probe("test", lambda *_: ToolFailure(output.replace("{}", str(next(ticks)))))
    run = await rig(*[calls("test")] * 8, "Done.", tools=[test]).send()
    assert (run.error and run.error.kind) == (ErrorKind.CYCLE if loops else None)


async def test_a_long_result_is_set_aside_and_can_be_read_with_no_file_tools(rig):
    class Mask(NoHooks):
        async def post_tool(self, state):
            state.outcome = ToolSuccess(state.outcome.text.replace("secret", "row"))

    def read_on(request):
        texts = [call.result.text for message in request.messages for call in message.calls]
        path = re.search(r"All of it is in (\S+)\. ", texts[0])[1]
        more = re.search(r"offset=(\d+)", texts[-1])
        return calls(("read_result", {"path": path, "offset": int(more[1])})) if more else "Read."

    export = Probe("export", lambda *_: ToolSuccess(LOG.replace("row", "secret")))
    r = rig(calls("export"), "Long.", *[read_on] * 5, tools=[export], hooks=Mask())
    await r.send()
    assert (await r.send("Read on.")).text == "Read."
    assert [len(request.tools) for request in r.model.received[:3]] == [1, 2, 2]
    first, *pages = (result.text for result in await r.results())
    assert len(first) < 31_000
    rest = "".join(page.partition("[")[0] for page in pages)
    assert first[: first.rindex("\n", 0, 10_000) + 1] + rest == LOG


async def test_read_result_opens_nothing_else(rig, tmp_path):
    (other := tmp_path / "other.txt").write_text("Private.")
    export = Probe("export", lambda *_: ToolFailure(LOG))
    r = rig(calls("export"), calls(("read_result", {"path": str(other)})), "No.", tools=[export])
    await r.send()
    assert "No such result" in (await r.results())[1].text
