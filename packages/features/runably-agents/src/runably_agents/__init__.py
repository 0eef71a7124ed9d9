"""Runably's agent definitions."""
