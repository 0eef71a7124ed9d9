"""MCP servers' tools for Runably."""
