"""Builds the system prompt of a Runably agent."""
