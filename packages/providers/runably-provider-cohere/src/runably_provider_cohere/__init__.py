"""Cohere's v2 chat dialect for Runably."""
