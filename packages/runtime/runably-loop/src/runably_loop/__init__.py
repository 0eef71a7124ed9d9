"""Runably's streaming tool loop, with no I/O of its own."""

from runably_loop._compact import Compactor, compact
from runably_loop._config import LoopConfig
from runably_loop._contained import contained
from runably_loop._control import (
    Deadline,
    RunControl,
    UntilCancelled,
)
from runably_loop._driver import AwaitsChildren, Outcome, Yielded, drive
from runably_loop._history import History
from runably_loop._on_demand import as_made
from runably_loop._output import Check, OutputFormat, TryAgain, schema_type
from runably_loop._reconcile import reconcile
from runably_loop._recorder import Recorder
from runably_loop._rehearsal import Rehearsal, Ruling
from runably_loop._results import abandoned
from runably_loop._schema import argument_problems
from runably_loop._setup import request_of
from runably_loop._spec import (
    BoundModel,
    ContextLimitError,
    Journal,
    LoopPorts,
    NextTurn,
    RunSpec,
    TurnPreparer,
)
from runably_loop._tools import RunTools, missing_context

__all__ = [
    "AwaitsChildren",
    "BoundModel",
    "Check",
    "Compactor",
    "ContextLimitError",
    "Deadline",
    "History",
    "Journal",
    "LoopConfig",
    "LoopPorts",
    "NextTurn",
    "Outcome",
    "OutputFormat",
    "Recorder",
    "Rehearsal",
    "Ruling",
    "RunControl",
    "RunSpec",
    "RunTools",
    "TryAgain",
    "TurnPreparer",
    "UntilCancelled",
    "Yielded",
    "abandoned",
    "argument_problems",
    "as_made",
    "compact",
    "contained",
    "drive",
    "missing_context",
    "reconcile",
    "request_of",
    "schema_type",
]
