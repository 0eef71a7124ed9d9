"""Stored conversations, for people to read."""
