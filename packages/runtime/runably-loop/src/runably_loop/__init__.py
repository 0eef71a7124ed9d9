"""Runably's streaming tool loop, with no I/O of its own."""
