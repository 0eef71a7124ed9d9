"""The Runably runtime as JSON-RPC over stdio or a WebSocket, for hosts in any language."""

from runably_server._messages import MAX_MESSAGE_BYTES, PROTOCOL_VERSION
from runably_server._server import serve
from runably_server._websocket import WebSocketServer

__all__ = ["MAX_MESSAGE_BYTES", "PROTOCOL_VERSION", "WebSocketServer", "serve"]
