import pytest
from mock_support import assistant, call, events, request, said, user

from runably_models import (
    Error,
    ErrorInfo,
    ErrorKind,
    ErrorPart,
    InvalidInputError,
    ToolSuccess,
)
from runably_provider_mock import (
    Match,
    MockLlmClient,
    Turn,
    UnscriptedCallError,
    VerificationError,
    verify_protocol_invariants,
)


async def test_turns_come_in_order_and_then_the_default():
    client = MockLlmClient.from_turns("one", Turn(), "three", default="more")
    assert [await said(client) for _ in range(5)] == ["one", "", "three", "more", "more"]


async def test_the_first_rule_that_matches_and_has_uses_left_wins():
    client = MockLlmClient(default="default")
    client.when(Match.last_user_contains("a")).reply("a", times=2).when(
        lambda r: "b" in r.messages[-1].text
    ).reply("b")
    answers = [await said(client, prompt) for prompt in ["b", "ab", "ab", "ab", "a", "b"]]
    assert answers == ["b", "a", "a", "b", "default", "b"]


async def test_a_function_makes_the_reply_from_the_request():
    client = MockLlmClient(default=lambda r: r.messages[-1].text.upper())
    assert await said(client, "quiet") == "QUIET"


async def test_turns_by_history_serve_any_conversation_at_any_point():
    client = MockLlmClient.from_turns("one", lambda r: "two", by_history=True)
    later = ("Hi", assistant("one"), "Go on")
    assert [await said(client, *history) for history in (later, (), later)] == ["two", "one", "two"]


async def test_a_failure_at_open_takes_no_place_in_the_history():
    client = MockLlmClient.from_turns(Turn().created().error(), "one", "two", by_history=True)
    assert isinstance((await events(client))[-1], Error)
    assert await said(client) == "one"
    assert await said(client, "Hi", assistant("one"), "Go on") == "two"


async def test_an_unscripted_call_raises_and_fails_verification():
    client = MockLlmClient.from_turns("one")
    await said(client)
    with pytest.raises(UnscriptedCallError) as raised:
        await said(client, "Hi", assistant("one"), "More")
    assert str(raised.value) == (
        "The mock model has no reply for call 2 (turn index 1, last user message 'More'). "
        "No turn is left. Script another turn, a rule or a default reply."
    )
    assert client.open_streams == 0
    for verify in (client.verify_protocol_invariants, lambda: client.verify(Match.any())):
        with pytest.raises(VerificationError, match=r"no reply scripted:\n- turn index 1"):
            verify()
    client.unscripted.clear()
    client.verify_protocol_invariants()


async def test_an_unscripted_call_names_the_rules_that_it_missed():
    condition = (Match.turn_index(1) | Match.system_contains("x")) & ~Match.has_tool_result("read")
    client = MockLlmClient().when(condition).reply("a")
    with pytest.raises(UnscriptedCallError) as raised:
        await said(client, "y" * 5000)
    assert (
        "<((turn index 1 or system prompt contains 'x') and not has a tool result of 'read')>"
    ) in str(raised.value)
    assert len(str(raised.value)) < 500


READ = assistant(call(result=ToolSuccess("forty-two")))


@pytest.mark.parametrize(
    ("match", "yes", "no"),
    [
        (Match.last_user_contains("b"), request("a", "b", READ), request("b", READ, "a")),
        (Match.system_contains("b"), request(system="abc"), request("b")),
        (Match.turn_index(1), request("a", "b", READ), request("a", "b")),
        (Match.has_tool_result(), request("a", READ, "steer"), request("a", READ, assistant("x"))),
        (Match.has_tool_result(), request(READ), request(assistant(call(result=None)))),
        (Match.has_tool_result("read"), request(READ), request(assistant(call(name="x")))),
        (Match.has_tool_result(containing="two"), request(READ), request(assistant(call()))),
        (Match.custom(lambda r: r.system.text), request(system="x"), request()),
        (Match.turn_index(0) | Match.turn_index(1), request(READ), request(READ, READ)),
        (Match.any() & ~Match.turn_index(0), request(READ), request()),
    ],
    ids=lambda value: repr(value) if isinstance(value, Match) else "",
)
def test_matchers(match, yes, no):
    assert (match(yes), match(no)) == (True, False)


async def test_the_spy_keeps_each_history_as_it_was():
    client = MockLlmClient(default="ok")
    assert (client.call_count, client.last_prompt) == (0, None)
    sent = request("first")
    async for _ in client.stream(sent):
        sent.messages.append(assistant("ok"))
    await said(client, "second", READ)
    assert [len(r.messages) for r in client.received] == [1, 2]
    assert (client.call_count, client.last_prompt) == (2, "second")


async def test_the_spy_counts_open_streams():
    client = MockLlmClient(default="ok")
    streams = [client.stream(request()), client.stream(request())]
    for stream in streams:
        await anext(stream)
    assert client.open_streams == 2
    await streams[0].aclose()
    assert client.open_streams == 1
    assert len([event async for event in streams[1]]) == 1
    assert client.open_streams == 0


@pytest.mark.parametrize(
    ("text", "expectation", "complaint"),
    [
        ("a", {}, None),
        ("a", {"exactly": 2}, None),
        ("a", {"at_least": 2}, None),
        ("z", {"never": True}, None),
        ("z", {"at_least": 0}, None),
        ("z", {}, "at least 1 of 3 requests to match <last user message contains 'z'>, but 0 did"),
        (
            "a",
            {"exactly": 1},
            "exactly 1 of 3 .* but 2 did.\n- turn index 0, last user message 'a'",
        ),
        ("a", {"at_least": 3}, "at least 3"),
        ("a", {"never": True}, "exactly 0"),
    ],
)
async def test_verify(text, expectation, complaint):
    client, match = MockLlmClient(default="ok"), Match.last_user_contains(text)
    for prompt in "aba":
        await said(client, prompt)
    assert client.times_matching(match) == "aba".count(text)
    if complaint:
        with pytest.raises(VerificationError, match=complaint):
            client.verify(match, **expectation)
    else:
        client.verify(match, **expectation)


BREACHES = [
    ([assistant(call(result=None))], "message 0: the call 'c1' to 'read' has no result"),
    ([assistant(call(""))], "has an empty id"),
    ([assistant(call(), call())], "message 0: .* has the id of an earlier call"),
    ([assistant(call()), assistant(call())], "message 1: .* has the id of an earlier call"),
    ([user(call())], "is in a user message"),
]
UNSENDABLE = [
    ([assistant()], "message 0 is empty"),
    ([assistant(ErrorPart(ErrorInfo(ErrorKind.SERVER, "x")))], "message 0 replays an error"),
]


@pytest.mark.parametrize(("history", "complaint"), BREACHES)
def test_any_list_of_messages_can_be_verified(history, complaint):
    with pytest.raises(VerificationError, match=complaint):
        verify_protocol_invariants(history)


def test_a_stored_history_may_hold_errors_and_empty_replies():
    verify_protocol_invariants([user("Hi"), READ, *(history[0] for history, _ in UNSENDABLE)])


@pytest.mark.parametrize(("history", "complaint"), BREACHES + UNSENDABLE)
async def test_every_request_is_verified(history, complaint):
    client = MockLlmClient(default="ok")
    await said(client, "Hi", READ)
    client.verify_protocol_invariants()
    await said(client, *history)
    await said(client)
    with pytest.raises(AssertionError, match=f"request 2 of 3 is not valid:\n- .*{complaint}"):
        client.verify_protocol_invariants()


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        (lambda: MockLlmClient.from_turns(["a", "b"]), "separate arguments"),
        (lambda: MockLlmClient.from_turns({"a": 1}), r"Turn\(\)\.json"),
        (lambda: MockLlmClient().when("hello"), "not a condition"),
        (lambda: MockLlmClient().when(Match.any()).reply("a", times=0), "at least 1"),
        (lambda: MockLlmClient().verify(Match.any(), exactly=1, never=True), "only one"),
    ],
)
def test_mistakes_are_refused_at_once(mistake, complaint):
    with pytest.raises(InvalidInputError, match=complaint):
        mistake()


async def test_a_failed_verification_shows_the_latest_results():
    client = MockLlmClient(default="ok")
    latest = assistant(call("c2", "pay", ToolSuccess("x" * 201)), call("c3", "open", None))
    await said(client, "Go", assistant(call()), latest)
    with pytest.raises(VerificationError) as caught:
        client.verify(Match.has_tool_result("pay", containing="Paid"))
    assert str(caught.value).endswith(f"message 'Go', result of 'pay' '{'x' * 200}…'")
