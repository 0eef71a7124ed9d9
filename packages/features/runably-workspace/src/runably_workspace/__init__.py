"""The folders that Runably's agents work in."""
