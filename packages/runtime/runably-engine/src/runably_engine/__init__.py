"""Wires Runably's loop to plugins and to storage."""

from runably_engine._bookmark import Bookmark
from runably_engine._builder import EngineBuilder, Plugin, Registry
from runably_engine._chains import EventFanout, HookChain
from runably_engine._engine import Engine, Hold
from runably_engine._journal import EngineStore, Timing

__all__ = [
    "Bookmark",
    "Engine",
    "EngineBuilder",
    "EngineStore",
    "EventFanout",
    "Hold",
    "HookChain",
    "Plugin",
    "Registry",
    "Timing",
]
