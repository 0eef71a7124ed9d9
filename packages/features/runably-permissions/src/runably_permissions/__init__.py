"""Runably's permission modes and remembered answers."""
