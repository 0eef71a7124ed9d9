"""How two requests are told apart."""

from runably_llm import LlmRequest
from runably_models import SystemPrompt, ToolSpec
from runably_replay._differences import between


def request(system="", *tools):
    return LlmRequest(messages=(), system=SystemPrompt((system,)), tools=tools)


def test_what_is_the_same_as_json_is_no_difference():
    stored, live = (ToolSpec("t", "", {"required": names}) for names in (["a"], ("a",)))
    assert [*between(request("", stored), request("", live))] == []


def test_tools_in_another_order_are_a_difference():
    one, two = ToolSpec("one", "", {}), ToolSpec("two", "", {})
    kind, detail = next(between(request("", one, two), request("", two, one)))
    assert (kind, detail.split("\n")) == ("tools", ["- then, + now", "+two", " one", "-two"])


def test_a_long_diff_says_how_much_is_left_out():
    [(_, detail)] = between(request("Old."), request("New.\n" * 99))
    assert detail.endswith("\n+New.\n(61 more lines)")
