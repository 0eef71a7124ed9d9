"""`serve`, as a Python host calls it."""

from server_support import call, refused, tool
from server_support import servers as servers


async def test_a_tool_that_uses_the_standard_streams_cannot_touch_the_protocol(servers):
    server = await servers.own_runtime()
    sending = server.send([call("noisy")], "Done.")
    await sending
    assert sending.results[0]["text"] == "read ''"
    assert await server.close() == 0
    assert server.stderr == "from print\nfrom write\nfrom a child\nfrom an exit handler\n"


async def test_the_client_cannot_lift_the_denial_of_a_hook(servers):
    server = await servers.own_runtime(handles=["pre_tool"])
    sending = server.send([call("forbidden")], "Done.", tools=[tool("forbidden")])
    await sending
    assert "Never." in sending.results[0]["text"]


async def test_a_cancel_after_the_end_of_the_run_does_not_lose_its_result(servers):
    server = await servers.own_runtime()
    sending = server.send('{"n": 1}', conversation="slow", output_schema={"type": "object"})
    await sending.event("run_ended")
    server.notify("cancel", request=sending.id)
    await server("list_agents")
    assert (await sending)["parsed"] == {"n": 1}


async def test_its_workflows_give_any_output_that_has_a_json_form(servers):
    server = await servers.own_runtime()
    listed = (await server("list_workflows"))["workflows"]
    assert listed[-1] == {"name": "report", "description": "Gives a model of pydantic's."}

    def report(what):
        return server("run_workflow", session=server.session, workflow="report", input=what)

    with refused("internal", "object"):
        await report("opaque")
    assert "Traceback" in server.stderr
    assert (await report("model"))["output"] == {"lines": 2}
    assert (await report("path"))["output"] == "a.txt"


async def test_its_models_are_listed_with_their_prices(servers):
    server = await servers.own_runtime()
    known, unknown = (await server("list_models"))["models"]
    assert (known["model"], known["context_limit"], known["output_limit"]) == ("a/known", 9, 8)
    assert "tools" in known["abilities"]
    rates = [(p["above"], p["input"], p["output"], p["cache_read"]) for p in known["prices"]]
    assert rates == [(0, 1, 2, 0.1), (1000, 3, 4, None)]
    assert (unknown["abilities"], unknown["prices"]) == (None, [])
    assert await server("list_models", provider="b") == {"models": [unknown]}
