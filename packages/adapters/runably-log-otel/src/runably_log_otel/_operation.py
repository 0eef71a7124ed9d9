"""A span that also times itself for a histogram."""

import time
from collections.abc import Callable
from functools import partial

from opentelemetry import context, trace
from opentelemetry.context import Context
from opentelemetry.metrics import Histogram
from opentelemetry.trace import SpanKind, StatusCode, Tracer

from runably_log_otel._conventions import OPERATION, Attributes

_SUBJECTS = {
    "invoke_agent": "gen_ai.agent.name",
    "chat": "gen_ai.request.model",
    "execute_tool": "gen_ai.tool.name",
}


class Operation:
    """`labels` have few values and go on metrics too. `details` go on the span alone."""

    def __init__(
        self, tracer: Tracer, parent: Context | None, labels: Attributes, details: Attributes
    ) -> None:
        self.labels = labels
        self._began = time.perf_counter()
        self._start_time = time.time_ns()
        kind = SpanKind.CLIENT if labels[OPERATION] == "chat" else SpanKind.INTERNAL
        self.span = tracer.start_span(
            self._name(), parent, kind, labels | details, start_time=self._start_time
        )
        self.context = trace.set_span_in_context(self.span, parent)

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._began

    def make_current(self) -> None:
        """For the rest of this task, which is the run's own and takes the context with it."""
        context.attach(self.context)

    def relabel(self, labels: Attributes) -> None:
        self.labels = self.labels | labels
        self.span.set_attributes(labels)
        self.span.update_name(self._name())

    def fail(self, error_type: str | None, description: str | None) -> None:
        if error_type:
            self.relabel({"error.type": error_type})
            self.span.set_status(StatusCode.ERROR, description)

    def stop(self, *histograms: Histogram, took: float | None = None) -> Callable[[], None]:
        """Fix the duration, by default as the time so far. Returns what ends the span with it."""
        seconds = self.elapsed if took is None else max(took, 0)
        for histogram in histograms:
            histogram.record(seconds, self.labels, self.context)
        return partial(self.span.end, self._start_time + round(seconds * 1e9))

    def end(self, *histograms: Histogram, took: float | None = None) -> None:
        self.stop(*histograms, took=took)()

    def _name(self) -> str:
        operation = str(self.labels[OPERATION])
        subject = self.labels.get(_SUBJECTS.get(operation, ""))
        return f"{operation} {subject}" if subject else operation
