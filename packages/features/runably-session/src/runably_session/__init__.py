"""Sessions and conversations for Runably: send, resume, interrupt and watch."""

from runably_session._attachments import AttachingStore, JournalStore
from runably_session._bridge import SubagentBridge
from runably_session._calls import calls_since
from runably_session._events import DEFAULT_BUFFER, Broadcaster, EventStream, Listener
from runably_session._fork import fork, position_of
from runably_session._leg import Leg, Progress, Terms
from runably_session._lineage import Lineage
from runably_session._live import LiveRuns
from runably_session._planner import Model, Planner, RunOptions
from runably_session._prompts import Prompt, segments_of
from runably_session._runner import Runner
from runably_session._sessions import ConversationState, OwnSession, Sessions, validated
from runably_session._started import StartedRun, StartedRuns
from runably_session._stops import Stop, Stops
from runably_session._stream import RunStream
from runably_session._submit import SubmittedRun, Submitter
from runably_session._survey import add_up
from runably_session._timekeeper import Timekeeper
from runably_session._tree import Services
from runably_session._watch import Snapshot, watch

__all__ = [
    "DEFAULT_BUFFER",
    "AttachingStore",
    "Broadcaster",
    "ConversationState",
    "EventStream",
    "JournalStore",
    "Leg",
    "Lineage",
    "Listener",
    "LiveRuns",
    "Model",
    "OwnSession",
    "Planner",
    "Progress",
    "Prompt",
    "RunOptions",
    "RunStream",
    "Runner",
    "Services",
    "Sessions",
    "Snapshot",
    "StartedRun",
    "StartedRuns",
    "Stop",
    "Stops",
    "SubagentBridge",
    "SubmittedRun",
    "Submitter",
    "Terms",
    "Timekeeper",
    "add_up",
    "calls_since",
    "fork",
    "position_of",
    "segments_of",
    "validated",
    "watch",
]
