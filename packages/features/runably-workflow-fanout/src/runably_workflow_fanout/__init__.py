"""The Runably workflow that runs one task over many inputs."""

from runably_workflow_fanout._workflow import FanoutInput, FanoutWorkflow

__all__ = ["FanoutInput", "FanoutWorkflow"]
