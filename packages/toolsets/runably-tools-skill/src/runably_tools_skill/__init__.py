"""Agent Skills for Runably."""
