"""Turns, replies and what the model is sent."""

import asyncio

import pytest
from harness import Probe, calls, until

from runably_sdk import (
    CompactionConfig,
    Completed,
    ErrorKind,
    ErrorPart,
    ExitReason,
    FinishReason,
    ImagePart,
    InvalidInputError,
    LoopConfig,
    MessageEnded,
    MockLlmClient,
    ModelSettings,
    NoHooks,
    Opaque,
    ReasoningPart,
    RunIncompleteError,
    TextPart,
    ToolCallChunk,
    ToolCallDelta,
    ToolCallStart,
    ToolData,
    ToolFailure,
    ToolSuccess,
    Turn,
    Usage,
    UsageReported,
)

PATH_SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}


async def test_a_tool_result_goes_back_to_the_model(rig):
    r = rig(Turn().text("Let me ", "look.").tool_call("look"), "Found it.", tools=[Probe("look")])
    run = await r.send()
    assert (run.exit, run.text, run.error) == (ExitReason.COMPLETED, "Found it.", None)
    prompt, reply = r.model.received[1].messages
    assert (prompt.text, reply.text) == ("Go.", "Let me look.")
    assert reply.calls[0].result == ToolSuccess("look done")
    assert [[spec.name for spec in sent.tools] for sent in r.model.received] == [["look"]] * 2


async def test_messages_keep_their_ids_in_the_store(rig):
    r = rig(calls("look"), "Done.", tools=[Probe("look")])
    await r.send()
    stored = (await r.state()).messages
    assert [event.message.id for event in r.seen(MessageEnded)] == [m.id for m in stored]
    assert {message.created_at for message in stored} == {r.clock.now()}


async def test_earlier_messages_are_the_same_objects_from_turn_to_turn(rig):
    r = rig(calls(("look", {"n": 1})), calls(("look", {"n": 2})), "Done.", tools=[Probe("look")])
    await r.send()
    _, second, third = r.model.received
    assert list(map(id, second.messages)) == list(map(id, third.messages[:2]))
    assert second.cache is third.cache


async def test_a_call_runs_while_the_reply_still_streams(rig):
    ran = asyncio.Event()
    turn = calls("look").wait(ran).text("Still here.")
    r = rig(turn, "Done.", tools=[Probe("look", lambda *_: ran.set())])
    assert (await r.send()).text == "Done."


async def test_parts_are_kept_in_the_order_they_came(rig):
    signed = Opaque("p", "m", {"signature": "abc"})
    turn = Turn().created("r1").reasoning("Hm, ").reasoning("so.", opaque=signed).text("A")
    r = rig(turn.reasoning("More.").text("B").reasoning("", opaque=signed))
    assert (await r.send()).text == "AB"
    assert (await r.state()).messages[1].parts == (
        ReasoningPart("Hm, so.", signed),
        TextPart("A"),
        ReasoningPart("More."),
        TextPart("B"),
        ReasoningPart("", signed),
    )


async def test_usage_is_counted_once(rig):
    first = calls("look").usage(Usage(10, 1)).usage(Usage(0, 2, 3, 4, 1))
    second = Turn().text("Done.").usage(Usage(99, 99)).completed(usage=Usage(20, 5))
    r = rig(first, second, tools=[Probe("look")])
    assert (await r.send()).usage == Usage(30, 8, 3, 4, 1)
    assert [event.usage for event in r.seen(UsageReported)] == [Usage(10, 3, 3, 4, 1), Usage(20, 5)]


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (("nope", {}), "no tool named 'nope'. The tools are: look"),
        (("look", '{"path": nope}'), "not valid JSON"),
        (("look", "[1]"), "not a JSON object"),
        (("look", {}), "'path' is a required property"),
        (("look", {"path": 3}), "path: 3 is not of type 'string'"),
        (("look", {"path": ["x" * 10_000]}), "'] is not of type 'string'"),
    ],
)
async def test_a_bad_call_is_a_result_that_says_what_to_fix(rig, call, complaint):
    look = Probe("look", schema=PATH_SCHEMA)
    r = rig(calls(call), "Sorry.", tools=[look])
    assert (await r.send()).text == "Sorry."
    [result] = await r.results()
    assert isinstance(result, ToolFailure)
    assert complaint in result.text
    assert len(result.text) < 600
    assert look.invocations == []


async def test_a_schema_cannot_read_another_document(rig, tmp_path, caplog):
    (tmp_path / "schema.json").write_text("{}")
    look = Probe("look", schema={"$ref": (tmp_path / "schema.json").as_uri()})
    r = rig(calls("look"), "Sorry.", tools=[look])
    await r.send()
    assert look.invocations == []
    assert "may not refer to another document" in caplog.text


def _raise(error):
    raise error


@pytest.mark.parametrize(
    ("action", "text"),
    [
        (lambda *_: _raise(KeyError("k")), "The call failed with an unexpected KeyError."),
        (lambda *_: _raise(SystemExit(2)), "The call failed with an unexpected RuntimeError."),
        (lambda *_: "plain", "The call failed with an unexpected TypeError."),
        (
            lambda *_: ToolSuccess("", ToolData("k", {"v": object()})),
            "The call failed with an unexpected TypeError.",
        ),
    ],
)
async def test_a_tool_that_misbehaves_gives_an_error_result(rig, action, text):
    r = rig(calls("look"), "Sorry.", tools=[Probe("look", action)])
    assert (await r.send()).text == "Sorry."
    assert (await r.results())[0].text.startswith(text)


class Odd(BaseException):
    pass


@pytest.mark.parametrize("error", [asyncio.CancelledError(), SystemExit(1), Odd()])
@pytest.mark.parametrize("where", ["tool", "classify", "hook", "client"])
async def test_nothing_that_a_host_raises_tears_a_run_apart(rig, where, error):
    def fail(place):
        return lambda *_: _raise(error) if place == where else None

    class Hooks(NoHooks):
        async def pre_tool(self, state):
            fail("hook")()

    do = Probe("do", fail("tool"), resource=fail("classify"))
    r = rig(calls("do", "do").wait(fail("client")), "Done.", tools=[do], hooks=Hooks())
    r.sdk.subscribe(lambda _: _raise(asyncio.CancelledError()))
    run = await r.send()
    assert run.exit is (ExitReason.ERROR if where in ("hook", "client") else ExitReason.COMPLETED)
    assert all(await r.results())


async def test_lone_surrogates_break_nothing(rig):
    outcome = ToolSuccess("a\ud800", ToolData("k", {"\udc80": ["é\udc80"]}))
    r = rig(calls("look"), "c\ud800", tools=[Probe("look", lambda *_: outcome)])
    assert (await r.send("b\ud800")).text == "c?"
    assert await r.results() == [ToolSuccess("a?", ToolData("k", {"?": ["é?"]}))]
    assert r.model.last_prompt == "b?"


async def test_a_tool_cannot_change_history_through_its_arguments(rig):
    look = Probe("look", lambda arguments, _: arguments["list"].clear())
    r = rig(calls(("look", {"list": [1]})), "Done.", tools=[look])
    await r.send()
    assert r.model.received[1].messages[1].calls[0].arguments == {"list": [1]}


async def test_repeated_and_missing_call_ids_become_unique(rig):
    turn = Turn().tool_call("look", call_id="call_0").tool_call("look", {"n": 1}, call_id="")
    r = rig(turn, turn, "Done.", tools=[Probe("look")])
    await r.send()
    ids = [call.call_id for message in r.model.received[2].messages for call in message.calls]
    assert ids[0] == "call_0"
    assert len(set(filter(None, ids))) == 4


async def test_interleaved_calls_run_in_the_order_they_began(rig):
    turn = Turn().event(
        ToolCallStart(0, "a", "do"),
        ToolCallStart(1, "b", "do"),
        ToolCallDelta(1, "b", "do", {"n": 2}),
        ToolCallDelta(0, "a", "do", {"n": 1}),
        ToolCallDelta(0, "a", "do", {"n": 3}),
        ToolCallChunk(0, "late"),
        Completed(FinishReason.TOOL_CALLS),
    )
    do = Probe("do")
    await rig(turn, "Done.", tools=[do]).send()
    assert do.invocations == [{"n": 1}, {"n": 2}]


async def test_a_call_cut_by_the_token_limit_does_not_run(rig):
    do = Probe("do")
    r = rig(calls(("do", {"n": 1})).tool_call("do", {"n": 2}, cut_off=True), "Done.", tools=[do])
    assert (await r.send()).text == "Done."
    assert do.invocations == [{"n": 1}]
    assert "output limit" in (await r.results())[1].text


@pytest.mark.parametrize(
    ("finish", "kind"),
    [
        (FinishReason.LENGTH, ErrorKind.OUTPUT_LIMIT),
        (FinishReason.CONTENT_FILTER, ErrorKind.REFUSAL),
        (FinishReason.OTHER, ErrorKind.UNEXPECTED_FINISH),
        (FinishReason.TOOL_CALLS, ErrorKind.UNEXPECTED_FINISH),
    ],
)
async def test_an_unfinished_reply_never_passes_for_an_answer(rig, finish, kind):
    run = await rig(Turn().text("Half").completed(finish)).send()
    assert (run.exit, run.error.kind, run.partial_text) == (ExitReason.ERROR, kind, "Half")
    with pytest.raises(RunIncompleteError, match=kind):
        _ = run.text


async def test_a_reply_cut_by_the_token_limit_can_be_resumed(rig):
    r = rig(Turn().text("Half").completed(FinishReason.LENGTH), " and the rest.")
    await r.send()
    assert (await r.resume()).text == "Half and the rest."


async def test_a_paused_reply_is_sent_back_as_it_is(rig):
    r = rig(Turn().text("One, ").completed(FinishReason.PAUSE), "two.")
    assert (await r.send()).text == "One, two."
    assert r.model.received[1].messages[-1].text == "One, "


async def test_errors_and_empty_replies_are_stored_but_never_replayed(rig):
    failed = Turn().text("Partly").error(ErrorKind.QUOTA, "No credit.")
    r = rig(Turn().error(ErrorKind.AUTH), Turn().reasoning("Hm.").text(" \n"), failed, "Hello.")
    exits = [(await r.send(prompt, config=LoopConfig(max_retries=0))).exit for prompt in "abcd"]
    assert exits == [*[ExitReason.ERROR] * 3, ExitReason.COMPLETED]
    assert [m.text for m in r.model.received[-1].messages] == ["a", "b", "c", "Partly", "d"]
    parts = [part for message in (await r.state()).messages for part in message.parts]
    errors = [part.error.kind for part in parts if isinstance(part, ErrorPart)]
    assert errors == [ErrorKind.AUTH, ErrorKind.BAD_GENERATION, ErrorKind.QUOTA]


@pytest.mark.parametrize("thoughts", ["<think>Hm.</think>\n", "\n<think>Hm."])
async def test_thoughts_alone_are_no_answer_even_as_text(rig, thoughts):
    run = await rig(thoughts).send(config=LoopConfig(max_retries=0))
    assert (run.error.kind, run.partial_text) == (ErrorKind.BAD_GENERATION, "")


async def test_a_client_that_raises_ends_the_run_with_an_error(rig):
    r = rig(Turn().text("So").wait(lambda: _raise(TimeoutError("odd"))))
    run = await r.send()
    assert (run.error.kind, run.partial_text) == (ErrorKind.INTERNAL, "So")
    assert "odd" in run.error.message


async def test_an_overflow_that_nothing_can_fix_is_the_context_limit(rig):
    overflow = Turn().error(ErrorKind.CONTEXT_OVERFLOW, "Too long.")
    run = await rig(overflow, compaction=CompactionConfig(enabled=False)).send()
    assert (run.exit, run.error.message) == (ExitReason.CONTEXT_LIMIT, "Too long.")


async def test_an_overflow_on_the_last_turn_is_not_hidden(rig):
    run = await rig(Turn().error(ErrorKind.CONTEXT_OVERFLOW), config={"max_turns": 1}).send()
    assert (run.exit, run.error.kind) == (ExitReason.CONTEXT_LIMIT, ErrorKind.CONTEXT_OVERFLOW)


async def test_the_turn_budget_counts_per_send(rig):
    turns = [calls(("look", {"n": n})) for n in range(5)]
    r = rig(*turns, "Done.", tools=[Probe("look")], config={"max_turns": 2})
    assert (await r.send()).exit is ExitReason.MAX_TURNS
    assert (await r.send("More.")).exit is ExitReason.MAX_TURNS
    assert r.model.call_count == 4
    assert (await r.resume()).text == "Done."


async def test_the_config_reaches_the_client(rig):
    r = rig("Hi.")
    settings = ModelSettings(temperature=0)
    await r.send(config=LoopConfig(max_retries=1, settings=settings))
    assert (r.model.received[0].settings, r.model.received[0].max_retries) == (settings, 1)


@pytest.mark.parametrize("limits", [{"max_turns": 0}, {"max_retries": -1}, {"stop_grace": -1}])
def test_a_senseless_limit_is_named(limits):
    with pytest.raises(InvalidInputError, match=next(iter(limits))):
        LoopConfig(**limits)


async def test_a_prompt_can_have_segments(rig):
    r = rig("A cat.")
    image = ImagePart("image/png", b"\x89PNG")
    await r.send(["What is this?", image])
    assert r.model.received[0].messages[0].parts == (TextPart("What is this?"), image)


@pytest.mark.parametrize("prompt", ["", " \n", [], [3], b"bytes"])
async def test_an_unusable_prompt_stores_nothing(rig, prompt):
    r = rig()
    with pytest.raises(InvalidInputError, match="prompt"):
        await r.send(prompt)
    assert await r.sdk.list_conversations() == []


async def test_a_sleeping_sync_tool_does_not_hold_up_other_runs(rig):
    import threading

    release, entered = threading.Event(), threading.Event()

    def nap() -> str:
        """Sleep."""
        entered.set()
        release.wait(30)
        return "rested"

    sleeper = rig(calls("nap"), "Awake.", tools=[nap]).start()
    await until(entered.is_set)
    assert (await rig(model=MockLlmClient(default="Quick.")).send()).text == "Quick."
    release.set()
    assert (await sleeper).text == "Awake."
