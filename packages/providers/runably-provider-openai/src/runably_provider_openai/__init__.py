"""OpenAI's wire dialects for Runably."""
