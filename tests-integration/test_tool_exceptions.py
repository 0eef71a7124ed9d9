"""What the model and the host each learn of an exception in a tool."""

import asyncio
import logging

import pytest

from runably_sdk import (
    Agent,
    MockLlmClient,
    RunablySDK,
    ToolError,
    Turn,
    file_tools,
    raise_tool_exceptions,
)


async def fail(error):
    raise error


async def told(*errors):
    """What the model reads when a tool raises one error, or its tasks raise several."""

    async def work() -> None:
        if len(errors) == 1:
            raise errors[0]
        async with asyncio.TaskGroup() as group:
            for error in errors:
                group.create_task(fail(error))

    model = MockLlmClient.from_turns(Turn().tool_call("work", {}), "Sorry.")
    assert (await Agent(model, tools=[work]).prompt("Go.")).text == "Sorry."
    return model.received[-1].messages[-1].calls[0].result.text


def errors_in(caplog):
    return [record for record in caplog.records if record.levelno >= logging.WARNING]


async def test_the_model_reads_a_tool_error_and_the_host_is_not_alarmed(caplog):
    with raise_tool_exceptions():
        assert await told(ToolError("No such order.")) == "No such order."
    assert errors_in(caplog) == []


async def test_the_text_of_another_exception_goes_to_the_host_alone(caplog):
    error = ConnectionError("postgresql://shop:hunter2@db.test")
    assert await told(error) == "The call failed with an unexpected ConnectionError."
    [record] = errors_in(caplog)
    assert (record.levelname, record.exc_info[1]) == ("ERROR", error)
    assert record.getMessage().startswith("work raised.")
    assert "ToolError" in record.getMessage()


async def test_a_group_is_taken_apart():
    inner = ExceptionGroup("hunter2", [KeyError("hunter2"), KeyError("b"), ToolError("Two.")])
    lines = ["One.", "The call failed with an unexpected KeyError.", "Two."]
    assert (await told(ToolError("One."), inner)).splitlines() == lines


async def test_a_test_can_have_it_raised():
    with pytest.raises(KeyError, match="total"), raise_tool_exceptions():
        await told(KeyError("total"))


async def test_a_built_in_tool_still_says_what_is_wrong_with_a_path(tmp_path, caplog):
    model = MockLlmClient.from_turns(Turn().tool_call("read", {"path": "a" * 5000}), "Sorry.")
    async with RunablySDK.builder().with_model(model).with_toolsets(file_tools()).build() as sdk:
        await sdk.send(await sdk.create_session(tmp_path), "Go.")
    assert "4,096 characters" in model.received[-1].messages[-1].calls[0].result.text
    assert errors_in(caplog) == []
