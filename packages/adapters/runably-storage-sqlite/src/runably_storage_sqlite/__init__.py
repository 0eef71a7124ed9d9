"""Runably storage in one SQLite file, safe across processes."""
