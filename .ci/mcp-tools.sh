# shellcheck shell=bash
# Sourced after lib.sh. Puts two public MCP servers on PATH, for tests-integration/test_mcp.py.

mcp_servers_version=2026.8.31
# shellcheck disable=SC2154 # lib.sh sets it.
mcp_servers=$cache/mcp-servers-$mcp_servers_version

command -v npm >/dev/null || from_conda_forge nodejs=20
once "$mcp_servers" npm install --prefix "$mcp_servers" \
  --loglevel error --no-audit --no-fund --ignore-scripts \
  "@modelcontextprotocol/server-everything@$mcp_servers_version" \
  "@modelcontextprotocol/server-filesystem@$mcp_servers_version"
PATH=$PATH:$mcp_servers/node_modules/.bin
