"""Sessions and conversations for Runably: send, resume, interrupt and watch."""

from runably_session._events import DEFAULT_BUFFER, Broadcaster, EventStream, Listener
from runably_session._live import LiveRuns
from runably_session._planner import Model, Planner, RunOptions
from runably_session._runner import Prompt, Runner
from runably_session._sessions import ConversationState, Sessions
from runably_session._stream import RunStream

__all__ = [
    "DEFAULT_BUFFER",
    "Broadcaster",
    "ConversationState",
    "EventStream",
    "Listener",
    "LiveRuns",
    "Model",
    "Planner",
    "Prompt",
    "RunOptions",
    "RunStream",
    "Runner",
    "Sessions",
]
