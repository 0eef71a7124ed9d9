"""Workflows for Runably: plain Python over agents, resumable step by step."""

from runably_workflow._budget import WorkflowBudget
from runably_workflow._context import Workflow, WorkflowContext, WorkflowWorkspace
from runably_workflow._fanout import (
    BestEffort,
    CollectAll,
    FailFast,
    FanoutPolicy,
    FanoutResult,
    FanoutStatus,
    merge_concat,
)
from runably_workflow._input import typed_input, typed_output
from runably_workflow._invoker import AgentInvocation, AgentInvoker
from runably_workflow._outcomes import (
    StepCompleted,
    StepFailed,
    StepInterrupted,
    StepOutcome,
    StepSuspended,
    WorkflowCompleted,
    WorkflowFailed,
    WorkflowIncompleteError,
    WorkflowInterrupted,
    WorkflowOutcome,
    WorkflowSuspended,
)
from runably_workflow._registry import WorkflowRegistry
from runably_workflow._runner import WorkflowRunner, new_workflow_run_id
from runably_workflow._scripted import ScriptedInvoker
from runably_workflow._steps import forget_steps

__all__ = [
    "AgentInvocation",
    "AgentInvoker",
    "BestEffort",
    "CollectAll",
    "FailFast",
    "FanoutPolicy",
    "FanoutResult",
    "FanoutStatus",
    "ScriptedInvoker",
    "StepCompleted",
    "StepFailed",
    "StepInterrupted",
    "StepOutcome",
    "StepSuspended",
    "Workflow",
    "WorkflowBudget",
    "WorkflowCompleted",
    "WorkflowContext",
    "WorkflowFailed",
    "WorkflowIncompleteError",
    "WorkflowInterrupted",
    "WorkflowOutcome",
    "WorkflowRegistry",
    "WorkflowRunner",
    "WorkflowSuspended",
    "WorkflowWorkspace",
    "forget_steps",
    "merge_concat",
    "new_workflow_run_id",
    "typed_input",
    "typed_output",
]
