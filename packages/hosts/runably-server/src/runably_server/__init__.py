"""The Runably runtime as JSON-RPC over stdio, for hosts in any language."""
