"""Runably and its peers, side by side."""
