"""An MCP server on standard input and output, with one tool. It costs next to nothing itself."""

import json
import sys
from typing import Any

_SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}


def _response(method: str, params: dict[str, Any]) -> dict[str, object]:
    match method:
        case "initialize":
            about: dict[str, object] = {
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "echo", "version": "1"},
            }
            return {"result": {"protocolVersion": params["protocolVersion"], **about}}
        case "tools/list":
            return {"result": {"tools": [{"name": "echo", "inputSchema": _SCHEMA}]}}
        case "tools/call":
            return {"result": {"content": [{"type": "text", "text": params["arguments"]["text"]}]}}
        case _:
            return {"error": {"code": -32601, "message": "There is no such method."}}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            response = _response(request["method"], request.get("params", {}))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **response}), flush=True)
