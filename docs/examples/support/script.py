"""Stands in for a model, so that the example runs with no key."""

import re

from runably_sdk import LlmRequest, MockLlmClient, Turn, Usage


def reply(request: LlmRequest) -> Turn:
    last, turn = request.messages[-1], Turn().usage(Usage(input_tokens=100, output_tokens=10))
    if last.calls and last.calls[-1].name != "handoff":
        return turn.text(f"Done: {last.calls[-1].result.text}")
    asked = next(message.text for message in reversed(request.messages) if message.role == "user")
    if cents := re.search(r"(\d+) cents", asked):
        if "refund" not in [tool.name for tool in request.tools]:
            return turn.tool_call("handoff", {"agent": "billing"})
        return turn.tool_call("refund", {"item": "A-17", "cents": int(cents[1])})
    if "this page" in asked:
        return turn.tool_call("current_page")
    if "card" in asked:
        return turn.text("We have 4242 4242 ", "4242 4242 on file.")
    return turn.text("How else can I help?")


def scripted_model() -> MockLlmClient:
    return MockLlmClient(default=reply)
