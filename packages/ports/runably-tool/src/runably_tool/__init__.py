"""The port through which a Runably agent acts: tools, permission and recovery."""

from runably_tool._cancellation import Cancellation, CancelReason
from runably_tool._context import ToolContext
from runably_tool._permission import (
    Allow,
    AllowAll,
    Ask,
    Deny,
    ForceReject,
    PermissionDecision,
    PermissionPort,
    PermissionRequest,
)
from runably_tool._provider_tools import CodeExecution, ProviderTool, WebFetch, WebSearch
from runably_tool._recovery import (
    AskAlways,
    Continue,
    Fail,
    RecoveryDecision,
    RecoveryPort,
    RecoveryRequest,
    Retry,
)
from runably_tool._scripts import Script, ScriptTool
from runably_tool._snapshots import FileChange, NoSnapshots, SnapshotPort
from runably_tool._subagents import SubagentSpawner
from runably_tool._threads import run_in_thread
from runably_tool._tool import TOOL_NAME, Presentable, Tool
from runably_tool._toolset import Offer, Toolset, ToolsetStatus

__all__ = [
    "TOOL_NAME",
    "Allow",
    "AllowAll",
    "Ask",
    "AskAlways",
    "CancelReason",
    "Cancellation",
    "CodeExecution",
    "Continue",
    "Deny",
    "Fail",
    "FileChange",
    "ForceReject",
    "NoSnapshots",
    "Offer",
    "PermissionDecision",
    "PermissionPort",
    "PermissionRequest",
    "Presentable",
    "ProviderTool",
    "RecoveryDecision",
    "RecoveryPort",
    "RecoveryRequest",
    "Retry",
    "Script",
    "ScriptTool",
    "SnapshotPort",
    "SubagentSpawner",
    "Tool",
    "ToolContext",
    "Toolset",
    "ToolsetStatus",
    "WebFetch",
    "WebSearch",
    "run_in_thread",
]
