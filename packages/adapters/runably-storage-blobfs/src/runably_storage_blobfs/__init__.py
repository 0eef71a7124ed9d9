"""Runably's attachments, as content-addressed files."""
