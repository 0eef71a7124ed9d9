"""Synthetic Responses events."""

import msgspec
from openai_support import body_of, events_of, reply_from, responses

from runably_llm.conformance import check_stream
from runably_models import Message


def event(name, index=0, **fields):
    return {"type": f"response.{name}", "output_index": index, **fields}


def added(item, index=0):
    return event("output_item.added", index, item=item)


def done(item, index=0):
    return event("output_item.done", index, item=item)


def text_delta(text, index=0, **fields):
    return event("output_text.delta", index, delta=text, **fields)


def arguments_delta(text, index=0, **fields):
    return event("function_call_arguments.delta", index, delta=text, **fields)


def completed(**response):
    return event("completed", response={"status": "completed", **response})


def incomplete(reason):
    details = {"reason": reason}
    return event("incomplete", response={"status": "incomplete", "incomplete_details": details})


def message(text, item_id="msg_1", **fields):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    item = {"type": "message", "id": item_id, "role": "assistant", "status": "completed"}
    return item | {"content": content, **fields}


def reasoning(item_id="rs_1", **fields):
    item = {"type": "reasoning", "id": item_id, "summary": []}
    return item | {"encrypted_content": f"secret of {item_id}", **fields}


def function_call(key="1", arguments="{}", name="read", **fields):
    item = {"type": "function_call", "id": f"fc_{key}", "call_id": f"call_{key}"}
    return item | {"name": name, "arguments": arguments, **fields}


def streamed_call(item, index=0):
    pieces = [arguments_delta(character, index) for character in item["arguments"]]
    return [added(item | {"arguments": ""}, index), *pieces, done(item, index)]


async def read(*events, **request):
    """The events after `Created`, which must keep the port's rules."""
    found = await events_of(event("created"), *events, to=responses(), **request)
    check_stream(found)
    return found


async def reply_of(*items):
    """The message that these items leave, as it comes back from a store."""
    events = await read(*(done(item, index) for index, item in enumerate(items)), completed())
    return msgspec.json.decode(msgspec.json.encode(reply_from(events)), type=Message)


async def input_of(*messages, to=None, **request):
    return (await body_of(*messages, to=to or responses(), **request))["input"]
