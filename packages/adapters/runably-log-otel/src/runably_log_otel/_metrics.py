"""The instruments, with the units and buckets that the conventions give them.

Two are from before release 0.1.0, since those are the ones that dashboards know.
"""

from collections.abc import Sequence

from opentelemetry.metrics import Histogram, Meter

from runably_log_otel._conventions import Attributes, token_counts
from runably_models import Usage

_INFERENCE = "gen_ai.client.inference"
_SECONDS = [0.01 * 2**power for power in range(14)]
_AGENT_SECONDS = [0.1 * 2**power for power in range(13)]
_TOKENS = [4**power for power in range(14)]


class Metrics:
    def __init__(self, meter: Meter) -> None:
        def histogram(name: str, unit: str, buckets: Sequence[float]) -> Histogram:
            return meter.create_histogram(name, unit, explicit_bucket_boundaries_advisory=buckets)

        self.agent_duration = histogram("gen_ai.invoke_agent.duration", "s", _AGENT_SECONDS)
        self.tool_duration = histogram("gen_ai.execute_tool.duration", "s", _SECONDS)
        self.chat_durations = [
            histogram(name, "s", _SECONDS)
            for name in (f"{_INFERENCE}.duration", "gen_ai.client.operation.duration")
        ]
        self.first_chunk = histogram(f"{_INFERENCE}.time_to_first_chunk", "s", _SECONDS)
        self._input = histogram(f"{_INFERENCE}.operation.input_tokens", "{token}", _TOKENS)
        self._output = histogram(f"{_INFERENCE}.operation.output_tokens", "{token}", _TOKENS)
        self._by_type = histogram("gen_ai.client.token.usage", "{token}", _TOKENS)
        self._totals = {
            name: meter.create_counter(f"{_INFERENCE}.usage.{name}", "{token}")
            for name in token_counts(Usage())
        }

    def count_tokens(self, usage: Usage, labels: Attributes, error_type: str | None = None) -> None:
        outcome = labels | {"error.type": error_type} if error_type else labels
        self._input.record(usage.input_tokens, outcome)
        self._output.record(usage.output_tokens, outcome)
        self._by_type.record(usage.input_tokens, labels | {"gen_ai.token.type": "input"})
        self._by_type.record(usage.output_tokens, labels | {"gen_ai.token.type": "output"})
        for name, count in token_counts(usage).items():
            if count > 0:
                self._totals[name].add(count, labels | {"gen_ai.token.modality": "unknown"})
