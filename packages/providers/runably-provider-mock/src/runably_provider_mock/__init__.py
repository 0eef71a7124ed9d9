"""A scripted model and a fake clock, for testing Runably agents offline."""

from runably_provider_mock._catalog import MockCatalog
from runably_provider_mock._client import MockLlmClient
from runably_provider_mock._clock import FakeClock
from runably_provider_mock._errors import UnscriptedCallError, VerificationError
from runably_provider_mock._files import RecordingClient, scenario_client
from runably_provider_mock._invariants import verify_protocol_invariants
from runably_provider_mock._match import Match
from runably_provider_mock._turn import Turn

__all__ = [
    "FakeClock",
    "Match",
    "MockCatalog",
    "MockLlmClient",
    "RecordingClient",
    "Turn",
    "UnscriptedCallError",
    "VerificationError",
    "scenario_client",
    "verify_protocol_invariants",
]
