"""Undo for the files that a Runably agent changed."""
