"""A scripted model and a fake clock, for testing Runably agents offline."""
