"""The Runably workflow that reviews a working tree's changes."""

from runably_workflow_review._workflow import ReviewInput, ReviewWorkflow

__all__ = ["ReviewInput", "ReviewWorkflow"]
