"""Keeps a long Runably conversation within its model's window."""
