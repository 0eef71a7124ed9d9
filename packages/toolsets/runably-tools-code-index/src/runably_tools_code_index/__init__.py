"""Semantic code search for Runably."""
