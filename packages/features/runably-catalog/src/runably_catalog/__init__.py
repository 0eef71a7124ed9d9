"""Models' limits, abilities and prices for Runably, from models.dev."""
