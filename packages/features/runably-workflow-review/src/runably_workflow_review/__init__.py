"""The Runably workflow that reviews a working tree's changes."""
