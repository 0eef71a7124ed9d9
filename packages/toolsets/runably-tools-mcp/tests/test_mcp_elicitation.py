"""A server's questions."""

import asyncio
import json

import mcp_support
import pytest
from mcp_support import tool_of, until, use

from runably_models import Question, ToolSuccess
from runably_tools_mcp._forms import DeclinedError, fill_in

bench = mcp_support.bench

NAME = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
WHO = {"message": "Who?", "requestedSchema": NAME}


class Person:
    def __init__(self, *replies, pause=0):
        self.replies = list(replies)
        self.pause = pause
        self.asked = []
        self.loop = asyncio.get_running_loop()

    async def __call__(self, question):
        assert asyncio.get_running_loop() is self.loop
        self.asked.append(question)
        await asyncio.sleep(self.pause)
        return self.replies.pop(0)


async def test_a_person_answers_in_their_own_time(bench):
    toolset, _ = bench.stdio({"timeout": 2})
    person = Person("Ada", pause=2.1)
    outcome = await use(await tool_of(toolset), "ask", WHO, ask=person)
    assert json.loads(outcome.text) == {"action": "accept", "content": {"name": "Ada"}}
    assert person.asked == [Question("The MCP server 's' asks: Who?\nname", ("decline",))]


async def test_with_nobody_there_it_is_declined_and_the_model_hears_why(bench):
    outcome = await use(await tool_of(bench.stdio()[0]), "ask", WHO)
    note = "[The server asked 'Who?', but nobody was there to answer.]"
    assert outcome.text == f'{{"action": "decline"}}\n{note}'


@pytest.mark.parametrize(("reply", "action"), [("Accept", "accept"), ("maybe", "decline")])
async def test_an_address_is_shown_for_the_person_to_open(bench, reply, action):
    person = Person(reply)
    pay = {
        "mode": "url",
        "message": "Pay. " * 2000,
        "url": "https://a.example",
        "elicitationId": "1",
    }
    assert action in (await use(await tool_of(bench.stdio()[0]), "ask", pay, ask=person)).text
    assert person.asked[0].text.endswith("If you accept, open https://a.example")
    assert len(person.asked[0].text) < 4010


async def test_a_question_does_not_outlive_its_call(bench):
    toolset, plan = bench.stdio()
    person = Person(pause=600)
    call = asyncio.create_task(use(await tool_of(toolset), "ask and go", WHO, ask=person))
    await until(lambda: person.asked)
    plan.go()
    assert await call == ToolSuccess("done")
    await until(lambda: asyncio.all_tasks() == {asyncio.current_task()})
    await until(lambda: any(each.get("result") == {"action": "cancel"} for each in plan.heard()))


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_one_users_question_is_never_put_to_another(bench, transport):
    server, plan = bench.http() if transport == "http" else (None, bench.plan())
    tool = await tool_of(bench.toolset({"s": {"url": server.url} if server else plan.entry}))
    bystander = Person()
    other = asyncio.create_task(use(tool, "wait", ask=bystander))
    await until(lambda: plan.heard("tools/call"))
    text = (await use(tool, "ask", WHO, ask=Person("Ada"))).text
    plan.go()
    await other
    assert ("Ada" if server else "several calls at once, so it was declined") in text
    assert bystander.asked == []


TITLED = [{"const": "r", "title": "Red"}, {"const": "g", "title": "Green"}]


@pytest.mark.parametrize(
    ("field", "replies", "value"),
    [
        ({"type": "boolean"}, ["perhaps", " No "], False),
        ({"type": "integer", "minimum": 1}, ["1.5", "0", "2"], 2),
        ({"type": "number"}, ["inf", "1.5"], 1.5),
        ({"type": "string", "minLength": 2}, ["a", "skip"], "skip"),
        ({"enum": ["A", "a", "decline"]}, ["a"], "a"),
        ({"enum": ["approve", "decline"]}, ["decline"], "decline"),
        ({"oneOf": TITLED}, ["green"], "g"),
        ({"type": "array", "items": {"anyOf": TITLED}, "minItems": 2}, ["r", "Red, g"], ["r", "g"]),
        ({"type": "integer", "default": 3}, [""], 3),
    ],
)
async def test_a_reply_is_read_as_its_fields_type_or_asked_for_again(field, replies, value):
    person = Person(*replies)
    form = {"properties": {"x": field}, "required": ["x"]}
    assert await fill_in("Say.", form, person) == {"x": value}
    again = ["That does not fit." in question.text for question in person.asked]
    assert again == [False] + [True] * (len(replies) - 1)


async def test_an_optional_field_can_be_skipped_and_an_empty_form_is_a_confirmation():
    assert await fill_in("Say.", {"properties": {"x": {}}}, Person("skip")) == {}
    assert await fill_in("Sure?", {}, Person("yes")) == {}


@pytest.mark.parametrize(
    ("form", "replies", "reason"),
    [
        (NAME, ["Decline"], "the user declined"),
        ({"properties": {"x": {"type": "integer"}}}, "abc", "did not fit"),
        ({"properties": {"x": 7}}, [], "form is not valid"),
    ],
)
async def test_a_form_is_declined_with_the_reason(form, replies, reason):
    with pytest.raises(DeclinedError, match=reason):
        await fill_in("Say.", form, Person(*replies))
