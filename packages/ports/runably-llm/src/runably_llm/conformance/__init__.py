"""Checks that an `LlmClient` keeps the port's contract. They need no test library."""

from runably_llm.conformance._stream import check_stream
from runably_llm.conformance._suite import LlmClientSuite, ScriptedReply

__all__ = ["LlmClientSuite", "ScriptedReply", "check_stream"]
