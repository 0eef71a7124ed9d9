"""Stored keys and subscription sign-in for Runably."""
