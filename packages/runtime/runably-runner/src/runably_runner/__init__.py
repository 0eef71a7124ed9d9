"""Sessions and conversations for Runably: send, resume, interrupt and watch."""

from runably_runner._attachments import AttachingStore, JournalStore
from runably_runner._bridge import SubagentBridge
from runably_runner._calls import calls_since
from runably_runner._events import DEFAULT_BUFFER, Broadcaster, EventStream, Listener
from runably_runner._fork import fork, position_of
from runably_runner._leg import Leg, Progress, Terms
from runably_runner._lineage import Lineage
from runably_runner._live import LiveRuns
from runably_runner._planner import Model, Planner, RunOptions
from runably_runner._prompts import Prompt, segments_of
from runably_runner._runner import Runner
from runably_runner._sessions import ConversationState, OwnSession, Sessions, validated
from runably_runner._started import StartedRun, StartedRuns
from runably_runner._stops import Stop, Stops
from runably_runner._stream import RunStream
from runably_runner._submit import SubmittedRun, Submitter
from runably_runner._survey import add_up
from runably_runner._timekeeper import Timekeeper
from runably_runner._tree import Services
from runably_runner._watch import Snapshot, watch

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
