"""The Runably runtime as JSON-RPC over stdio, for hosts in any language."""

from runably_server._messages import PROTOCOL_VERSION
from runably_server._server import serve

__all__ = ["PROTOCOL_VERSION", "serve"]
