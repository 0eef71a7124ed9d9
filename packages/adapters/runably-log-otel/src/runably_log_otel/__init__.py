"""Runably events as OpenTelemetry spans and metrics."""
