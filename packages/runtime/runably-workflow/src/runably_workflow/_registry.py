"""Workflows by name."""

import inspect
from collections.abc import Iterable, Iterator
from typing import Any

from runably_models import ConfigurationError
from runably_workflow._context import Workflow


class WorkflowRegistry:
    """The workflows that can be run by name."""

    def __init__(self, workflows: Iterable[Workflow[Any, Any]] = ()) -> None:
        self._workflows: dict[str, Workflow[Any, Any]] = {}
        for workflow in workflows:
            self.register(workflow)

    def register(self, workflow: Workflow[Any, Any]) -> None:
        """It replaces any that has the same name."""
        check_workflow(workflow)
        self._workflows[workflow.name] = workflow

    def get(self, name: str) -> Workflow[Any, Any]:
        if name not in self._workflows:
            known = ", ".join(self._workflows) or "none"
            raise ConfigurationError(f"There is no workflow {name!r}. The workflows are: {known}.")
        return self._workflows[name]

    def __iter__(self) -> Iterator[Workflow[Any, Any]]:
        return iter(self._workflows.values())


def check_workflow(workflow: object) -> None:
    execute = getattr(workflow, "execute", None)
    if not (
        isinstance(getattr(workflow, "name", None), str)
        and not isinstance(workflow, type)
        and inspect.iscoroutinefunction(execute)
        and len(inspect.signature(execute).parameters) >= 2
    ):
        raise ConfigurationError(
            f"{workflow!r} is not a workflow. Give an instance of a class that has a `name` and "
            "`async def execute(self, ctx, input)`."
        )
