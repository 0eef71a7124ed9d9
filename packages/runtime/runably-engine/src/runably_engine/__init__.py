"""Wires Runably's loop to plugins and to storage."""
