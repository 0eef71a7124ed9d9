"""Wires Runably's loop to plugins and to storage."""

from runably_engine._builder import EngineBuilder, Plugin, Registry
from runably_engine._chains import HookChain
from runably_engine._journals import Journals
from runably_engine._lease import Engine, LeasedConversation, Timing
from runably_engine._replica import Replica

__all__ = [
    "Engine",
    "EngineBuilder",
    "HookChain",
    "Journals",
    "LeasedConversation",
    "Plugin",
    "Registry",
    "Replica",
    "Timing",
]
