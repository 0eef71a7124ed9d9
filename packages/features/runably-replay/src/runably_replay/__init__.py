"""Any past request of a conversation, and what would be different about it today."""

from runably_replay._differences import Difference, Replay
from runably_replay._recording import Recording
from runably_replay._replayer import replay
from runably_replay._requests import SentRequest, requests_in

__all__ = ["Difference", "Recording", "Replay", "SentRequest", "replay", "requests_in"]
