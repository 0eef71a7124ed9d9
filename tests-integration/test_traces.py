"""Whole runs, as the real OpenTelemetry SDK records them."""

import asyncio
import gc
import json
import subprocess
import sys
from collections import Counter

import pytest
from harness import Probe, allow_all, calls, forever, settle, until
from opentelemetry import trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

from runably_sdk import (
    Agent,
    AgentDefinition,
    AgentTool,
    Answer,
    CompactionConfig,
    Custom,
    ErrorInfo,
    ErrorKind,
    ExitReason,
    ExternalTool,
    HookError,
    ImagePart,
    MemoryStorage,
    MockLlmClient,
    ModelInfo,
    NoCatalog,
    NoHooks,
    OtelSink,
    Price,
    Retrying,
    SleepTool,
    SqliteStorage,
    StorageError,
    TextPart,
    ToolError,
    ToolFailure,
    ToolSuccess,
    Turn,
    Usage,
)

SECRET = "hunter2"


class Backend(SpanProcessor):
    def __init__(self):
        self.unended = 0
        self._exporter, self._reader = InMemorySpanExporter(), InMemoryMetricReader()
        self._traces = TracerProvider(shutdown_on_exit=False)
        self._traces.add_span_processor(self)
        self._traces.add_span_processor(SimpleSpanProcessor(self._exporter))
        self._meters = MeterProvider([self._reader], shutdown_on_exit=False)
        self.span = self._traces.get_tracer("host").start_as_current_span

    def on_start(self, span, parent_context=None):
        self.unended += 1

    def on_end(self, span):
        self.unended -= 1

    def sink(self, **options):
        return OtelSink(tracer_provider=self._traces, meter_provider=self._meters, **options)

    def spans(self, prefix=""):
        spans = sorted(self._exporter.get_finished_spans(), key=lambda span: span.start_time)
        return [span for span in spans if span.name.startswith(prefix)]

    def tree(self, parent=None):
        """Each span as its name or, if it has children, as `{name: children}`."""
        here = [span for span in self.spans() if (span.parent and span.parent.span_id) == parent]
        below = [(span.name, self.tree(span.context.span_id)) for span in here]
        return [{name: children} if children else name for name, children in below]

    def values(self, prefix, attribute):
        return [span.attributes.get(attribute) for span in self.spans(prefix)]

    def metrics(self):
        (resource,) = self._reader.get_metrics_data().resource_metrics
        return {each.name: each for scope in resource.scope_metrics for each in scope.metrics}


class Models(NoCatalog):
    """Clients by model name. A token costs a dollar."""

    def __init__(self, **scripts):
        self.clients = {name: MockLlmClient.from_turns(*turns) for name, turns in scripts.items()}

    async def resolve(self, model, credential):
        return self.clients[model.name]

    async def lookup(self, model):
        return ModelInfo(model, price=Price(1e6, 1e6))


@pytest.fixture
def otel(caplog):
    """Afterwards no span may be open, and neither the sink nor OpenTelemetry has complained."""
    backend = Backend()
    yield backend
    assert backend.unended == 0
    complaints = [r for r in caplog.get_records("call") if "OtelSink" in r.getMessage()]
    complaints += [r for r in caplog.get_records("call") if r.name.startswith("opentelemetry")]
    assert not complaints


def guarded(action=None):
    return Probe("do", action, resource=Custom("do"))


def delegating(rig, sink, *turns, **options):
    hand_over = calls(("agent", {"agent": "helper", "prompt": "Help."}))
    helper = AgentDefinition("helper", description="Helps.")
    tools = [AgentTool(), guarded()]
    return rig(hand_over, *turns, tools=tools, agents=helper, sink=sink, **options)


async def test_a_run_is_a_tree_under_the_hosts_span(rig, otel):
    def query(arguments, ctx):
        with otel.span("query"):
            pass

    def post():
        with otel.span("POST"):
            pass

    usage = Usage(100, 20, cache_read_tokens=60, reasoning_tokens=5)
    first = Turn().wait(post).tool_call("look", call_id="call_7").usage(usage)
    models = Models(flash=[first, Turn().text("Do", "ne.").usage(Usage(130, 2))])
    tools = [Probe("look", query)]
    r = rig(tools=tools, resolver=models, catalog=models, sink=otel.sink())
    with otel.span("request") as request:
        await r.send(model="google/flash", agent=AgentDefinition("clerk"))
        assert trace.get_current_span() is request
    steps = [{"chat flash": ["POST"]}, {"execute_tool look": ["query"]}, "chat flash"]
    assert otel.tree() == [{"request": [{"invoke_agent clerk": steps}]}]

    agent, chat, tool = (otel.spans(name)[0] for name in ("invoke", "chat", "execute"))
    assert [span.kind for span in (agent, chat, tool)] == [
        SpanKind.INTERNAL,
        SpanKind.CLIENT,
        SpanKind.INTERNAL,
    ]
    assert {span.status.status_code for span in otel.spans()} == {StatusCode.UNSET}
    reply = (await r.state()).messages[1]
    assert dict(agent.attributes) == {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "clerk",
        "gen_ai.conversation.id": r.conversation,
        "runably.run.id": r.events[0].run,
        "runably.run.exit": "completed",
        "runably.run.agent": "clerk",
        "runably.run.cost": pytest.approx(252),
    }
    first_chunk = chat.attributes["gen_ai.response.time_to_first_chunk"]
    assert 0 < first_chunk * 1e9 < chat.end_time - chat.start_time
    assert dict(chat.attributes) == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "gcp.gemini",
        "gen_ai.request.model": "flash",
        "gen_ai.request.stream": True,
        "gen_ai.agent.name": "clerk",
        "gen_ai.conversation.id": r.conversation,
        "gen_ai.response.finish_reasons": ("tool_call",),
        "gen_ai.response.time_to_first_chunk": first_chunk,
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 20,
        "gen_ai.usage.cache_read.input_tokens": 60,
        "gen_ai.usage.cache_write.input_tokens": 0,
        "gen_ai.usage.reasoning.output_tokens": 5,
        "runably.message.id": reply.id,
        "runably.cost": pytest.approx(120),
    }
    assert dict(tool.attributes) == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.agent.name": "clerk",
        "gen_ai.conversation.id": r.conversation,
        "gen_ai.tool.name": "look",
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": "call_7",
        "runably.call.id": reply.calls[0].id,
        "runably.tool.outcome": "success",
    }


async def test_metrics_have_the_conventions_units_and_buckets(rig, otel):
    usage = Usage(100, 20, cache_read_tokens=60)
    turns = calls("look").usage(usage), Turn().text("Done.").usage(Usage(130, 2))
    models = Models(m=turns)
    await rig(tools=[Probe("look")], resolver=models, sink=otel.sink()).send(model="openai/m")
    metrics = {name.removeprefix("gen_ai."): each for name, each in otel.metrics().items()}
    points = {name: each.data.data_points[0] for name, each in metrics.items()}
    histograms = {
        name: (metrics[name].unit, point.count, point.explicit_bounds[0], point.explicit_bounds[-1])
        for name, point in points.items()
        if ".usage." not in name
    }
    assert histograms == {
        "invoke_agent.duration": ("s", 1, 0.1, 409.6),
        "execute_tool.duration": ("s", 1, 0.01, 81.92),
        "client.inference.duration": ("s", 2, 0.01, 81.92),
        "client.inference.time_to_first_chunk": ("s", 2, 0.01, 81.92),
        "client.inference.operation.input_tokens": ("{token}", 2, 1, 67108864),
        "client.inference.operation.output_tokens": ("{token}", 2, 1, 67108864),
        "client.operation.duration": ("s", 2, 0.01, 81.92),
        "client.token.usage": ("{token}", 2, 1, 67108864),
    }
    assert points["client.operation.duration"].sum == points["client.inference.duration"].sum
    by_type = metrics["client.token.usage"].data.data_points
    totals = {point.attributes["gen_ai.token.type"]: point.sum for point in by_type}
    assert totals == {"input": 230, "output": 22}
    assert {name: point.value for name, point in points.items() if ".usage." in name} == {
        "client.inference.usage.input_tokens": 230,
        "client.inference.usage.output_tokens": 22,
        "client.inference.usage.cache_read.input_tokens": 60,
    }
    assert points["client.inference.usage.input_tokens"].attributes == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "m",
        "gen_ai.token.modality": "unknown",
    }
    (agent,) = otel.spans("invoke")
    seconds = (agent.end_time - agent.start_time) / 1e9
    assert points["invoke_agent.duration"].sum == pytest.approx(seconds, abs=1e-8)


async def test_an_agent_takes_the_sink_as_a_subscriber(otel):
    def weather(city: str) -> str:
        """Runs in a thread."""
        with otel.span(city):
            return "Cold."

    turn = calls(("weather", {"city": "Oslo"}))
    async with Agent(MockLlmClient.from_turns(turn, "Yes.", "No."), tools=[weather]) as agent:
        agent.subscribe(otel.sink())
        await agent.prompt("A coat?")
        await agent.prompt("A hat?")
    first, second = (steps for run in otel.tree() for steps in run.values())
    assert first == ["chat", {"execute_tool weather": ["Oslo"]}, "chat"]
    assert second == ["chat"]


async def test_overlapping_calls_keep_their_own_spans_and_times(rig, otel):
    release = asyncio.Event()

    async def slow(arguments, ctx):
        await release.wait()
        with otel.span("in slow"):
            pass

    def quick(arguments, ctx):
        with otel.span("in quick"):
            pass

    tools = [Probe("slow", slow, read_only=True), Probe("quick", quick, read_only=True)]
    r = rig(calls("slow", "quick"), "Done.", tools=tools, sink=otel.sink())
    running = r.start()
    await until(lambda: tools[1].invocations)
    r.clock.advance(1)
    await settle()
    r.clock.advance(30)
    release.set()
    await running
    ((steps,),) = (run.values() for run in otel.tree())
    assert steps[1:3] == [{"execute_tool slow": ["in slow"]}, {"execute_tool quick": ["in quick"]}]
    slow_span, quick_span = otel.spans("execute")
    assert slow_span.end_time - slow_span.start_time == 31e9
    assert quick_span.end_time - quick_span.start_time <= 1e9


async def test_a_subagent_is_under_the_call_that_started_it(rig, otel):
    r = delegating(rig, otel.sink(), "Helped.", "Done.")
    await r.send(agent=AgentDefinition("lead"))
    child = {"execute_tool agent": [{"invoke_agent helper": ["chat"]}]}
    assert otel.tree() == [{"invoke_agent lead": ["chat", child, "chat"]}]
    assert otel.spans("execute")[0].end_time > otel.spans("invoke_agent helper")[0].end_time


async def test_a_paused_tree_resumes_as_a_tree_and_each_run_links_back(rig, otel):
    storage = MemoryStorage()
    sink = otel.sink(storage=storage)
    r = delegating(rig, sink, calls("do"), "Helped.", "Done.", storage=storage)
    run = await r.send(agent=AgentDefinition("lead"))
    await sink.flush()
    assert otel.unended == 0
    await r.resume(allow_all(run))
    await sink.flush()
    before = ["chat", {"execute_tool agent": [{"invoke_agent helper": ["chat"]}]}]
    after = [{"execute_tool agent": [{"invoke_agent helper": ["execute_tool do", "chat"]}]}, "chat"]
    assert otel.tree() == [
        {"invoke_agent lead": before},
        "wait_answered",
        {"invoke_agent lead": after},
    ]
    assert otel.values("execute_tool agent", "runably.tool.outcome") == ["unfinished", "success"]
    for name in ("invoke_agent lead", "invoke_agent helper"):
        paused, resumed = otel.spans(name)
        assert paused.attributes["runably.run.exit"] == "waiting_for_input"
        assert (paused.status.status_code, paused.links) == (StatusCode.UNSET, ())
        assert [link.context.span_id for link in resumed.links] == [paused.context.span_id]
    (wait,) = otel.spans("invoke_agent helper")[0].events
    assert dict(wait.attributes) == {
        "runably.wait.id": run.waits[0].id,
        "runably.wait.kind": "permission",
        "gen_ai.tool.name": "do",
    }
    assert not await storage.list_records("otel.pauses")


async def test_a_call_keeps_its_name_when_its_subagent_pauses_again(rig, otel):
    r = delegating(rig, otel.sink(), calls("do"), calls("do"))
    await r.resume(allow_all(await r.send()))
    assert otel.values("execute", "gen_ai.tool.name") == ["agent", "agent", "do"]


async def test_closing_saves_a_pause_and_deleting_the_conversation_removes_it(rig, otel, tmp_path):
    def on_disk(*turns):
        storage = SqliteStorage(tmp_path / "agent.db")
        return storage, rig(
            *turns, tools=[guarded()], storage=storage, sink=otel.sink(storage=storage)
        )

    _, first = on_disk(calls("do"))
    await first.send()
    await first.sdk.close()
    storage, second = on_disk()
    assert len(await storage.list_records("otel.pauses")) == 1
    await second.sdk.delete_conversation(first.conversation)
    assert not await storage.list_records("otel.pauses")


PAUSING_PROCESS = """
import asyncio, sys
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from runably_sdk import Agent, MockLlmClient, OtelSink, SqliteStorage, Turn, tool

@tool(approval=True)
def do() -> str:
    "Do it."

def ids(span):
    return f"{span.name} {span.context.trace_id} {span.context.span_id}\\n"

async def main():
    traces, storage = TracerProvider(), SqliteStorage(sys.argv[1])
    traces.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(formatter=ids)))
    sink = OtelSink(storage=storage, tracer_provider=traces)
    model = MockLlmClient.from_turns(Turn().tool_call("do"))
    async with Agent(model, tools=[do], storage=storage, conversation="order-1") as agent:
        agent.subscribe(sink)
        await agent.prompt("Go.")
        await sink.flush()
    await storage.aclose()

asyncio.run(main())
"""


async def test_a_run_links_to_one_that_another_process_paused(otel, tmp_path):
    command = [sys.executable, "-c", PAUSING_PROCESS, tmp_path / "agent.db"]
    printed = await asyncio.to_thread(subprocess.check_output, command, text=True)
    *_, trace_id, span_id = printed.split()
    storage = SqliteStorage(tmp_path / "agent.db")
    sink, model = otel.sink(storage=storage), MockLlmClient.from_turns("Done.")
    async with Agent(model, tools=[guarded()], storage=storage, conversation="order-1") as agent:
        agent.subscribe(sink)
        await agent.resume(allow_all(await agent.state()))
        await sink.flush()
    await storage.aclose()
    (link,) = otel.spans("invoke")[0].links
    assert (link.context.trace_id, link.context.span_id) == (int(trace_id), int(span_id))


async def test_a_slow_store_holds_up_no_run_and_loses_no_link(rig, otel):
    release = asyncio.Event()

    class Slow(MemoryStorage):
        async def get_record(self, namespace, key):
            await release.wait()
            return await super().get_record(namespace, key)

    sink = otel.sink(storage=Slow())
    r = rig(calls("do"), calls("do"), "Done.", "Again.", tools=[guarded()], sink=sink)
    await r.resume(allow_all(await r.resume(allow_all(await r.send()))))
    await r.send()
    with otel.span("released"):
        release.set()
    await sink.flush()
    runs = otel.spans("invoke")
    assert [[link.context.span_id for link in run.links] for run in runs] == [
        [],
        [runs[0].context.span_id],
        [runs[1].context.span_id],
        [],
    ]
    assert runs[-1].end_time < otel.spans("released")[0].start_time


async def test_a_failing_store_costs_only_the_link(rig, otel, caplog):
    class Full(MemoryStorage):
        async def put_record(self, namespace, key, value, *, expected):
            raise StorageError("The disk is full.")

    sink = otel.sink(storage=Full())
    r = rig(calls("do"), "Done.", tools=[guarded()], sink=sink)
    assert (await r.resume(allow_all(await r.send()))).text == "Done."
    await sink.flush()
    assert [run.links for run in otel.spans("invoke")] == [(), ()]
    assert "cannot be linked" in caplog.text


async def test_retries_and_a_fallback_show_where_they_happened(rig, otel):
    limited = Retrying(1, 2, ErrorInfo(ErrorKind.RATE_LIMIT, "Slow down."))
    broken = Turn().event(limited).text("Hal").usage(Usage(9, 1)).error(ErrorKind.NETWORK)
    models = Models(a=[broken, Turn().error(ErrorKind.QUOTA)], b=["Done."])
    r = rig(resolver=models, config={"fallback_models": ["xai/b"]}, sink=otel.sink())
    running = r.start(model="openai/a")
    await r.clock.next_timer()
    await running
    chats, (agent,) = otel.spans("chat"), otel.spans("invoke")
    assert [(chat.name, chat.attributes.get("error.type")) for chat in chats] == [
        ("chat a", "network"),
        ("chat a", "quota"),
        ("chat b", None),
    ]
    assert [span.status.is_ok for span in (*chats, agent)] == [False, False, True, True]
    assert [event.attributes["error.type"] for event in chats[0].events] == ["rate_limit"]
    fallbacks = [event.attributes.get("runably.retry.fallback") for event in agent.events]
    assert fallbacks == [None, "xai/b"]
    durations = otel.metrics()["gen_ai.client.inference.duration"].data.data_points
    assert {point.attributes.get("error.type") for point in durations} == {"network", "quota", None}


@pytest.mark.parametrize(
    ("turn", "config", "error_type"),
    [(Turn().error(ErrorKind.AUTH), {}, "auth"), (calls("look"), {"max_turns": 1}, "max_turns")],
)
async def test_a_run_that_fails_says_how(rig, otel, turn, config, error_type):
    await rig(turn, tools=[Probe("look")], config=config, sink=otel.sink()).send()
    (agent,) = otel.spans("invoke")
    assert agent.status.status_code is StatusCode.ERROR
    assert agent.attributes["error.type"] == error_type


async def test_calls_that_fail_are_errors_and_a_denial_is_not(rig, otel):
    tools = [Probe("bad", lambda *_: ToolFailure("No.")), Probe("stuck", forever), guarded()]
    turn = calls("bad", "stuck", "made_up", "do")
    r = rig(turn, "Done.", tools=tools, config={"per_tool_timeout": 5}, sink=otel.sink())
    running = r.start()
    await until(lambda: tools[1].invocations)
    r.clock.advance(5)
    await r.resume([Answer.deny((await running).waits[0].id)])
    assert otel.values("execute", "runably.tool.outcome") == [
        "error",
        "timed_out",
        "error",
        "denied",
    ]
    assert otel.values("execute", "error.type") == ["tool_error", "timed_out", "tool_error", None]
    timed = otel.metrics()["gen_ai.execute_tool.duration"].data.data_points
    assert {point.attributes["gen_ai.tool.name"] for point in timed} == {"bad", "stuck"}


async def test_an_interrupt_ends_every_span_and_is_no_error(rig, otel):
    stuck = Probe("stuck", forever)
    r = rig(calls("stuck").hang(), tools=[stuck], sink=otel.sink())
    running = r.start()
    await until(lambda: stuck.invocations)
    await r.sdk.interrupt(r.conversation)
    assert (await running).exit is ExitReason.INTERRUPTED
    assert [span.status.status_code for span in otel.spans()] == [StatusCode.UNSET] * 3
    assert otel.values("chat", "gen_ai.response.finish_reasons") == [("cancelled",)]


async def test_a_pause_leaves_nothing_in_memory(rig, otel):
    def sinks_objects():
        gc.collect()
        kinds = (type(each) for each in gc.get_objects())
        return Counter(kind for kind in kinds if "log_otel" in str(kind.__module__))

    sink = otel.sink(storage=MemoryStorage(), content=True)
    r = delegating(rig, sink, calls("do"))
    before = sinks_objects()
    await r.send()
    await sink.flush()
    assert not sinks_objects() - before


async def test_a_summary_has_a_span_and_its_tokens_are_counted(rig, otel):
    def reply(request):
        summarising = request.system.text == "Summarise."
        return Turn().text("Short." if summarising else "word " * 2000).usage(Usage(7, 3))

    r = rig(
        model=MockLlmClient(default=reply),
        agents=AgentDefinition("compaction", prompt="Summarise."),
        compaction=CompactionConfig(context_limit=4000),
        sink=otel.sink(),
    )
    spent = sum([(await r.send()).usage.input_tokens for _ in range(4)])
    summarised = otel.values("compact", "gen_ai.usage.input_tokens")
    assert sum(summarised) == spent - 4 * 7 > 0
    counted = otel.metrics()["gen_ai.client.inference.usage.input_tokens"].data.data_points
    assert sum(point.value for point in counted) == spent


async def talk_of_secrets(rig, sink):
    class Complaining(NoHooks):
        async def pre_tool(self, state):
            state.errors.append(HookError(SECRET))

    class Labelled(Probe):
        def label(self, arguments):
            return SECRET

        async def preview(self, arguments, ctx):
            return None

    def fail(arguments, ctx):
        ctx.progress(SECRET)
        raise ToolError(SECRET)

    tools = [Labelled("look", lambda *_: ToolSuccess(f"{SECRET} found")), guarded(fail)]
    first = Turn().reasoning(SECRET).tool_call("look", {"for": SECRET}, call_id="c1")
    second = calls(f"look(for={SECRET})", ("do", {"with": SECRET}))
    retry = Retrying(1, 0, ErrorInfo(ErrorKind.SERVER, SECRET))
    turns = first, second, Turn().event(retry).error(ErrorKind.AUTH, SECRET), f"It is {SECRET}."
    r = rig(*turns, tools=tools, hooks=Complaining(), sink=sink)
    run = await r.send([TextPart(f"Find {SECRET}."), ImagePart("image/png", SECRET.encode())])
    await r.resume(allow_all(run))
    assert SECRET in (await r.resume()).text


async def test_content_is_left_out(rig, otel):
    await talk_of_secrets(rig, otel.sink())
    assert len(otel.spans()) == 11
    exported = [*otel.spans(), *otel.metrics().values()]
    assert SECRET not in "".join(each.to_json() for each in exported)


async def test_content_that_is_asked_for_is_there_once(rig, otel):
    def parsed(prefix, attribute):
        return [value and json.loads(value) for value in otel.values(prefix, attribute)]

    await talk_of_secrets(rig, otel.sink(content=True))
    attachment = {"type": "attachment", "mime_type": "image/png", "size": 7}
    prompt = {"role": "user", "parts": [{"type": "text", "content": "Find hunter2."}, attachment]}
    response = {"type": "tool_call_response", "id": "c1", "response": "hunter2 found"}
    results = {"role": "tool", "parts": [response]}
    assert parsed("invoke", "gen_ai.input.messages") == [[prompt], None, None]
    assert parsed("chat", "gen_ai.input.messages")[:2] == [[prompt], [results]]
    call = {"type": "tool_call", "id": "c1", "name": "look", "arguments": {"for": SECRET}}
    parts = [{"type": "reasoning", "content": SECRET}, call]
    replies = parsed("chat", "gen_ai.output.messages")
    assert replies[0] == [{"role": "assistant", "parts": parts, "finish_reason": "tool_call"}]
    assert parsed("invoke", "gen_ai.output.messages") == [None, None, replies[-1]]
    assert parsed("execute_tool look", "gen_ai.tool.call.arguments") == [{"for": SECRET}]
    assert parsed("execute_tool look", "gen_ai.tool.call.result") == [{"text": "hunter2 found"}]
    assert otel.values("execute_tool look", "runably.tool.label") == [SECRET]
    assert SECRET in otel.spans("execute_tool do")[0].status.description
    assert otel.spans("invoke")[1].status.description == SECRET


async def test_a_handoff_an_outside_result_a_timer_and_a_block_are_shown(rig):
    class Guard(NoHooks):
        def on_reply(self, state):
            state.refusal = "No." if SECRET in state.text else None

    agents = [AgentDefinition("triage", handoffs=("billing",)), AgentDefinition("billing")]
    turns = calls(("handoff", {"agent": "billing"})), calls("locate", ("sleep", {"seconds": 60}))
    tools = [ExternalTool("locate"), SleepTool()]
    r, backend = rig(*turns, SECRET, agents=agents, tools=tools, hooks=Guard()), Backend()
    r.sdk.subscribe(backend.sink(content=True))
    [outside] = (await r.send(agent="triage")).waits
    [asleep] = (await r.resume([Answer.returned(outside.id, "Oslo")])).waits
    r.clock.advance(60)
    await r.sdk.resume_due()

    runs = backend.spans("invoke_agent")
    assert [run.name.split()[1] for run in runs] == ["triage", "billing", "billing"]
    assert backend.values("chat", "gen_ai.agent.name") == ["triage", "billing", "billing"]
    assert [(e.name, *e.attributes.values()) for run in runs for e in run.events] == [
        ("runably.handoff", "triage", "billing"),
        ("runably.wait", outside.id, "result", "locate"),
        ("runably.wait", asleep.id, "time", "sleep", asleep.until),
    ]
    assert [[*span.attributes.values()] for span in backend.spans("wait_answered")] == [
        [r.conversation, outside.id, "returned", False],
        [r.conversation, asleep.id, "reply", True],
    ]
    assert runs[0].attributes["runably.run.agent"] == "billing"
    assert (runs[2].attributes["runably.run.exit"], runs[2].status.is_ok) == ("blocked", True)
    assert SECRET not in "".join(span.to_json() for span in backend.spans())
