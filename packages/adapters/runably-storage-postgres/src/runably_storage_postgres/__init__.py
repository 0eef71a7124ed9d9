"""Runably storage in PostgreSQL."""
