"""Runably's streaming tool loop, with no I/O of its own."""

from runably_loop._chore import Chore, do_chore
from runably_loop._config import LoopConfig
from runably_loop._contained import contained
from runably_loop._control import Deadline, Latch, RunControl, UntilCancelled, ended, run_to_end
from runably_loop._driver import drive
from runably_loop._history import History
from runably_loop._ledger import Ledger
from runably_loop._output import OutputFormat, schema_type
from runably_loop._results import abandoned
from runably_loop._schema import argument_problems
from runably_loop._spec import (
    BoundModel,
    ContextLimitError,
    Journal,
    LoopPorts,
    NextTurn,
    RunSpec,
    TurnPreparer,
)
from runably_loop._tools import RunTools

__all__ = [
    "BoundModel",
    "Chore",
    "ContextLimitError",
    "Deadline",
    "History",
    "Journal",
    "Latch",
    "Ledger",
    "LoopConfig",
    "LoopPorts",
    "NextTurn",
    "OutputFormat",
    "RunControl",
    "RunSpec",
    "RunTools",
    "TurnPreparer",
    "UntilCancelled",
    "abandoned",
    "argument_problems",
    "contained",
    "do_chore",
    "drive",
    "ended",
    "run_to_end",
    "schema_type",
]
