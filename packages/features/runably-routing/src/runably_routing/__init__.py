"""Turns a provider/model string into a Runably model client."""
