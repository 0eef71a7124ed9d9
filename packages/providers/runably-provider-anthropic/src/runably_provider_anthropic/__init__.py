"""Anthropic's Messages dialect for Runably."""
