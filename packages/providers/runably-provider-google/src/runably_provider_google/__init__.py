"""Google's Gemini dialect for Runably."""
