"""Workflows for Runably: plain Python over agents, resumable step by step."""
