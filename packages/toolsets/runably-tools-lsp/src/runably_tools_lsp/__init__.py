"""Language servers' tools for Runably."""
