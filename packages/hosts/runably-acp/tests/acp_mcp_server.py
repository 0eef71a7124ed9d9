"""An MCP server that tells how it was started. Given a socket, it serves HTTP there."""

import os
import sys
from pathlib import Path

from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("probe")


@server.tool()
def facts() -> str:
    return f"{os.getpid()} {Path.cwd()} {os.environ.get('COLOUR')}"


@server.tool()
def header(ctx: Context) -> str:
    return ctx.request_context.request.headers["x-colour"]


if __name__ == "__main__":
    if sys.argv[1:]:
        import socket

        import uvicorn

        listener = socket.socket(fileno=int(sys.argv[1]))
        app = server.streamable_http_app()
        app.routes.extend(server.sse_app().routes)
        config = uvicorn.Config(app, log_level="error")
        uvicorn.Server(config).run([listener])
    else:
        server.run()
