"""Orders of events that are rare in a real run. Each test is async, to have its own context."""

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from runably_event import (
    CompactionEnded,
    CompactionStarted,
    MessageEnded,
    MessageStarted,
    RunEnded,
    RunStarted,
)
from runably_log_otel import OtelSink
from runably_models import (
    ErrorInfo,
    ErrorKind,
    ExitReason,
    FinishReason,
    Message,
    Parent,
    Role,
    RunResult,
)

REPLY_STARTED = MessageStarted("conv", "msg", Role.ASSISTANT)


def started(run, model=None):
    return RunStarted("conv", run, run, model)


def ended(run, exit_reason=ExitReason.COMPLETED, error=None):
    return RunEnded("conv", run, RunResult("conv", exit_reason, error=error))


def reply_ended(finish=FinishReason.STOP, model=None):
    return MessageEnded("conv", Message("msg", Role.ASSISTANT, finish=finish, model=model))


@pytest.fixture
def spans_of():
    def play(*events):
        exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
        provider.add_span_processor(SimpleSpanProcessor(exporter))
        sink = OtelSink(tracer_provider=provider)
        for event in events:
            sink.emit(event)
        return {span.name: span for span in exporter.get_finished_spans()}

    return play


async def test_a_run_that_began_before_the_sink_was_subscribed_is_passed_over(spans_of):
    spans = spans_of(REPLY_STARTED, reply_ended(), started("new"), ended("old"), ended("new"))
    assert list(spans) == ["invoke_agent new"]


async def test_a_reply_that_a_crash_cut_short_gets_no_span(spans_of):
    spans = spans_of(started("a"), reply_ended(FinishReason.BROKEN_OFF), ended("a"))
    assert list(spans) == ["invoke_agent a"]


async def test_a_run_that_fails_inside_a_reply_ends_its_span(spans_of):
    failure = ended("a", ExitReason.ERROR, ErrorInfo(ErrorKind.INTERNAL, "It broke."))
    assert (
        spans_of(started("a"), REPLY_STARTED, failure)["chat"].attributes["error.type"]
        == "internal"
    )


async def test_two_runs_of_one_conversation_may_overlap(spans_of):
    events = started("a"), started("b"), REPLY_STARTED, ended("a"), reply_ended(), ended("b")
    spans = spans_of(*events)
    assert list(spans) == ["invoke_agent a", "chat", "invoke_agent b"]
    assert spans["chat"].parent == spans["invoke_agent b"].context


async def test_a_reply_names_its_own_model(spans_of):
    reply = reply_ended(model="groq/openai/gpt-oss")
    spans = spans_of(started("a", "xai/grok"), REPLY_STARTED, reply, ended("a"))
    assert spans["chat openai/gpt-oss"].attributes["gen_ai.provider.name"] == "groq"


async def test_a_resumed_subagent_opens_the_span_of_its_call(spans_of):
    child = RunStarted("child", "b", "b", None, Parent("conv", "part", 0, "agent"))
    child_ended = RunEnded("child", "b", RunResult("child", ExitReason.WAITING_FOR_INPUT))
    spans = spans_of(started("a"), child, child_ended, ended("a", ExitReason.WAITING_FOR_INPUT))
    assert spans["invoke_agent b"].parent == spans["execute_tool agent"].context


@pytest.mark.parametrize(("kind", "error_type"), [("cancelled", None), ("server", "server")])
async def test_an_interrupt_is_no_fault_of_a_summary(spans_of, kind, error_type):
    stopped = CompactionEnded("conv", ErrorInfo(ErrorKind(kind), "Stopped."))
    span = spans_of(started("a"), CompactionStarted("conv"), stopped)["compact"]
    assert (span.attributes.get("error.type"), span.status.is_ok) == (error_type, not error_type)
