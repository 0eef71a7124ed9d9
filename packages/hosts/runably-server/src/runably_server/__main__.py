"""Prints `protocol.schema.json`."""

from runably_server._schema import schema_text

print(schema_text(), end="")
