"""Runably runs on a fleet of Temporal workers."""
