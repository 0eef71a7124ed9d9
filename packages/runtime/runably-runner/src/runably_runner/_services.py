"""What all the runs of one runtime share."""

from collections.abc import Awaitable, Callable

from msgspec import Struct

from runably_engine import Engine
from runably_loop import LoopPorts
from runably_models import AnsweredWait, Session
from runably_runner._events import Broadcaster
from runably_runner._live import LiveRuns
from runably_runner._planner import Planner
from runably_runner._sessions import Sessions
from runably_runner._stop_requests import StopRequests
from runably_storage import Storage


class Services(Struct, frozen=True, kw_only=True):
    store: Storage
    engine: Engine
    ports: LoopPorts
    planner: Planner
    sessions: Sessions
    broadcaster: Broadcaster
    live: LiveRuns
    stop_requests: StopRequests
    remember: Callable[[Session, AnsweredWait], Awaitable[None]]
    """Keeps an approval that is to cover later calls too."""
