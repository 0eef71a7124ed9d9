"""Runably storage that lasts as long as the process."""
