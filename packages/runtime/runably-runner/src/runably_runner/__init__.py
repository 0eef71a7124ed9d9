"""Runs for Runably: store a request, advance it until nothing is due, and read its result."""

from runably_runner._advance import Progress
from runably_runner._append import append
from runably_runner._budget import WorkflowAccount, forget_accounts
from runably_runner._compact import compact_now
from runably_runner._drafts import DRAFTS
from runably_runner._due import resume_due
from runably_runner._ending import MAX_STARTS
from runably_runner._events import DEFAULT_BUFFER, Broadcaster, EventStream, Listener
from runably_runner._fork import fork, position_of
from runably_runner._guardrails import guard
from runably_runner._handoffs import plan_next_turn
from runably_runner._lineage import open_waits
from runably_runner._live import LiveRun, LiveRuns, Owner, end_jobs
from runably_runner._local import LocalScheduler
from runably_runner._options import (
    AgentOptions,
    Instructions,
    Model,
    RunOptions,
    Submission,
    WorkflowOptions,
    check_storable,
    checked,
    config_from_store,
    config_to_store,
    tools_of,
    toolsets_of,
)
from runably_runner._planner import Planner
from runably_runner._prompts import Prompt, segments_of
from runably_runner._run import Run, RunStream
from runably_runner._scheduler import RemoteScheduler, Scheduler, Wake, advance
from runably_runner._services import OpenContext, Services
from runably_runner._sessions import ConversationState, OwnSession, Sessions, validated
from runably_runner._sidebar import RecentConversation, list_recent
from runably_runner._stop import cancel, interrupt
from runably_runner._stop_requests import STOPS, Stop, StopRequests
from runably_runner._subagents import SUBAGENT_COUNTS, narrowed
from runably_runner._watch import Snapshot, watch

__all__ = [
    "DEFAULT_BUFFER",
    "DRAFTS",
    "MAX_STARTS",
    "STOPS",
    "SUBAGENT_COUNTS",
    "AgentOptions",
    "Broadcaster",
    "ConversationState",
    "EventStream",
    "Instructions",
    "Listener",
    "LiveRun",
    "LiveRuns",
    "LocalScheduler",
    "Model",
    "OpenContext",
    "OwnSession",
    "Owner",
    "Planner",
    "Progress",
    "Prompt",
    "RecentConversation",
    "RemoteScheduler",
    "Run",
    "RunOptions",
    "RunStream",
    "Scheduler",
    "Services",
    "Sessions",
    "Snapshot",
    "Stop",
    "StopRequests",
    "Submission",
    "Wake",
    "WorkflowAccount",
    "WorkflowOptions",
    "advance",
    "append",
    "cancel",
    "check_storable",
    "checked",
    "compact_now",
    "config_from_store",
    "config_to_store",
    "end_jobs",
    "forget_accounts",
    "fork",
    "guard",
    "interrupt",
    "list_recent",
    "narrowed",
    "open_waits",
    "plan_next_turn",
    "position_of",
    "resume_due",
    "segments_of",
    "tools_of",
    "toolsets_of",
    "validated",
    "watch",
]
