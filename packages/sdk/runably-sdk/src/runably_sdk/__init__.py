"""Runably, an agent runtime that applications embed."""
