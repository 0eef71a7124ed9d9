"""Runably's records in a JSON file."""

from acme_records._records import JsonRecords

__all__ = ["JsonRecords"]
