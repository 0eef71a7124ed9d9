"""Runably's shell tool, with background jobs and a sandbox."""
