"""Runably's file tools: read, write, edit, list and search."""
