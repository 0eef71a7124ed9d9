"""A server of the 2026 protocol, on the `mcp` package's own server."""

from typing import Annotated

from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from pydantic import BaseModel

server = MCPServer("modern")


class Guest(BaseModel):
    name: str


def ask_who() -> Elicit[Guest]:
    return Elicit("Who is there?", Guest)


@server.tool()
def greet(guest: Annotated[Guest, Resolve(ask_who)]) -> str:
    return f"Hello, {guest.name}."


@server.tool()
async def grow(ctx: Context) -> list[int]:
    server.add_tool(lambda: "new", name="grown")
    await ctx.notify_tools_changed()
    return [1, 2]


@server.resource("note://first", description="The first note.")
def first() -> str:
    return "One."


@server.resource("note://by/{author}")
def by(author: str) -> str:
    return f"By {author}."


if __name__ == "__main__":
    server.run()
