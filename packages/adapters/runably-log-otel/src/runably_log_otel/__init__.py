"""Runably events as OpenTelemetry spans and metrics."""

from runably_log_otel._sink import OtelSink

__all__ = ["OtelSink"]
