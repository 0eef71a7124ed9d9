"""A script's calls, as a browser sees them."""

from http_world import answered, events, said, text_of, world

from runably_sdk import CodeMode, Turn


async def test_a_browser_approves_a_scripts_call_and_sees_none_left_open():
    code = "[await look_up(order='A1'), await refund(cents=500)]"
    turns = Turn().tool_call("run_code", {"code": code}), Turn().text("Refunded.")
    async with world(*turns, tools=[CodeMode()]) as w:
        paused = await w.post(said("Refund me."))
        _, reply = await w.messages()
        first, again = await w.post(answered(reply)), await w.post(answered(reply))

        assert {event.get("toolName") for event in events(paused)} == {None, "run_code", "refund"}
        assert (text_of(first), text_of(again), w.refunds) == ("Refunded.", "Refunded.", [500])
        (call,) = (part for part in (await w.messages())[1]["parts"] if "toolCallId" in part)
        assert "A1 has shipped" in str(call["output"])
